"""Test sets: our JSON Lines manifests, WeNet's `data.list`, and Kaldi's `wav.scp` with `text`."""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from draftline.streaming.errors import DraftlineError
from draftline.streaming.text_files import read_lines

LIST_NAMES = ("manifest.jsonl", "data.list", "wav.scp")


class ManifestError(DraftlineError, ValueError):
    """A test set's list cannot be read."""


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    audio: Path
    text: str
    """The reference. It is empty where nobody speaks."""
    start: float = 0.0
    end: float | None = None
    """With `start`, the stretch of `audio` that is meant, in seconds. None is the file's end."""
    row: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The manifest's whole line, for its other keys, such as `words` and `segments`."""


def read_manifest(path: str | Path) -> list[Utterance]:
    """The utterances of a list, or of the list in a folder. Every recording is checked to exist."""
    path = _locate(Path(path))
    utterances = list(_read_kaldi(path) if path.suffix == ".scp" else _read_json_lines(path))
    if not utterances:
        raise ManifestError(f"{path}: it lists no recordings")
    return utterances


def set_name(path: str | Path) -> str:
    """A short name for a table: the folder's, where the file's own says nothing."""
    path = Path(path).absolute()
    return path.parent.name if path.name in LIST_NAMES else path.name.removesuffix(".jsonl")


def _locate(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in LIST_NAMES:
        if (path / name).exists():
            return path / name
    raise ManifestError(f"{path}: the folder has none of {', '.join(LIST_NAMES)}")


def _read_json_lines(path: Path) -> Iterator[Utterance]:
    for number, line in read_lines(path):
        where = f"{path}, line {number}"
        try:
            row = json.loads(line)
        except json.JSONDecodeError as error:
            raise ManifestError(f"{where}: expected a JSON object on each line ({error.msg})") from error
        if not isinstance(row, dict):
            raise ManifestError(f"{where}: expected a JSON object on each line")
        audio = _find_audio(_text_field(row, where, "audio", "wav"), path, where)
        yield Utterance(
            str(row.get("id", row.get("key", audio.stem))),
            audio,
            _text_field(row, where, "text", "txt"),
            *_stretch(row.get("start"), row.get("end"), where),
            row,
        )


def _text_field(row: Mapping[str, Any], where: str, ours: str, wenets: str) -> str:
    value = row.get(ours, row.get(wenets))
    if not isinstance(value, str):
        raise ManifestError(f'{where}: expected a string under "{ours}" (or WeNet\'s "{wenets}")')
    return value


def _read_kaldi(path: Path) -> Iterator[Utterance]:
    recordings = {}
    for key, (where, value) in _read_table(path).items():
        if value.endswith("|"):
            raise ManifestError(f"{where}: commands are not run; give the path of the audio file itself")
        recordings[key] = _find_audio(value, path, where)
    texts = _read_table(path.with_name("text"))
    if path.with_name("segments").exists():
        stretches = {}
        for key, (where, value) in _read_table(path.with_name("segments")).items():
            recording, *times = value.split() or [""]
            if recording not in recordings or len(times) != 2:
                raise ManifestError(
                    f"{where}: expected an utterance, a recording of {path.name}, start and end"
                )
            stretches[key] = (recordings[recording], _stretch(times[0], times[1], where))
    else:
        stretches = {key: (audio, (0.0, None)) for key, audio in recordings.items()}
    for key, (audio, times_s) in stretches.items():
        if key not in texts:
            raise ManifestError(f"{path.with_name('text')}: it has no line for {key}")
        yield Utterance(key, audio, texts[key][1], *times_s)


def _read_table(path: Path) -> dict[str, tuple[str, str]]:
    """Kaldi's `KEY VALUE` lines, each value after the place where it stands."""
    table = {}
    for number, line in read_lines(path):
        key, *value = line.split(maxsplit=1)
        if key in table:
            raise ManifestError(f"{path}, line {number}: {key} is listed twice")
        table[key] = (f"{path}, line {number}", "".join(value))
    return table


def _stretch(start: Any, end: Any, where: str) -> tuple[float, float | None]:
    try:
        # Kaldi writes -1 for the end of the recording.
        start_s, end_s = float(start or 0), None if end is None or float(end) == -1 else float(end)
        if 0 <= start_s < (float("inf") if end_s is None else end_s):
            return start_s, end_s
    except TypeError, ValueError:
        pass
    raise ManifestError(f"{where}: start and end must be seconds, in that order, not {start!r} and {end!r}")


def _find_audio(name: str, manifest: Path, where: str) -> Path:
    """Relative to the list or, as Kaldi's and WeNet's recipes have it, to the working directory."""
    for spelling in (name, name.replace("\\", "/")):
        for candidate in (manifest.parent / spelling, Path(spelling)):
            if candidate.is_file():
                return candidate
    for folder in (manifest.parent, Path()):
        if (candidate := _respelled(folder, Path(name.replace("\\", "/")))).is_file():
            return candidate
    raise ManifestError(f"{where}: there is no audio file {name!r}")


def _respelled(folder: Path, path: Path) -> Path:
    """With each accent as the disk has it: macOS stores a letter and its accent apart, and others as one."""
    for part in path.parts:
        spellings = (folder / unicodedata.normalize(form, part) for form in ("NFC", "NFD"))
        folder = next((each for each in (folder / part, *spellings) if each.exists()), folder / part)
    return folder
