"""The recordings to replay, each with what is known of its words and of when its speech ends."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import read_audio
from draftline.frontends.evaluation.manifests import LIST_NAMES, ManifestError, Utterance, read_manifest
from draftline.frontends.recognition.archive import find_recordings
from draftline.streaming.assets import SPEECH
from draftline.streaming.text import join_words

Pcm = NDArray[np.int16]

MANIFEST_SUFFIXES = (".jsonl", ".json", ".list", ".scp")
BUNDLED = Utterance(
    "bundled",
    SPEECH,
    "It was a quiet morning at the office. "
    "We moved the meeting to Thursday, because the report is not ready yet.",
)
DETECTOR_RATE = 16_000
SHORTEST_SPEECH_S = 0.1


class Timed(NamedTuple):
    text: str
    start: float
    end: float


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    id: str
    samples: Pcm
    sample_rate: int
    text: str | None
    """The reference, if there is one."""
    words: Sequence[Timed]
    """The reference's word times, if it has them."""
    speech: Sequence[tuple[float, float]]
    """Where somebody speaks. It never comes from the recognizer under test."""

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sample_rate

    @property
    def speech_end_s(self) -> float:
        return min(self.duration_s, max((end for _, end in self.speech), default=self.duration_s))


Loader = Callable[[], Clip]


def find_clips(sources: Sequence[str], sample_rate: int, *, by_turn: bool = False) -> list[Loader]:
    """Recordings, manifests and folders, or else the bundled recording. Each is decoded when wanted."""
    found = [] if sources else [(BUNDLED, True)]
    for path in map(Path, sources):
        if path.suffix in MANIFEST_SUFFIXES or any((path / name).exists() for name in LIST_NAMES):
            found += [(utterance, True) for utterance in read_manifest(path)]
        else:
            for recording, name in find_recordings([str(path)]).items():
                found.append((Utterance(str(name), Path(recording.name), ""), False))
    if by_turn:
        found = [(turn, has_text) for utterance, has_text in found for turn in _turns(utterance)]
    return [cache(partial(_load, utterance, has_text, sample_rate)) for utterance, has_text in found]


def _turns(utterance: Utterance) -> list[Utterance]:
    """A recording is one turn, unless its manifest lists them. A turn lasts until someone else speaks."""
    try:
        entries = sorted(utterance.row.get("turns") or (), key=lambda entry: float(entry["start"]))
        turns = []
        for _, run in groupby(entries, lambda entry: entry.get("speaker", object())):
            parts = list(run)
            start, end = float(parts[0]["start"]), max(float(part["end"]) for part in parts)
            if not 0 <= start < end < math.inf:
                raise ValueError
            text = join_words(str.strip(part["text"]) for part in parts)
            turns.append(Utterance(f"{utterance.id} at {start:g} s", utterance.audio, text, start, end))
    except (KeyError, TypeError, ValueError) as error:
        raise ManifestError(
            f'{utterance.id}: each of "turns" must have "start" and a later "end", in seconds, and "text"'
        ) from error
    return turns or [utterance]


def _load(utterance: Utterance, has_text: bool, sample_rate: int) -> Clip:
    samples, rate = read_audio(utterance.audio, (utterance.start, utterance.end))
    words = _reference_words(utterance, len(samples) / rate)
    speech = [(word.start, word.end) for word in words]
    if not words and (utterance.text.strip() or not has_text):
        speech = list(_detect_speech(soxr.resample(samples, rate, DETECTOR_RATE)))
    scaled = soxr.resample(samples, rate, sample_rate) * 32768
    pcm = scaled.round().clip(-32768, 32767).astype(np.int16)
    return Clip(utterance.id, pcm, sample_rate, utterance.text if has_text else None, words, speech)


def _reference_words(utterance: Utterance, duration_s: float) -> list[Timed]:
    def read(entry: Any) -> Timed:
        if isinstance(entry, dict):
            entry = entry["start"], entry["end"], entry["word"]
        start, end, *_, word = entry
        return Timed(str.strip(word), float(start) - utterance.start, float(end) - utterance.start)

    try:
        words = sorted(map(read, utterance.row.get("words") or ()), key=lambda word: word.start)
    except (KeyError, TypeError, ValueError) as error:
        raise ManifestError(
            f'{utterance.id}: each of "words" must be {{"word", "start", "end"}} or [start, end, word]'
        ) from error
    inside = [word for word in words if word.end > 0 and word.start < duration_s]
    if 2 * len(inside) < len(words):
        raise ManifestError(f'{utterance.id}: "words" must be timed in seconds from the start of the file')
    return inside


def _detect_speech(samples: Samples) -> Iterator[tuple[float, float]]:
    from draftline.streaming.segments.voice import WINDOW_S, VoiceDetector

    size = round(WINDOW_S * DETECTOR_RATE)
    windows = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    detect = VoiceDetector()
    voiced = [
        p > 0.5 for first in range(0, len(windows), 1024) for p in detect(windows[first : first + 1024])
    ]
    start = 0.0
    for is_speech, run in groupby(voiced):
        end = start + len(list(run)) * WINDOW_S
        if is_speech and end - start >= SHORTEST_SPEECH_S:
            yield start, end
        start = end
