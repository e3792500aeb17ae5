"""From a model's samples and frames to the stream's own samples and seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from draftline.streaming.decoders.search import Span
from draftline.streaming.events import Word
from draftline.streaming.models.family import Clock


@dataclass(frozen=True, slots=True)
class Timeline:
    """A position is a count of samples at the model's rate, from where the session began."""

    start_sample: int
    sample_rate: int
    model_rate: int

    def sample(self, position: int) -> int:
        return self.start_sample + round(position * self.sample_rate / self.model_rate)

    def seconds(self, position: int) -> float:
        return round(self.start_sample / self.sample_rate + position / self.model_rate, 3)

    def words(self, spans: Sequence[Span], clock: Clock, start: int, end: int) -> tuple[Word, ...]:
        """Words timed in the stream. They never overlap, or leave their segment."""
        before, after = (round(margin * clock.sample_rate) for margin in clock.word_margins_s)
        edges = [
            [start + s.start * clock.frame_samples - before, start + s.end * clock.frame_samples + after]
            for s in spans
        ]
        for earlier, later in pairwise(edges):
            if earlier[1] > later[0]:
                earlier[1] = later[0] = (earlier[1] + later[0]) // 2
        words, floor = [], start
        for span, (first, last) in zip(spans, edges, strict=True):
            first = min(max(first, floor), end)
            floor = min(max(last, first), end)
            words.append(Word(span.text, self.seconds(first), self.seconds(floor), round(span.confidence, 3)))
        return tuple(words)
