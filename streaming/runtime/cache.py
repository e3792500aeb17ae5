"""Files derived from model weights. The cache is safe to delete."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("DRAFTLINE_CACHE") or user_cache_path("draftline"))


def derived(source: Path, name: str, build: Callable[[Path], None]) -> Path:
    """The file `name` made from `source`, built again once the source or the networks' code has changed."""
    source = source.resolve()
    status = source.stat()
    home = cache_folder() / "derived" / _digest(os.fsencode(source))
    folder = home / _digest(f"{status.st_size} {status.st_mtime_ns} {_code_version()}".encode())
    if not folder.exists():
        for stale in set(home.glob("*")) - {folder}:
            shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            build(Path(scratch) / name)
            (Path(scratch) / name).replace(path)
    return path


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for part in ("runtime/nn", "models") for file in (package / part).rglob("*.py"))
    return _digest(b"".join(file.read_bytes() for file in files))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
