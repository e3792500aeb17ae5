"""Which recordings the user means, and what each one's transcript is called."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from draftline.frontends.recognition.ledger import name_key
from draftline.frontends.recognition.recordings import Recording
from draftline.streaming.errors import AudioError, OptionError

STANDARD_INPUT = "-"
AUDIO_SUFFIXES = """
    .3g2 .3ga .3gp .3gpp .aac .ac3 .adts .aif .aifc .aiff .amr .ape .asf .au .avi .awb .bwf .caf .dsf .dss
    .dts .dv .eac3 .ec3 .f4a .f4v .flac .flv .gsm .m2ts .m4a .m4b .m4r .m4v .mka .mkv .mov .mp2 .mp3 .mp4
    .mpa .mpc .mpeg .mpg .mpga .mts .mxf .oga .ogg .ogm .ogv .opus .qt .qta .ra .rf64 .rm .rmvb .snd .sph
    .spx .ts .tta .vob .voc .w64 .wav .wave .weba .webm .wma .wmv .wv
""".split()  # noqa: SIM905
SOUNDLESS_SUFFIXES = """
    .csv .cue .db .doc .docx .gif .heic .htm .html .ini .jpeg .jpg .json .jsonl .log .m3u .md .part .pdf .png
    .rttm .srt .toml .tsv .txt .vtt .webp .xlsx .xml .yaml
""".split()  # noqa: SIM905
"""Nobody needs telling that these were passed over."""


def find_recordings(arguments: Iterable[str], passed_over: list[Path] | None = None) -> dict[Recording, Path]:
    """Each recording once, in order, with its path inside the folder that was named, or just its name.

    `passed_over` gets the files in those folders that may be audio under an unknown extension.
    """
    found: dict[Recording, Path] = {}
    for argument in arguments:
        path = Path(argument)
        if argument == STANDARD_INPUT:
            if sys.stdin.isatty():
                raise AudioError("- reads audio from a pipe, but standard input is the terminal")
            found[Recording(sys.stdin.buffer, argument)] = Path("stdin")
        elif path.is_dir() and (files := _audio_in(path, [] if passed_over is None else passed_over)):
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
    counts = Counter(map(name_key, names.values()))
    return [recording for recording, name in names.items() if counts[name_key(name)] > 1]


def _audio_in(folder: Path, passed_over: list[Path]) -> list[Path]:
    found = []
    for path in _files_in(folder, ()):
        # What cannot be looked into is kept, so that it is reported as a recording that failed.
        if path.suffix.lower() in AUDIO_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113
            found.append(path)
        elif path.suffix.lower() not in SOUNDLESS_SUFFIXES:
            passed_over.append(path)
    return sorted(found, key=_natural_order)


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Through links too, unless they lead back up. A folder that cannot be listed stands for itself."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        return
    try:
        # macOS leaves a hidden "._talk.mp3" beside each file that it copies.
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError:
        yield folder
        return
    for entry in entries:
        path = folder / entry.name
        if os.path.isdir(path):  # noqa: PTH112
            yield from _files_in(path, (*above, real))
        elif (
            entry.is_file(follow_symlinks=False)
            or entry.is_symlink()
            or path.suffix.lower() in AUDIO_SUFFIXES
        ):
            yield path


def _natural_order(path: Path) -> list[str]:
    """Part 2 comes before part 10."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part.casefold()) for part in path.parts]
