"""OpenAI's Realtime transcription, at `/v1/realtime`."""

import asyncio
import base64
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from starlette.websockets import WebSocket

from draftline.frontends.server.connection import Connection, close_code
from draftline.frontends.server.messages import error_body, field
from draftline.frontends.server.protocols.hints import sort_hints
from draftline.frontends.server.protocols.openai.items import Items, new_id
from draftline.frontends.server.protocols.openai.settings import SessionSettings
from draftline.frontends.server.service import Service
from draftline.frontends.server.settings import MIB
from draftline.frontends.server.stream import Channel, Stream
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Event, Final, Partial, SpeechStart, TurnEnd

MAX_EVENT_ID_CHARACTERS = 512
EVENTS = "session.update, or input_audio_buffer.append, .commit or .clear"


class Realtime(Connection):
    """Audio is recognised as it arrives, so a commit waits only for the open segment."""

    protocol = "realtime"
    subprotocols = ("realtime",)
    max_text_characters = 21 * MIB
    """OpenAI allows 15 MiB of audio in one event, which is 20 in base64."""

    def __init__(self, service: Service, socket: WebSocket) -> None:
        super().__init__(service, socket)
        self._id = new_id("sess")
        self._settings = SessionSettings.initial(
            socket.query_params.get("model") or service.recognizer.family.name
        )
        self.pcm = self._settings.pcm()
        self._options = self._settings.options(service)
        self._hotwords: list[str] = []
        self._items = Items(self._send)
        self._appended_s = self._committed_s = 0.0
        self._clearing = False
        self._flushed = 0
        self._stepped = asyncio.Event()

    async def prepare(self) -> list[tuple[bytes, bytes]]:
        self._send_session("session.created")
        return []

    async def on_audio(self, data: bytes) -> None:
        raise ServerError("bad_message", "audio must come in base64, in input_audio_buffer.append")

    async def on_message(self, message: dict[str, Any]) -> None:
        try:
            match field(message, "type", ""):
                case "session.update":
                    await self._update(field(message, "session", dict[str, Any]()))
                case "input_audio_buffer.append":
                    await self._append(field(message, "audio", ""))
                case "input_audio_buffer.commit":
                    await self._commit(message)
                case "input_audio_buffer.clear":
                    await self._clear()
                case _:
                    raise ServerError("bad_message", f"this server only transcribes: type must be {EVENTS}")
        except (ServerError, OptionError) as cause:
            # As at OpenAI, a bad event is refused and the session goes on.
            self._send_error(self.service.explain(cause), message)

    def on_events(self, channel: Channel, events: Sequence[Event]) -> None:
        self._stepped.set()
        # A turn that ends with a flush is left to the client's event that asked for it.
        flushed_s = channel.position_s if channel.flushed > self._flushed else math.inf
        self._flushed = channel.flushed
        for event in events:
            match event:
                case SpeechStart():
                    self._items.start_speech(event.start)
                case Partial() if not self._clearing:
                    self._items.hear_partial(event)
                case Final() if not (self._clearing and event.reason == "flush"):
                    self._items.hear_final(event)
                case TurnEnd() if event.audio_end < flushed_s:
                    self._items.complete(event.audio_end)

    def on_done(self) -> None:
        """The protocol has no way to end a stream but to close it."""

    def on_error(self, error: ServerError) -> tuple[int, str]:
        if self._items.has_words:
            self._items.complete(self._appended_s)
        # LiveKit gives up at an error event, and after a bare close it connects again.
        if error.code not in ("shutdown", "idle"):
            self._send_error(error, {})
        return close_code(error), str(error)

    async def _update(self, session: dict[str, Any]) -> None:
        settings = self._settings.updated(session)
        pcm, options = settings.pcm(), settings.options(self.service)
        hints = await asyncio.to_thread(sort_hints, self.service, options, settings.hints)
        if "keywords" in settings.transcription:
            usable = set(hints.usable)
            keywords = [phrase for phrase in settings.transcription["keywords"] if phrase in usable]
            settings = replace(settings, transcription=settings.transcription | {"keywords": keywords})
        if (settings.format, options) != (self._settings.format, self._options):
            await self._close_stream()
            self.pcm = pcm
        elif self.stream.channels and hints.usable != self._hotwords:
            await self.stream.set_hotwords(hints.usable or self.service.defaults.hotwords)
        self._settings, self._options, self._hotwords = settings, options, hints.usable
        self._items.logprobs = settings.logprobs
        self._send_session("session.updated")

    async def _append(self, audio: str) -> None:
        try:
            data = base64.b64decode(audio, validate=True)
        except ValueError:
            raise ServerError("bad_audio", "audio must be in base64") from None
        assert self.pcm
        if not self.stream.channels:
            channel = Channel(resume_sample=round(self._appended_s * self.pcm.sample_rate))
            options = self._options | {"hotwords": self._hotwords or None}
            await self.open(self.pcm.sample_rate, options, [channel])
        await super().on_audio(data)
        self._appended_s = self.stream.samples / self.pcm.sample_rate

    async def _commit(self, message: dict[str, Any]) -> None:
        if self._appended_s <= self._committed_s:
            error = self.service.explain(ServerError("bad_message", "the input audio buffer is empty"))
            self._send_error(error, message, code="input_audio_buffer_commit_empty")
            return
        await self._flush()
        self._committed_s = self._appended_s
        self._items.complete(self._appended_s)

    async def _clear(self) -> None:
        self._clearing = True
        await self._flush()
        self._clearing, self._committed_s = False, self._appended_s
        self._items.clear(self._appended_s)

    async def _flush(self) -> None:
        """Returns once all the audio so far has given its events."""
        for channel in self.stream.channels:
            flushed = channel.flushed
            await self.stream.flush()
            while channel.flushed == flushed and not channel.finished:
                self._stepped.clear()
                await self._stepped.wait()

    async def _close_stream(self) -> None:
        """A session's rate and options are fixed, so the next audio opens another."""
        await self._flush()
        if self._items.speaking:
            self._items.complete(self._appended_s)
        if not self.stream.ended:
            self.stream.close()
            self.stream, self._flushed = Stream(self.service, self._on_step), 0

    def _send(self, kind: str, **fields: Any) -> None:
        self.outbox.put({"type": kind, "event_id": new_id("event"), **fields})

    def _send_session(self, kind: str) -> None:
        self._send(kind, session={"id": self._id, **self._settings.described()})

    def _send_error(self, error: ServerError, cause: dict[str, Any], **changes: str) -> None:
        event_id = cause.get("event_id")
        answered = {"event_id": event_id[:MAX_EVENT_ID_CHARACTERS] if isinstance(event_id, str) else None}
        self._send("error", error=error_body(error)["error"] | answered | changes)
