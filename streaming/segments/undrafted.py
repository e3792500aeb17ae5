"""A segment that the verifier writes with no draft."""

from collections.abc import Sequence

from draftline.streaming.decoders.search import Span
from draftline.streaming.decoders.undrafted.search import UndraftedSearch
from draftline.streaming.models.family import Samples
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.segments.endpointing import TAIL_S
from draftline.streaming.segments.segment import Segment


class UndraftedSegment(Segment):
    """Each partial is a pass of the verifier, so partials are `correction_interval_ms` apart."""

    search: UndraftedSearch
    _passed = 0
    """How many samples the last pass heard."""

    @property
    def next_draft(self) -> int | None:
        if not (self._live and self.options.partials):
            return None
        return self._passed + self.options.correction_interval_ms * self._family.clock.sample_rate // 1000

    def partial_is_due(self, samples: Samples) -> bool:
        unheard_voice = self._passed < self.heard_until + TAIL_S * self._family.clock.sample_rate
        return self.shows_partials and unheard_voice and len(samples) >= (self.next_draft or 0)

    def update_partial(self, samples: Samples, *, thorough: bool) -> Task[None]:
        if thorough and self.partial_is_due(samples):
            self._passed = len(samples)
            draft = self._no_draft()
            draft.heard, self.heard = self.heard, None
            yield from self.search.correct(draft, samples)

    def words_so_far(self) -> tuple[Sequence[Span], int]:
        corrected, _ = self.search.corrected()
        return [*corrected, *self.search.tentative], len(corrected)
