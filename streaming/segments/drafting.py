"""A draft, and the drafter's state that lets it grow."""

from collections.abc import Callable
from typing import Any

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
        self._count_chunks()

    def _count_chunks(self) -> None:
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


class Blocks(Drafting):
    """A final's draft, settled while its speaker talks. However long the segment, little is left at its end.

    A block is long enough for its words to be as good as the whole segment's. A chunk's are not.
    """

    def __init__(self, drafter: Drafter, options: Options, fork: Callable[[Any, Options], Any]) -> None:
        self._pass_frames = options.block_frames + options.lookahead_frames
        left = options.left_frames if options.left_frames < 0 else max(options.left_frames, self._pass_frames)
        super().__init__(
            drafter, options.updated({"chunk_frames": options.block_frames, "left_frames": left})
        )
        self._fork = fork

    @property
    def next_block(self) -> int:
        """How many samples complete the next block, with its look-ahead."""
        return (self.draft.settled + self._pass_frames) * self._drafter.frame_samples

    def ending(self, samples: Samples) -> Task[Draft]:
        """The draft of a segment that ends with `samples`. These blocks are still free to go on."""
        return self.branch(self._options).finish(samples)

    def branch(self, options: Options) -> Drafting:
        """A drafting that goes on from the latest block, in the chunks of `options`."""
        branch = Drafting(self._drafter, options)
        branch.draft, branch.encoded = self.draft.copy(), self.encoded
        branch._state = self._fork(self._state, options)
        branch._count_chunks()
        return branch


def draft_whole(drafter: Drafter, options: Options, samples: Samples) -> Task[Draft]:
    return Drafting(drafter, options).finish(samples)
