"""A segment whose language is not known until it has been heard."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.search import Reading, Span, draft_spans
from draftline.streaming.languages import ENGLISH, Language, language_rules, spoken_code
from draftline.streaming.models.family import Audio, Clock, Family, Samples
from draftline.streaming.models.writer import Stretches
from draftline.streaming.options import Options
from draftline.streaming.resume import Recent
from draftline.streaming.runtime.tasks import Task, ask, both, done
from draftline.streaming.segments.endpointing import TAIL_S
from draftline.streaming.segments.language_choice import Chooser, Evidence, phrases
from draftline.streaming.segments.segment import Segment
from draftline.streaming.segments.undrafted import UndraftedSegment

# A drafted partial is checked at these lengths, if its draft is doubtful. Any other, up to the last of them.
_LOOKS_S = (1.5, 3.0)


def open_segment(family: Family, options: Options, recent: Recent, start: int) -> Segment:
    candidates = family.candidates(options)
    if candidates[1:]:
        return DetectingSegment(family, options, recent, start)
    kind = Segment if family.drafter else UndraftedSegment
    segment = kind(family, options, language_rules(candidates[0] if candidates else None), start)
    segment.recent = recent
    return segment


class DetectingSegment(Segment):
    """It is drafted while it seems to be in the drafter's language, and otherwise left to a stand-in.

    A final's language comes from `identify` alone, whatever the partials were shown in.
    """

    def __init__(self, family: Family, options: Options, recent: Recent, start: int) -> None:
        super().__init__(family, options, language_rules(family.language), start)
        self.recent = self._before = recent
        self._alone = family.undrafted or family
        assert self._alone.writer is not None
        self._writer = self._alone.writer
        candidates = family.candidates(options)
        self._chooser = Chooser(candidates, family.language or ENGLISH.code, options.detection)
        self._columns = [self._writer.languages.index(spoken_code(code)) for code in candidates]
        self._rate = family.clock.sample_rate
        self._looked_s = 0.0
        self._drafted: tuple[Samples, Draft] | None = None
        self._stand_in: UndraftedSegment | None = None
        expected = self._chooser.expected(recent)
        self._expects_draft = self._is_drafted(expected)
        if not self._expects_draft:
            self._blocks = None
        self._turn_to(expected)

    def _turn_to(self, code: str, heard: Any = None) -> None:
        if self._is_drafted(code):
            self._stand_in = None
        elif not self._stand_in or self._stand_in.language.code != code:
            self._stand_in = self._undrafted(code)
        (self._stand_in or self).heard = heard

    def _is_drafted(self, code: str) -> bool:
        return self._family.drafter is not None and code == self._family.language

    def _undrafted(self, code: str) -> UndraftedSegment:
        segment = UndraftedSegment(self._alone, self.options, language_rules(code), self.start)
        segment.activity = self.activity
        return segment

    def use(self, options: Options) -> None:
        super().use(options)
        if self._stand_in:
            self._stand_in.use(options)

    @property
    def clock(self) -> Clock:
        return self._stand_in.clock if self._stand_in else super().clock

    @property
    def next_draft(self) -> int | None:
        return self._stand_in.next_draft if self._stand_in else super().next_draft

    @property
    def shown_language(self) -> Language:
        return (self._stand_in or self).language

    def words_so_far(self) -> tuple[Sequence[Span], int]:
        return self._stand_in.words_so_far() if self._stand_in else super().words_so_far()

    def update_partial(self, samples: Samples, *, thorough: bool) -> Task[None]:
        if thorough and self._is_worth_a_look(samples):
            self._looked_s = len(samples) / self._rate
            context, (evidence,) = yield from self._listen(samples, [(0, len(samples))])
            drafted = self._shown.draft if self._shown and not self._stand_in else None
            confidence = self._confidence(drafted) if drafted else None
            self._turn_to(self._chooser.choose(evidence, self._before, confidence), context)
        if self._stand_in:
            yield from self._stand_in.update_partial(samples, thorough=thorough)
        else:
            self.heard = None
            yield from super().update_partial(samples, thorough=thorough)

    def _is_worth_a_look(self, samples: Samples) -> bool:
        if self._stand_in:
            # The partial is about to encode the same audio.
            return self._looked_s < _LOOKS_S[-1] and self._stand_in.partial_is_due(samples, thorough=True)
        due = any(self._looked_s < look <= len(samples) / self._rate for look in _LOOKS_S)
        if not (due and self.shows_partials and self._shown):
            return False
        if self._confidence(self._shown.draft) >= self.options.detection.foreign_confidence:
            self._looked_s = len(samples) / self._rate
        return self._looked_s < len(samples) / self._rate

    def identify(self, samples: Samples) -> Task[int]:
        if not self.may_hold_speech(samples):
            return len(samples)
        least, lead_in = (
            round(seconds * self._rate) for seconds in (self.options.detection.phrase_s, TAIL_S)
        )
        parts = phrases(self.activity.voiced, len(samples), least, lead_in)
        stretches = [(0, len(samples)), *parts] if parts[1:] else parts
        listening = self._listen(samples, stretches)
        if self.reads_at_pauses and not self.chunks and self._expects_draft:
            # The draft will probably be wanted at once.
            draft, heard = yield from both(self.final_draft(samples), listening)
            self._drafted = samples, draft
        else:
            heard = yield from listening
        context, (evidence, *by_phrase) = heard
        for index, phrase in enumerate(by_phrase):
            # In one encoding, a phrase takes on some of its neighbours' language.
            if self._chooser.needs_own_hearing(phrase):
                by_phrase[index] = yield from self._listen_alone(samples, *parts[index])
        if change := self._chooser.first_change(by_phrase):
            return parts[change][0]
        confidence = None
        if self._family.drafter and self._chooser.draft_matters(evidence, self._before):
            draft = self.chunks.draft if self.chunks else (yield from self.final_draft(samples))
            self._drafted, confidence = (samples, draft), self._confidence(draft)
        code = self._chooser.choose(evidence, self._before, confidence)
        self.recent = self._chooser.remember(evidence, self._before, code)
        self._turn_to(code, context)
        return len(samples)

    def written_gap(self, samples: Samples, earliest: int) -> Task[int | None]:
        # The stand-in may be a partial's, so it has no say.
        start = max(0, min(earliest, len(samples) - round(_LOOKS_S[-1] * self._rate)))
        evidence = yield from self._listen_alone(samples, start, len(samples))
        code = self._chooser.choose(evidence, self._before)
        if self._is_drafted(code):
            return None
        return (yield from self._undrafted(code).written_gap(samples, earliest))

    def _listen(self, samples: Samples, stretches: list[tuple[int, int]]) -> Task[tuple[Any, list[Evidence]]]:
        """The verifier's context for `samples`, and what each stretch of them sounds like."""
        context = yield from ask(self._alone.verifier.listen, Audio(samples, None))
        hop = self._alone.clock.frame_samples
        frames = [(start // hop, -(-end // hop)) for start, end in stretches]
        identities = yield from ask(self._writer.identify, Stretches(context, frames))
        return context, [
            Evidence(each.log_probs[self._columns], each.no_speech, self._voiced_s(*stretch))
            for each, stretch in zip(identities, stretches, strict=True)
        ]

    def _listen_alone(self, samples: Samples, start: int, end: int) -> Task[Evidence]:
        _, (evidence,) = yield from self._listen(samples[start:end], [(0, end - start)])
        return evidence._replace(voiced_s=self._voiced_s(start, end))

    def _voiced_s(self, start: int, end: int) -> float:
        return sum(max(0, min(end, b) - max(start, a)) for a, b in self.activity.voiced) / self._rate

    def _confidence(self, draft: Draft) -> float:
        words = draft_spans(self._family.bridge, draft.tokens)
        return fmean(word.confidence for word in words) if words else 0.0

    def final_draft(self, samples: Samples) -> Task[Draft]:
        if self._drafted and self._drafted[0] is samples:
            return done(self._drafted[1])
        return super().final_draft(samples)

    def read(self, samples: Samples) -> Task[Reading | None]:
        return self._stand_in.read(samples) if self._stand_in else super().read(samples)

    def read_so_far(self, samples: Samples) -> Task[Reading | None]:
        return self._stand_in.read_so_far(samples) if self._stand_in else super().read_so_far(samples)
