"""Files derived from model weights. The cache is safe to delete."""

import hashlib
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash
from platformdirs import user_cache_path
from safetensors import SafetensorError

from draftline.streaming.errors import ModelError

_CONFIGS = ("config.json", "generation_config.json", "train.yaml")


def cache_folder() -> Path:
    return Path(os.environ.get("DRAFTLINE_CACHE") or user_cache_path("draftline"))


def derived(source: Path, name: str, build: Callable[[Path], None]) -> Path:
    """The file `name`, made from a checkpoint.

    It is built again if it is damaged, or once the weights, their configs or the networks' code have changed.
    """
    path = _folder(source) / name
    with suppress(OSError, ValueError):
        if _checksum_file(path).read_text() == _checksum(path):
            return path
    try:
        _build(path, build)
    except (OSError, SafetensorError) as error:
        raise ModelError(
            f"cannot write to the cache folder {cache_folder()} ({error}): "
            "make room there, or set DRAFTLINE_CACHE to another folder"
        ) from error
    return path


def _folder(source: Path) -> Path:
    # Configs and shards lie beside the file as it was named, which in a hub's cache is a link.
    configs = [file.read_bytes() for name in _CONFIGS if (file := source.with_name(name)).is_file()]
    weights = [file.stat() for file in (source, *sorted(source.parent.glob("*-of-*.*")))]
    version = [(status.st_size, status.st_mtime_ns) for status in weights], configs, _code_version()
    return (
        cache_folder() / "derived" / _digest(os.fsencode(source.resolve())) / _digest(repr(version).encode())
    )


def _build(path: Path, build: Callable[[Path], None]) -> None:
    folder = path.parent
    if not folder.exists():
        for stale in set(folder.parent.glob("*")) - {folder}:
            shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        built = Path(scratch, path.name)
        build(built)
        _checksum_file(built).write_text(_checksum(built))
        built.replace(path)
        _checksum_file(built).replace(_checksum_file(path))


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.xxh3")


def _checksum(path: Path) -> str:
    """Damage among a graph's weights would not stop it from loading."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return xxhash.xxh3_64_hexdigest(content)


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for part in ("runtime/nn", "models") for file in (package / part).rglob("*.py"))
    return _digest(b"".join(file.read_bytes() for file in files))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
