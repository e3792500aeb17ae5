"""Where a recording's bytes come from: a file, or a pipe that may fall idle."""

import io
import os
import queue
import stat
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

Source = str | os.PathLike[str] | BinaryIO

READ_BYTES = 65_536
POLL_S = 0.1


def source_name(source: Source) -> str:
    return (
        os.fspath(source) if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "audio"))
    )


def is_pipe(source: Source) -> bool:
    """Whether it can be read only once, and may be live. On Windows a pipe claims that it can seek."""
    with suppress(OSError):
        if isinstance(source, str | os.PathLike):
            return _is_pipe_mode(Path(source).stat().st_mode)
        # Asking a spooled file for its descriptor would write it to disk.
        if isinstance(source, io.BufferedReader | io.FileIO):
            return _is_pipe_mode(os.fstat(source.fileno()).st_mode)
    return not isinstance(source, str | os.PathLike) and not source.seekable()


def _is_pipe_mode(mode: int) -> bool:
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stat.S_ISCHR(mode)


def open_source(source: Source, stop: threading.Event | None, resources: ExitStack) -> BinaryIO:
    """With `stop`, a pipe ends as soon as that is set, even while nobody writes to it."""
    if stop and is_pipe(source) and isinstance(source, str | os.PathLike | io.BufferedReader):
        return cast(BinaryIO, resources.enter_context(_StoppablePipe(source, stop)))
    # FFmpeg never sees a path, which it might take for an address or a pattern.
    return (
        resources.enter_context(Path(source).open("rb")) if isinstance(source, str | os.PathLike) else source
    )


class _StoppablePipe(io.RawIOBase):
    """It waits in other threads, because Python retries an `open` or a `read` that a signal interrupts."""

    def __init__(self, source: Source, stop: threading.Event) -> None:
        self._stop = stop
        self._file: io.FileIO | None = None
        # Unbuffered, because Python cannot exit while a thread holds the lock of standard input's buffer.
        if isinstance(source, str | os.PathLike):
            self._file = self._unless_stopped(partial(io.FileIO, source))
        else:
            self._file = io.FileIO(source.fileno(), closefd=False)

    def read(self, size: int = -1) -> bytes:
        return (self._file and self._unless_stopped(partial(self._file.read, size))) or b""

    def close(self) -> None:
        # On some systems, closing waits for a read that was left behind.
        if self._file and not self._stop.is_set():
            self._file.close()
        super().close()

    def _unless_stopped[Result](self, call: Callable[[], Result]) -> Result | None:
        # A SimpleQueue waits for ever if a signal comes just as its timeout ends.
        outcomes: queue.Queue[Result | OSError] = queue.Queue()

        def run() -> None:
            try:
                outcomes.put(call())
            except OSError as error:
                outcomes.put(error)

        if not self._stop.is_set():
            threading.Thread(target=run, daemon=True).start()
        while not self._stop.is_set():
            with suppress(queue.Empty):
                if isinstance(outcome := outcomes.get(timeout=POLL_S), OSError):
                    raise outcome
                return outcome
        return None


class Feed:
    """Bytes with a look ahead. It waits for no more than it is asked for, so live audio is not delayed."""

    def __init__(self, file: BinaryIO) -> None:
        self._read: Callable[[int], bytes] = getattr(file, "read1", file.read)
        self._buffer = bytearray()
        self.position = 0

    def peek(self, size: int) -> bytes:
        """Fewer only at the end."""
        while len(self._buffer) < size and (more := self._read(READ_BYTES)):
            self._buffer += more
        return bytes(self._buffer[:size])

    def take(self, size: int) -> bytes:
        data = self.peek(size)
        del self._buffer[:size]
        self.position += len(data)
        return data

    def skip(self, size: int) -> None:
        for _ in self.stream(size):
            pass

    def stream(self, size: float) -> Generator[bytes]:
        """The next `size` bytes, as they arrive."""
        end = self.position + size
        while self.position < end and self.peek(1):
            yield self.take(int(min(len(self._buffer), end - self.position)))

    def until(self, mark: bytes, found: Callable[[Feed], object], size: float) -> Generator[bytes]:
        """Like `stream`, but it stops where the bytes begin with `mark` and `found` agrees."""
        end = self.position + size
        while self.position < end and (first := self.peek(1)):
            if first == mark[:1] and self.peek(len(mark)) == mark and found(self):
                return
            stop = self._buffer.find(mark, 1)
            if stop < 0:
                # The mark may lie across two reads.
                stop = self._buffer.find(mark[:1], max(1, len(self._buffer) - len(mark) + 1))
            yield self.take(int(min(len(self._buffer) if stop < 0 else stop, end - self.position)))
