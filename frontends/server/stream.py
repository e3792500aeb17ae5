"""One client's audio on its way through the scheduler: a session for each recognised channel."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.recognition.channels import MIX, Column, FanOut
from draftline.frontends.server.client_options import check_options, with_defaults
from draftline.frontends.server.scheduler import Lane
from draftline.frontends.wire.terms import NO_RESUME_POINT
from draftline.streaming.events import Event, Final
from draftline.streaming.options import WHOLE_SEGMENT

if TYPE_CHECKING:
    from draftline.frontends.server.service import Service
    from draftline.streaming.session import Session

MAX_BACKLOG_S = 30.0
MAX_PENDING_FLUSHES = 16
WORDLESS_S = 3.0
"""A resume point moves on through this much audio without words. Until then it stays at the last final."""
SET_UP_DUTY = 0.1
"""The share of its time that one stream may spend on compiling hotword lists and enrolling voices."""
SET_UP_CREDIT_S = 10.0
"""The most time that it can save up for that."""


@dataclass(eq=False, slots=True)
class Channel:
    """What is known of one channel, as of its last step."""

    column: Column = MIX
    resume_sample: int = 0
    index: int = 0
    """The number of its next final."""
    resume_state: str = field(default="", repr=False)
    position_s: float = 0.0
    speaking: bool = False
    flushed: int = 0
    """How many of the client's flushes are done."""
    stalled: bool = False
    finished: bool = False
    flushes_seen: int = 0
    pending_flushes: deque[str] = field(default_factory=deque)


Listener = Callable[[Channel, list[Event], BaseException | None], None]


class Stream:
    def __init__(self, service: Service, listener: Listener) -> None:
        self.channels: Sequence[Channel] = ()
        self.ended = False
        self._service = service
        self._listener: Listener | None = listener
        self._lanes: dict[Channel, Lane] = {}
        self._stepped = asyncio.Event()
        self._fan: FanOut | None = None
        self._next_set_up_at = -math.inf

    async def open(self, sample_rate: int, asked: Mapping[str, Any], channels: Sequence[Channel]) -> None:
        """The audio must begin at the smallest of the channels' resume samples."""
        recognizer = self._service.recognizer
        self.sample_rate = sample_rate
        self.options = await asyncio.to_thread(check_options, recognizer, asked)
        self.is_file = self.options.chunk_frames == WHOLE_SEGMENT
        columns = {
            channel.column: {
                "start_sample": channel.resume_sample,
                "first_index": channel.index,
                "resume_state": channel.resume_state,
            }
            for channel in channels
        }
        fan = await asyncio.to_thread(FanOut, recognizer, sample_rate, columns, with_defaults(asked))
        self.samples = fan.samples
        lanes = {}
        for channel in channels:
            session = fan.sessions[channel.column]
            self._service.sessions.add(session)
            channel.position_s = session.position_s
            lanes[channel] = Lane(
                is_file=self.is_file,
                session=session,
                position_s=session.position_s,
                on_step=partial(self._on_step, channel),
            )
        if not self.ended:
            self.channels, self._lanes, self._fan = channels, lanes, fan
            for lane in lanes.values():
                self._service.scheduler.add(lane)

    @property
    def finished(self) -> bool:
        return all(channel.finished for channel in self.channels)

    async def push(self, block: Samples) -> None:
        """Queue [samples, channels], once there is room."""
        await self._wait_while(self._is_full)
        if self._fan and not self.ended:
            self._fan.push(block)
            self.samples = self._fan.samples
            self._wake()

    async def flush(self, only: Channel | None = None) -> None:
        await self._wait_while(self._is_full)
        self._push_flush("flush", only)

    def stall(self) -> None:
        self._push_flush("stall", None)

    def end(self) -> None:
        if self._fan and not self.ended:
            self._fan.end()
            self._wake()
        self.ended = True
        self._stepped.set()

    async def set_hotwords(self, phrases: Any) -> None:
        self.options.updated({"hotwords": phrases})
        await self._set_up(lambda session: session.set_hotwords(phrases))

    async def add_voice(self, name: str, samples: ArrayLike, sample_rate: int) -> None:
        """On every channel, after the audio so far. The channels' resume states then have the voice."""
        await self._wait_while(lambda _, lane: lane.busy)
        await self._set_up(lambda session: session.add_voice(name, samples, sample_rate))
        # A stall may have begun a step, whose final would bring a state from before the voice.
        await self._wait_while(lambda _, lane: lane.busy)
        for channel, lane in self._open_lanes():
            channel.resume_state = lane.session.resume_state

    async def expect(self, what: Any, count: Any) -> None:
        await self._set_up(lambda session: session.expect(what, count=count))

    async def relabel(self, channel: Channel, finals: Sequence[Final]) -> list[Final]:
        """With `diarize`, once it has finished: all of a channel's finals, labelled again."""
        return await asyncio.to_thread(self._lanes[channel].session.relabel, finals)

    def close(self) -> None:
        """Let go of the sessions, whatever their state."""
        for lane in self._lanes.values():
            self._service.scheduler.remove(lane)
        self._lanes, self._fan, self._listener, self.ended = {}, None, None, True
        self._stepped.set()

    def _open_lanes(self) -> list[tuple[Channel, Lane]]:
        return [pair for pair in self._lanes.items() if not (self.ended or pair[1].session.finished)]

    async def _set_up(self, change: Callable[[Session], None]) -> None:
        await asyncio.sleep(self._next_set_up_at - time.monotonic())
        began = time.monotonic()
        try:
            for _, lane in self._open_lanes():
                await asyncio.to_thread(change, lane.session)
        finally:
            spent_s = time.monotonic() - began
            self._next_set_up_at = max(self._next_set_up_at, began - SET_UP_CREDIT_S) + spent_s / SET_UP_DUTY

    def _wake(self) -> None:
        for _, lane in self._open_lanes():
            self._service.scheduler.wake(lane)

    def _push_flush(self, reason: Literal["flush", "stall"], only: Channel | None) -> None:
        for channel, _ in self._open_lanes():
            if self._fan and only in (None, channel):
                channel.pending_flushes.append(reason)
                self._fan.flush(channel.column, reason)
        self._wake()

    async def _wait_while(self, condition: Callable[[Channel, Lane], bool]) -> None:
        while any(condition(*pair) for pair in self._open_lanes()):
            self._stepped.clear()
            await self._stepped.wait()

    @staticmethod
    def _is_full(channel: Channel, lane: Lane) -> bool:
        # A session that is waiting for more audio must get it, however much it holds.
        return lane.busy and (
            lane.backlog_s > max(MAX_BACKLOG_S, lane.session.step_s)
            or len(channel.pending_flushes) >= MAX_PENDING_FLUSHES
        )

    def _on_step(self, channel: Channel, events: list[Event], error: BaseException | None) -> None:
        lane = self._lanes[channel]
        session = lane.session
        channel.position_s, channel.speaking = session.position_s, session.speaking
        channel.finished = session.finished or error is not None
        done = [channel.pending_flushes.popleft() for _ in range(session.flushes_done - channel.flushes_seen)]
        channel.flushed, channel.stalled = channel.flushed + done.count("flush"), "stall" in done
        channel.flushes_seen = session.flushes_done
        for event in events:
            if isinstance(event, Final) and event.reason not in NO_RESUME_POINT:
                channel.resume_sample, channel.index = event.resume_sample, event.index + 1
                channel.resume_state = event.resume_state
        # Hours may pass with no final, and a client cannot keep all that audio for a resume.
        wordless_s = (session.resume_sample - channel.resume_sample) / self.sample_rate
        if wordless_s > WORDLESS_S and not channel.finished:
            channel.resume_sample, channel.resume_state = session.resume_sample, session.resume_state
        self._stepped.set()
        if self._listener:
            self._listener(channel, events, error)
