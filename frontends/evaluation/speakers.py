"""How well the speakers were told apart. Labels are matched to people one to one, in the best way."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from draftline.frontends.evaluation.turns import Turn
from draftline.frontends.transcripts.records import RTTM_PAUSE_S
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Word

COLLAR_S = 0.25
"""On each side of a reference boundary, DER scores nothing."""


@dataclass(frozen=True, slots=True)
class SpeakerErrors:
    """They add up with `+`."""

    recordings: int = 0
    counted_right: int = 0
    """Recordings with as many labels as people."""
    people: int = 0
    labels: int = 0
    words: int = 0
    wrong_words: int = 0
    speech_s: float = 0.0
    missed_s: float = 0.0
    false_alarm_s: float = 0.0
    confused_s: float = 0.0

    def __add__(self, other: SpeakerErrors) -> SpeakerErrors:
        return SpeakerErrors(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def wrong_percent(self) -> float | None:
        return 100 * self.wrong_words / self.words if self.words else None

    @property
    def der_percent(self) -> float | None:
        errors_s = self.missed_s + self.false_alarm_s + self.confused_s
        return 100 * errors_s / self.speech_s if self.speech_s else None


def require_scorer() -> None:
    if not (find_spec("pyannote") and find_spec("pyannote.metrics")):
        raise OptionError('scoring speakers needs pyannote.metrics: run `pip install ".[der]"` in a clone')


def score_speakers(reference: Sequence[Turn], words: Sequence[Word]) -> SpeakerErrors:
    from pyannote.core import Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    found = [Turn(word.start, word.end, word.speaker or "", is_word=True) for word in words]
    people, labels = (len({turn.speaker for turn in turns}) for turns in (reference, found))
    whole = Timeline([Segment(0, max(turn.end for turn in (*reference, *found)))])
    metric = DiarizationErrorRate(collar=2 * COLLAR_S)
    parts = metric(_annotation(reference), _annotation(found), uem=whole, detailed=True)
    times = (float(parts[key]) for key in ("total", "missed detection", "false alarm", "confusion"))
    wrong = len(found) - _right_words(reference, found)
    return SpeakerErrors(1, int(people == labels), people, labels, len(found), wrong, *times)


def _right_words(reference: Sequence[Turn], found: Sequence[Turn]) -> int:
    """A word belongs to the turn that covers most of it, or else the nearest. In a tie, either is right."""
    from scipy.optimize import linear_sum_assignment

    starts, ends = np.array([turn[:2] for turn in reference]).T
    people = np.unique([turn.speaker for turn in reference], return_inverse=True)[1]
    labels = {label: row for row, label in enumerate(dict.fromkeys(word.speaker for word in found))}
    counts = np.zeros((len(labels), people.max() + 1), int)
    for word in found:
        shared_s = np.minimum(ends, word.end) - np.maximum(starts, word.start)
        counts[labels[word.speaker], np.unique(people[shared_s == shared_s.max()])] += 1
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def _annotation(turns: Sequence[Turn]) -> Any:
    """Words are joined over short pauses, as in the RTTM that Draftline writes."""
    from pyannote.core import Annotation, Segment

    annotation = Annotation()
    for track, turn in enumerate(turns):
        annotation[Segment(turn.start, turn.end), track] = turn.speaker
    return annotation.support(RTTM_PAUSE_S) if any(turn.is_word for turn in turns) else annotation
