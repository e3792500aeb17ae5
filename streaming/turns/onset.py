"""Whether a sound that has just begun is speech."""

from dataclasses import dataclass

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.search import draft_spans
from draftline.streaming.models.family import Bridge
from draftline.streaming.segments.endpointing import START_PROBABILITY

SURE_WINDOWS, _WARY_WINDOWS = 2, 4
_DIP_WINDOWS = 2
_SURE_PROBABILITY = 0.9
_LIKELY_PROBABILITY = 0.5
# As much of a word as can be heard within 300 ms of its start, and how much of that must be like speech.
_PROBE_WINDOWS, _LIKELY_WINDOWS = 7, 5
# The drafter finds a word in a bark or a sneeze too, but is seldom this sure of it.
_WORD_CONFIDENCE = 0.6


@dataclass(slots=True)
class Onset:
    """The latest run of voice. Positions are samples."""

    start: int = 0
    _windows: int = 0
    _quiet_windows: int = 0
    _likely_windows: int = 0
    _sure_windows: int = 0

    def hear(self, probability: float, window_start: int) -> None:
        voiced = probability >= START_PROBABILITY
        if voiced and (not self._windows or self._quiet_windows > _DIP_WINDOWS):
            self.start, self._windows, self._likely_windows = window_start, 0, 0
        self._windows += bool(voiced or self._windows)
        self._quiet_windows = 0 if voiced else self._quiet_windows + 1
        self._likely_windows += probability >= _LIKELY_PROBABILITY
        self._sure_windows = self._sure_windows + 1 if probability >= _SURE_PROBABILITY else 0

    def is_sure(self, *, wary: bool) -> bool:
        return self._sure_windows >= (_WARY_WINDOWS if wary else SURE_WINDOWS)

    @property
    def needs_a_draft(self) -> bool:
        """The detector has had its time, and still doubts."""
        return self._windows == _PROBE_WINDOWS and self._likely_windows >= _LIKELY_WINDOWS


def has_a_word(draft: Draft, bridge: Bridge) -> bool:
    return any(word.confidence >= _WORD_CONFIDENCE for word in draft_spans(bridge, draft.tokens))
