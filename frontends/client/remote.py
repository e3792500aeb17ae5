"""Recognition on a server, for commands that read their audio in a plain loop."""

import asyncio
import math
import queue
import threading
from collections.abc import Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.client.stream import RemoteStream
from draftline.frontends.recognition.channels import labelled_columns
from draftline.frontends.recognition.ordering import TimeOrder
from draftline.frontends.transcripts.speakers import Speakers, Spoken
from draftline.frontends.wire.terms import ServerError

POLL_S = 0.1


def follow_remotely(
    address: str,
    token: str | None,
    sample_rate: int,
    blocks: Iterable[Samples],
    speakers: Speakers | None = None,
    **options: Any,
) -> Iterator[list[Spoken]]:
    """Like `recognition.follow`. The connection has its own thread, so it stays alive while we wait."""
    stream = RemoteStream(address, sample_rate, speakers=speakers, token=token, **options)
    order = TimeOrder(names := labelled_columns(speakers))
    columns = {name: column for column, name in names.items()}
    arrived: queue.SimpleQueue[Spoken] = queue.SimpleQueue()

    async def receive() -> None:
        async for spoken in stream:
            arrived.put(spoken)

    async def settled() -> dict[str | None, float]:
        await asyncio.sleep(0)  # The finals that settled these times must be in the queue first.
        return {name: stream.settled_s(name) for name in columns}

    with _background_loop() as loop:

        def collect(*, over: bool = False) -> list[Spoken]:
            clear_until_s = asyncio.run_coroutine_threadsafe(settled(), loop).result()
            for _ in range(arrived.qsize()):
                event, name = arrived.get()
                order.add(event, columns[name])
            for name, until_s in clear_until_s.items():
                order.clear(columns[name], math.inf if over else until_s)
            return order.release()

        asyncio.run_coroutine_threadsafe(stream.__aenter__(), loop).result()
        try:
            receiving = asyncio.run_coroutine_threadsafe(receive(), loop)
            # `receiving` raises the same failure, after the finals that came before it.
            with suppress(ServerError):
                for block in blocks:
                    asyncio.run_coroutine_threadsafe(stream.send(block), loop).result()
                    yield collect()
            asyncio.run_coroutine_threadsafe(stream.end(), loop).result()
            while not futures.wait([receiving], POLL_S).done:
                yield collect()
            yield collect(over=True)
            receiving.result()
        finally:
            asyncio.run_coroutine_threadsafe(stream.__aexit__(), loop).result()


@contextmanager
def _background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
