"""Messages that one client has sent ahead of recognition.

A ping is answered only once everything before it has been read, and Deepgram's SDK, like many WebSocket
libraries, hangs up after 20 s without a pong. So a recording that is sent at full speed waits here, and not
in the socket.
"""

import asyncio
import pickle
from collections import deque
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

from draftline.frontends.server.disk import Disk
from draftline.frontends.server.settings import MIB

PAGE_BYTES = MIB
MESSAGE_OVERHEAD_BYTES = 64

Page = deque[str | bytes]


class Inbox:
    """A queue whose two ends are in memory, and whose middle is in a temporary file."""

    def __init__(self, limit_bytes: int, disk: Disk) -> None:
        self._disk = disk
        self._limit_bytes = limit_bytes
        self._oldest, self._newest = Page(), Page()
        self._newest_bytes = 0
        self._file: IO[bytes] | None = None
        self._read_at = self._write_at = 0
        self._changed = asyncio.Condition()

    @property
    def too_far_ahead(self) -> bool:
        """The file has passed its own limit. Its room comes back only once all of it has been read."""
        return self._write_at > self._limit_bytes

    @property
    def full(self) -> bool:
        """That, or a page is due to be stored and the server has no room for it."""
        stored = self._write_at + self._newest_bytes
        return self.too_far_ahead or (self._newest_bytes > PAGE_BYTES and not self._disk.fits(self, stored))

    async def wait_for_room(self) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: not self.full)

    async def put(self, message: str | bytes) -> None:
        async with self._changed:
            if self._newest_bytes > PAGE_BYTES:
                self._disk.hold(self, self._write_at + self._newest_bytes)
                self._file = self._file or TemporaryFile()  # noqa: SIM115
                self._write_at = await asyncio.to_thread(_store, self._file, self._write_at, self._newest)
                self._newest, self._newest_bytes = Page(), 0
            self._newest.append(message)
            self._newest_bytes += len(message) + MESSAGE_OVERHEAD_BYTES
            self._changed.notify_all()

    async def get(self) -> str | bytes:
        if not self._oldest:
            async with self._changed:
                await self._changed.wait_for(lambda: self._file or self._newest)
                if self._file:
                    self._oldest, self._read_at = await asyncio.to_thread(_load, self._file, self._read_at)
                    if self._read_at == self._write_at:
                        self.close()
                else:
                    self._oldest, self._newest, self._newest_bytes = self._newest, Page(), 0
                self._changed.notify_all()
        return self._oldest.popleft()

    def close(self) -> None:
        """Delete the file."""
        if self._file:
            # On a full disk it fails to write what is left in its buffer, and still closes.
            with suppress(OSError):
                self._file.close()
        self._disk.release(self)
        self._file, self._read_at, self._write_at = None, 0, 0


def _store(file: IO[bytes], offset: int, page: Page) -> int:
    file.seek(offset)
    pickle.dump(page, file)
    file.flush()
    return file.tell()


def _load(file: IO[bytes], offset: int) -> tuple[Page, int]:
    file.seek(offset)
    return pickle.load(file), file.tell()
