"""An open segment's words. Each hypothesis is the draft of the next, and what two agree on is kept."""

from collections.abc import Sequence
from typing import NamedTuple

from draftline.streaming.decoders.search import Span
from draftline.streaming.decoders.ssd.stretches import letters
from draftline.streaming.decoders.undrafted.writing import Text
from draftline.streaming.tuning import UndraftedTuning


class _Word(NamedTuple):
    span: Span
    tokens: Sequence[int]
    log_probs: Sequence[float]


class Agreement:
    """Only the words in a window are heard again, so a pass costs the same however long the segment."""

    def __init__(self, tuning: UndraftedTuning, frame_s: float) -> None:
        self.start = 0
        """The window's first frame."""
        self._window = round(tuning.window_s / frame_s)
        self._edge = round(tuning.edge_s / frame_s)
        self._before: list[Span] = []
        self._words: list[_Word] = []
        self._agreed = 0

    @property
    def agreed(self) -> list[Span]:
        return self._before + [word.span for word in self._words[: self._agreed]]

    @property
    def tentative(self) -> list[Span]:
        return [word.span for word in self._words[self._agreed :]]

    def known(self) -> tuple[list[int], list[float], list[int]]:
        """The window's agreed tokens, their log-probabilities, and the guess at what follows."""
        agreed, rest = self._words[: self._agreed], self._words[self._agreed :]
        return (
            [token for word in agreed for token in word.tokens],
            [log_prob for word in agreed for log_prob in word.log_probs],
            [token for word in rest for token in word.tokens],
        )

    def slide(self, frames: int) -> None:
        """Make room for a pass that hears up to `frames`. The window starts between two words."""
        if frames - self.start <= self._window:
            return
        middle, earliest = frames - self._window // 2, frames - self._window
        # Where passes keep disagreeing, the last one stands.
        count = max(
            sum(word.span.end <= middle for word in self._words[: self._agreed]),
            sum(word.span.start < earliest for word in self._words),
        )
        self._before += [word.span for word in self._words[:count]]
        self._words, self._agreed = self._words[count:], max(0, self._agreed - count)
        self.start = max(earliest, self._before[-1].end if count else 0)

    def hear(self, text: Text, words: list[tuple[Span, slice]], frames: int) -> None:
        """Take in a pass over the window."""
        heard = [
            _Word(shifted(span, self.start), text.tokens[where], text.log_probs[where])
            for span, where in words
        ]
        agreed = min(self._agreed, len(heard))
        # The last word may be cut short, and its mark says only that the audio ended.
        for new, old in zip(heard[agreed:-1], self._words[agreed:], strict=False):
            if letters(new.span.text) != letters(old.span.text) or new.span.end > frames - self._edge:
                break
            agreed += 1
        if heard:
            last = heard[-1].span
            heard[-1] = heard[-1]._replace(span=last._replace(text=last.text.rstrip(".。…") or last.text))
        self._words, self._agreed = heard, agreed


def shifted(span: Span, frames: int) -> Span:
    return span._replace(start=span.start + frames, end=span.end + frames)
