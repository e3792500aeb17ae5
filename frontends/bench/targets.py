"""What is measured: a recognizer in this process, or a Draftline server."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from websockets.exceptions import ConnectionClosed, WebSocketException

from draftline.frontends.bench.clips import Pcm, Timed
from draftline.frontends.client.stream import RemoteStream
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import DraftlineError
from draftline.streaming.events import Event, Final, Partial, TurnEnd

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer


class Result(NamedTuple):
    """A partial replaces the one before it. A final adds to the transcript."""

    is_final: bool
    text: str
    pieces: Sequence[Timed] = ()
    """A final's words or tokens, on the stream's clock."""


class Ending:
    """The target says that the turn is over."""


class Link(NamedTuple):
    """One open stream. Its results stop once the target has answered `end`."""

    send: Callable[[Pcm], Awaitable[None]]
    flush: Callable[[], Awaitable[None]]
    end: Callable[[], Awaitable[None]]
    results: AsyncIterator[Result | Ending]


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    open: Callable[[int], AbstractAsyncContextManager[Link]]
    """Opens a stream at a sample rate. Failures are `DraftlineError`s."""
    can_flush: bool = True
    """False where only the end of a stream flushes it."""


@asynccontextmanager
async def in_process(recognizer: Recognizer, options: Mapping[str, Any]) -> AsyncIterator[Target]:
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

        async def results() -> AsyncIterator[Result | Ending]:
            finished = False
            while not finished:
                finished, events, error = await steps.get()
                for result in filter(None, map(_from_event, events)):
                    yield result
                if error:
                    raise service.explain(error)

        try:
            await stream.open(sample_rate, options, [Channel()])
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
            with explained(host_of(address), "Draftline"):
                async with remote as stream:
                    results = (result async for event, _ in stream if (result := _from_event(event)))
                    yield Link(stream.send, flush, stream.end, results)
        finally:
            await asyncio.gather(*flushes, return_exceptions=True)

    return Target(f"{host_of(address)}, Draftline's protocol", open_stream)


def _from_event(event: Event) -> Result | Ending | None:
    if not isinstance(event, Partial | Final):
        return Ending() if isinstance(event, TurnEnd) else None
    return Result(isinstance(event, Final), event.text, [Timed(w.word, w.start, w.end) for w in event.words])


def host_of(address: str) -> str:
    """Without the password or query, which a report must not carry."""
    return address.split("://", 1)[-1].split("/")[0].split("?")[0].rpartition("@")[2]


@contextmanager
def explained(host: str, protocol: str) -> Iterator[None]:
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
