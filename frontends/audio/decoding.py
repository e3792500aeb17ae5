"""One part's packets onto the timelines of its sound tracks, noting what cannot be read."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import av

from draftline.frontends.audio.damage import TOLERANCE_S, Damage, format_name, promised_s
from draftline.frontends.audio.framing import Findings, id3_size
from draftline.frontends.audio.parts import Part, open_part
from draftline.frontends.audio.timeline import Timeline

SEEK_LEAD_S = 1.0
"""Lossy codecs need some frames before the first one that is wanted."""
UNTIMED_FORMATS = ("mp3", "aac", "ac3", "eac3", "dts", "loas", "amr")
"""Bare frames. Only the bytes that a hole takes up tell how long it is."""
GAPLESS_FORMATS = ("flac", "wv", "ape", "tta")
"""They store every sample, so any gap is damage."""
OVERHEAD_BYTES = {"matroska": 64, "flv": 64, "asf": 8192}
"""The most that lies between two packets. With more, the demuxer may have skipped what it could not read."""
MAX_TRAILING_BYTES = 8192
"""More than this after the last packet is not padding."""
TRAILING_CHUNK = re.compile(rb"ID3 |id3 |APPL|LGWV|MARK|COMT|pakt|info|free|list")
MATROSKA_BLOCK_HEADER_BYTES = 4
LAST_PICTURE_S = 3.0
CHECKSUMMED_CODECS = ("flac", "wavpack")
AMR_FIRST_SILENT_TYPE = {"amrnb": 8, "amrwb": 9}
"""Frame types from here on stand for a pause (RFC 4867), and FFmpeg does not decode them."""
AMR_FRAME_S = 0.02
MP3_TAGS = (b"APETAGEX", b"LYRICSBEGIN")


def decode(
    part: Part, timelines: Mapping[av.AudioStream, Timeline], start_s: float, seek_s: float, damage: Damage
) -> Iterator[None]:
    """Pauses after each packet. The part begins at `start_s`, and is wanted from `seek_s` into it."""
    container, findings, form = part.container, part.findings, format_name(part)
    origin_s = (container.start_time or 0) / av.time_base
    if form == "ogg" and any(junk for _, junk in findings.losses):
        # The first page that can be read may not be the first that was written.
        origin_s = 0.0
    if seek_s > SEEK_LEAD_S and part.window:
        container.seek(round((origin_s + seek_s - SEEK_LEAD_S) * av.time_base))
    decoders = {stream.index: _Decoder(part, stream, timeline) for stream, timeline in timelines.items()}
    for timeline in timelines.values():
        timeline.restart(start_s - origin_s)
    read_to, latest_s, failed = 0, 0.0, False
    try:
        for packet in container.demux() if form in OVERHEAD_BYTES else container.demux(*timelines):
            position = packet.pos or read_to
            if form in OVERHEAD_BYTES and read_to and position - read_to > OVERHEAD_BYTES[form]:
                for timeline in timelines.values():
                    timeline.doubt()
            read_to = max(read_to, position) + packet.size
            if packet.pts is not None and packet.time_base:
                latest_s = max(latest_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            while findings.losses and (findings.losses[0][0] <= position or not packet.size):
                junk = findings.losses.popleft()[1]
                for each in decoders.values():
                    each.lose(junk)
            if decoder := decoders.get(packet.stream_index):
                decoder.decode(packet)
                yield
                if all(timeline.ended for timeline in timelines.values()):
                    return
    except av.FFmpegError, OSError:
        failed = True
    end_s = max(timeline.position_s for timeline in timelines.values())
    if (
        failed
        or findings.cut_short
        or (form == "matroska" and _matroska_ends_early(part, read_to, latest_s))
        or any(decoder.ends_early(start_s) for decoder in decoders.values())
    ):
        damage.truncated(end_s)
    elif _unread_bytes(part, read_to) > MAX_TRAILING_BYTES:
        damage.fault(f"the file is damaged: it goes on past {end_s:.1f} s, but the rest cannot be read")


def _matroska_ends_early(part: Part, read_to: int, latest_s: float) -> bool:
    if part.duration_s:
        # The last picture need not say how long it stays.
        return latest_s < part.duration_s - (LAST_PICTURE_S if part.container.streams.video else TOLERANCE_S)
    # A browser states no length, but a block or a cluster that was begun is not there whole.
    unread = part.findings.size - read_to - MATROSKA_BLOCK_HEADER_BYTES
    rest = part.findings.tail[-unread:] if 0 < unread <= len(part.findings.tail) else b""
    return bool(re.match(rb"[\xa0\xa3].{4}|\x1f\x43\xb6\x75.{24}", rest, re.DOTALL))


def _unread_bytes(part: Part, read_to: int) -> int:
    """After the last packet, in formats that keep nothing large there."""
    match format_name(part):
        case "matroska" if not part.duration_s and not part.container.streams.video:
            return part.findings.size - read_to
        case "aiff" | "au" | "caf" | "w64" | "nistsphere" if window := part.window:
            rest = window.again()
            rest.seek(read_to)
            return 0 if TRAILING_CHUNK.search(rest.read(5)) else window.size - read_to
    return 0


class _Decoder:
    """One stream of one part."""

    def __init__(self, part: Part, stream: av.AudioStream, timeline: Timeline) -> None:
        self._part, self._stream, self._timeline = part, stream, timeline
        self._format = format_name(part)
        self._first_silent_type = AMR_FIRST_SILENT_TYPE.get(stream.codec_context.name)
        self._read_bytes, self._read_s = 0, 0.0
        self._lost_bytes: int | None = None
        """Since the last frame. None if nothing was lost."""
        self._tag_bytes = 0
        self._counted_s_per_byte: float | None = None
        if stream.codec_context.name in CHECKSUMMED_CODECS:
            stream.codec_context.options = {"err_detect": "crccheck+explode"}

    def lose(self, size: int) -> None:
        self._lost_bytes = (self._lost_bytes or 0) + size

    def decode(self, packet: av.Packet[Any]) -> None:
        head = bytes(memoryview(packet)[:16]) if packet.size else b""
        if self._first_silent_type and head and head[0] >> 3 & 15 >= self._first_silent_type:
            self._timeline.pause(AMR_FRAME_S)
            return
        if self._first_silent_type and head and not any(head):
            self.lose(packet.size)
            return
        if self._format == "mp3" and head and self._is_junk(packet, head):
            return
        if packet.is_corrupt or self._format in GAPLESS_FORMATS:
            self._timeline.doubt()
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self.lose(packet.size)
            return
        self._read_bytes += packet.size
        for frame in frames:
            self._read_s += frame.samples / frame.sample_rate
            if self._lost_bytes is not None:
                self._report_loss(self._lost_bytes)
            self._timeline.place(frame, timed=self._format not in UNTIMED_FORMATS)

    def ends_early(self, start_s: float) -> bool:
        if self._lost_bytes is not None and self._format != "wav":
            # A few bytes after the last bare frame are padding, or a tag of an unknown kind.
            untimed = self._format in UNTIMED_FORMATS and self._read_bytes
            if not untimed or self._lost_bytes * self._read_s / self._read_bytes > TOLERANCE_S:
                return True
        return self._timeline.position_s - start_s < promised_s(self._part, self._stream) - TOLERANCE_S

    def _is_junk(self, packet: av.Packet[Any], head: bytes) -> bool:
        """FFmpeg's parser puts whatever lies between two MP3 frames in front of the second."""
        if self._tag_bytes <= 0 and head[0] != 0xFF:
            data = bytes(packet)
            self._tag_bytes = 0
            while size := id3_size(data[self._tag_bytes : self._tag_bytes + 10]):
                self._tag_bytes += size
            if (rest := data[self._tag_bytes :]).startswith(MP3_TAGS):
                self._tag_bytes += max(
                    len(rest), int.from_bytes(rest[12:15], "little") * rest.startswith(b"APE")
                )
            if not self._tag_bytes:
                self.lose(packet.size)
                return True
        if self._tag_bytes <= 0:
            return False
        self._tag_bytes -= packet.size
        return True

    def _report_loss(self, size: int) -> None:
        self._lost_bytes = None
        seconds = size * self._read_s / self._read_bytes
        if not self._timeline.started and seconds < TOLERANCE_S:
            # A capture that began in mid-stream, or a seek, has a frame or two that lean on earlier ones.
            self._timeline.doubt()
            return
        if self._format == "mp3" and self._counted_s_per_byte is None:
            self._counted_s_per_byte = _count_missing(self._part, self._stream)
        seconds = size * self._counted_s_per_byte if self._counted_s_per_byte else seconds
        self._timeline.lose(seconds if self._format in UNTIMED_FORMATS else 0.0)


def _count_missing(part: Part, stream: av.AudioStream) -> float:
    """The seconds that each unreadable byte of an MP3 stands for, or 0 if the header does not tell.

    Counting is right even where the bit rate varies, or bytes were cut out.
    """
    if not (part.window and part.findings.mp3_frames):
        return 0.0
    sizes: list[int] = []
    seen: set[int] = set()
    junk, read_s = 0, 0.0
    with open_part(part.window.again(), Findings(live=False)) as again, suppress(av.FFmpegError):
        for packet in again.container.demux(audio=0):
            if packet.size and memoryview(packet)[0] != 0xFF:
                junk += packet.size
            elif packet.size:
                seen.update(sizes)
                sizes = [packet.size]
                read_s += float((packet.duration or 0) * packet.time_base)
    # A last frame of a new size is part of one: the end is missing too, and nobody knows how much of it.
    whole = junk and seen.issuperset(sizes)
    return max(0.0, promised_s(part, stream) - read_s) / junk if whole else 0.0
