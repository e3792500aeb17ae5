"""Any ordinary recording as a stream of sample blocks, through PyAV."""

import io
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, NamedTuple, Self, cast

import av
import numpy as np
import soxr

from draftline.frontends.audio.downmix import Downmix, Samples
from draftline.frontends.audio.truncation import ends_early, outgrows_header, promised_s
from draftline.streaming.errors import AudioError

Source = str | os.PathLike[str] | BinaryIO
Stretch = tuple[float, float | None]
"""From and to, in seconds. None is the end."""
WHOLE: Stretch = (0.0, None)

BLOCK_S = 0.1
OUTPUT_RATES = (16_000, 192_000)
"""A file that begins as telephone audio may go on at a higher rate, which must not be thrown away."""
SAMPLE_RATES = range(4000, 768_001)
GAP_S = (0.1, 3600.0)
"""A jump in timestamps within these bounds is silence that was not stored. Others are jitter or a reset."""
SEEK_LEAD_S = 1.0
"""Lossy codecs need some frames before the first one that is wanted."""
HARMLESS_BAD_PACKETS = 3
"""Tags between two joined MP3 files fail to decode, though no sound is missing."""


class _Shape(NamedTuple):
    rate: int
    channels: tuple[str, ...]


class _Interruption(KeyboardInterrupt, Exception):
    """Ctrl-C during a read. PyAV passes on only an `Exception`, and would ignore it."""


class AudioFile:
    """A path or binary file object, read once. A file with no usable audio raises `AudioError` at once."""

    name: str
    sample_rate: int
    """The rate of the blocks, which holds even where the file's own changes."""
    channels: int
    duration_s: float | None
    """What the header says, if anything."""
    damage: str | None
    """Once the blocks have been read: if audio is missing, a sentence that names the file and says so."""

    def __init__(self, source: Source, name: str | None = None, stretch: Stretch = WHOLE) -> None:
        self._stretch = stretch
        self.name = name or _source_name(source)
        self.damage = None
        self._cut_short = False
        self._bad_packets = 0
        with ExitStack() as resources:
            try:
                self._open(source, resources)
            except OSError as error:
                raise AudioError(f"{self.name}: {error.strerror}") from error
            pieces = self._pieces()
            first = next(pieces, None)
            if first is None:
                raise AudioError(f"{self.name}: it holds no audio that can be decoded")
            self._runs = itertools.groupby(itertools.chain([first], pieces), key=lambda piece: piece[0])
            self.sample_rate = min(max(first[0].rate, OUTPUT_RATES[0]), OUTPUT_RATES[1])
            self.channels = len(first[0].channels)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def blocks(self) -> Iterator[Samples]:
        """Mono float32 blocks of about `BLOCK_S` seconds."""
        for shape, run in self._runs:
            yield from self._resampled(map(Downmix(*shape), _evened(shape, run)), shape.rate, 1)

    def channel_blocks(self) -> Iterator[Samples]:
        """Blocks of [samples, channels]. Channels that the file lacks for a time are silent."""
        for shape, run in self._runs:
            missing = self.channels - len(shape.channels)
            if missing < 0:
                raise AudioError(
                    f"{self.name}: it grows from {self.channels} to {len(shape.channels)} channels "
                    "part of the way through, so they cannot be told apart"
                )
            padded = (np.pad(block, ((0, 0), (0, missing))) for block in _evened(shape, run))
            yield from self._resampled(padded, shape.rate, self.channels)

    def _open(self, source: Source, resources: ExitStack) -> None:
        # FFmpeg never sees a path, which it might take for an address or a pattern.
        if isinstance(source, str | os.PathLike):
            if Path(source).is_dir():
                raise AudioError(f"{self.name}: it is a folder with no recordings in it")
            source = resources.enter_context(Path(source).open("rb"))  # noqa: SIM115
        header, file = _peek(source)
        if not header:
            raise AudioError(f"{self.name}: the file is empty")
        is_mp4 = header[4:8] == b"ftyp"
        if is_mp4 and not source.seekable():
            # The index of an MP4 is usually at its end.
            source = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(file, source)
            source.seek(0)
            file = source
        self._cut_short = source.seekable() and ends_early(header, source)
        # Nor may a playlist make it open other files or addresses.
        options = {"protocol_whitelist": "none"}
        if outgrows_header(header, source):
            options["ignore_length"] = "1"
        if not source.seekable():
            # By default FFmpeg would study the first five seconds of a live pipe before it gave us any.
            options |= {"analyzeduration": "100000", "max_probe_packets": "1"}
        try:
            self._container = av.open(file, "r", container_options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            cause = "it is an MP4 without its index, so it was cut off or is still being recorded"
            raise AudioError(f"{self.name}: {cause if is_mp4 else 'it is not an audio file'}") from error
        resources.callback(self._container.close)
        if not self._container.streams.audio:
            raise AudioError(f"{self.name}: it has no sound track")
        self._stream = cast(
            av.AudioStream, self._container.streams.best("audio") or self._container.streams.audio[0]
        )
        if self._stream.codec_context is None:
            raise AudioError(f"{self.name}: FFmpeg has no decoder for its sound track")
        self.duration_s = self._container.duration / av.time_base if self._container.duration else None

    def _frames(self) -> Iterator[av.AudioFrame]:
        last_failed = False
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from self._stream.decode(packet)
                    last_failed &= not packet.size
                except av.FFmpegError:
                    self._bad_packets += 1
                    last_failed = True
        except (av.FFmpegError, OSError):
            self._cut_short = True
        # An MP3 may end with a tag of a kind that FFmpeg takes for a frame.
        self._cut_short |= last_failed and self._container.format.name != "mp3"

    def _pieces(self) -> Iterator[tuple[_Shape, Samples]]:
        """The decoded audio on the file's own clock, so that subtitles stay in step with a picture."""
        origin_s = (self._container.start_time or 0) / av.time_base
        from_s, to_s = self._stretch
        if from_s > SEEK_LEAD_S:
            self._container.seek(round((origin_s + from_s - SEEK_LEAD_S) * av.time_base))
        expected_s = read_s = from_s
        for frame in self._frames():
            shape = _Shape(frame.sample_rate, tuple(channel.name for channel in frame.layout.channels))
            if shape.rate not in SAMPLE_RATES:
                raise AudioError(f"{self.name}: {shape.rate} Hz is not a sample rate for speech")
            start_s = expected_s if frame.time is None else frame.time - origin_s
            if to_s is not None and start_s >= to_s:
                return
            if GAP_S[0] < (gap_s := start_s - expected_s) < GAP_S[1]:
                gap = (round(gap_s * shape.rate), len(shape.channels))
                yield shape, np.broadcast_to(np.float32(0), gap)
                read_s += gap_s
            first = max(0, round((from_s - start_s) * shape.rate)) if from_s else 0
            stop = None if to_s is None else round((to_s - start_s) * shape.rate)
            if len(samples := _samples(frame)[first:stop]):
                yield shape, samples
            expected_s = start_s + frame.samples / shape.rate
            read_s += len(samples) / shape.rate
        if self._cut_short or read_s < promised_s(self._container, self._stream):
            self.damage = f"{self.name}: the file is truncated: its audio breaks off at {read_s:.1f} s"
        elif self._bad_packets > HARMLESS_BAD_PACKETS:
            self.damage = (
                f"{self.name}: the file is damaged: {self._bad_packets} packets could not be decoded"
            )

    def _resampled(self, blocks: Iterator[Samples], rate: int, channels: int) -> Iterator[Samples]:
        if rate == self.sample_rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(rate, self.sample_rate, channels)
        block = None
        for block in blocks:
            yield resampler.resample_chunk(block)
        if block is not None:
            yield resampler.resample_chunk(block[:0], last=True)


def read_audio(source: Source, stretch: Stretch = WHOLE) -> tuple[Samples, int]:
    """All of a short recording in mono, and its sample rate."""
    with AudioFile(source, stretch=stretch) as audio:
        return np.concatenate(list(audio.blocks())), audio.sample_rate


def _source_name(source: Source) -> str:
    return (
        os.fspath(source) if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "audio"))
    )


def _peek(file: BinaryIO) -> tuple[bytes, BinaryIO]:
    """A file's first bytes, and what to read the whole of it from."""
    if file.seekable():
        header = file.read(8)
        file.seek(-len(header), os.SEEK_CUR)
        return header, file
    pipe = file if isinstance(file, io.BufferedReader) else io.BufferedReader(cast(io.RawIOBase, file))

    def read(size: int) -> bytes:
        try:
            # A live pipe must hand over what it has, not wait until FFmpeg's buffer is full.
            return pipe.read1(size)
        except KeyboardInterrupt:
            raise _Interruption from None

    return pipe.peek(8), cast(BinaryIO, SimpleNamespace(read=read))


def _samples(frame: av.AudioFrame) -> Samples:
    """[samples, channels], with full scale at 1."""
    data = frame.to_ndarray()
    data = data.T if frame.format.is_planar else data.reshape(frame.samples, -1)
    samples = data.astype(np.float32)
    if data.dtype.kind == "f":
        return samples if np.isfinite(samples).all() else np.nan_to_num(samples, posinf=0, neginf=0)
    samples /= 2.0 ** (8 * data.itemsize - 1)
    return samples - np.float32(1) if data.dtype.kind == "u" else samples


def _evened(shape: _Shape, pieces: Iterable[tuple[_Shape, Samples]]) -> Iterator[Samples]:
    """Blocks of one length, whatever the codec's frames, so that the mix does not depend on the codec."""
    size = round(BLOCK_S * shape.rate)
    block, filled = np.empty((size, len(shape.channels)), np.float32), 0
    for _, piece in pieces:
        while len(piece):
            taken = min(len(piece), size - filled)
            block[filled : filled + taken] = piece[:taken]
            piece, filled = piece[taken:], filled + taken
            if filled == size:
                yield block
                block, filled = np.empty_like(block), 0
    if filled:
        yield block[:filled]
