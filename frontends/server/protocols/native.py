"""Our own protocol, at `/v1/stream`."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any

import numpy as np
from starlette.websockets import WebSocket

from draftline.frontends.recognition.channels import Column, labelled_columns
from draftline.frontends.server.connection import Connection, close_code
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.service import Service
from draftline.frontends.server.settings import MIB
from draftline.frontends.server.stream import Channel
from draftline.frontends.wire import messages as wire
from draftline.frontends.wire.events import WireFinal, to_wire
from draftline.frontends.wire.terms import HEARTBEAT_S, ServerError
from draftline.streaming.errors import AudioError, OptionError
from draftline.streaming.events import Event, Final, Partial
from draftline.streaming.options import OPTION_NAMES

MAX_NAME_CHARACTERS = 100


class Native(Connection):
    protocol = "native"
    max_text_characters = 3 * MIB // 2
    """Room for all of a voice's recording that is used: 30 s, at 16 kHz."""

    def __init__(self, service: Service, socket: WebSocket) -> None:
        super().__init__(service, socket)
        self._names: dict[Column, str | None] = {}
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
        request = wire.client_message(message)
        if isinstance(request, wire.KeepAlive):
            return
        if self.stream.ended:
            raise ServerError("bad_message", "a message came after the end of the stream")
        if isinstance(request, wire.Start) != (self.pcm is None):
            raise ServerError("bad_message", 'the first message, and only the first, has the type "start"')
        match request:
            case wire.Start():
                await self._start(request)
            case wire.Flush():
                await self.stream.flush()
            case wire.SetHotwords():
                await self._answer(wire.HotwordsAnswer, self.stream.set_hotwords(request.phrases))
            case wire.AddVoice():
                await self._answer(wire.VoiceAnswer, self._add_voice(request))
            case wire.Expect():
                await self._answer(wire.ExpectAnswer, self.stream.expect(request.what, request.count))
            case wire.End():
                self.end()

    def on_events(self, channel: Channel, events: list[Event]) -> None:
        for event in events:
            message = to_wire(event, self._names[channel.column])
            if isinstance(event, Final) and isinstance(message, WireFinal):
                message.resume_state = event.resume_state
            self.outbox.put(message, channel if isinstance(event, Partial) else None)
        while self._flushed < min(each.flushed for each in self.stream.channels):
            self._flushed += 1
            self.outbox.put(wire.Flushed())
        if self._resume_samples.get(channel, 0) != channel.resume_sample:
            self._resume_samples[channel] = channel.resume_sample
            self._report_progress()

    def on_done(self) -> None:
        self.outbox.put(wire.Done(round(self.stream.samples / self.stream.sample_rate, 3)))

    def on_error(self, error: ServerError) -> tuple[int, str]:
        self.outbox.put(wire.Failure(error.code, str(error)))
        return close_code(error), error.code

    async def _start(self, start: wire.Start) -> None:
        count, self._names = _columns(start.channels)
        channels = _channels(self._names, start.resume)
        self.pcm = Pcm(start.encoding, start.sample_rate, count)
        await self.open(start.sample_rate, start.options, channels)
        family = self.service.recognizer.family
        # The server's own hotwords may be the names of other people.
        options = {name: self.stream.options.get(name) for name in OPTION_NAMES if name != "hotwords"}
        self.outbox.put(wire.Ready(family.name, self._expected_language(), options))
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_S, self._report_progress)

    def _expected_language(self) -> str | None:
        """That of the text, until a final says otherwise."""
        family, options = self.service.recognizer.family, self.stream.options
        candidates = ["en"] if options.translate else family.candidates(options)
        if len(candidates) == 1:
            return candidates[0]
        return family.language if family.language in candidates else None

    async def _answer(self, answer: type[wire.Answer], work: Awaitable[None]) -> None:
        try:
            await work
        except (OptionError, AudioError) as error:
            self.outbox.put(answer(str(error)))
        else:
            self.outbox.put(answer(None))

    async def _add_voice(self, voice: wire.AddVoice) -> None:
        samples = np.frombuffer(voice.audio, "<i2", len(voice.audio) // 2)
        await self.stream.add_voice(voice.name, samples, voice.sample_rate)
        # Nothing may replace this one: a client that has the answer must have the state with the voice.
        self._report_progress(key=None)

    def _report_progress(self, key: str | None = "progress") -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_S, self._report_progress)
        points = [
            wire.ResumePoint(
                self._names[channel.column], channel.resume_sample, channel.index, channel.resume_state
            )
            for channel in self.stream.channels
        ]
        self.outbox.put(wire.Progress(points), key)


def _columns(names: int | list[str]) -> tuple[int, dict[Column, str | None]]:
    """How many channels the audio has, and the names of those to recognise."""
    if isinstance(names, int):
        return names, labelled_columns(None)
    if any(len(name) > MAX_NAME_CHARACTERS for name in names):
        raise ServerError("bad_option", f"a channel's name has up to {MAX_NAME_CHARACTERS} characters")
    columns = labelled_columns(names)
    if not columns or len(set(columns.values())) < len(columns):
        raise ServerError("bad_option", "channels needs at least one name, and no name twice")
    return len(names), columns


def _channels(names: Mapping[Column, str | None], points: Sequence[wire.ResumePoint]) -> list[Channel]:
    channels = {name: Channel(column) for column, name in names.items()}
    unplaced = dict(channels)
    for point in points:
        if not (channel := unplaced.pop(point.speaker or None, None)):
            raise ServerError("bad_message", "resume has one {speaker, sample, index} for each channel")
        channel.resume_sample, channel.index, channel.resume_state = point.sample, point.index, point.state
    return list(channels.values())
