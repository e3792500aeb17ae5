"""One client's audio on its way through the scheduler: a session for each recognised channel."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.recognition.channels import MIX, Column, FanOut
from draftline.frontends.server.client_options import check_options
from draftline.frontends.server.scheduler import Lane
from draftline.streaming.events import Event, Final
from draftline.streaming.options import WHOLE_SEGMENT

if TYPE_CHECKING:
    from draftline.frontends.server.service import Service

MAX_BACKLOG_S = 30.0
MAX_PENDING_FLUSHES = 16
WORDLESS_S = 3.0
"""A resume point moves on through this much audio without words. Until then it stays at the last final."""
HOTWORD_DUTY = 0.1
"""The share of its time that one stream may spend on compiling hotword lists."""


@dataclass(eq=False, slots=True)
class Channel:
    """What is known of one channel, as of its last step."""

    column: Column = MIX
    resume_sample: int = 0
    index: int = 0
    """The number of its next final."""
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
    def __init__(self, service: "Service", listener: Listener) -> None:
        self.channels: Sequence[Channel] = ()
        self.ended = False
        self._service = service
        self._listener: Listener | None = listener
        self._lanes: dict[Channel, Lane] = {}
        self._stepped = asyncio.Event()
        self._fan: FanOut | None = None
        self._next_hotwords_at = 0.0

    async def open(self, sample_rate: int, asked: Mapping[str, Any], channels: Sequence[Channel]) -> None:
        """The audio must begin at the smallest of the channels' resume samples."""
        recognizer = self._service.recognizer
        self.sample_rate = sample_rate
        self.options = await asyncio.to_thread(check_options, recognizer, asked)
        self.is_file = self.options.chunk_frames == WHOLE_SEGMENT
        columns = {
            channel.column: {"start_sample": channel.resume_sample, "first_index": channel.index}
            for channel in channels
        }
        fan = await asyncio.to_thread(FanOut, recognizer, sample_rate, columns, asked)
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
        await self._wait_for_room()
        if self._fan and not self.ended:
            self._fan.push(block)
            self.samples = self._fan.samples
            self._wake()

    async def flush(self, only: Channel | None = None) -> None:
        await self._wait_for_room()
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
        await asyncio.sleep(self._next_hotwords_at - time.monotonic())
        began = time.monotonic()
        try:
            for _, lane in self._open_lanes():
                await asyncio.to_thread(lane.session.set_hotwords, phrases)
        finally:
            self._next_hotwords_at = began + (time.monotonic() - began) / HOTWORD_DUTY

    def close(self) -> None:
        """Let go of the sessions, whatever their state."""
        for lane in self._lanes.values():
            self._service.scheduler.remove(lane)
        self._lanes, self._fan, self._listener, self.ended = {}, None, None, True
        self._stepped.set()

    def _open_lanes(self) -> list[tuple[Channel, Lane]]:
        return [pair for pair in self._lanes.items() if not (self.ended or pair[1].session.finished)]

    def _wake(self) -> None:
        for _, lane in self._open_lanes():
            self._service.scheduler.wake(lane)

    def _push_flush(self, reason: Literal["flush", "stall"], only: Channel | None) -> None:
        for channel, _ in self._open_lanes():
            if self._fan and only in (None, channel):
                channel.pending_flushes.append(reason)
                self._fan.flush(channel.column, reason)
        self._wake()

    async def _wait_for_room(self) -> None:
        while any(self._is_full(*pair) for pair in self._open_lanes()):
            self._stepped.clear()
            await self._stepped.wait()

    @staticmethod
    def _is_full(channel: Channel, lane: Lane) -> bool:
        # A session that is waiting for more audio must get it, however much it holds.
        return (lane.stepping or lane.due is not None) and (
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
        # The end may be a shutdown's, in mid-word, so a resume starts before the segment that it closed.
        for final in (event for event in events if isinstance(event, Final) and event.reason != "end"):
            channel.resume_sample, channel.index = final.resume_sample, final.index + 1
        # Hours may pass with no final, and a client cannot keep all that audio for a resume.
        wordless_s = (session.resume_sample - channel.resume_sample) / self.sample_rate
        if wordless_s > WORDLESS_S and not channel.finished:
            channel.resume_sample = session.resume_sample
        self._stepped.set()
        if self._listener:
            self._listener(channel, events, error)
