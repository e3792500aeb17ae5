"""A draft, and the drafter's state that lets it grow."""

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.models.family import Chunk, Drafter, Samples, frame_s
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task, ask


class Drafting:
    """Every `samples` argument is the segment's audio from its start."""

    def __init__(self, drafter: Drafter, options: Options) -> None:
        self.draft = Draft(drafter.blank, frame_s(drafter))
        self.encoded = 0
        """How many samples the draft has heard."""
        self._drafter = drafter
        self._options = options
        self._state = drafter.start(options)
        self._chunks = 0

    @property
    def next_chunk(self) -> int:
        """How many samples complete the next chunk."""
        return self._drafter.samples_needed(self._chunks + 1, self._options)

    def next_pass(self, *, previews: bool) -> int:
        """How many samples are worth encoding for a partial. Any pass settles the chunks that are due."""
        interval = self._options.preview_interval_ms * self._drafter.sample_rate // 1000
        if not interval:
            return self.next_chunk
        chunk = self._options.chunk_frames * self._drafter.frame_samples
        return self.encoded + (min(interval, chunk) if previews else chunk)

    def extend(self, samples: Samples) -> Task[None]:
        yield from self._encode(samples, last=False)
        while self.next_chunk <= self.encoded:
            self._chunks += 1

    def finish(self, samples: Samples) -> Task[Draft]:
        """Encode what no chunk has covered, and release the drafter's caches."""
        if len(samples) < self.encoded:
            self.draft.truncate(len(samples) // self._drafter.frame_samples)
        elif self._state is not None:
            yield from self._encode(samples, last=True)
        self._state = None
        return self.draft

    def _encode(self, samples: Samples, *, last: bool) -> Task[None]:
        chunk = Chunk(self._state, samples[self.encoded :], last)
        self.draft.append((yield from ask(self._drafter.encode, chunk)))
        self.encoded = len(samples)


def draft_whole(drafter: Drafter, options: Options, samples: Samples) -> Task[Draft]:
    return Drafting(drafter, options).finish(samples)
