"""Deepgram's live protocol, at `/v1/listen`."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from starlette.websockets import WebSocket

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.server.connection import Connection, close_code
from draftline.frontends.server.containers import LiveContainer
from draftline.frontends.server.messages import field
from draftline.frontends.server.protocols.choices import strings
from draftline.frontends.server.protocols.deepgram.query import parse_query
from draftline.frontends.server.protocols.deepgram.results import Receipt, alternative, written
from draftline.frontends.server.protocols.hints import sort_hints
from draftline.frontends.server.service import Service, log
from draftline.frontends.server.stream import Channel
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import AudioError, OptionError
from draftline.streaming.events import Event, Final, Partial, Word

CONTAINER_PACKET_S = 1.0
"""A browser's recorder commonly hands over a second at a time."""


@dataclass(slots=True)
class _Turn:
    """What the client has been told about one channel."""

    frozen_s: float = 0.0
    flushed: int = 0
    speaking: bool = False
    unfinished: bool = False
    """It has heard of speech, and not yet of the pause after it."""
    last_word_end: float | None = None
    """Set until an UtteranceEnd has reported it."""


class Deepgram(Connection):
    protocol = "deepgram"

    def __init__(self, service: Service, socket: WebSocket) -> None:
        super().__init__(service, socket)
        self._receipt = Receipt(service.recognizer.family.name)
        self._sha256 = hashlib.sha256()
        self._turns: defaultdict[Channel, _Turn] = defaultdict(_Turn)
        self._container: LiveContainer | None = None

    async def prepare(self) -> list[tuple[bytes, bytes]]:
        try:
            self._query = await asyncio.to_thread(
                parse_query, self.socket.query_params, self.service, live=True
            )
            self.pcm = self._query.pcm
            if self.pcm:
                await self._open_channels(self.pcm.sample_rate, self.pcm.channels)
        except (ServerError, OptionError) as error:
            # Deepgram's SDK shows its user only the status.
            log.warning("refused a Deepgram client: %s", error)
            raise
        headers = {"dg-request-id": self._receipt.request_id, **self._query.hints.headers}
        return [(name.lower().encode(), value.encode()) for name, value in headers.items()]

    async def serve(self) -> None:
        try:
            await super().serve()
        finally:
            if self._container:
                self._container.close()

    @property
    def expects_audio(self) -> bool:
        # The stream ends only once its container is decoded, which may be long after the client's last word.
        return super().expects_audio and not (self._container and self._container.ended)

    async def on_audio(self, data: bytes) -> None:
        self._sha256.update(data)
        if not data:
            # Deepgram's older way to close a stream.
            self._close_stream()
        elif self.pcm:
            await super().on_audio(data)
        else:
            if not self._container:
                self._container = LiveContainer(self._open_channels, self._push_decoded)
                self._container.decoded.add_done_callback(self._on_decoded)
            await self._container.write(data)

    async def on_message(self, message: dict[str, Any]) -> None:
        match field(message, "type", ""):
            case "KeepAlive":
                pass
            case "Finalize":
                await self._finalize(message)
            case "Configure":
                await self._configure(message)
            case "CloseStream":
                self._close_stream()
            case _:
                raise ServerError("bad_message", "type must be KeepAlive, Finalize, Configure or CloseStream")

    def on_events(self, channel: Channel, events: list[Event]) -> None:
        turn = self._turns[channel]
        for event in events:
            if event.words:
                self._speech_started(channel, event.words[0].start)
            if isinstance(event, Partial):
                self.outbox.put(self._results(channel, event.words, event.audio_end), channel)
            else:
                self._send_final(channel, event)
        if channel.speaking:
            self._speech_started(channel, channel.position_s)
        else:
            turn.speaking = False
        # Pipecat waits for an answer to every Finalize, and LiveKit for the end of every turn.
        while turn.flushed < channel.flushed:
            self._freeze(channel, (), channel.position_s, pause=True, from_finalize=True)
        if turn.unfinished and not channel.speaking:
            self._freeze(channel, (), turn.frozen_s, pause=True, from_finalize=False)
        if self._query.utterance_end_s and turn.last_word_end is not None and not channel.speaking:
            quiet_s = channel.position_s - turn.last_word_end
            if channel.stalled or quiet_s >= self._query.utterance_end_s:
                self._notify("UtteranceEnd", channel, last_word_end=round(turn.last_word_end, 3))
                turn.last_word_end = None

    def on_done(self) -> None:
        stream = self.stream
        duration_s = stream.samples / stream.sample_rate if stream.channels else 0.0
        metadata = self._receipt.metadata(self._sha256.hexdigest(), duration_s, len(stream.channels))
        self.outbox.put({"type": "Metadata", **metadata})

    def on_error(self, error: ServerError) -> tuple[int, str]:
        if error.code == "idle":
            return 1011, f"NET-0001: {error}"
        if error.code == "bad_message":
            self.outbox.put({"type": "Error", "variant": "SchemaError", "description": str(error)})
        return close_code(error), f"DATA-0000: {error}" if error.code == "bad_audio" else str(error)

    async def _open_channels(self, sample_rate: int, count: int) -> None:
        channels = [Channel(column) for column in range(count)] if self._query.multichannel else [Channel()]
        await self.open(sample_rate, self._query.options, channels)

    async def _push_decoded(self, block: Samples) -> None:
        await self.push(block, CONTAINER_PACKET_S)

    def _on_decoded(self, outcome: asyncio.Future[None]) -> None:
        if outcome.cancelled():
            return
        cause = outcome.exception()
        if isinstance(cause, AudioError) and not self.stream.channels:
            cause = AudioError(f"{cause}; raw audio needs encoding and sample_rate")
        if cause:
            self.stop(cause)
        else:
            self.end()

    def _close_stream(self) -> None:
        (self._container or self).end()

    async def _finalize(self, message: dict[str, Any]) -> None:
        channels = self.stream.channels
        if not channels:
            self._freeze(Channel(), (), 0.0, pause=True, from_finalize=True)
        elif message.get("channel") is None:
            await self.stream.flush()
        elif (column := field(message, "channel", 0)) in range(len(channels)):
            await self.stream.flush(channels[column])
        else:
            raise ServerError("bad_message", f"channel must be from 0 to {len(channels) - 1}")

    async def _configure(self, message: dict[str, Any]) -> None:
        """All of it takes effect, or none."""
        answer: dict[str, Any] = {"type": "ConfigureSuccess", "request_id": self._receipt.request_id}
        try:
            features = field(message, "features", dict[str, Any]())
            filtered = field(features, "profanity_filter", self._query.profanity_filter)
            if others := [name for name in features if name != "profanity_filter"]:
                raise OptionError(f"this server cannot switch {others[0][:40]} in mid-stream")
            if message.get("keyterms") is not None:
                answer["keyterms"] = await self._set_keyterms(strings(message, "keyterms"))
            self._query = replace(self._query, profanity_filter=filtered)
        except (ServerError, OptionError) as error:
            answer |= {
                "type": "ConfigureFailure",
                "code": "CONFIGURE_INTERNAL_ERROR",
                "description": str(error),
            }
        self.outbox.put(answer)

    async def _set_keyterms(self, phrases: list[str]) -> list[str]:
        """Gives those that take effect."""
        options = self._query.options
        hints = await asyncio.to_thread(sort_hints, self.service, options, phrases)
        # A container's channels open only once its header has come.
        options["hotwords"] = hints.usable
        if self.stream.channels:
            await self.stream.set_hotwords(hints.usable)
        return hints.usable

    def _speech_started(self, channel: Channel, time_s: float) -> None:
        turn = self._turns[channel]
        if self._query.vad_events and not turn.speaking:
            turn.unfinished = True
            self._notify("SpeechStarted", channel, timestamp=round(time_s, 3))
        turn.speaking = True

    def _send_final(self, channel: Channel, final: Final) -> None:
        turn, pause = self._turns[channel], final.reason != "length"
        self._freeze(channel, final.words, final.end, pause=pause, from_finalize=final.reason == "flush")
        turn.speaking = not pause
        if final.words:
            turn.last_word_end = final.words[-1].end

    def _freeze(
        self, channel: Channel, words: Sequence[Word], end_s: float, *, pause: bool, from_finalize: bool
    ) -> None:
        turn = self._turns[channel]
        speech_final = pause and self._query.endpointing
        flags = {"is_final": True, "speech_final": speech_final, "from_finalize": from_finalize}
        self.outbox.put(self._results(channel, words, end_s) | flags)
        turn.frozen_s, turn.unfinished = max(turn.frozen_s, end_s), not pause
        turn.flushed += from_finalize

    def _results(self, channel: Channel, words: Sequence[Word], end_s: float) -> dict[str, Any]:
        start_s = self._turns[channel].frozen_s
        receipt, language = self._receipt, self.service.recognizer.family.language
        return {
            "type": "Results",
            "channel_index": self._index(channel),
            "start": round(start_s, 3),
            "duration": round(max(0.0, end_s - start_s), 3),
            "is_final": False,
            "speech_final": False,
            "from_finalize": False,
            "channel": {"alternatives": [alternative(written(words, language, self._query))]},
            "metadata": {
                "request_id": receipt.request_id,
                "model_uuid": receipt.model_uuid,
                "model_info": receipt.model_info,
            },
        }

    def _notify(self, kind: str, channel: Channel, **fields: float) -> None:
        self.outbox.put({"type": kind, "channel": self._index(channel), **fields})

    def _index(self, channel: Channel) -> list[int]:
        return [channel.column or 0, len(self.stream.channels) or 1]
