"""A file or a pipe as FFmpeg containers: one, or several that were joined end to end."""

import itertools
import math
import os
import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from draftline.frontends.audio.framing import (
    MATROSKA_MARK,
    Findings,
    choose_walker,
    id3_size,
    matroska_size,
    mp3_frames,
)
from draftline.frontends.audio.sources import READ_BYTES, Feed, is_pipe
from draftline.streaming.errors import AudioError

TAIL_BYTES = 8192
MAX_PEEKED_TAG_BYTES = 2**24
SOUGHT_DURATIONS = ("wav", "ogg", "aac", "amr")
"""FFmpeg finds the length of these formats only where it can seek."""
# By default FFmpeg would study the first five seconds of a live pipe before it gave us any.
_LIVE_OPTIONS = {"analyzeduration": "100000", "max_probe_packets": "1"}


@dataclass(slots=True)
class Part:
    container: InputContainer
    findings: Findings
    duration_s: float | None
    """What the header says, if anything."""
    window: Window | None
    """The part's bytes, where FFmpeg seeks in them and no walker goes ahead."""


class _Interruption(KeyboardInterrupt, Exception):
    """Ctrl-C during a read. PyAV passes on only an `Exception`, and would ignore it."""


def read_parts(file: BinaryIO, *, seeking: bool) -> Generator[Part]:
    """Each is open until the next is asked for. `seeking` asks for one that can start anywhere."""
    live = is_pipe(file)
    start = 0 if live else file.tell()
    feed = Feed(file)
    if not feed.peek(1):
        raise AudioError("the file is empty")
    while feed.peek(1):
        begins = start + feed.position
        tag_size = id3_size(feed.peek(10))
        tag = feed.take(tag_size) if tag_size < MAX_PEEKED_TAG_BYTES else b""
        if begins > start and not feed.peek(1):
            return
        chosen = choose_walker(feed)
        findings = Findings(live, mp3_frames=mp3_frames(feed))
        if not live and (end := _matroska_end(feed, file, start)):
            with open_part(Window(file, start + feed.position, end), findings) as part:
                yield part
            start, feed = file.seek(end), Feed(file)
        elif chosen and (live or not seeking):
            form, walker = chosen
            is_first = not live and begins == start
            duration_s = _stated_s(file, start, form) if is_first and form in SOUGHT_DURATIONS else None
            chunks = walker(feed, findings)
            with open_part(_reader(chunks, findings), findings, form, duration_s) as part:
                yield part
            for _ in chunks:
                pass
        elif feed.peek(8)[4:] == b"ftyp" or (feed.peek(4) == b"FORM" and not live):
            yield from _sized_parts(feed, file, None if live else begins + len(tag))
            return
        elif live:
            chunks = itertools.chain([tag], feed.stream(math.inf))
            with open_part(_reader(chunks, findings), findings) as part:
                yield part
            if feed.peek(READ_BYTES)[READ_BYTES - 1 :]:
                raise AudioError("it is past the end that the header states")
            return
        else:
            window = Window(file, begins, file.seek(0, os.SEEK_END))
            with open_part(window, findings, chosen[0] if chosen else None) as part:
                yield part
            return


def _matroska_end(feed: Feed, file: BinaryIO, start: int) -> int | None:
    """Where a Matroska file ends, if it truly says. Editors move headers there, so FFmpeg must seek."""
    if (size := matroska_size(feed)) is None:
        return None
    position = file.tell()
    end = file.seek(min(start + feed.position + size, file.seek(0, os.SEEK_END)))
    follows = file.read(len(MATROSKA_MARK))
    file.seek(position)
    return end if follows in (b"", MATROSKA_MARK) else None


def _sized_parts(feed: Feed, file: BinaryIO, start: int | None) -> Iterator[Part]:
    """MP4 and AIFF, which FFmpeg must seek in. With no `start`, `file` is a pipe."""
    if start is None:
        # The index of an MP4 is usually at its end.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(feed.stream(math.inf))
            yield from _sized_parts(feed, spool, 0)
    else:
        size = file.seek(0, os.SEEK_END)
        while start < size:
            end = _next_header(file, start, size)
            with open_part(Window(file, start, end), Findings(live=False)) as part:
                yield part
            start = end


def _next_header(file: BinaryIO, start: int, size: int) -> int:
    """Where another MP4 or AIFF begins, or else `size`."""
    position = start
    while position < size:
        file.seek(position)
        head = file.read(16)
        if position > start and re.match(rb"FORM....AIF|....ftyp", head, re.DOTALL):
            return position
        if head.startswith(b"FORM"):
            length = 8 + int.from_bytes(head[4:8])
        elif (length := int.from_bytes(head[:4])) == 1:
            length = int.from_bytes(head[8:])
        if length < 8:
            break
        position += length
    return size


@contextmanager
def open_part(
    source: Any, findings: Findings, form: str | None = None, duration_s: float | None = None
) -> Iterator[Part]:
    window = source if isinstance(source, Window) else None
    is_mp4 = window and window.head[4:] == b"ftyp"
    # A playlist may not make FFmpeg open other files or addresses.
    options = {"protocol_whitelist": "none"} | (_LIVE_OPTIONS if findings.live else {})
    if form == "wav":
        options["ignore_length"] = "1"
    try:
        container = av.open(source, "r", form, container_options=options)
    except av.FFmpegError as error:
        cause = "it is an MP4 without its index, so it was cut off or is still being recorded"
        raise AudioError(cause if is_mp4 else "it is not an audio file") from error
    with container:
        yield Part(container, findings, duration_s or _duration_s(container), window)


def _duration_s(container: InputContainer) -> float | None:
    return container.duration / av.time_base if container.duration else None


def _stated_s(file: BinaryIO, start: int, form: str) -> float | None:
    position = file.tell()
    try:
        with open_part(Window(file, start, file.seek(0, os.SEEK_END)), Findings(live=False), form) as part:
            return part.duration_s
    except AudioError:
        return None
    finally:
        file.seek(position)


def _reader(chunks: Iterator[bytes], findings: Findings) -> Any:
    """A file that hands over what has come, and does not wait until FFmpeg's buffer is full."""
    spare = b""

    def read(size: int) -> bytes:
        nonlocal spare
        try:
            if not spare:
                spare = next(filter(None, chunks), b"")
                findings.size += len(spare)
                findings.tail = (findings.tail + spare[-TAIL_BYTES:])[-TAIL_BYTES:]
        except KeyboardInterrupt:
            raise _Interruption from None
        data, spare = spare[:size], spare[size:]
        return data

    return SimpleNamespace(read=read)


class Window:
    """A stretch of a file, as a file. It keeps its own position, so several can share one."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self.size = file, start, end - start
        self._position = 0
        self.head = self.read(8)
        self._position = 0

    def again(self) -> Window:
        return Window(self._file, self._start, self._start + self.size)

    def read(self, size: int) -> bytes:
        self._file.seek(self._start + self._position)
        data = self._file.read(max(0, min(size, self.size - self._position)))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position
