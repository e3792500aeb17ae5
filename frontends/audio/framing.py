"""Walks through a format's bytes ahead of FFmpeg, which stops at a stated size and skips damage in silence.

Each walker yields the bytes of one recording, and returns where another begins.
"""

import math
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from draftline.frontends.audio.sources import Feed

UNKNOWN_WAV_SIZE = 0x7FFF_0000
"""Programs that write WAV to a pipe leave a size of at least this in the header."""
WAV_SIZE_ERROR = 64
"""Some programs count the header in the size of the data."""
WAV_TAG_CHUNKS = (b"LIST", b"id3 ", b"ID3 ", b"iXML", b"JUNK")
MATROSKA_MARK = b"\x1a\x45\xdf\xa3"
OGG_FIRST_PAGE, OGG_LAST_PAGE = 2, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


@dataclass(slots=True)
class Findings:
    """What a walker has noticed so far."""

    live: bool
    size: int = 0
    """Of the bytes that it has yielded."""
    tail: bytes = b""
    """The last of them."""
    losses: deque[tuple[int, int]] = field(default_factory=deque)
    """Where among those bytes audio is missing, and how many unreadable ones stood there."""
    cut_short: bool = False
    mp3_frames: int = 0
    """As its header counts them."""


Walker = Callable[[Feed, Findings], Iterator[bytes]]


def choose_walker(feed: Feed) -> tuple[str, Walker] | None:
    """FFmpeg's name for the format that begins here, and its walker."""
    head = feed.peek(4)
    if head in (b"RIFF", b"RF64") and _begins_wav(feed) and feed.peek(16)[12:] != b"data":
        # A format that is stated after the data is left for FFmpeg to seek.
        return "wav", _walk_wav
    if head == b"OggS":
        return "ogg", _walk_ogg
    if head == b"fLaC":
        return "flac", _walk_to_next(head, lambda feed: feed.peek(8)[5:] == b"\0\0\x22")
    if head == MATROSKA_MARK:
        return "matroska", _walk_to_next(head, lambda feed: re.search(b"webm|matroska", feed.peek(64)))
    if head == b"#!AM":
        return "amr", _walk_to_next(b"#!AMR", lambda feed: feed.peek(6)[5:] in (b"\n", b"-"))
    return ("aac", _walk_adts) if _begins_adts(feed) else None


def id3_size(data: bytes) -> int:
    """The length of the ID3 tag that `data` begins with, or 0."""
    if re.match(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", data, re.DOTALL):
        return (
            10 + 10 * bool(data[5] & 0x10) + sum(byte << 7 * (3 - at) for at, byte in enumerate(data[6:10]))
        )
    return 128 if data.startswith(b"TAG") else 0


def matroska_size(feed: Feed) -> int | None:
    """The length of the Matroska file that begins here, if it states one."""
    found = re.match(rb"\x1a\x45\xdf\xa3.{1,100}?\x18\x53\x80\x67([^\0].{7})", feed.peek(128), re.DOTALL)
    if not found:
        return None
    # The first set bit says how many bytes the number has. All ones stand for an unknown size.
    width = 9 - found[1][0].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(found[1][:width]) & unknown
    return None if size in (0, unknown) else found.start(1) + width + size


def mp3_frames(feed: Feed) -> int:
    """The count in a Xing or VBRI header here, or 0. FFmpeg does not pass it on from a pipe."""
    found = re.match(
        rb"\xff.{12,37}?(?:(?:Xing|Info)\0{3}[\1\3\5\7\11\13\15\17]|VBRI.{10})(.{4})",
        feed.peek(64),
        re.DOTALL,
    )
    return int.from_bytes(found[1]) if found else 0


def _walk_to_next(mark: bytes, begins: Callable[[Feed], object]) -> Walker:
    def walk(feed: Feed, _: Findings) -> Iterator[bytes]:
        yield feed.take(len(mark))
        yield from feed.until(mark, begins, math.inf)

    return walk


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _begins_wav(feed: Feed) -> bool:
    return bool(re.match(rb"(RIFF|RF64)....WAVE", feed.peek(12), re.DOTALL))


def _walk_wav(feed: Feed, findings: Findings) -> Iterator[bytes]:
    mark, riff_end = feed.peek(4), feed.position + 8 + _number(feed.peek(8)[4:])
    yield feed.take(12)
    large_size = None
    while (head := feed.peek(8)) and head[:4] != b"data":
        if head[:4] == b"ds64":
            large_size = _number(feed.peek(24)[16:])
        yield from feed.stream(8 + (_number(head[4:]) + 1) // 2 * 2)
    yield feed.take(8)
    size = _number(head[4:])
    if large_size or size < UNKNOWN_WAV_SIZE:
        size = large_size or size
        end = feed.position + size
        yield from feed.until(mark, _begins_wav, size)
        if feed.position < end:
            findings.cut_short = feed.position < end - WAV_SIZE_ERROR
            return
        if size % 2 and feed.peek(1) == b"\0" and (len(head := feed.peek(9)) == 1 or head[1:4].isalnum()):
            feed.skip(1)
        while not _begins_wav(feed) and (tag_size := _wav_tag_size(feed, riff_end)):
            feed.skip(tag_size)
    # What is neither a tag nor another recording is audio that the header does not count.
    if not id3_size(feed.peek(10)) and feed.peek(4) not in (
        b"RIFF",
        b"RF64",
        b"OggS",
        b"fLaC",
        MATROSKA_MARK,
    ):
        yield from feed.until(mark, _begins_wav, math.inf)


def _wav_tag_size(feed: Feed, riff_end: int) -> int:
    head = feed.peek(10)
    size = 8 + _number(head[4:8])
    if head[:4] == b"data":
        return 8
    fits = feed.position + size <= riff_end < feed.position + UNKNOWN_WAV_SIZE // 2
    if head[:4] in WAV_TAG_CHUNKS or (fits and re.match(rb"[\w ]{4}", head)):
        return size + (size % 2 and feed.peek(size + 1)[size:] == b"\0")
    return id3_size(head)


def _ogg_page(feed: Feed) -> bytes | None:
    """The page that begins here, if it is whole and its checksum is right."""
    if len(head := feed.peek(27)) < 27 or not head.startswith(b"OggS"):
        return None
    page = feed.peek(27 + head[26] + sum(feed.peek(27 + head[26])[27:]))
    # Ogg's CRC is zlib's with the bits in the other order, and no inversion.
    crc = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    return page if crc.to_bytes(4, "big").translate(_REVERSED_BITS) == page[22:26] else None


def _walk_ogg(feed: Feed, findings: Findings) -> Iterator[bytes]:
    """Pages are numbered, which tells a lost one from a pause that was never stored."""
    numbers: dict[bytes, int] = {}
    flags, junk = OGG_FIRST_PAGE, 0
    while feed.peek(1):
        if (page := _ogg_page(feed)) is None:
            junk += sum(map(len, feed.until(b"OggS", _ogg_page, math.inf)))
            continue
        if page[5] & OGG_FIRST_PAGE and not flags & OGG_FIRST_PAGE:
            break
        flags, serial, number = page[5], page[14:18], _number(page[18:22])
        if number > numbers.get(serial, number) + 1:
            findings.losses.append((findings.size, junk))
        numbers[serial], junk = number, 0
        yield feed.take(len(page))
    # A live sender may stop after any page, without marking it.
    findings.cut_short = not flags & OGG_LAST_PAGE and bool(junk or not (findings.live or feed.peek(1)))


def _adts_size(head: bytes) -> int:
    if len(head) < 7 or head[0] != 0xFF or head[1] & 0xF6 != 0xF0:
        return 0
    size = int.from_bytes(head[3:6]) >> 5 & 0x1FFF
    return size if size > 7 else 0


def _begins_adts(feed: Feed) -> bool:
    """Two frames in a row with the same format, which chance does not give."""
    size = _adts_size(head := feed.peek(7))
    return bool(size) and feed.peek(size + 3)[size:] == head[:3]


def _walk_adts(feed: Feed, findings: Findings) -> Iterator[bytes]:
    while head := feed.peek(10):
        if size := _adts_size(head):
            findings.cut_short = len(frame := feed.take(size)) < size
            yield frame if len(frame) == size else b""
        elif size := id3_size(head):
            feed.skip(size)
        else:
            junk = sum(map(len, feed.until(b"\xff", _begins_adts, math.inf)))
            if not head.startswith(b"APETAGEX"):
                findings.losses.append((findings.size, junk))
