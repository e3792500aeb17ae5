"""Fetch a published archive from where WeNet's own command does."""

import json
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from draftline.streaming.errors import ModelError
from draftline.streaming.models.downloads import TIMEOUT_S, fetch

INDEX_URL = "https://modelscope.cn/api/v1/datasets/wenet/wenet_pretrained_models/oss/tree"
MANUAL_URL = "https://wenet.org.cn/downloads?models=wenet&version={}"


def download(archive: str, target: Path) -> None:
    try:
        fetch(_address(archive), target)
    except (OSError, HTTPException, ValueError) as error:
        raise failure(archive, error) from error


def failure(archive: str, cause: Exception) -> ModelError:
    return ModelError(
        f"cannot download {archive}: {cause}. "
        f"Fetch it from {MANUAL_URL.format(archive)} and give that file as the model"
    )


def _address(archive: str) -> str:
    with urlopen(INDEX_URL, timeout=TIMEOUT_S) as response:
        try:
            addresses = {entry["Key"]: entry.get("Url") for entry in json.load(response)["Data"]}
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{INDEX_URL} did not answer with a list of models") from error
    address = str(addresses.get(archive))
    if urlsplit(address).scheme not in ("http", "https"):
        raise ValueError(f"{INDEX_URL} gives no web address for it")
    return address
