"""A segment that the verifier writes with no draft."""

from collections.abc import Sequence

from draftline.streaming.decoders.search import Span
from draftline.streaming.decoders.undrafted.search import UndraftedSearch
from draftline.streaming.models.family import Samples
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.segments.endpointing import TAIL_S, quietest
from draftline.streaming.segments.segment import Segment

_PROBE_S = 4.0
_PROBE_OPTIONS = {"beam": 1, "nbest": 1, "hotwords": (), "translate": False}
# Words are timed about this well.
_SLACK_S = 0.04
_STEP_S = 0.01


class UndraftedSegment(Segment):
    """Each partial is a pass of the verifier, so they are `correction_interval_ms` apart, or twice that."""

    search: UndraftedSearch
    _passed = 0
    """How many samples the last pass heard."""

    @property
    def _interval(self) -> int:
        return self.options.correction_interval_ms * self._family.clock.sample_rate // 1000

    @property
    def next_draft(self) -> int | None:
        if not (self.live and self.options.partials):
            return None
        return self._passed + self._interval

    def partial_is_due(self, samples: Samples, *, thorough: bool) -> bool:
        due = self._passed + (1 if thorough else 2) * self._interval
        unheard_voice = self._passed < self.heard_until + TAIL_S * self._family.clock.sample_rate
        return self.shows_partials and unheard_voice and len(samples) >= due

    def update_partial(self, samples: Samples, *, thorough: bool) -> Task[None]:
        if self.partial_is_due(samples, thorough=thorough):
            self._passed = len(samples)
            draft = self._no_draft()
            draft.heard, self.heard = self.heard, None
            yield from self.search.correct(draft, samples)

    def written_gap(self, samples: Samples, earliest: int) -> Task[int | None]:
        """The quietest of the places where a word starts. The level alone often cuts at a consonant."""
        clock = self._family.clock
        first = max(0, len(samples) - round(_PROBE_S * clock.sample_rate))
        search = UndraftedSearch(self._family, self.options.updated(_PROBE_OPTIONS), self.language)
        words = (yield from search.finish(self._no_draft(), samples[first:])).hypotheses[0]
        slack, step = round(_SLACK_S * clock.sample_rate), round(_STEP_S * clock.sample_rate)
        # The first word and the last may be cut short.
        starts = [first + word.start * clock.frame_samples for word in words[1:]]
        starts = starts[:-1] if starts[1:] and starts[-2] - slack >= earliest else starts
        near = [at for start in starts for at in range(start - slack, start + slack + 1, step)]
        return min(
            (at for at in near if earliest <= at <= len(samples) - step),
            key=lambda at: float(samples[at - step : at + step].var()),
            default=earliest + quietest(samples[earliest:], clock.sample_rate)[0],
        )

    def words_so_far(self) -> tuple[Sequence[Span], int]:
        corrected, _ = self.search.corrected()
        return [*corrected, *self.search.tentative], len(corrected)
