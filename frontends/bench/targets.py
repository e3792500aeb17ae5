"""What is measured: a recognizer in this process, or a server that speaks one of three protocols."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from draftline.frontends.bench.clips import Pcm, Timed
from draftline.frontends.client.stream import RemoteStream
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import DraftlineError
from draftline.streaming.events import Event, Final

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer


class Result(NamedTuple):
    """A partial replaces the one before it. A final adds to the transcript."""

    is_final: bool
    text: str
    pieces: Sequence[Timed] = ()
    """A final's words or tokens, on the stream's clock."""


class Link(NamedTuple):
    """One open stream. Its results stop once the target has answered `end`."""

    send: Callable[[Pcm], Awaitable[None]]
    flush: Callable[[], Awaitable[None]]
    end: Callable[[], Awaitable[None]]
    results: AsyncIterator[Result]


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    open: Callable[[int], AbstractAsyncContextManager[Link]]
    """Opens a stream at a sample rate. Failures are `DraftlineError`s."""
    can_flush: bool = True
    """False where only the end of a stream flushes it."""


@asynccontextmanager
async def in_process(recognizer: "Recognizer") -> AsyncIterator[Target]:
    """The server's own scheduler and workers, without its sockets or its limit on streams."""
    from draftline.frontends.server.service import Service
    from draftline.frontends.server.settings import Settings
    from draftline.frontends.server.stream import Channel, Stream

    service = Service(recognizer, Settings())

    @asynccontextmanager
    async def open_stream(sample_rate: int) -> AsyncIterator[Link]:
        steps: asyncio.Queue[tuple[bool, list[Event], BaseException | None]] = asyncio.Queue()
        stream = Stream(service, lambda channel, *step: steps.put_nowait((channel.finished, *step)))

        async def send(samples: Pcm) -> None:
            await stream.push(np.divide(samples[:, None], 32768, dtype=np.float32))

        async def end() -> None:
            stream.end()

        async def results() -> AsyncIterator[Result]:
            finished = False
            while not finished:
                finished, events, error = await steps.get()
                for event in events:
                    yield _from_event(event)
                if error:
                    raise service.explain(error)

        try:
            await stream.open(sample_rate, {}, [Channel()])
            yield Link(send, stream.flush, end, results())
        finally:
            stream.close()

    try:
        yield Target(f"{recognizer.family.name} in process, threads: {recognizer.threads}", open_stream)
    finally:
        await service.close()


def draftline(address: str, token: str | None = None, options: Mapping[str, Any] | None = None) -> Target:
    @asynccontextmanager
    async def open_stream(sample_rate: int) -> AsyncIterator[Link]:
        flushes: list[asyncio.Task[None]] = []

        async def flush() -> None:
            # A microphone does not wait for the answer.
            flushes.append(asyncio.create_task(stream.flush()))
            await asyncio.sleep(0)

        try:
            # A dropped connection is a failure to report, not one to recover from.
            remote = RemoteStream(address, sample_rate, token=token, reconnect_s=0, **options or {})
            with _explained(_host(address), "Draftline"):
                async with remote as stream:
                    yield Link(
                        stream.send, flush, stream.end, (_from_event(event) async for event, _ in stream)
                    )
        finally:
            await asyncio.gather(*flushes, return_exceptions=True)

    return Target(f"{_host(address)}, Draftline's protocol", open_stream)


def wenet(address: str, token: str | None = None) -> Target:
    async def receive(socket: ClientConnection) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(await socket.recv())
        if message["status"] != "ok":
            raise ServerError("bad_message", f"the server says: {message['message']}")
        return message

    async def results(socket: ClientConnection) -> AsyncIterator[Result]:
        while (message := await receive(socket))["type"] != "speech_end":
            for best in json.loads(message.get("nbest", "[]"))[:1]:
                pieces = [
                    Timed(piece["word"], piece["start"] / 1000, piece["end"] / 1000)
                    for piece in best.get("word_pieces", ())
                ]
                yield Result(message["type"] == "final_result", best["sentence"], pieces)

    @asynccontextmanager
    async def open_stream(sample_rate: int) -> AsyncIterator[Link]:
        # WeNet negotiates no rate, and ignores the query. Draftline reads it.
        url = _url(address, "/", {"sample_rate": sample_rate})
        async with _socket(url, token and f"Bearer {token}", "WeNet") as socket:
            await socket.send(json.dumps({"signal": "start", "nbest": 1, "continuous_decoding": True}))
            await receive(socket)
            end = partial(socket.send, json.dumps({"signal": "end"}))
            yield Link(_sender(socket), end, end, results(socket))

    return Target(f"{_host(address)}, WeNet's protocol", open_stream, can_flush=False)


def deepgram(address: str, token: str | None = None) -> Target:
    async def results(socket: ClientConnection) -> AsyncIterator[Result]:
        async for data in socket:
            message = json.loads(data)
            if message["type"] == "Error":
                raise ServerError("bad_message", f"the server says: {message.get('description', message)}")
            for best in message["channel"]["alternatives"][:1] if message["type"] == "Results" else ():
                pieces = [Timed(word["word"], word["start"], word["end"]) for word in best.get("words", ())]
                yield Result(message["is_final"], best["transcript"], pieces)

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

    return Target(f"{_host(address)}, Deepgram's protocol", open_stream)


def _from_event(event: Event) -> Result:
    return Result(isinstance(event, Final), event.text, [Timed(w.word, w.start, w.end) for w in event.words])


def _sender(socket: ClientConnection) -> Callable[[Pcm], Awaitable[None]]:
    return lambda samples: socket.send(samples.astype("<i2").tobytes())


def _host(address: str) -> str:
    """Without the password or query, which a report must not carry."""
    return address.split("://", 1)[-1].split("/")[0].split("?")[0].rpartition("@")[2]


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
    with _explained(_host(url), protocol):
        # A busy server answers pings late, and that is for the figures to show.
        async with connect(
            url, additional_headers=headers, compression=None, ping_interval=None, close_timeout=1
        ) as socket:
            yield socket


@contextmanager
def _explained(host: str, protocol: str) -> Iterator[None]:
    try:
        yield
    except DraftlineError:
        raise
    except ConnectionClosed as error:
        raise ServerError("unreachable", f"the connection to {host} ended early: {error}") from error
    except (OSError, WebSocketException) as error:
        cause = str(error) or "it does not answer"
        raise ServerError("unreachable", f"cannot open a stream at {host}: {cause}") from error
    except (LookupError, TypeError, ValueError) as error:
        raise ServerError("bad_message", f"{host} does not speak {protocol}'s protocol: {error!r}") from error
