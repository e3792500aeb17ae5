"""Segments for a conversation: one stays open through a hesitation, and ends with its turn at the latest."""

from dataclasses import dataclass, field

from draftline.streaming.decoders.search import Reading
from draftline.streaming.events import Reason
from draftline.streaming.languages import language_rules
from draftline.streaming.models.family import Clock, Family
from draftline.streaming.options import MAX_HOTWORDS, Options
from draftline.streaming.resume import Recent
from draftline.streaming.runtime.tasks import Task, done
from draftline.streaming.segments import endpointing
from draftline.streaming.segments.segment import Segment
from draftline.streaming.segments.segmenter import Segmenter
from draftline.streaming.turns import ending
from draftline.streaming.turns.expectation import Expectation
from draftline.streaming.turns.marks import Mark, Marks
from draftline.streaming.turns.odds import is_unfinished
from draftline.streaming.turns.onset import SURE_WINDOWS, Onset, has_a_word

# A sound that begins as a turn is about to end has this long to prove that it is speech.
_PROVING_S = 0.25
# Noises repeat. For this long after one, a start needs more evidence.
_WARY_S = 3.0
_ONE_WORD_S = endpointing.LEAD_IN_S + 0.8


@dataclass(slots=True)
class _Turn:
    start: int
    announced: bool = False
    words: tuple[str, ...] = ()
    """Those of its closed segments."""
    evidence: ending.Evidence = field(default_factory=ending.Evidence)
    """What was known at its latest pause."""
    quiet_from: int = 0
    hesitated_s: float = 0.0


class TurnSegmenter(Segmenter):
    """It decides window by window, on what a final would be made of, so partials and blocks have no say."""

    def __init__(self, family: Family, options: Options, recent: Recent = ()) -> None:
        super().__init__(family, options, recent)
        self.marks = Marks()
        self._expected: Expectation | None = None
        self._turn: _Turn | None = None
        self._onset = Onset()
        self._wary_until = 0
        self._sharpened: tuple[object, Options] = (None, options)
        self._furthest = 0
        """Audio after a boundary is heard again, but an event's time never goes back."""

    @property
    def wanted_s(self) -> float:
        if self.segment and self._turn and self._turn.announced and self.segment.activity.is_speech:
            return super().wanted_s
        windows = 1 if self.segment or self._turn else SURE_WINDOWS
        return max(1, self.position + windows * self._window - self.received) / self._rate

    def expect(self, expected: Expectation | None) -> None:
        if expected and expected.choices and self.options.decoder != "greedy":
            self._family.check(self.options.updated({"hotwords": expected.choices}))
        self._expected = expected

    def flush(self, reason: Reason) -> Task[None]:
        self._furthest = self.received
        yield from super().flush(reason)
        self._end_turn()

    def _segment_options(self) -> Options:
        options, expected, family = self.options, self._expected, self._family
        # Only what is known to be speech is steered, or a cough could become a "yes".
        if expected is None or options.decoder == "greedy" or not (self._turn and self._turn.announced):
            return options
        if (options, expected, self.recent) != self._sharpened[0]:
            candidates = family.candidates(options)
            likely = [code for code, _ in self.recent] + [family.language, *candidates]
            language = language_rules(next((code for code in likely if code in candidates), None))
            favoured = (phrase for phrase in expected.phrases(language) if family.can_write(phrase, options))
            hotwords = (*options.hotwords, *favoured)[:MAX_HOTWORDS]
            self._sharpened = (options, expected, self.recent), options.updated({"hotwords": hotwords})
        return self._sharpened[1]

    def _hear_window(self, probability: float) -> Task[None]:
        self._onset.hear(probability, self.position)
        self._furthest = max(self._furthest, self.position + self._window)
        yield from super()._hear_window(probability)
        segment, turn = self.segment, self._turn
        if segment and segment.activity.is_speech:
            turn = self._turn = turn or _Turn(self._onset.start)
            if not turn.announced and turn.quiet_from and self._onset.start > turn.quiet_from:
                # What came before held no words.
                turn.start, turn.quiet_from = self._onset.start, 0
            if not turn.announced and (yield from self._is_speech(segment)):
                self._announce(turn, segment)
            if turn.evidence.unfinished and segment.start + segment.heard_until > turn.quiet_from:
                turn.hesitated_s = max(turn.hesitated_s, (self._onset.start - turn.quiet_from) / self._rate)
                turn.evidence = turn.evidence._replace(unfinished=False)
        elif turn and self.position >= self._due(turn) + bool(segment) * _PROVING_S * self._rate:
            self._end_turn()

    def _is_speech(self, segment: Segment) -> Task[bool]:
        wary = self.position < self._wary_until
        if self._onset.is_sure(wary=wary):
            return True
        if wary or not (self._onset.needs_a_draft and self._family.drafter):
            return False
        first = max(0, self._onset.start - segment.start - round(endpointing.LEAD_IN_S * self._rate))
        return has_a_word((yield from segment.probe(self.heard(segment)[first:])), self._family.bridge)

    def _ending_pause(self, segment: Segment) -> float:
        pause = super()._ending_pause(segment)
        if segment.chunks is None or self._family.abilities.punctuates:
            return pause
        # Its words are known only once it is closed, so it closes when they would probably end the turn.
        brief = self._may_be_an_answer(segment)
        return min(pause, self._patiently(ending.ANSWER_S if brief else ending.STATEMENT_S))

    def _shortest_ending(self, segment: Segment) -> float:
        # Live, reading early hides the time that it takes. In a file that is wasted if the speech goes on.
        early = segment.live or self._may_be_an_answer(segment)
        soonest_s = ending.ANSWER_S if early else ending.QUESTION_S
        return min(self._patiently(soonest_s), self._ending_pause(segment))

    def _may_be_an_answer(self, segment: Segment) -> bool:
        return self._expected is not None or segment.heard_until <= _ONE_WORD_S * self._rate

    def _patiently(self, seconds: float) -> int:
        return round(seconds * self.options.turn_patience * self._rate)

    def _consider_pause(self, segment: Segment) -> Task[None]:
        pause, turn = self._pause(segment), self._turn
        quiet_from, tail = self.position - pause, round(endpointing.TAIL_S * self._rate)
        end, closes = quiet_from + min(tail, pause // 2), pause >= self._ending_pause(segment)
        if turn is None or segment.at_pause is None or segment.at_pause[0] != segment.heard_until:
            if closes:
                yield from self._close(segment, end, "pause")
                return
            if turn is None or not self._can_read_early(segment):
                return
            samples = self.heard(segment, quiet_from + min(tail, pause))
            if (length := (yield from segment.identify(samples))) < len(samples):
                yield from self._close(segment, segment.start + length, "pause")
                return
            segment.at_pause = segment.heard_until, (yield from segment.read_so_far(samples))
            yield from self._weigh(turn, segment, segment.at_pause[1])
            if segment.options is not self._segment_options():
                return
        ends = self.position >= self._due(turn)
        if closes or ends:
            self._hand_over(segment, self.heard(segment, end).copy(), "pause", done(segment.at_pause[1]))
            turn.words = turn.evidence.words
        if ends:
            self._end_turn()

    def _can_read_early(self, segment: Segment) -> bool:
        if segment.chunks is None:
            return segment.activity.is_speech
        # A search that builds on its chunks may be finished only once, unless its verifier punctuates.
        return self._family.abilities.punctuates and segment.can_be_read

    def _close(self, segment: Segment, end: int, reason: Reason) -> Task[None]:
        """Its reading cannot wait for a batch, since the turn's end depends on the words."""
        position, start = self.position, self._onset.start
        yield from super()._close(segment, end, reason)
        if not segment.activity.is_speech:
            return
        closed = self.closed[-1]
        reading = yield from closed.reading
        closed.reading = done(reading)
        turn = self._turn = self._turn or _Turn(start)
        # A flush ends the turn whatever its words, and after a cut they go on.
        yield from self._weigh(turn, segment, reading, judge=reason == "pause")
        turn.words = turn.evidence.words
        if position >= self._due(turn) and closed.end >= turn.quiet_from:
            self._end_turn()

    def _restart(self, boundary: int) -> None:
        super()._restart(boundary)
        self._onset = Onset()

    def _weigh(
        self, turn: _Turn, segment: Segment, reading: Reading | None, *, judge: bool = True
    ) -> Task[None]:
        turn.quiet_from = segment.start + segment.heard_until
        if reading is None:
            self._wary_until = turn.quiet_from + round(_WARY_S * self._rate)
            # A cough or an "um" after the words leaves them as they were, but holds the turn.
            turn.evidence = ending.Evidence(turn.words, segment.language, hesitated_s=ending.OPEN_S)
            return
        self._announce(turn, segment)
        spans, language = reading.hypotheses[0], reading.language or segment.language
        words = (*turn.words, *(span.text for span in spans))
        last = _spelled_until(reading, self._family.clock)
        unwritten = sum(max(0, end - max(start, last)) for start, end in segment.activity.voiced)
        verifies = self._family.abilities.punctuates and self.options.decoder != "greedy"
        unfinished = judge and (yield from is_unfinished(words, language, self._family if verifies else None))
        # A translation's words are not where their sounds are.
        unwritten_s = 0.0 if self.options.translate else unwritten / self._rate
        turn.evidence = ending.Evidence(words, language, unwritten_s, unfinished, turn.hesitated_s)

    def _due(self, turn: _Turn) -> int:
        """Where it ends, if no more is said."""
        return turn.quiet_from + self._patiently(ending.wait_s(turn.evidence, self._expected))

    def _announce(self, turn: _Turn, segment: Segment) -> None:
        if not turn.announced:
            turn.announced = True
            self.marks.waiting.append(Mark(segment.start, self._furthest, turn.start))

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, None
        if turn and turn.announced:
            self.marks.waiting.append(Mark(self.kept_from, self._furthest))
        if turn and turn.words:
            self._expected = None


def _spelled_until(reading: Reading, clock: Clock) -> int:
    """The sample at which the last word's labels end. Its finer time may take in an "um" that follows."""
    end, timing = reading.hypotheses[0][-1].end, reading.timing
    if timing and (frames := [frame for frame, finer in timing.ends.items() if finer == end]):
        return max(frames) * timing.drafts.frame_samples
    return end * (reading.clock or clock).frame_samples
