"""From a name, a folder or an archive to the checkpoint file, with its companions beside it."""

import gzip
import hashlib
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from draftline.streaming.errors import ModelError
from draftline.streaming.models.wenet import download
from draftline.streaming.models.wenet.published import MODELS
from draftline.streaming.runtime import cache

_ARCHIVES = (".tar.gz", ".tgz")
_MAX_UNPACKED_BYTES = 16 << 30


def find_checkpoint(source: str) -> Path:
    path = Path(source).expanduser()
    if source in MODELS:
        return _checkpoint_in(_downloaded(MODELS[source].archive), source)
    if path.is_dir():
        return _checkpoint_in(path, source)
    if not path.exists():
        raise ModelError(f"{source} is no file or folder, nor one of {', '.join(MODELS)}")
    if source.endswith(_ARCHIVES):
        return _checkpoint_in(_unpacked(path), source)
    return path


def torchscript_refusal(source: object) -> ModelError:
    return ModelError(
        f"{source} is a TorchScript runtime model. Use the checkpoint model instead: the folder with "
        "final.pt and train.yaml, which WeNet publishes as NAME_exp.tar.gz"
    )


def _checkpoint_in(folder: Path, source: str) -> Path:
    if (folder / "final.pt").exists():
        return folder / "final.pt"
    checkpoints = list(folder.glob("*.pt"))
    if len(checkpoints) == 1:
        return checkpoints[0]
    if not checkpoints and any(folder.glob("final*.zip")):
        raise torchscript_refusal(source)
    raise ModelError(f"{source} has no final.pt" + (": name one of its .pt files" if checkpoints else ""))


def _downloaded(archive: str) -> Path:
    def fetch(target: Path) -> None:
        file = target.with_name(archive)
        download.download(archive, file)
        try:
            _unpack(file, target)
            _checkpoint_in(target, archive)
        except ModelError as error:
            raise download.failure(archive, error) from error

    return _cached_folder(archive.removesuffix(".tar.gz"), fetch)


def _unpacked(archive: Path) -> Path:
    status = archive.stat()
    identity = f"{archive.resolve()!a} {status.st_size} {status.st_mtime_ns}"
    name = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return _cached_folder(name, lambda target: _unpack(archive, target))


def _cached_folder(name: str, build: Callable[[Path], None]) -> Path:
    """A folder that appears whole or not at all."""
    folder = cache.cache_folder() / "wenet" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            build(Path(scratch) / name)
            try:
                (Path(scratch) / name).rename(folder)
            except OSError:
                # Another process may have got there first.
                if not folder.exists():
                    raise
    return folder


def _unpack(archive: Path, target: Path) -> None:
    """Copy the archive's plain files into one flat folder, so that no name or link can lead out of it."""
    target.mkdir()
    depths: dict[str, int] = {}
    total = 0
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                total += member.size
                if total > _MAX_UNPACKED_BYTES:
                    raise ModelError(f"{archive.name} unpacks to over {_MAX_UNPACKED_BYTES >> 30} GB")
                path = PurePosixPath(member.name.replace("\\", "/").replace(":", "/"))
                # macOS adds a hidden twin of each file. Of namesakes, the one nearest the top is the model's.
                hidden = path.name.startswith(".") or not path.name
                if not member.isfile() or hidden or depths.get(path.name, 1 << 30) < len(path.parts):
                    continue
                depths[path.name] = len(path.parts)
                content = tar.extractfile(member)
                assert content is not None
                with (target / path.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
            # gzip compares its checksum only at the very end.
            stream.seek(0, 2)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ModelError(f"{archive.name} is not a whole .tar.gz archive ({error})") from error
