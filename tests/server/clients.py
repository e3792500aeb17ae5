"""For tests of `RemoteStream`."""

import asyncio
from contextlib import suppress

from draftline import Final
from tests.server.harness import PATIENCE_S


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE_S))


async def collect(stream):
    return [spoken async for spoken in stream if isinstance(spoken.event, Final)]


def words(finals):
    return [(final.index, word.word, word.start, word.end) for final in finals for word in final.words]


async def cutting_proxy(port, budgets):
    """Passes connections on to the server, and resets each once it has carried its budget of bytes."""

    async def pipe(reader, writer, budget=float("inf")):
        with suppress(ConnectionError):
            while budget > 0 and (data := await reader.read(4096)):
                writer.write(data)
                budget -= len(data)
                await asyncio.sleep(0.001)

    async def relay(client_reader, client_writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        up = asyncio.create_task(pipe(client_reader, server_writer, next(budgets, float("inf"))))
        down = asyncio.create_task(pipe(server_reader, client_writer))
        await asyncio.wait([up, down], return_when=asyncio.FIRST_COMPLETED)
        for task, writer in ((up, client_writer), (down, server_writer)):
            task.cancel()
            writer.transport.abort()

    return await asyncio.start_server(relay, "127.0.0.1", 0)
