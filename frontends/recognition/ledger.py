"""Which recording each transcript in a folder was made from, so that a namesake is not taken for done."""

import hashlib
import itertools
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from draftline.frontends.recognition.recordings import Recording

FILE_NAME = ".draftline-sources.jsonl"
VERSION = 1
PROBES, PROBE_BYTES = 16, 4096


class _Entry(msgspec.Struct):
    version: int
    transcript: str
    """Its path inside the folder, as `name_key` gives it."""
    recording: str


def name_key(path: Path) -> str:
    """Most disks on Windows and macOS ignore case, and macOS ignores how an accent is encoded."""
    return unicodedata.normalize("NFC", path.as_posix().encode(errors="backslashreplace").decode()).casefold()


class Ledger:
    """A recording is known by its content, so it may be moved or copied."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sources: dict[str, str] = {}
        self._fingerprints: dict[Recording, str] = {}
        with suppress(FileNotFoundError):
            for line in (folder / FILE_NAME).read_bytes().splitlines():
                # A run that was killed may have left half a line.
                with suppress(msgspec.DecodeError):
                    entry = msgspec.json.decode(line, type=_Entry)
                    self._sources[entry.transcript] = entry.recording

    def place(self, recording: Recording, path: Path, taken: Collection[str]) -> Path:
        """`path`, unless another recording's transcript is there. Other names avoid the keys in `taken`."""
        fingerprint = self._fingerprints[recording] = _fingerprint(recording)
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        for candidate in itertools.chain([path], (each for each in numbered if name_key(each) not in taken)):
            # A transcript that is not listed may be older than the list.
            source = self._sources.get(self._key(candidate), fingerprint if candidate == path else None)
            if not candidate.exists() or (fingerprint and source == fingerprint):
                break
        return candidate

    def record(self, recording: Recording, path: Path) -> None:
        entry = _Entry(VERSION, self._key(path), self._fingerprints[recording])
        with (self._folder / FILE_NAME).open("ab") as file:
            file.write(msgspec.json.encode(entry) + b"\n")

    def _key(self, path: Path) -> str:
        return name_key(path.relative_to(self._folder))


def _fingerprint(recording: Recording) -> str:
    """From the size and a few places, because an archive is too large to read again. Empty for a pipe."""
    path = recording.source
    with suppress(OSError):
        if isinstance(path, Path) and path.is_file():
            size = path.stat().st_size
            digest = hashlib.sha256(str(size).encode())
            with path.open("rb", buffering=0) as file:
                for probe in range(PROBES):
                    file.seek(size * probe // PROBES)
                    digest.update(file.read(PROBE_BYTES))
            return digest.hexdigest()[:32]
    return ""
