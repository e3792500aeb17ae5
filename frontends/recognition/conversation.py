"""One stream of audio through the recognizer: mono, or with a speaker on each channel."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.recognition.channels import Column, FanOut, labelled_columns
from draftline.frontends.recognition.ordering import TimeOrder
from draftline.frontends.transcripts.speakers import Speakers, Spoken
from draftline.streaming.events import Event, Final
from draftline.streaming.options import WHOLE_SEGMENT

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer
    from draftline.streaming.session import Session

LEAD_IN_S = 2.0
"""How far before the point where speech is noticed its segment may begin, generously."""
BEHIND_S = 1.5
"""A live stream that has this much audio waiting does not spend time on correcting partials."""
PACKET_S = 0.04

Voices = Mapping[str, tuple[Samples, int]]
"""For each name, a recording of that voice and its sample rate."""


class Follower(Protocol):
    """Turns live audio into events, here or on a server."""

    def __call__(
        self, sample_rate: int, blocks: Iterable[Samples], speakers: Speakers | None
    ) -> Iterator[list[Spoken]]: ...


class Conversation:
    """The sessions of one stream. Blocks are mono without `speakers`, and [samples, channels] with them."""

    def __init__(
        self,
        recognizer: Recognizer,
        sample_rate: int,
        speakers: Speakers | None,
        options: Mapping[str, Any],
        *,
        recorded: bool = False,
    ) -> None:
        """A stream that is `recorded` can wait until its end, when its speakers are best told apart."""
        labels = labelled_columns(speakers)
        self.channels = FanOut(recognizer, sample_rate, {column: {} for column in labels}, options)
        self.sessions = list(self.channels.sessions.values())
        self._order = TimeOrder(labels)
        chosen = self.sessions[0].options
        self._relabels = (
            recorded and chosen.diarize and chosen.chunk_frames == WHOLE_SEGMENT and not chosen.turns
        )
        self._unsettled: dict[Column, list[Final]] = {column: [] for column in labels}

    def collect(self, step: Mapping[Session, list[Event]]) -> list[Spoken]:
        """This stream's share of an engine step, with its finals in time order."""
        for column, session in self.channels.sessions.items():
            for event in step.get(session, ()):
                if self._relabels and isinstance(event, Final):
                    self._unsettled[column].append(replace(event, resume_state=""))
                else:
                    self._order.add(event, column)
            if session.finished:
                self._settle(column)
            elif not (session.speaking or self._relabels):
                self._order.clear(column, session.position_s - LEAD_IN_S)
        return self.abandon() if self.error else self._order.release()

    def abandon(self) -> list[Spoken]:
        """Every final that is still held back, because the stream will go no further."""
        for column in self._unsettled:
            self._settle(column)
        return self._order.release()

    def _settle(self, column: Column) -> None:
        finals, self._unsettled[column] = self._unsettled[column], []
        for final in self.channels.sessions[column].relabel(finals) if finals else ():
            self._order.add(final, column)
        self._order.clear(column)

    @property
    def backlog_s(self) -> float:
        return max(session.backlog_s for session in self.sessions)

    @property
    def ready(self) -> bool:
        return any(session.ready for session in self.sessions)

    @property
    def error(self) -> Exception | None:
        return next((session.error for session in self.sessions if session.error), None)


def with_voices(recognizer: Recognizer, voices: Voices | None, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, for sessions that know these voices. Each is heard once, however many sessions follow."""
    if not voices:
        return options
    options = options | {"diarize": True}
    session = recognizer.session(**options)
    for name, (samples, sample_rate) in voices.items():
        session.add_voice(name, samples, sample_rate)
    return options | {"resume_state": session.resume_state}


def follow(
    recognizer: Recognizer,
    sample_rate: int,
    blocks: Iterable[Samples],
    speakers: Speakers | None = None,
    *,
    voices: Voices | None = None,
    recorded: bool = False,
    **options: Any,
) -> Iterator[list[Spoken]]:
    """Recognise each block as it comes. When the blocks end, so does the open segment."""
    conversation = Conversation(
        recognizer, sample_rate, speakers, with_voices(recognizer, voices, options), recorded=recorded
    )

    def catch_up() -> Iterator[list[Spoken]]:
        while conversation.ready:
            on_time = conversation.backlog_s < BEHIND_S
            step = recognizer.engine.step(conversation.sessions, correct_partials=on_time)
            yield conversation.collect(step)
            if conversation.error:
                raise conversation.error

    for block in blocks:
        conversation.channels.push(block)
        yield from catch_up()
    conversation.channels.end()
    yield from catch_up()


def paced(blocks: Iterable[Samples], sample_rate: int) -> Iterator[Samples]:
    """Hand audio over no sooner than a microphone would, and all that is overdue at once."""
    size = round(PACKET_S * sample_rate)
    started = time.monotonic()
    position = 0
    overdue: list[Samples] = []
    for block in blocks:
        for first in range(0, len(block), size):
            overdue.append(block[first : first + size])
            position += len(overdue[-1])
            wait_s = started + position / sample_rate - time.monotonic()
            if wait_s > -PACKET_S or len(overdue) * PACKET_S > 2 * BEHIND_S:
                time.sleep(max(wait_s, 0))
                yield np.concatenate(overdue)
                overdue = []
    if overdue:
        yield np.concatenate(overdue)
