"""Timed words as subtitle cues that are easy to read."""

import math
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise, takewhile

from rich.cells import cell_len

from draftline.frontends.transcripts.labels import one_line
from draftline.frontends.transcripts.segments import Segment
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Word
from draftline.streaming.languages import Language
from draftline.streaming.text import RUNS_ON, join_words

MAX_CUE_S = 7.0
MIN_CUE_S = 1.0
LONG_PAUSE_S = 1.5
CLAUSE_ENDS = (*",;:—，、；：،؛…", "...")
OPENING_MARKS = tuple("([“‘«「『（《")
_HIRAGANA, _KATAKANA, _KANJI = "[\u3041-\u309f]", "[\u30a1-\u30ff]", "[\u4e00-\u9fff々]"
_INSIDE_JAPANESE_WORD = re.compile(f".{_HIRAGANA}|{_KATAKANA}{{2}}|{_KANJI}{{2}}|.[ー々]")
"""Two characters that belong together. Endings and particles are in hiragana, and follow their word."""


@dataclass(frozen=True, slots=True)
class SubtitleStyle:
    """A Chinese, Japanese or Korean character counts as two, and a combining mark as none."""

    width: int = 42
    """Characters on a line."""
    lines: int = 2
    reading_speed: float = 17.0
    """Characters a second. A cue stays up until it can be read at this speed, or until the next begins."""

    def __post_init__(self) -> None:
        for name, least, most in (("width", 10, 200), ("lines", 1, 4), ("reading_speed", 1, 100)):
            value, kinds = getattr(self, name), (int, float) if name == "reading_speed" else int
            if not (isinstance(value, kinds) and least <= value <= most):
                raise OptionError(f"a subtitle's {name} must be from {least} to {most}, not {value!r}")


@dataclass(frozen=True, slots=True)
class Cue:
    speech: Segment
    lines: tuple[str, ...]
    read_by: float
    """When it has been up for long enough."""

    @property
    def start(self) -> float:
        return self.speech.start

    def end(self, next_start: float) -> float:
        spoken_by = min(self.speech.end, self.start + MAX_CUE_S)
        return max(spoken_by, min(self.read_by, next_start), self.start + 0.001)


def make_cues(segment: Segment, style: SubtitleStyle, label: str = "") -> list[Cue]:
    """The cheapest division of a segment into cues. `label` begins each cue."""
    layout = _Layout(segment, style, label)
    # For each number of words: the cost of their best division, and where its last cue begins.
    best = [(0.0, 0)]
    for stop in range(1, len(segment.words) + 1):
        firsts = takewhile(partial(layout.fits, stop=stop), reversed(range(stop - 1)))
        best.append(min((best[first][0] + layout.cost(first, stop), first) for first in (stop - 1, *firsts)))
    cues = []
    stop = len(segment.words)
    while stop:
        first = best[stop][1]
        cues.append(layout.cue(first, stop))
        stop = first
    return cues[::-1]


class _Layout:
    """The widths and break costs of a segment's words. A cue is `words[first:stop]`."""

    def __init__(self, segment: Segment, style: SubtitleStyle, label: str) -> None:
        self._segment, self._style, self._label = segment, style, label
        self._indent = cell_len(label)
        self._words = words = segment.words
        self._texts = [one_line(word.word) for word in words]
        # Where each word would end, and begin, on one endless line.
        self._right = [cell_len(self._texts[0])]
        for pair in pairwise(self._texts):
            self._right.append(self._right[-1] + max(1, cell_len(join_words(pair)) - cell_len(pair[0])))
        self._left = [right - cell_len(text) for right, text in zip(self._right, self._texts, strict=True)]
        self._starts = [*(word.start for word in words), math.inf]
        rules = segment.rules
        self._breaks = [0.0, *(_break_cost(*pair, rules) for pair in pairwise(words)), 0.0]
        self._sentences = [0, *accumulate(map(rules.ends_sentence, self._texts))]

    def fits(self, first: int, stop: int) -> bool:
        words = self._words
        return (
            words[stop - 1].end - words[first].start <= MAX_CUE_S
            and words[first + 1].start - words[first].end <= LONG_PAUSE_S
            and self._line_count(first, stop) <= self._style.lines
        )

    def cost(self, first: int, stop: int) -> float:
        """More for a cue that is gone before it is read, runs past a sentence's end, or parts a phrase."""
        flash_s = max(0.0, MIN_CUE_S - (self._words[stop - 1].end - self._starts[first]))
        unread_s = max(0.0, self._read_by(first, stop) - self._starts[stop])
        sentences = self._sentences[stop - 1] - self._sentences[first]
        breaks = self._breaks[stop] + self._least_line_break(first, stop) / 4
        return 1 + 2 * flash_s + 4 * unread_s + 1.5 * sentences + breaks

    def cue(self, first: int, stop: int) -> Cue:
        words = self._words[first:stop]
        top, *rest = (join_words(self._texts[a:b]) for a, b in pairwise(self._line_starts(first, stop)))
        speech = replace(self._segment, words=words, start=words[0].start, end=words[-1].end)
        return Cue(speech, (self._label + top, *rest), self._read_by(first, stop))

    def _width(self, first: int, stop: int, *, top: bool) -> int:
        return self._right[stop - 1] - self._left[first] + top * self._indent

    def _read_by(self, first: int, stop: int) -> float:
        reading_s = self._width(first, stop, top=True) / self._style.reading_speed
        return self._starts[first] + min(max(reading_s, MIN_CUE_S), MAX_CUE_S)

    def _line_stop(self, first: int, *, top: bool) -> int:
        """Where a full line ends. A word that is too long for one has a line to itself."""
        room = self._style.width - top * self._indent
        return max(first + 1, bisect_right(self._right, self._left[first] + room))

    def _line_count(self, first: int, stop: int) -> int:
        count = 0
        while first < stop:
            first = self._line_stop(first, top=not count)
            count += 1
        return count

    def _least_line_break(self, first: int, stop: int) -> float:
        """The cost of the best place for the second of two lines to begin."""
        latest = self._line_stop(first, top=True)
        earliest = bisect_left(self._left, self._right[stop - 1] - self._style.width)
        return min(self._breaks[max(earliest, first + 1) : latest + 1], default=0) if latest < stop else 0

    def _line_starts(self, first: int, stop: int) -> tuple[int, ...]:
        """The fewest lines, as even as good breaks allow. `stop` comes last."""
        count = self._line_count(first, stop)
        even = self._width(first, stop, top=True) / count
        best: dict[int, tuple[float, tuple[int, ...]]] = {first: (0.0, (first,))}
        for line in range(count):
            earlier, best, top = best, {}, line == 0
            for start, (cost, starts) in earlier.items():
                for end in range(start + 1, min(self._line_stop(start, top=top), stop) + 1):
                    uneven = abs(self._width(start, end, top=top) - even) / 8
                    option = cost + uneven + self._breaks[end], (*starts, end)
                    best[end] = min(option, best.get(end, option))
            if line < count - 1:
                best.pop(stop, None)
        return best[stop][1]


def _break_cost(before: Word, after: Word, rules: Language) -> float:
    if rules.ends_sentence(before.word):
        return 0
    # Where sentences have no marks, a space ends a clause.
    if before.word.endswith(CLAUSE_ENDS) or not (rules.marks_sentences or before.word.endswith(RUNS_ON)):
        return 1
    if rules.code == "ja" and _INSIDE_JAPANESE_WORD.fullmatch(before.word[-1:] + after.word[:1]):
        return 40
    # A full stop that ends no sentence is a title's or an ordinal's.
    leans = before.word.lower() in rules.dangling or before.word.endswith((".", *OPENING_MARKS))
    return 4 + 3 * leans - 4 * min(max(after.start - before.end, 0), 0.5)
