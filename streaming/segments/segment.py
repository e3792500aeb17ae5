"""One stretch of speech: its draft and its search, from the first chunk to the words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.respelling import respell
from draftline.streaming.decoders.hotwords.spotting import spot
from draftline.streaming.decoders.registry import new_search
from draftline.streaming.decoders.search import Reading, Span, draft_spans
from draftline.streaming.decoders.ssd.stretches import letters
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Clock, Family, Samples, frame_s
from draftline.streaming.options import WHOLE_SEGMENT, Options
from draftline.streaming.resume import Recent
from draftline.streaming.runtime.tasks import Task, done
from draftline.streaming.segments.drafting import Blocks, Drafting, draft_whole
from draftline.streaming.segments.endpointing import TAIL_S, Activity
from draftline.streaming.segments.missed import redraft_missed
from draftline.streaming.segments.wording import before_cut, with_numbers

# Draft tokens this sure hold a segment open where the voice detector has lost a distant speaker.
_HEARD_CONFIDENCE = 0.9


class Segment:
    """Every `samples` argument is the segment's audio from its start."""

    def __init__(self, family: Family, options: Options, language: Language, start: int) -> None:
        self.start = start
        self.options = options
        self.language = language
        self.activity = Activity()
        self.search = new_search(family, options, language)
        self.at_pause: tuple[int, Reading | None] | None = None
        """Where the latest pause began, and what had been said by then."""
        self.recent: Recent = ()
        """The stream's languages, should the segment end where `identify` last heard it to."""
        self.heard: Any = None
        """The verifier's context for the audio that is about to be read, if it has listened already."""
        self._family = family
        self.live = options.chunk_frames != WHOLE_SEGMENT
        in_chunks = self.live and (options.partials or family.abilities.final_from_chunks)
        self._shown = Drafting(family.drafter, options) if family.drafter and in_chunks else None
        """What partials show."""
        self.chunks = self._shown if family.abilities.final_from_chunks else None
        """The same where the final builds on it. Those chunks are encoded whether or not anyone watches."""
        self.reads_at_pauses = self.live or options.turns
        """Otherwise it is read once, in a batch with others."""
        self._blocks: Blocks | None = None
        if family.drafter and family.fork and self.reads_at_pauses and options.block_frames:
            self._blocks = Blocks(family.drafter, options, family.fork)
        self._drafted_until = 0

    def use(self, options: Options) -> None:
        if options is not self.options:
            self.options, self.search = options, new_search(self._family, options, self.language)
            self.at_pause = None

    @property
    def clock(self) -> Clock:
        """What `words_so_far` are timed in."""
        return self._family.clock

    @property
    def shown_language(self) -> Language:
        return self.language

    @property
    def heard_until(self) -> int:
        """The last sample at which either the detector or the draft found speech."""
        return max(self.activity.voiced_until, self._drafted_until)

    @property
    def shows_partials(self) -> bool:
        return self.live and self.options.partials and self.activity.is_clear

    @property
    def next_draft(self) -> int | None:
        """How many samples there must be before the draft can grow."""
        return self._shown.next_pass(previews=True) if self._shown else None

    @property
    def can_be_read(self) -> bool:
        """A reading now would have all the words so far. A file's wait for their batch."""
        behind = self.chunks and len(self.chunks.draft) * self._family.clock.frame_samples < self.heard_until
        return self.live and self.activity.is_speech and not behind

    def draft_chunks(self, samples: Samples) -> Task[None]:
        """Encode each chunk that `samples` completes, if the final builds on it."""
        while self.chunks and self.chunks.next_chunk <= len(samples):
            heard, draft = samples[: self.chunks.next_chunk], self.chunks.draft
            yield from self.chunks.extend(heard)
            silent = self._family.bridge.separators
            sure = (
                t
                for t in reversed(draft.tokens)
                if t.confidence >= _HEARD_CONFIDENCE and t.label not in silent
            )
            self._drafted_until = next((t.end for t in sure), 0) * self._family.clock.frame_samples
            yield from self.search.advance(draft, heard)

    @property
    def block_is_due(self) -> bool:
        """Only voice completes a block, so none reaches past the pause that ends its segment."""
        return self._blocks is not None and self._blocks.next_block <= self.heard_until

    def draft_block(self, samples: Samples) -> Task[None]:
        """Partials then go on from this block, which spares them a pass."""
        if self._blocks and self.may_hold_speech(samples):
            yield from self._blocks.extend(samples)
            self._shown = self._shown and self._blocks.branch(self.options)

    def update_partial(self, samples: Samples, *, thorough: bool) -> Task[None]:
        """Work that no final depends on. Under load it is not `thorough`: only whole chunks are drafted."""
        if not self.shows_partials:
            return
        if self._shown and not self.chunks and self._is_behind(self._shown, len(samples), previews=thorough):
            yield from self._shown.extend(samples)
        if thorough:
            yield from self.search.correct(self._shown.draft if self._shown else self._no_draft(), samples)

    def _is_behind(self, drafting: Drafting, samples: int, *, previews: bool) -> bool:
        unheard_voice = drafting.encoded < self.heard_until + TAIL_S * self._family.clock.sample_rate
        return unheard_voice and drafting.next_pass(previews=previews) <= samples

    def may_hold_speech(self, samples: Samples) -> bool:
        # With no detector, only digital silence is known to hold no speech.
        return self.activity.is_speech if self.options.endpointing else bool(samples.any())

    def identify(self, samples: Samples) -> Task[int]:
        """Choose the language to read `samples` in. Fewer are returned if it changes after that many."""
        return done(len(samples))

    def written_gap(self, samples: Samples, earliest: int) -> Task[int | None]:
        """A sample from `earliest` on that is between two words, or None where the draft can tell."""
        return done(None)

    def read(self, samples: Samples) -> Task[Reading | None]:
        """The words of a segment that ends with `samples`, or None if there is no evidence of speech."""
        if not self.may_hold_speech(samples):
            return None
        draft = yield from (self.chunks.finish(samples) if self.chunks else self.final_draft(samples))
        return (yield from self._search(draft, samples))

    def read_so_far(self, samples: Samples) -> Task[Reading | None]:
        """The same, but the segment is free to go on."""
        draft = self.chunks.draft if self.chunks else (yield from self.final_draft(samples))
        return (yield from self._search(draft, samples))

    def final_draft(self, samples: Samples) -> Task[Draft]:
        """The draft for a final that ends with `samples`, where finals do not build on chunks."""
        return self._blocks.ending(samples) if self._blocks else self.probe(samples)

    def probe(self, samples: Samples) -> Task[Draft]:
        """A draft of any stretch of audio, on its own."""
        drafter = self._family.drafter
        return draft_whole(drafter, self.options, samples) if drafter else done(self._no_draft())

    def _no_draft(self) -> Draft:
        return Draft(0, frame_s(self._family.clock))

    def _search(self, draft: Draft, samples: Samples) -> Task[Reading | None]:
        if self._family.drafter and not len(draft):
            return None
        draft.heard, self.heard = self.heard, None
        draft.voiced = [(start, min(end, len(samples))) for start, end in self.activity.voiced]
        abilities, drafter = self._family.abilities, self._family.drafter
        # Only a draft that is nothing but labels, and that nothing has been built on, can be patched.
        if (
            drafter
            and self.options.endpointing
            and not (abilities.final_from_chunks or abilities.shares_encoder)
        ):
            yield from redraft_missed(draft, samples, draft.voiced, drafter, self.options)
        reading = yield from self.search.finish(draft, samples)
        reading = replace(reading, language=reading.language or self.language, drafted=bool(draft.tokens))
        if not self.activity.supports(reading):
            return None
        hypotheses = [self._worded(words, reading, draft) for words in reading.hypotheses]
        clock = reading.timing.clock if reading.timing else reading.clock
        return (
            replace(reading, hypotheses=list(filter(None, hypotheses)), clock=clock)
            if hypotheses[0]
            else None
        )

    def _worded(self, words: Sequence[Span], reading: Reading, draft: Draft) -> Sequence[Span]:
        family, options, timing = self._family, self.options, reading.timing
        if self.activity.cut is not None:
            timed, clock = (timing.apply(words), timing.clock) if timing else (words, family.clock)
            words = before_cut(words, timed, self.activity.cut / clock.frame_samples)
        language = reading.language or self.language
        words = with_numbers(words, reading.suggested, family, options, language)
        if language.code == "en":
            words = spot(words, draft, family.bridge, options)
        words = respell(words, options.hotwords, family.bridge)
        return timing.apply(words) if timing else words

    def words_so_far(self) -> tuple[Sequence[Span], int]:
        """Corrected words and then draft ones, with the number of the former."""
        corrected, frame = self.search.corrected()
        corrected = with_numbers(corrected, (), self._family, self.options, self.language)
        drafted = draft_spans(self._family.bridge, self._shown.draft.tokens) if self._shown else []
        drafted = [word for word in drafted if word.start + word.end > 2 * frame]
        # A peak can move past the last corrected word by a frame between two passes.
        if corrected and drafted and drafted[0].start <= frame and _same_word(corrected[-1], drafted[0]):
            del drafted[0]
        return [*corrected, *drafted], len(corrected)


def _same_word(corrected: Span, drafted: Span) -> bool:
    return letters(corrected.text) == letters(drafted.text)
