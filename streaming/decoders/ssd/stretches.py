"""The verifier's words beside the draft's, divided where they agree."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from draftline.streaming.decoders.search import Span

_SPOKEN = {
    "mr": "mister",
    "mrs": "missus",
    "dr": "doctor",
    "st": "saint",
    "ok": "okay",
    "alright": "allright",
}
_MARKS = re.compile(r"[,.?!;:]*(?=[\"”]?$)")
NUMERAL = re.compile(r"[\d$%€£¥@]")


class Stretch(NamedTuple):
    """The two readings of the same frames."""

    written: list[Span]
    drafted: list[Span]

    @property
    def has_numeral(self) -> bool:
        return any(NUMERAL.search(word.text) for word in self.written)

    @property
    def agrees(self) -> bool:
        written, drafted = ("".join(letters(word.text) for word in side) for side in self)
        return written == drafted and not self.has_numeral


def stretches(written: Sequence[Span], drafted: Sequence[Span]) -> list[Stretch]:
    """Words that agree, and all that lies between two of those."""
    result: list[Stretch] = []
    for stretch in _overlapping(written, drafted):
        if result and not result[-1].agrees and not stretch.agrees:
            result[-1].written.extend(stretch.written)
            result[-1].drafted.extend(stretch.drafted)
        else:
            result.append(stretch)
    return result


def _overlapping(written: Sequence[Span], drafted: Sequence[Span]) -> Iterator[Stretch]:
    stretch, end = Stretch([], []), 0
    sides = [(word, side) for side, words in enumerate((written, drafted)) for word in words]
    for word, side in sorted(sides, key=lambda each: each[0].start):
        if word.start >= end and any(stretch):
            yield stretch
            stretch = Stretch([], [])
        stretch[side].append(word)
        end = max(end, word.end)
    if any(stretch):
        yield stretch


def letters(text: str) -> str:
    """What two spellings of one word have in common."""
    bare = "".join(filter(str.isalnum, text.casefold()))
    return _SPOKEN.get(bare, bare)


def closing_marks(text: str) -> str:
    match = _MARKS.search(text)
    return match[0] if match else ""
