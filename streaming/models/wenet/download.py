"""Fetch a published archive from where WeNet's own command does."""

import json
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from tqdm import tqdm

from draftline.streaming.errors import ModelError

INDEX_URL = "https://modelscope.cn/api/v1/datasets/wenet/wenet_pretrained_models/oss/tree"
MANUAL_URL = "https://wenet.org.cn/downloads?models=wenet&version={}"
_TIMEOUT_S = 30
_BLOCK_BYTES = 1 << 20


def download(archive: str, target: Path) -> None:
    try:
        _fetch(_address(archive), target)
    except (OSError, HTTPException, ValueError) as error:
        raise failure(archive, error) from error


def failure(archive: str, cause: Exception) -> ModelError:
    return ModelError(
        f"cannot download {archive}: {cause}. "
        f"Fetch it from {MANUAL_URL.format(archive)} and give that file as the model"
    )


def _address(archive: str) -> str:
    with urlopen(INDEX_URL, timeout=_TIMEOUT_S) as response:
        try:
            addresses = {entry["Key"]: entry.get("Url") for entry in json.load(response)["Data"]}
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{INDEX_URL} did not answer with a list of models") from error
    address = str(addresses.get(archive))
    if urlsplit(address).scheme not in ("http", "https"):
        raise ValueError(f"{INDEX_URL} gives no web address for it")
    return address


def _fetch(address: str, target: Path) -> None:
    with urlopen(address, timeout=_TIMEOUT_S) as response, target.open("wb") as file:
        size = response.length
        with tqdm(desc=target.name, total=size, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(_BLOCK_BYTES):
                progress.update(file.write(block))
        if size is not None and file.tell() < size:
            raise ConnectionError(f"the connection closed after {file.tell()} of {size} bytes")
