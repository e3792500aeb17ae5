"""Turn events are decided while audio is heard, and finals are read later. This puts them in one order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from draftline.streaming.events import Final, SpeechStart, TurnEnd, TurnEvent
from draftline.streaming.text import join_words


class Mark(NamedTuple):
    """Positions are samples at the model's rate."""

    after: int
    """The segments that end by here come before it."""
    heard: int
    start: int | None = None
    """Where speech began. None marks a turn's end."""


class Marks:
    def __init__(self) -> None:
        self.waiting: deque[Mark] = deque()
        self._texts: list[str] = []

    def among(
        self, finals: Sequence[Final], seconds: Callable[[int], float], stream_sample: Callable[[int], int]
    ) -> Iterator[Final | TurnEvent]:
        """One step's finals, with that step's turn events."""
        for final in finals:
            while self.waiting and stream_sample(self.waiting[0].after) < final.resume_sample:
                yield self._next(seconds)
            self._texts.append(final.text)
            yield final
        while self.waiting:
            yield self._next(seconds)

    def _next(self, seconds: Callable[[int], float]) -> TurnEvent:
        mark = self.waiting.popleft()
        if mark.start is not None:
            return SpeechStart(seconds(mark.heard), seconds(mark.start))
        text, self._texts = join_words(self._texts), []
        return TurnEnd(seconds(mark.heard), text)
