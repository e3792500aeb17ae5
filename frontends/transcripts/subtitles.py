"""Timed words as subtitle cues that are easy to read."""

import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, takewhile

from draftline.streaming.events import Word
from draftline.streaming.languages import ENGLISH
from draftline.streaming.text import join_words

LINE_COLUMNS = 42
MAX_CUE_S = 7.0
MIN_CUE_S = 1.0
LONG_PAUSE_S = 1.5
CLAUSE_ENDS = tuple(",;:—，、；：،")
LEANING_WORDS = ("a", "an", "the", "of", "to", "in", "on", "at", "for", "and", "my", "i")


@dataclass(frozen=True, slots=True)
class Cue:
    start: float
    end: float
    lines: tuple[str, ...]
    speaker: str | None


def make_cues(words: Sequence[Word], speaker: str | None = None, label: str = "") -> list[Cue]:
    """The cheapest division of a segment into cues of one or two lines. `label` begins each cue."""
    layout = _Layout(words, label)
    # For each number of words: the cost of their best division, and where its last cue begins.
    best = [(0.0, 0)]
    for stop in range(1, len(words) + 1):
        firsts = takewhile(partial(layout.fits, stop=stop), reversed(range(stop - 1)))
        best.append(min((best[first][0] + layout.cost(first, stop), first) for first in (stop - 1, *firsts)))
    cues = []
    stop = len(words)
    while stop:
        first = best[stop][1]
        start = words[first].start
        cues.append(
            Cue(start, min(words[stop - 1].end, start + MAX_CUE_S), layout.lines(first, stop), speaker)
        )
        stop = first
    return cues[::-1]


def readable_end(cue: Cue, next_start: float = math.inf) -> float:
    """A short cue stays up long enough to be read, but not into the next one."""
    return max(cue.end, min(cue.start + MIN_CUE_S, next_start), cue.start + 0.001)


def columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


class _Layout:
    """The widths and break costs of a segment's words. A cue is `words[first:stop]`."""

    def __init__(self, words: Sequence[Word], label: str) -> None:
        self._words = words
        self._texts = [word.word for word in words]
        self._label = label
        # Where each word would end, and begin, on one endless line.
        self._right = [columns(self._texts[0])]
        for pair in pairwise(self._texts):
            self._right.append(self._right[-1] + columns(join_words(pair)) - columns(pair[0]))
        self._left = [right - columns(text) for right, text in zip(self._right, self._texts, strict=True)]
        self._upper_room = LINE_COLUMNS - columns(label)
        self._breaks = [0.0, *(_break_cost(*pair) for pair in pairwise(words)), 0.0]
        self._sentences = [0, *accumulate(map(_ends_sentence, words))]

    def fits(self, first: int, stop: int) -> bool:
        words = self._words
        return (
            words[stop - 1].end - words[first].start <= MAX_CUE_S
            and words[first + 1].start - words[first].end <= LONG_PAUSE_S
            and bool(self._line_breaks(first, stop))
        )

    def cost(self, first: int, stop: int) -> float:
        """More for a cue that only flashes up, runs on past a sentence's end, or ends in mid-phrase."""
        flash_s = max(0.0, MIN_CUE_S - (self._words[stop - 1].end - self._words[first].start))
        return (
            1 + 4 * flash_s + 1.5 * (self._sentences[stop - 1] - self._sentences[first]) + self._breaks[stop]
        )

    def lines(self, first: int, stop: int) -> tuple[str, ...]:
        def cost(at: int) -> float:
            upper = columns(self._label) + self._right[at - 1] - self._left[first]
            return abs(upper - (self._right[stop - 1] - self._left[at])) / 8 + self._breaks[at]

        breaks = self._line_breaks(first, stop)
        if not breaks or stop in breaks:
            return (self._label + join_words(self._texts[first:stop]),)
        at = min(breaks, key=cost)
        return self._label + join_words(self._texts[first:at]), join_words(self._texts[at:stop])

    def _line_breaks(self, first: int, stop: int) -> range:
        """The words with which a second line could begin. `stop` among them means that one line is enough."""
        earliest = bisect_left(self._left, self._right[stop - 1] - LINE_COLUMNS)
        latest = bisect_right(self._right, self._left[first] + self._upper_room)
        return range(max(earliest, first + 1), min(latest, stop) + 1)


def _break_cost(before: Word, after: Word) -> float:
    if _ends_sentence(before):
        return 0
    if before.word.endswith(CLAUSE_ENDS):
        return 1
    leans = (
        before.word.lower() in LEANING_WORDS or before.word.lower().removesuffix(".") in ENGLISH.abbreviations
    )
    return 4 + 2 * leans - 4 * min(max(after.start - before.end, 0), 0.5)


def _ends_sentence(word: Word) -> bool:
    return ENGLISH.ends_sentence(word.word)
