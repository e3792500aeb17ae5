"""What a decoder is to a session: one search for each segment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.events import Stats
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Bridge, Clock, Samples, frame_s
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.text import group_pieces


class Span(NamedTuple):
    """A word, timed in the segment's frames."""

    text: str
    start: int
    end: int
    confidence: float


class Timing(NamedTuple):
    """Finer times for words. They go by the draft's frames, so words may be merged before they are timed."""

    drafts: Clock
    clock: Clock
    starts: dict[int, int]
    ends: dict[int, int]

    def apply(self, words: Sequence[Span]) -> list[Span]:
        """In the frames of `clock`. A word that has no finer time keeps its own."""
        scale = frame_s(self.drafts) / frame_s(self.clock)
        margins = zip(self.drafts.word_margins_s, self.clock.word_margins_s, strict=True)
        before, after = (round((coarse - fine) / frame_s(self.clock)) for coarse, fine in margins)
        return [
            word._replace(
                start=self.starts.get(word.start, round(word.start * scale) - before),
                end=self.ends.get(word.end, round(word.end * scale) + after),
            )
            for word in words
        ]


@dataclass(frozen=True, slots=True)
class Reading:
    """A search's result."""

    hypotheses: Sequence[Sequence[Span]]
    """At least one, best first."""
    stats: Stats
    no_speech: float = 0.0
    """See `Family.no_speech`."""
    language: Language | None = None
    """What it is written in. A search that leaves this out has kept to its segment's."""
    suggested: Sequence[Span] = ()
    """The verifier's own words, with its numerals, where the hypotheses have spoken numbers."""
    closing: float = 1.0
    """The verifier's probability of the last token, such as a full stop. Held words would hide a doubt."""
    timing: Timing | None = None
    drafted: bool = False
    """The draft has a word too."""
    clock: Clock | None = None
    """What its words are timed in, where that may not be the stream's."""


class Search(Protocol):
    """Built as `Search(family, options, language)`. Decoders see a model only as a `Family`."""

    def advance(self, draft: Draft, samples: Samples) -> Task[None]:
        """Called after every chunk but the last. Work that the final builds on belongs here."""

    def correct(self, draft: Draft, samples: Samples) -> Task[None]:
        """Improve the partial. It is skipped under load, so the final must not depend on it."""

    def corrected(self) -> tuple[Sequence[Span], int]:
        """The corrected words so far, and the frame from which the draft continues them."""

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        """Read the whole segment.

        After a cut between words, `draft` is shorter than when `advance` last saw it. With a verifier that
        punctuates, the segment may turn out to go on, and `finish` is then called again.
        """


def spans(pieces: Sequence[str], tokens: Sequence[DraftToken]) -> list[Span]:
    """Words from text pieces and each piece's frames. A word is as confident as its weakest piece."""
    words = []
    for text, where in group_pieces(pieces):
        timed = [token for piece, token in zip(pieces[where], tokens[where], strict=True) if piece.strip()]
        words.append(Span(text, timed[0].start, timed[-1].end, min(token.confidence for token in timed)))
    return words


def in_place_of(words: Sequence[Span], texts: Sequence[str]) -> list[Span]:
    """Other words, which share the frames of `words` evenly and are as confident as the weakest of them."""
    start, frames, count = words[0].start, words[-1].end - words[0].start, len(texts)
    confidence = min(word.confidence for word in words)
    return [
        Span(text, start + frames * i // count, start + frames * (i + 1) // count, confidence)
        for i, text in enumerate(texts)
    ]


def draft_spans(bridge: Bridge, tokens: Sequence[DraftToken]) -> list[Span]:
    return spans(bridge.label_pieces([token.label for token in tokens]), tokens)
