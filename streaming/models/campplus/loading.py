"""CAM++'s weights: a file that the user names, or the one that its maker publishes on ModelScope."""

import hashlib
import os
import tempfile
import threading
from http.client import HTTPException
from pathlib import Path

import torch

from draftline.streaming.errors import ModelError
from draftline.streaming.models.campplus.network import CamPlusPlus
from draftline.streaming.models.downloads import fetch
from draftline.streaming.runtime.cache import cache_folder
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Weights

REPOSITORY = "iic/speech_campplus_sv_zh_en_16k-common_advanced"
REVISION = "v1.0.0"
FILE = "campplus_cn_en_common.pt"
SHA256 = "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199"
_ENDPOINT = "https://modelscope.cn"


class SpeakerModel:
    """Read on first use, and then shared by every session of a recognizer."""

    def __init__(self, file: str | os.PathLike[str] | None = None, runtime: Runtime | None = None) -> None:
        self._file = None if file is None else Path(file).expanduser()
        if self._file and not self._file.is_file():
            raise ModelError(f"the speaker model {file} is not a file: give the path of {FILE}")
        self._runtime = runtime or Runtime.choose()
        self._network: CamPlusPlus | None = None
        self._lock = threading.Lock()

    @property
    def loaded(self) -> bool:
        return self._network is not None

    def load(self) -> CamPlusPlus:
        with self._lock:
            if self._network is None:
                self._network = _read(self._file or _published(), self._runtime)
            return self._network


def _read(path: Path, runtime: Runtime) -> CamPlusPlus:
    try:
        return CamPlusPlus(Weights(torch.load(path, "cpu", weights_only=True), path, runtime))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise ModelError(f"cannot load {path} as CAM++ ({cause}): it should be a whole {FILE}") from error


def _published() -> Path:
    path = cache_folder() / "speakers" / FILE
    if path.exists() and _is_published(path):
        return path
    # The variable is the one that ModelScope's own client reads.
    endpoint = (os.environ.get("MODELSCOPE_ENDPOINT") or _ENDPOINT).rstrip("/")
    address = f"{endpoint}/api/v1/models/{REPOSITORY}/repo?Revision={REVISION}&FilePath={FILE}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            fetch(address, download := Path(scratch) / FILE)
            if not _is_published(download):
                raise ValueError("what came does not have the published SHA-256")
            download.replace(path)
    except (OSError, HTTPException, ValueError) as error:
        raise ModelError(
            f"cannot download the speaker model: {error}. Fetch {address} by hand, "
            "and give that file as --speaker-model, or speaker_model= in Python"
        ) from error
    return path


def _is_published(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == SHA256
