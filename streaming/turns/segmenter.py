"""Segments for a conversation: one stays open through a hesitation, and ends with its turn at the latest."""

from dataclasses import dataclass

from draftline.streaming.decoders.search import Reading
from draftline.streaming.events import Reason
from draftline.streaming.languages import Language, language_rules
from draftline.streaming.models.family import Family
from draftline.streaming.options import MAX_HOTWORDS, Options
from draftline.streaming.resume import Recent
from draftline.streaming.runtime.tasks import Task, done
from draftline.streaming.segments import endpointing
from draftline.streaming.segments.segment import Segment
from draftline.streaming.segments.segmenter import Segmenter
from draftline.streaming.text import join_words
from draftline.streaming.turns import ending
from draftline.streaming.turns.expectation import Expectation
from draftline.streaming.turns.marks import Mark, Marks

_SURE_PROBABILITY, _SURE_WINDOWS = 0.9, 2
# A sound that begins as a turn is about to end has this long to prove that it is speech.
_PROVING_S = 0.25


@dataclass(slots=True)
class _Turn:
    start: int
    announced: bool = False
    text: str = ""
    """That of its closed segments."""
    due: int = 0
    """Where it ends, if no more is said after its last closed segment."""


class TurnSegmenter(Segmenter):
    """It decides window by window, on what a final would be made of, so partials and blocks have no say."""

    def __init__(self, family: Family, options: Options, recent: Recent = ()) -> None:
        super().__init__(family, options, recent)
        self.marks = Marks()
        self._expected: Expectation | None = None
        self._turn: _Turn | None = None
        self._evidence = ending.Evidence("", Language())
        self._sharpened: tuple[object, Options] = (None, options)
        self._furthest = self._onset = self._voiced_until = self._sure_windows = 0

    @property
    def wanted_s(self) -> float:
        if self.segment and self._turn and self._turn.announced and self.segment.activity.is_speech:
            return super().wanted_s
        windows = 1 if self.segment or self._turn else _SURE_WINDOWS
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
        if expected is None or options.decoder == "greedy":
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
        end = self.position + self._window
        self._furthest = max(self._furthest, end)
        self._sure_windows = self._sure_windows + 1 if probability >= _SURE_PROBABILITY else 0
        if probability >= endpointing.START_PROBABILITY:
            if self.segment is None or self._voiced_until < self.position:
                self._onset = self.position
            self._voiced_until = end
        yield from super()._hear_window(probability)
        segment = self.segment
        if segment and segment.activity.is_speech:
            self._turn = self._turn or _Turn(self._onset)
            if self._sure_windows >= _SURE_WINDOWS:
                self._announce(self._turn, segment)
        elif self._turn and self.position >= self._turn.due + bool(segment) * _PROVING_S * self._rate:
            self._end_turn()

    def _shortest_ending(self, segment: Segment) -> float:
        return min(self._patiently(ending.SHORTEST_S), self._ending_pause(segment))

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
            self._weigh(turn, segment, segment.at_pause[1])
        due = self._due(segment)
        if closes or self.position >= due:
            ends = self.position >= due
            self._hand_over(segment, self.heard(segment, end).copy(), "pause", done(segment.at_pause[1]))
            turn.text, turn.due = self._evidence.text, due
            if ends:
                self._end_turn()

    def _can_read_early(self, segment: Segment) -> bool:
        if segment.chunks is None:
            return segment.activity.is_speech
        # A search that builds on its chunks may be finished only once, unless its verifier punctuates.
        return self._family.abilities.punctuates and segment.can_be_read

    def _close(self, segment: Segment, end: int, reason: Reason) -> Task[None]:
        """Its reading cannot wait for a batch, since the turn's end depends on the words."""
        position = self.position
        yield from super()._close(segment, end, reason)
        if not segment.activity.is_speech:
            return
        closed = self.closed[-1]
        reading = yield from closed.reading
        closed.reading = done(reading)
        turn = self._turn = self._turn or _Turn(self._onset)
        self._weigh(turn, segment, reading)
        turn.text, turn.due = self._evidence.text, self._due(segment)
        if position >= turn.due and closed.end >= segment.start + segment.heard_until:
            self._end_turn()

    def _weigh(self, turn: _Turn, segment: Segment, reading: Reading | None) -> None:
        words = [word.text for word in reading.hypotheses[0]] if reading else []
        language = (reading and reading.language) or segment.language
        self._evidence = ending.Evidence(join_words([turn.text, *words]), language)
        if words:
            self._announce(turn, segment)

    def _due(self, segment: Segment) -> int:
        wait = self._patiently(ending.wait_s(self._evidence, self._expected))
        return segment.start + segment.heard_until + wait

    def _announce(self, turn: _Turn, segment: Segment) -> None:
        if not turn.announced:
            turn.announced = True
            self.marks.waiting.append(Mark(segment.start, self._furthest, turn.start))

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, None
        if turn and turn.announced:
            self.marks.waiting.append(Mark(self.kept_from, self._furthest))
        if turn and turn.text:
            self._expected = None
