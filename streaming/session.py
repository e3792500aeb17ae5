"""One stream: samples in, events out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from numpy.typing import ArrayLike

from draftline.streaming.decoders.search import Reading, Span
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Alternative, Event, Final, Partial
from draftline.streaming.languages import Language
from draftline.streaming.models.campplus.network import CamPlusPlus
from draftline.streaming.models.family import Family
from draftline.streaming.options import FILE_STEP_S, LIVE_STEP_S, WHOLE_SEGMENT, Options
from draftline.streaming.resume import Recent, ResumeState, encode_state
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.segments.inlet import Inlet
from draftline.streaming.segments.segmenter import Closed, Segmenter
from draftline.streaming.speakers.diarizer import Diarizer
from draftline.streaming.speakers.heard import Heard
from draftline.streaming.timeline import Timeline
from draftline.streaming.turns.expectation import Expected, expectation
from draftline.streaming.turns.segmenter import TurnSegmenter


class Session:
    """Made by `Recognizer.session`. It holds all of its stream's state: drop it and that is freed.

    `feed`, `flush` and `finish` do the work at once. To batch many sessions, use the `push` methods, which
    only queue and are safe from another thread, and call `Engine.step`.
    """

    def __init__(
        self,
        advance: Callable[[Session], list[Event]],
        family: Family,
        options: Options,
        sample_rate: int,
        start_sample: int,
        first_index: int,
        state: ResumeState,
        speaker_network: CamPlusPlus | None,
    ) -> None:
        if start_sample < 0 or first_index < 0:
            raise OptionError("start_sample and first_index cannot be negative")
        self.sample_rate = sample_rate
        self.error: Exception | None = None
        self.flushes_done = 0
        self.step_s = FILE_STEP_S if options.chunk_frames == WHOLE_SEGMENT else LIVE_STEP_S
        self._advance = advance
        self._family = family
        self._inlet = Inlet(sample_rate, family.clock.sample_rate)
        segmenter = TurnSegmenter if options.turns else Segmenter
        self._segmenter = segmenter(family.serving(options), options, state.languages)
        self._diarizer: Diarizer | None = None
        if speaker_network:
            rates = sample_rate, family.clock.sample_rate
            self._diarizer = Diarizer(speaker_network, options, state.voices, *rates)
        self._timeline = Timeline(start_sample, sample_rate, family.clock.sample_rate)
        self._index = first_index
        self._ended = False
        self._shown: tuple[Sequence[Span], int] = ([], 0)
        self._delivered = self._resume_point()
        """Where to resume after a failure, which may have closed segments that it never read."""

    @property
    def options(self) -> Options:
        return self._segmenter.options

    @property
    def finished(self) -> bool:
        return self._ended or self.error is not None

    @property
    def ready(self) -> bool:
        """A step would make progress."""
        wanted_s = self._segmenter.wanted_s
        return not self.finished and (self._inlet.signals > 0 or self._inlet.queued_s >= wanted_s)

    @property
    def wants_partial(self) -> bool:
        """Not if more than a step of audio is queued, as that is about to replace it."""
        segment = self._segmenter.segment
        return (
            bool(segment and segment.shows_partials) and not self.finished and self.backlog_s <= self.step_s
        )

    @property
    def speaking(self) -> bool:
        return self._segmenter.segment is not None

    @property
    def backlog_s(self) -> float:
        return self._inlet.queued_s

    @property
    def position_s(self) -> float:
        return self._timeline.seconds(self._segmenter.received)

    @property
    def resume_sample(self) -> int:
        """Audio before this sample is in a final already, or held no words."""
        return self._delivered[0] if self.error else self._timeline.sample(self._segmenter.kept_from)

    @property
    def resume_state(self) -> str:
        """What a session that resumes at `resume_sample` should be given. It can hold voice prints."""
        return self._delivered[1] if self.error else self._state(self._segmenter.recent)

    def _resume_point(self) -> tuple[int, str]:
        return self.resume_sample, self.resume_state

    def _state(self, languages: Recent) -> str:
        voices = self._diarizer.saved() if self._diarizer else ()
        return encode_state(ResumeState(version=1, languages=languages, voices=voices))

    def feed(self, samples: ArrayLike) -> list[Event]:
        """Recognise more mono audio, as floats or int16, in a block of any size."""
        self.push(samples)
        return self._drain()

    def flush(self) -> list[Event]:
        """End the open segment now, and keep the stream open."""
        self.push_flush()
        return self._drain()

    def finish(self) -> list[Event]:
        """End the stream."""
        self.push_end()
        before, events = self._resume_point(), self._drain()
        if self.error is not None:
            # No later call could raise it, so these events are given up, and a resumed stream has them again.
            self._delivered = before
            raise self.error
        return events

    def push(self, samples: ArrayLike) -> None:
        self._inlet.put(samples)

    def push_flush(self, reason: Literal["flush", "stall"] = "flush") -> None:
        self._inlet.signal(reason)

    def push_end(self) -> None:
        if not self._inlet.ended:
            self._inlet.signal("end")

    def set_hotwords(self, phrases: Sequence[str]) -> None:
        """Replace the hotwords, from the open segment on."""
        options = self.options.updated({"hotwords": phrases})
        self._family.check(options)
        self._segmenter.options = options

    def add_voice(self, name: str, samples: ArrayLike, sample_rate: int = 16_000) -> None:
        """Label the person in this recording `name` from now on. The calling thread does the work."""
        self._speakers().enrol(name, samples, sample_rate)

    def relabel(self, finals: Sequence[Final]) -> list[Final]:
        """All of this session's finals, labelled and parted again now that every voice has been heard."""
        return self._speakers().relabel(finals)

    def _speakers(self) -> Diarizer:
        if self._diarizer is None:
            raise OptionError("this session does not tell speakers apart: turn on diarize")
        return self._diarizer

    def expect(self, what: Expected, *, count: int | None = None) -> None:
        """Say what the next turn should be: "digits" (`count` of them), "yes_no", or one of some phrases.

        It holds until a turn with words has ended. None withdraws it.
        """
        if not isinstance(self._segmenter, TurnSegmenter):
            raise OptionError("expect needs the option turns")
        self._segmenter.expect(expectation(what, count))

    def _drain(self) -> list[Event]:
        events: list[Event] = []
        while self.ready:
            events += self._advance(self)
        # Finals that were finished before a failure are handed over, and the next call raises it.
        if self.error is not None and not any(isinstance(event, Final) for event in events):
            raise self.error
        return events

    # The engine calls the rest, in this order.

    def draft(self, max_audio_s: float | None) -> Task[list[Closed]]:
        """Take queued audio through detection and drafting, and return the segments that it closed."""
        self._delivered = self._resume_point()
        samples, signal = self._inlet.take(min(self.step_s, max_audio_s or self.step_s))
        yield from self._segmenter.hear(samples)
        if signal is not None:
            yield from self._segmenter.flush(signal)
            self._ended = signal == "end"
            self.flushes_done += signal != "end"
        closed, self._segmenter.closed = self._segmenter.closed, []
        return closed

    def update_partial(self, *, thorough: bool) -> Task[None]:
        if segment := self._segmenter.segment:
            heard = self._segmenter.heard(segment, self._segmenter.received)
            yield from segment.update_partial(heard, thorough=thorough)
            if self._diarizer and thorough and segment.shows_partials:
                spans, language = segment.words_so_far()[0], segment.shown_language
                words = self._timeline.words(spans, segment.clock, segment.start, self._segmenter.received)
                yield from self._diarizer.guess(words, language, heard, self._timeline.seconds(segment.start))

    def read(self, closed: Closed) -> Task[tuple[Reading, Heard | None] | None]:
        """A closed segment's words and, with `diarize`, their voice prints."""
        reading = yield from closed.reading
        if reading is None or self._diarizer is None:
            return None if reading is None else (reading, None)
        clock, start = reading.clock or self._family.clock, self._timeline.seconds(closed.start)
        words = self._timeline.words(reading.hypotheses[0], clock, closed.start, closed.end)
        language = reading.language or Language()
        return reading, (yield from self._diarizer.hear(words, language, closed.samples, start))

    def finals(self, closed: Closed, reading: Reading, heard: Heard | None) -> list[Final]:
        clock = reading.clock or self._family.clock
        best, *others = (
            self._timeline.words(spans, clock, closed.start, closed.end) for spans in reading.hypotheses
        )
        resume = self._timeline.sample(closed.end)
        alternatives = tuple(map(Alternative, others))
        final = Final(
            self._index,
            best,
            best[0].start,
            best[-1].end,
            closed.reason,
            resume,
            reading.stats,
            alternatives,
            language=reading.language.code if reading.language else None,
        )
        finals = [final] if heard is None else self._speakers().label(final, heard)
        self._index += len(finals)
        self._shown = ([], 0)
        state = self._state(closed.recent)
        self._delivered = resume, state
        return [replace(final, resume_state=state) for final in finals]

    def with_turns(self, events: list[Event]) -> list[Event]:
        """A step's finals, with its turn events in their places."""
        if not isinstance(self._segmenter, TurnSegmenter):
            return events
        finals = [event for event in events if isinstance(event, Final)]
        return [*self._segmenter.marks.among(finals, self._timeline.seconds, self._timeline.sample)]

    def partial(self) -> list[Partial]:
        """The open segment's words, if they have changed."""
        segment = self._segmenter.segment
        spans, corrected = current = segment.words_so_far() if segment and segment.shows_partials else ([], 0)
        if current == self._shown:
            return []
        self._shown = current
        words = (
            self._timeline.words(spans, segment.clock, segment.start, self._segmenter.received)
            if segment
            else ()
        )
        words = self._diarizer.guessed(words) if self._diarizer else words
        return [Partial(self._index, words, corrected, self.position_s)]
