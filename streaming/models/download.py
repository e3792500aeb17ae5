"""Fetch a model's files into Hugging Face's cache, all from one commit."""

import hashlib
import logging
import re
from pathlib import Path

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import WeakFileLock, build_hf_headers  # type: ignore[attr-defined]

from draftline.streaming.errors import ModelError

_WEIGHTS = (".safetensors", ".bin")
_SHA_256 = re.compile("[0-9a-f]{64}")
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"

# Behind a slow mirror it may be set to years, and the HTTP client cannot connect with one of over 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 60 * 60)

logger = logging.getLogger(__name__)


def cached(repository: str, name: str) -> Path | None:
    path = try_to_load_from_cache(repository, name)
    return Path(path) if isinstance(path, str) else None


def download(repository: str, name: str) -> Path | None:
    """The file, or None if the model has none of that name."""
    # The commit of the first file that was fetched holds, so the publisher's changes never arrive unasked.
    config = cached(repository, "config.json")
    commit = config.parent.name if config else None
    address = f"{constants.ENDPOINT}/{repository}"
    try:
        if config and name.endswith(_WEIGHTS):
            _fetch_blob(hf_hub_url(repository, name, revision=commit), config.parents[2], repository)
        return Path(hf_hub_download(repository, name, revision=commit))
    except GatedRepoError as error:
        raise ModelError(f"{repository} is gated: accept its terms at {address}, then {_LOG_IN}") from error
    except RepositoryNotFoundError as error:
        raise ModelError(
            f"there is no model at {address}: check the name, or if it is private, {_LOG_IN}"
        ) from error
    except Exception as error:
        if _is_absent(error) or _is_absent(error.__cause__):
            return None
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot download {name} from {address} ({cause}). Check the name and the network, and "
            "try again to go on from where it stopped, or fetch the model by hand and pass its folder"
        ) from error


def _is_absent(error: BaseException | None) -> bool:
    """A mirror's plain 404 reaches us as the cause of a connection error."""
    return isinstance(error, HfHubHTTPError) and error.response.status_code == 404


def _fetch_blob(url: str, storage: Path, repository: str) -> None:
    """Put a large file where `hf_hub_download` will find it.

    That function outlasts a dropped connection, but starts again from nothing in each new process.
    """
    metadata = get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    if not (metadata.etag and metadata.size and _SHA_256.fullmatch(metadata.etag)):
        return
    blob = storage / "blobs" / metadata.etag
    partial = blob.with_suffix(".incomplete")
    lock = storage.parent / ".locks" / storage.name / f"{metadata.etag}.lock"
    for path in (blob, lock):
        path.parent.mkdir(parents=True, exist_ok=True)
    with WeakFileLock(lock):
        if blob.exists():
            return
        with partial.open("a+b") as file:
            # The bar shows only on a terminal, and a server's log should not fall silent for minutes.
            logger.warning("Downloading %.0f MB of %s", (metadata.size - file.tell()) / 1e6, repository)
            if file.tell() < metadata.size:
                http_get(
                    url,
                    file,
                    resume_size=file.tell(),
                    headers=build_hf_headers(),
                    expected_size=metadata.size,
                    displayed_filename=repository,
                )
            file.seek(0)
            is_intact = hashlib.file_digest(file, "sha256").hexdigest() == metadata.etag
        if not is_intact:
            partial.unlink()
            raise OSError("it arrived damaged, and was deleted")
        partial.replace(blob)
