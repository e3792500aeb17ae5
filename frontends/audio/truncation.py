"""Whether a recording is as long as its header says. FFmpeg mostly reads what is there and says nothing."""

import os
from typing import BinaryIO

import av
from av.container import InputContainer

TOLERANCE_S = 0.5
UNKNOWN_WAV_SIZE = 0x7FFF_0000
"""Programs that write WAV to a pipe leave a size of at least this in the header."""
MAX_TRAILING_TAG_BYTES = 8192
MAX_OGG_PAGE_BYTES = 65_307
OGG_LAST_PAGE_FLAG = 4


def ends_early(header: bytes, file: BinaryIO) -> bool:
    """For WAV and Ogg, whose durations FFmpeg takes from the bytes that are there. The file must seek."""
    start, size = file.tell(), _size(file)
    file.seek(-min(size, MAX_OGG_PAGE_BYTES), os.SEEK_END)
    tail = file.read() if header.startswith(b"OggS") else b""
    file.seek(start)
    if header.startswith(b"RIFF"):
        # Some programs count the header's own 8 bytes in the size.
        return size < int.from_bytes(header[4:8], "little") < UNKNOWN_WAV_SIZE
    last_page = tail[tail.rfind(b"OggS\0") :]
    return len(last_page) > 5 and not last_page[5] & OGG_LAST_PAGE_FLAG


def outgrows_header(header: bytes, file: BinaryIO) -> bool:
    """A WAV that goes on past its stated size: piped, over 4 GB, or left by a recorder that crashed."""
    if not header.startswith(b"RIFF"):
        return False
    stated = int.from_bytes(header[4:8], "little")
    return stated >= UNKNOWN_WAV_SIZE or (file.seekable() and _size(file) > stated + MAX_TRAILING_TAG_BYTES)


def promised_s(container: InputContainer, stream: av.AudioStream) -> float:
    """The least audio that the header vouches for. A duration guessed from the bit rate vouches for none."""
    kind = container.format.name.split(",")[0]
    # An MP3's duration is counted, not guessed, if the file is too small to last that long at its bit rate.
    too_small = container.bit_rate < 0.98 * (stream.bit_rate or 0)
    counted = kind in ("flac", "aiff", "mov") or (kind == "mp3" and too_small)
    if counted and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base) - TOLERANCE_S
    if kind == "matroska" and container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base - TOLERANCE_S
    return 0.0


def _size(file: BinaryIO) -> int:
    start = file.tell()
    size = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    return size
