"""A live WAV, WebM or Ogg stream, decoded as its bytes arrive."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import AudioFile
from draftline.frontends.server.settings import MIB
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import AudioError

MAX_UNDECODED_BYTES = 16 * MIB
"""An MP4 is spooled to disk until it ends, which a live stream never does."""


class LiveContainer:
    """FFmpeg pulls its input, so it gets a thread and a socket, whose buffer gives the backpressure."""

    def __init__(
        self,
        on_open: Callable[[int, int], Coroutine[Any, Any, None]],
        on_block: Callable[[Samples], Coroutine[Any, Any, None]],
        *,
        apart: bool,
    ) -> None:
        """`on_open` gets the sample rate and the number of channels: 1, unless they are kept `apart`."""
        self.choice: str | None = None
        """Once it is decoded: which of several sound tracks were heard."""
        self._apart = apart
        self._loop = asyncio.get_running_loop()
        self._inlet, outlet = socket.socketpair()
        self._inlet.setblocking(False)
        self._undecoded_bytes = 0
        self._call: Future[None] | None = None
        self._closed = self.ended = False
        pool = ThreadPoolExecutor(1, thread_name_prefix="draftline-container")
        self.decoded = self._loop.run_in_executor(pool, self._decode, outlet, on_open, on_block)
        pool.shutdown(wait=False)

    async def write(self, data: bytes) -> None:
        if self._undecoded_bytes > MAX_UNDECODED_BYTES:
            raise ServerError("bad_audio", "this container cannot be decoded while it arrives")
        self._undecoded_bytes += len(data)
        # If the decoder has given up, `decoded` says why.
        with suppress(OSError):
            await self._loop.sock_sendall(self._inlet, data)

    def end(self) -> None:
        self.ended = True
        with suppress(OSError):
            self._inlet.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._closed = True
        self.decoded.cancel()
        self._inlet.close()
        if self._call:
            self._call.cancel()

    def _decode(
        self,
        outlet: socket.socket,
        on_open: Callable[[int, int], Coroutine[Any, Any, None]],
        on_block: Callable[[Samples], Coroutine[Any, Any, None]],
    ) -> None:
        with outlet, outlet.makefile("rb") as file, AudioFile(file, "the stream") as audio:
            self._wait_for(on_open, audio.sample_rate, audio.channels if self._apart else 1)
            for block in audio.channel_blocks() if self._apart else audio.blocks():
                self._wait_for(on_block, block)
            self.choice = audio.choice
            if audio.damage:
                raise AudioError(audio.damage)

    def _wait_for(self, function: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> None:
        async def unless_closed() -> None:
            if self._closed:
                raise asyncio.CancelledError
            self._undecoded_bytes = 0
            await function(*arguments)

        self._call = asyncio.run_coroutine_threadsafe(unless_closed(), self._loop)
        self._call.result()
