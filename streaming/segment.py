"""One stretch of speech: its draft and its search, from the first chunk to the words."""

from collections.abc import Sequence
from dataclasses import replace

from streaming.decoders.registry import new_search
from streaming.decoders.respelling import respell
from streaming.decoders.search import Reading, Span, draft_spans
from streaming.draft import Draft
from streaming.endpointing import Activity
from streaming.models.family import Chunk, Family, Samples
from streaming.options import WHOLE_SEGMENT, Options
from streaming.tasks import Task, ask

# Draft tokens this sure hold a segment open where the voice detector has lost a distant speaker.
_HEARD_CONFIDENCE = 0.9


class Segment:
    """Every `samples` argument is the segment's audio from its start."""

    def __init__(self, family: Family, options: Options, start: int) -> None:
        self.start = start
        self.options = options
        self.activity = Activity()
        self.draft = Draft(family.drafter.blank)
        self.search = new_search(family, options)
        self.at_pause: tuple[int, Reading | None] | None = None
        """Where the latest pause began, and what had been said by then."""
        self._family = family
        self._state = family.drafter.start(options)
        self._chunks = self._encoded = 0
        self._drafted_until = 0
        self.next_chunk = None if options.chunk_frames == WHOLE_SEGMENT else self._needed()

    def _needed(self) -> int:
        return self._family.drafter.samples_needed(self._chunks + 1, self.options)

    def use(self, options: Options) -> None:
        if options is not self.options:
            self.options, self.search = options, new_search(self._family, options)
            self.at_pause = None

    @property
    def heard_until(self) -> int:
        """The last sample at which either the detector or the draft found speech."""
        return max(self.activity.voiced_until, self._drafted_until)

    @property
    def drafted_samples(self) -> int:
        return len(self.draft) * self._family.drafter.frame_samples

    def draft_chunks(self, samples: Samples) -> Task[None]:
        """Encode each chunk that `samples` completes."""
        while self.next_chunk is not None and self.next_chunk <= len(samples):
            heard = samples[: self.next_chunk]
            yield from self._encode(heard, last=False)
            self._chunks += 1
            self.next_chunk = self._needed()
            yield from self.search.advance(self.draft, heard)

    def draft_rest(self, samples: Samples) -> Task[None]:
        """Encode what no chunk has covered, and release the drafter's caches."""
        if self._state is not None and not self.draft.settled:
            # The chunks were only previews, and may have run past the segment's end.
            self._state, self._encoded = self._family.drafter.start(self.options), 0
        if self._state is not None and len(samples) >= self._encoded:
            yield from self._encode(samples, last=True)
        self._state = None

    def _encode(self, samples: Samples, *, last: bool) -> Task[None]:
        drafter = self._family.drafter
        self.draft.append(
            (yield from ask(drafter.encode, Chunk(self._state, samples[self._encoded :], last)))
        )
        self._encoded = len(samples)
        silent = self._family.bridge.separators
        sure = (
            t
            for t in reversed(self.draft.tokens)
            if t.confidence >= _HEARD_CONFIDENCE and t.label not in silent
        )
        self._drafted_until = next((token.end for token in sure), 0) * drafter.frame_samples

    def read(self, samples: Samples) -> Task[Reading | None]:
        """The words of a segment that ends with `samples`, or None if there is no evidence of speech."""
        # With no detector, only digital silence is known to hold no speech.
        if not (self.activity.is_speech if self.options.endpointing else samples.any()):
            return None
        yield from self.draft_rest(samples)
        if len(samples) < self._encoded:
            self.draft.truncate(len(samples) // self._family.drafter.frame_samples)
        return (yield from self.read_draft(samples))

    def read_draft(self, samples: Samples) -> Task[Reading | None]:
        """The same from the draft as it stands, which leaves the segment free to go on."""
        if not len(self.draft):
            return None
        reading = yield from self.search.finish(self.draft, samples)
        if not self.activity.supports(reading):
            return None
        hypotheses = [
            respell(words, self.options.hotwords, self._family.bridge) for words in reading.hypotheses
        ]
        return replace(reading, hypotheses=hypotheses)

    def words_so_far(self) -> tuple[Sequence[Span], int]:
        """Corrected words and then draft ones, with the number of the former."""
        corrected, frame = self.search.corrected()
        drafted = draft_spans(self._family.bridge, self.draft.tokens)
        return [*corrected, *(word for word in drafted if word.start + word.end > 2 * frame)], len(corrected)
