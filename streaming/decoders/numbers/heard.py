"""The words that were heard, prepared for the rules that write them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from draftline.streaming.decoders.search import Span
from draftline.streaming.models.bridges.number_words import COUNTING, edges


class Form(NamedTuple):
    """How to write the heard words from `start` up to `end`."""

    start: int
    end: int
    text: str
    punctuated: bool = True
    """Whether it keeps the punctuation after its last word, which a pause inside a number does not earn."""


@dataclass(frozen=True, slots=True)
class Phrase:
    """Heard words that are written as a whole or not at all. With no forms they stay words."""

    start: int
    end: int
    forms: Sequence[Form] = ()
    listed: bool = False
    """It is one of several numbers in a row, which must not run together."""
    settled: bool = False
    """There is one way to write it, so the verifier's is not needed."""


class Heard:
    """Words by position, in lower case and without punctuation. "Twenty-four" takes two positions."""

    def __init__(self, words: Sequence[Span]) -> None:
        self.spans: list[Span] = []
        self.keys: list[str] = []
        self.hyphenated: set[int] = set()
        """The positions that continue the word before them."""
        self._marks: list[tuple[str, str]] = []
        for word in words:
            parts = word.text.split("-")
            if not all(edges(part)[1].lower() in COUNTING for part in parts):
                parts = [word.text]
            self.hyphenated.update(range(len(self) + 1, len(self) + len(parts)))
            for part in parts:
                before, core, after = edges(part)
                self.spans.append(word._replace(text=part))
                self.keys.append(core.lower().replace("’", "'"))
                self._marks.append((before, after))

    def __len__(self) -> int:
        return len(self.keys)

    def key(self, position: int) -> str:
        return self.keys[position] if 0 <= position < len(self) else ""

    def mark(self, position: int) -> str:
        """The punctuation between this word and the one before."""
        return self._marks[position - 1][1] + self._marks[position][0] if 0 < position < len(self) else ""

    def following(self, position: int) -> str:
        """The word here, if it goes on from the one before with no punctuation between."""
        return "" if self.mark(position) else self.key(position)

    def preceding(self, position: int) -> str:
        """The word before this one, if there is no punctuation between."""
        return "" if self.mark(position) else self.key(position - 1)

    def cued(self, position: int, cues: frozenset[str]) -> bool:
        """Whether one of `cues` was said shortly before."""
        return not cues.isdisjoint(self.keys[max(0, position - 8) : position])

    def meridiem(self, position: int) -> int:
        """How many words here say "a.m." or "p.m."."""
        if self.following(position) in ("am", "pm", "a.m", "p.m"):
            return 1
        return 2 if self.following(position) in ("a", "p") and self.key(position + 1) == "m" else 0

    def written(self, form: Form) -> Span:
        """The form with the times, the weakest confidence and the outer punctuation of its words."""
        spans = self.spans[form.start : form.end]
        before = self._marks[form.start][0]
        after = self._marks[form.end - 1][1] if form.punctuated else ""
        text = form.text.removesuffix(",") if after else form.text
        text = before.removesuffix(text[0]) + text + after.removeprefix(text[-1])
        return Span(text, spans[0].start, spans[-1].end, min(span.confidence for span in spans))
