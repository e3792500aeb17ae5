"""The protocol of WeNet's `websocket_server_main`, at `/`."""

import json
import math
from collections.abc import Sequence
from typing import Any

from starlette.websockets import WebSocket

from draftline.frontends.server.client_options import MAX_BEAM
from draftline.frontends.server.connection import Connection, close_code
from draftline.frontends.server.messages import field, whole_number
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.service import Service
from draftline.frontends.server.stream import Channel
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.events import Event, Final, Partial, Word
from draftline.streaming.text import join_words

PAUSE_S = 1.0
"""WeNet's endpoint. A client without continuous decoding would lose what follows a shorter one."""

Reading = tuple[Word, ...]


class Wenet(Connection):
    protocol = "wenet"

    def __init__(self, service: Service, socket: WebSocket) -> None:
        super().__init__(service, socket)
        self._continuous = False
        self._held: list[Reading] = [()]
        """The unsent result, best reading first. Without continuous decoding it may span several finals."""
        self._answered_end = False

    async def on_message(self, message: dict[str, Any]) -> None:
        signal = field(message, "signal", "")
        if signal == "start" and self.pcm is None:
            await self._start(message)
        elif signal == "end":
            self.end()
        else:
            raise ServerError("bad_message", 'signal must be "start", once, and then "end"')

    def on_events(self, channel: Channel, events: list[Event]) -> None:
        for event in (each for each in events if isinstance(each, Partial | Final)):
            if event.words and self._paused(event.words[0].start):
                self.conclude()
                return
            if isinstance(event, Partial):
                sentence = _sentence(self._held[0] + event.words)
                self._send("partial_result", [{"sentence": sentence}], key=channel)
                continue
            readings = [event.words, *(other.words for other in event.alternatives)]
            self._held = [self._held[0] + words for words in readings]
            if self._continuous:
                self._send_final()
                self._answered_end = event.reason == "end"
        if not channel.speaking and self._paused(math.inf if channel.stalled else channel.position_s):
            self.conclude()

    def on_done(self) -> None:
        if not self._answered_end:
            self._send_final()
        self.outbox.put({"status": "ok", "type": "speech_end"})

    def on_error(self, error: ServerError) -> tuple[int, str]:
        if self._held[0]:
            self._send_final()
        self.outbox.put({"status": "failed", "message": str(error)})
        return (close_code(error) if error.code == "shutdown" else 1000), ""

    async def _start(self, message: dict[str, Any]) -> None:
        self._continuous = field(message, "continuous_decoding", False)
        nbest = min(max(field(message, "nbest", 1), 1), MAX_BEAM)
        recognizer, own = self.service.recognizer, self.service.defaults
        options = {"nbest": nbest, "beam": max(own.beam, nbest), "turns": False}
        rate = whole_number(self.socket.query_params, "sample_rate", recognizer.family.clock.sample_rate)
        self.pcm = Pcm("s16le", rate)
        await self.open(rate, options, [Channel()])
        self.outbox.put({"status": "ok", "type": "server_ready"})

    def _paused(self, until_s: float) -> bool:
        return bool(self._held[0]) and until_s - self._held[0][-1].end >= PAUSE_S

    def _send_final(self) -> None:
        self._send("final_result", [_entry(words) for words in self._held])
        self._held = [()]

    def _send(self, kind: str, nbest: list[dict[str, Any]], key: Channel | None = None) -> None:
        # WeNet nests the list as a string, and its clients parse twice.
        self.outbox.put({"status": "ok", "type": kind, "nbest": json.dumps(nbest, ensure_ascii=False)}, key)


def _sentence(words: Sequence[Word]) -> str:
    return join_words(word.word for word in words)


def _entry(words: Sequence[Word]) -> dict[str, Any]:
    pieces = [{"word": w.word, "start": round(1000 * w.start), "end": round(1000 * w.end)} for w in words]
    return {"sentence": _sentence(words), "word_pieces": pieces}
