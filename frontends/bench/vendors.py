"""Servers that speak WeNet's, Deepgram's or OpenAI's protocol."""

import base64
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from websockets.asyncio.client import ClientConnection, connect

from draftline.frontends.bench.clips import Pcm, Timed
from draftline.frontends.bench.targets import Ending, Link, Result, Target, explained, host_of
from draftline.frontends.wire.terms import ServerError

OPENAI_RATE = 24_000
"""The only one that OpenAI itself takes."""


def wenet(address: str, token: str | None = None) -> Target:
    async def receive(socket: ClientConnection) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(await socket.recv())
        if message["status"] != "ok":
            raise ServerError("bad_message", f"the server says: {message['message']}")
        return message

    async def results(socket: ClientConnection) -> AsyncIterator[Result | Ending]:
        while (message := await receive(socket))["type"] != "speech_end":
            for best in json.loads(message.get("nbest", "[]"))[:1]:
                pieces = [
                    Timed(piece["word"], piece["start"] / 1000, piece["end"] / 1000)
                    for piece in best.get("word_pieces", ())
                ]
                yield Result(message["type"] == "final_result", best["sentence"], pieces)
            if message["type"] == "final_result":
                yield Ending()

    @asynccontextmanager
    async def open_stream(sample_rate: int) -> AsyncIterator[Link]:
        # WeNet negotiates no rate, and ignores the query. Draftline reads it.
        url = _url(address, "/", {"sample_rate": sample_rate})
        async with _socket(url, token and f"Bearer {token}", "WeNet") as socket:
            await socket.send(json.dumps({"signal": "start", "nbest": 1, "continuous_decoding": True}))
            await receive(socket)
            end = partial(socket.send, json.dumps({"signal": "end"}))
            yield Link(_sender(socket), end, end, results(socket))

    return Target(f"{host_of(address)}, WeNet's protocol", open_stream, can_flush=False)


def deepgram(address: str, token: str | None = None) -> Target:
    async def results(socket: ClientConnection) -> AsyncIterator[Result | Ending]:
        async for data in socket:
            message = json.loads(data)
            if message["type"] == "Error":
                raise ServerError("bad_message", f"the server says: {message.get('description', message)}")
            for best in message["channel"]["alternatives"][:1] if message["type"] == "Results" else ():
                pieces = [Timed(word["word"], word["start"], word["end"]) for word in best.get("words", ())]
                yield Result(message["is_final"], best["transcript"], pieces)
            if message.get("speech_final") or message["type"] == "UtteranceEnd":
                yield Ending()

    @asynccontextmanager
    async def open_stream(sample_rate: int) -> AsyncIterator[Link]:
        query = {"encoding": "linear16", "sample_rate": sample_rate, "channels": 1, "interim_results": "true"}
        async with _socket(
            _url(address, "/v1/listen", query), token and f"Token {token}", "Deepgram"
        ) as socket:
            yield Link(
                _sender(socket),
                lambda: socket.send(json.dumps({"type": "Finalize"})),
                lambda: socket.send(json.dumps({"type": "CloseStream"})),
                results(socket),
            )

    return Target(f"{host_of(address)}, Deepgram's protocol", open_stream)


def openai(address: str, token: str | None = None) -> Target:
    async def results(socket: ClientConnection) -> AsyncIterator[Result | Ending]:
        shown: dict[str, str] = {}
        cleared = False
        while shown or not cleared:
            message = json.loads(await socket.recv())
            match message["type"].removeprefix("conversation.item.input_audio_transcription."):
                # A flush may find that the server has just committed the audio itself.
                case "error" | "failed" if message["error"].get("code") != "input_audio_buffer_commit_empty":
                    raise ServerError("bad_message", f"the server says: {message['error']['message']}")
                case "input_audio_buffer.committed":
                    shown.setdefault(message["item_id"], "")
                case "input_audio_buffer.cleared":
                    cleared = True
                case "delta":
                    shown[message["item_id"]] = shown.get(message["item_id"], "") + message["delta"]
                    yield Result(False, " ".join(shown.values()))
                case "completed":
                    shown.pop(message["item_id"], None)
                    yield Result(True, message["transcript"])
                    yield Ending()

    @asynccontextmanager
    async def open_stream(sample_rate: int) -> AsyncIterator[Link]:
        async def tell(kind: str, **fields: Any) -> None:
            await socket.send(json.dumps({"type": kind, **fields}))

        async def send(samples: Pcm) -> None:
            await tell("input_audio_buffer.append", audio=base64.b64encode(_bytes(samples)).decode())

        async def end() -> None:
            # The protocol has no end. The answer to a clear shows that every item has been committed.
            await tell("input_audio_buffer.commit")
            await tell("input_audio_buffer.clear")

        url = _url(address, "/v1/realtime", {"intent": "transcription"})
        async with _socket(url, token and f"Bearer {token}", "OpenAI") as socket:
            given = {
                "format": {"type": "audio/pcm", "rate": sample_rate},
                "transcription": {"model": "gpt-4o-transcribe"},
                "turn_detection": {"type": "semantic_vad"},
            }
            await tell("session.update", session={"type": "transcription", "audio": {"input": given}})
            yield Link(send, partial(tell, "input_audio_buffer.commit"), end, results(socket))

    return Target(f"{host_of(address)}, OpenAI's Realtime protocol", open_stream)


PROTOCOLS = {"wenet": wenet, "deepgram": deepgram, "openai": openai}


def _bytes(samples: Pcm) -> bytes:
    return samples.astype("<i2").tobytes()


def _sender(socket: ClientConnection) -> Callable[[Pcm], Awaitable[None]]:
    return lambda samples: socket.send(_bytes(samples))


def _url(address: str, path: str, query: Mapping[str, Any]) -> str:
    """The address's own path and parameters win."""
    parts = urlsplit(address if "://" in address else f"ws://{address}")
    given = parse_qsl(parts.query)
    pairs = [*((key, value) for key, value in query.items() if key not in dict(given)), *given]
    scheme = parts.scheme.replace("http", "ws")
    return parts._replace(scheme=scheme, path=parts.path.rstrip("/") or path, query=urlencode(pairs)).geturl()


@asynccontextmanager
async def _socket(url: str, authorization: str | None, protocol: str) -> AsyncIterator[ClientConnection]:
    headers = {"Authorization": authorization} if authorization else {}
    with explained(host_of(url), protocol):
        # A busy server answers pings late, and that is for the figures to show.
        async with connect(
            url, additional_headers=headers, compression=None, ping_interval=None, close_timeout=1
        ) as socket:
            yield socket
