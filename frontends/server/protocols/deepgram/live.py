"""Deepgram's live protocol, at `/v1/listen`."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from starlette.websockets import WebSocket

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.server.connection import Connection, close_code
from draftline.frontends.server.containers import LiveContainer
from draftline.frontends.server.messages import field
from draftline.frontends.server.protocols.choices import strings
from draftline.frontends.server.protocols.deepgram.query import parse_query
from draftline.frontends.server.protocols.deepgram.results import (
    Receipt,
    Said,
    alternative,
    channel_result,
    said,
)
from draftline.frontends.server.protocols.hints import sort_hints
from draftline.frontends.server.service import Service, log
from draftline.frontends.server.stream import Channel
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import AudioError, OptionError
from draftline.streaming.events import Event, Final, Partial, SpeechStart, TurnEnd

CONTAINER_PACKET_S = 1.0
"""A browser's recorder commonly hands over a second at a time."""


@dataclass(slots=True)
class _Turn:
    """What the client has been told about one channel."""

    frozen_s: float = 0.0
    flushed: int = 0
    speaking: bool = False
    """A turn is open."""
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
                self._container = LiveContainer(
                    self._open_channels, self._push_decoded, apart=self._query.multichannel
                )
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

    def on_events(self, channel: Channel, events: Sequence[Event]) -> None:
        turn = self._turns[channel]
        for event, following in zip_longest(events, events[1:]):
            match event:
                case SpeechStart():
                    turn.speaking = True
                    if self._query.vad_events:
                        turn.unfinished = True
                        self._notify("SpeechStarted", channel, timestamp=round(event.start, 3))
                case Partial():
                    turn.unfinished |= bool(event.words)
                    self.outbox.put(self._results(channel, self._draft(event), event.audio_end), channel)
                case Final():
                    self._send_final(channel, event, pause=isinstance(following, TurnEnd))
                case TurnEnd():
                    turn.speaking = False
                    self._end_turn(channel)
        if not (turn.speaking or channel.speaking):
            # A partial may have shown words in what was no turn.
            self._end_turn(channel)
        # Pipecat waits for an answer to every Finalize, and LiveKit for the end of every turn.
        while turn.flushed < channel.flushed:
            self._freeze(channel, (), channel.position_s, pause=True, from_finalize=True)
        if self._query.utterance_end_s and turn.last_word_end is not None and not turn.speaking:
            quiet_s = channel.position_s - turn.last_word_end
            if channel.stalled or quiet_s >= self._query.utterance_end_s:
                self._notify("UtteranceEnd", channel, last_word_end=round(turn.last_word_end, 3))
                turn.last_word_end = None

    def on_done(self) -> None:
        stream = self.stream
        duration_s = stream.samples / stream.sample_rate if stream.channels else 0.0
        tracks = self._container.choice if self._container else None
        metadata = self._receipt.metadata(self._sha256.hexdigest(), duration_s, len(stream.channels), tracks)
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
            numerals = self._query.options["numerals"] or self.service.defaults.numerals
            in_force = {"profanity_filter": filtered, "numerals": numerals}
            if unmet := [name for name, value in features.items() if value is not in_force.get(name)]:
                raise OptionError(f"this server cannot switch {unmet[0][:40]} in mid-stream")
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

    def _end_turn(self, channel: Channel) -> None:
        if (turn := self._turns[channel]).unfinished:
            self._freeze(channel, (), turn.frozen_s, pause=True, from_finalize=False)

    def _draft(self, partial: Partial) -> list[Said]:
        candidates = self.service.recognizer.family.candidates(self.stream.options)
        return said(partial.words, candidates[0] if len(candidates) == 1 else None, self._query)

    def _send_final(self, channel: Channel, final: Final, *, pause: bool) -> None:
        words = said(final.words, final.language, self._query)
        self._freeze(channel, words, final.end, pause=pause, from_finalize=final.reason == "flush")
        self._turns[channel].last_word_end = final.words[-1].end

    def _freeze(
        self, channel: Channel, words: Sequence[Said], end_s: float, *, pause: bool, from_finalize: bool
    ) -> None:
        turn = self._turns[channel]
        speech_final = pause and self._query.endpointing
        flags = {"is_final": True, "speech_final": speech_final, "from_finalize": from_finalize}
        self.outbox.put(self._results(channel, words, end_s) | flags)
        turn.frozen_s, turn.unfinished = max(turn.frozen_s, end_s), not pause
        turn.flushed += from_finalize

    def _results(self, channel: Channel, words: Sequence[Said], end_s: float) -> dict[str, Any]:
        start_s = self._turns[channel].frozen_s
        receipt = self._receipt
        return {
            "type": "Results",
            "channel_index": self._index(channel),
            "start": round(start_s, 3),
            "duration": round(max(0.0, end_s - start_s), 3),
            "is_final": False,
            "speech_final": False,
            "from_finalize": False,
            "channel": channel_result(alternative(words), self._query),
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
