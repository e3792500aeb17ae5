"""Our own protocol, at `/v1/stream`."""

import asyncio
from collections.abc import Sequence
from typing import Any

from starlette.websockets import WebSocket

from draftline.frontends.server.connection import Connection, close_code
from draftline.frontends.server.messages import field
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.service import Service
from draftline.frontends.server.stream import Channel
from draftline.frontends.transcripts.formats import event_to_dict
from draftline.frontends.wire.terms import HEARTBEAT_S, ServerError
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Event, Partial
from draftline.streaming.options import OPTION_NAMES, reject_unknown

START_KEYS = ("type", "sample_rate", "encoding", "channels", "options", "resume")
MAX_NAME_CHARACTERS = 100
MAX_RESUME = 2**48


class Native(Connection):
    protocol = "native"

    def __init__(self, service: Service, socket: WebSocket) -> None:
        super().__init__(service, socket)
        self._flushed = 0
        self._resume_samples: dict[Channel, int] = {}
        self._heartbeat: asyncio.TimerHandle | None = None

    async def serve(self) -> None:
        try:
            await super().serve()
        finally:
            if self._heartbeat:
                self._heartbeat.cancel()

    async def on_message(self, message: dict[str, Any]) -> None:
        kind = field(message, "type", "")
        if kind == "keepalive":
            return
        if self.stream.ended:
            raise ServerError("bad_message", "a message came after the end of the stream")
        if (kind == "start") != (self.pcm is None):
            raise ServerError("bad_message", 'the first message, and only the first, has the type "start"')
        match kind:
            case "start":
                await self._start(message)
            case "flush":
                await self.stream.flush()
            case "hotwords":
                await self._set_hotwords(message.get("phrases"))
            case "end":
                self.end()
            case _:
                raise ServerError("bad_message", "type must be flush, hotwords, keepalive or end")

    def on_events(self, channel: Channel, events: list[Event]) -> None:
        for event in events:
            key = channel if isinstance(event, Partial) else None
            self.outbox.put(event_to_dict(event, channel.speaker), key)
        while self._flushed < min(each.flushed for each in self.stream.channels):
            self._flushed += 1
            self.outbox.put({"type": "flushed"})
        if self._resume_samples.get(channel, 0) != channel.resume_sample:
            self._resume_samples[channel] = channel.resume_sample
            self._report_progress()

    def on_done(self) -> None:
        self.outbox.put({"type": "done", "duration": round(self.stream.samples / self.stream.sample_rate, 3)})

    def on_error(self, error: ServerError) -> tuple[int, str]:
        self.outbox.put({"type": "error", "code": error.code, "message": str(error)})
        return close_code(error), error.code

    async def _start(self, message: dict[str, Any]) -> None:
        reject_unknown(message, START_KEYS, "key")
        count, channels = _channels(message)
        _resume(channels, field(message, "resume", list[Any]()))
        self.pcm = Pcm(field(message, "encoding", "s16le"), field(message, "sample_rate", 16_000), count)
        await self.open(self.pcm.sample_rate, field(message, "options", dict[str, Any]()), channels)
        family = self.service.recognizer.family
        # The server's own hotwords may be the names of other people.
        options = {name: self.stream.options.get(name) for name in OPTION_NAMES if name != "hotwords"}
        self.outbox.put(
            {"type": "ready", "model": family.name, "language": family.language, "options": options}
        )
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_S, self._report_progress)

    async def _set_hotwords(self, phrases: Any) -> None:
        try:
            await self.stream.set_hotwords(phrases)
        except OptionError as error:
            self.outbox.put({"type": "hotwords", "error": str(error)})
        else:
            self.outbox.put({"type": "hotwords", "error": None})

    def _report_progress(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_S, self._report_progress)
        points = [
            {"speaker": channel.speaker, "sample": channel.resume_sample, "index": channel.index}
            for channel in self.stream.channels
        ]
        self.outbox.put({"type": "progress", "resume": points}, "progress")


def _channels(start: dict[str, Any]) -> tuple[int, list[Channel]]:
    """How many channels the audio has, and those to recognise."""
    names = start.get("channels")
    if not isinstance(names, list):
        return field(start, "channels", 1), [Channel()]
    if not all(isinstance(name, str) and len(name) <= MAX_NAME_CHARACTERS for name in names):
        raise ServerError(
            "bad_option", f"a channel's name is a string of up to {MAX_NAME_CHARACTERS} characters"
        )
    channels = [Channel(column, name) for column, name in enumerate(names) if name]
    if not channels or len({channel.speaker for channel in channels}) < len(channels):
        raise ServerError("bad_option", "channels needs at least one name, and no name twice")
    return len(names), channels


def _resume(channels: Sequence[Channel], points: list[Any]) -> None:
    by_speaker = {channel.speaker: channel for channel in channels}
    for point in points:
        channel = (
            by_speaker.pop(field(point, "speaker", "") or None, None) if isinstance(point, dict) else None
        )
        if channel is None:
            raise ServerError("bad_message", "resume has one {speaker, sample, index} for each channel")
        channel.resume_sample, channel.index = field(point, "sample", 0), field(point, "index", 0)
        if not (0 <= channel.resume_sample < MAX_RESUME and 0 <= channel.index < MAX_RESUME):
            raise ServerError("bad_message", "a resume point's sample or index is out of range")
