"""Which recordings the user means, and what each one's transcript is called."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from draftline.frontends.recognition.recordings import Recording
from draftline.streaming.errors import AudioError, OptionError

STANDARD_INPUT = "-"
AUDIO_SUFFIXES = """
    .3g2 .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .awb .caf .dss .eac3 .flac .flv .gsm .m2ts
    .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mpga .mts .oga .ogg .ogv .opus .rf64 .sph .spx
    .ts .w64 .wav .wave .weba .webm .wma .wmv .wv
""".split()  # noqa: SIM905


def find_recordings(arguments: Iterable[str]) -> dict[Recording, Path]:
    """Each recording once, in order, with its path inside the folder that was named, or just its name."""
    found: dict[Recording, Path] = {}
    for argument in arguments:
        path = Path(argument)
        if argument == STANDARD_INPUT:
            if sys.stdin.isatty():
                raise AudioError("- reads audio from a pipe, but standard input is the terminal")
            found[Recording(sys.stdin.buffer, argument)] = Path("stdin")
        elif path.is_dir() and (files := sorted(_audio_in(path), key=_natural_order)):
            found |= {Recording(file, str(file)): file.relative_to(path) for file in files}
        else:
            found[Recording(path, argument)] = Path(path.name)
    # Nobody should wait for a model to learn of a typing mistake.
    if not any(r.name == STANDARD_INPUT or Path(r.name).exists() for r in found):
        raise AudioError(f"{', '.join(recording.name for recording in found)}: no such file or folder")
    return found


def transcript_paths(recordings: dict[Recording, Path], folder: Path, suffix: str) -> dict[Recording, Path]:
    """`talk.mp3` gets `talk.srt`. Namesakes keep their extension or, failing that, their folders."""
    names = {recording: path.parent / f"{path.stem}{suffix}" for recording, path in recordings.items()}
    for recording in _namesakes(names):
        names[recording] = Path(f"{recordings[recording]}{suffix}")
    if clashing := _namesakes(names):
        whole = {recording: Path(os.path.abspath(recording.name)) for recording in clashing}  # noqa: PTH100
        root = os.path.commonpath([path.parent for path in whole.values()])
        names |= {recording: Path(f"{path.relative_to(root)}{suffix}") for recording, path in whole.items()}
    if clashing := _namesakes(names):
        raise OptionError(f"{clashing[0].name} and another recording would both get {names[clashing[0]]}")
    return {recording: folder / name for recording, name in names.items()}


def _namesakes(names: dict[Recording, Path]) -> Sequence[Recording]:
    # Most disks on Windows and macOS ignore case.
    counts = Counter(str(name).casefold() for name in names.values())
    return [recording for recording, name in names.items() if counts[str(name).casefold()] > 1]


def _audio_in(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        # macOS leaves a hidden "._talk.mp3" beside each file that it copies.
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in AUDIO_SUFFIXES and not hidden and not path.is_dir():
            yield path


def _natural_order(path: Path) -> list[str]:
    """Part 2 comes before part 10."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part.casefold()) for part in path.parts]
