"""Any ordinary recording as a stream of sample blocks, through PyAV."""

import itertools
import threading
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import soxr

from draftline.frontends.audio.damage import Damage
from draftline.frontends.audio.decoding import SEEK_LEAD_S, decode
from draftline.frontends.audio.downmix import Downmix, Samples
from draftline.frontends.audio.parts import Part, read_parts
from draftline.frontends.audio.sources import Source as Source
from draftline.frontends.audio.sources import is_pipe, open_source, source_name
from draftline.frontends.audio.timeline import WHOLE as WHOLE
from draftline.frontends.audio.timeline import Shape, Timeline, shape_of
from draftline.frontends.audio.timeline import Stretch as Stretch
from draftline.frontends.audio.tracks import choose_tracks, mix_tracks
from draftline.streaming.errors import AudioError

BLOCK_S = 0.1
OUTPUT_RATES = (16_000, 192_000)
"""A file that begins as telephone audio may go on at a higher rate, which must not be thrown away."""
COMPARED_S, LIVE_COMPARED_S = 10.0, 1.0
"""How much of several tracks is compared and mixed at a time."""
INTERLEAVE_S, LIVE_INTERLEAVE_S = 30.0, 3.0
"""A track that is this far behind another has nothing to say for now."""


class AudioFile:
    """A path or binary file object, read once. A file with no usable audio raises `AudioError` at once."""

    name: str
    sample_rate: int
    """The rate of the blocks, which holds even where the file's own changes."""
    track_channels: list[int]
    """How many channels each track that is heard has."""
    track_count: int
    """Of the file, heard or not."""
    duration_s: float | None
    """What the header says, if anything."""
    choice: str | None = None
    """If there were tracks to choose from, a sentence that names the file and says which are heard."""

    def __init__(
        self,
        source: Source,
        name: str | None = None,
        stretch: Stretch = WHOLE,
        *,
        tracks: Sequence[int] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """`tracks` are numbers from 1; by default all but translations are heard. `stop` ends a pipe."""
        self.name = name or source_name(source)
        self._damage = Damage()
        self._live = is_pipe(source)
        self._timelines: list[Timeline] = []
        with ExitStack() as resources, self._named_errors():
            if isinstance(source, str | Path) and Path(source).is_dir():
                next(Path(source).iterdir(), None)  # It may only be closed to us.
                raise AudioError("it is a folder with no recordings in it")
            file = open_source(source, stop, resources)
            self._packets = resources.enter_context(closing(self._read(file, stretch, tracks)))
            next(self._packets, None)
            for timeline in self._timelines:
                self._fill(timeline)
            if not any(timeline.pieces for timeline in self._timelines):
                raise AudioError("it holds no audio that can be decoded")
            shapes = [each.pieces[0][0] if each.pieces else each.shape for each in self._timelines]
            self.sample_rate = min(max(OUTPUT_RATES[0], *(shape.rate for shape in shapes)), OUTPUT_RATES[1])
            self.track_channels = [len(shape.channels) for shape in shapes]
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @property
    def channels(self) -> int:
        return sum(self.track_channels)

    @property
    def damage(self) -> str | None:
        """If audio is missing from what has been read, a sentence that names the file and says where."""
        return f"{self.name}: {clauses}" if (clauses := self._damage.describe()) else None

    def blocks(self) -> Iterator[Samples]:
        """Mono float32 blocks of about `BLOCK_S` seconds."""
        if len(self._timelines) == 1:
            return (block[:, 0] for block in self.track_blocks())
        size = round((LIVE_COMPARED_S if self._live else COMPARED_S) * self.sample_rate)
        mixed = mix_tracks(_evened(self.track_blocks(), size), len(self._timelines), self.sample_rate)
        return _evened(mixed, round(BLOCK_S * self.sample_rate))

    def track_blocks(self) -> Iterator[Samples]:
        """Blocks of [samples, tracks], with each track in mono."""
        return self._side_by_side([self._mono(each) for each in self._timelines], [1] * len(self._timelines))

    def channel_blocks(self) -> Iterator[Samples]:
        """Blocks of [samples, channels], track after track. One that is absent for a time is silent."""
        tracks = list(map(self._unmixed, self._timelines, self.track_channels, strict=True))
        return self._side_by_side(tracks, self.track_channels)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except AudioError as error:
            raise AudioError(f"{self.name}: {error}") from error
        except OSError as error:
            raise AudioError(f"{self.name}: {error.strerror or error}") from error

    def _read(self, file: BinaryIO, stretch: Stretch, asked: Sequence[int] | None) -> Generator[None]:
        """Fills the timelines, pausing after each packet."""
        start_s = 0.0
        with closing(read_parts(file, seeking=stretch[0] > SEEK_LEAD_S)) as parts:
            try:
                for part in parts:
                    yield from self._read_part(part, start_s, stretch, asked)
                    if all(timeline.ended for timeline in self._timelines):
                        return
                    start_s = max(timeline.position_s for timeline in self._timelines)
            except AudioError as error:
                if not any(timeline.started for timeline in self._timelines):
                    raise
                end_s = max(timeline.position_s for timeline in self._timelines)
                self._damage.fault(f"what follows {end_s:.1f} s cannot be read: {error}")

    def _read_part(
        self, part: Part, start_s: float, stretch: Stretch, asked: Sequence[int] | None
    ) -> Iterator[None]:
        heard, left_out = choose_tracks(part.container.streams.audio, asked)
        if not self._timelines:
            self.duration_s, self.track_count = part.duration_s, len(part.container.streams.audio)
            self._timelines = [
                Timeline(shape_of(s.codec_context), stretch, self._damage) for s in heard.values()
            ]
            if self.track_count > 1 and not asked:
                numbers = f"{', '.join(map(str, heard))} of {self.track_count}"
                self.choice = "; ".join([f"{self.name}: heard sound track(s) {numbers}", *left_out])
        if len(heard) > len(self._timelines):
            self._damage.fault(f"it gains sound tracks at {start_s:.1f} s, and they were not heard")
        timelines = dict(zip(heard.values(), self._timelines, strict=False))
        return decode(part, timelines, start_s, stretch[0] - start_s, self._damage)

    def _fill(self, timeline: Timeline) -> bool:
        """Read until the timeline has a piece, or the file ends."""
        interleave_s = LIVE_INTERLEAVE_S if self._live else INTERLEAVE_S
        while not timeline.pieces:
            if next(self._packets, False) is False:
                break
            if not timeline.pieces:
                timeline.wait_until(max(each.position_s for each in self._timelines) - interleave_s)
        return bool(timeline.pieces)

    def _runs(self, timeline: Timeline) -> Iterator[tuple[Shape, Iterator[Samples]]]:
        """A track's blocks, for each stretch in which its rate and channels stay the same."""

        def pieces() -> Iterator[tuple[Shape, Samples]]:
            while self._fill(timeline):
                yield timeline.pieces.popleft()

        for shape, run in itertools.groupby(pieces(), key=lambda piece: piece[0]):
            yield shape, _evened((samples for _, samples in run), round(BLOCK_S * shape.rate))

    def _mono(self, timeline: Timeline) -> Iterator[Samples]:
        for shape, blocks in self._runs(timeline):
            mixed = (block[:, None] for block in map(Downmix(*shape), blocks))
            yield from self._resampled(mixed, shape.rate, 1)

    def _unmixed(self, timeline: Timeline, channels: int) -> Iterator[Samples]:
        for shape, blocks in self._runs(timeline):
            if (missing := channels - len(shape.channels)) < 0:
                raise AudioError(
                    f"it grows from {channels} to {len(shape.channels)} channels "
                    "part of the way through, so they cannot be told apart"
                )
            padded = (np.pad(block, ((0, 0), (0, missing))) for block in blocks) if missing else blocks
            yield from self._resampled(padded, shape.rate, channels)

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

    def _side_by_side(self, tracks: Sequence[Iterator[Samples]], widths: Sequence[int]) -> Iterator[Samples]:
        with self._named_errors():
            if len(tracks) == 1:
                yield from tracks[0]
                return
            size = round(BLOCK_S * self.sample_rate)
            edges = list(itertools.accumulate(widths, initial=0))
            over = np.zeros((0, 1), np.float32)
            for row in itertools.zip_longest(*(_evened(track, size) for track in tracks), fillvalue=over):
                block = np.zeros((max(map(len, row)), edges[-1]), np.float32)
                for samples, (first, stop) in zip(row, itertools.pairwise(edges), strict=True):
                    block[: len(samples), first:stop] = samples
                yield block


def read_audio(source: Source, stretch: Stretch = WHOLE) -> tuple[Samples, int]:
    """All of a short recording in mono, and its sample rate. It warns if audio is missing from the file."""
    with AudioFile(source, stretch=stretch) as audio:
        samples = np.concatenate(list(audio.blocks()))
    if audio.damage:
        warnings.warn(audio.damage, stacklevel=2)
    return samples, audio.sample_rate


def _evened(pieces: Iterable[Samples], size: int) -> Iterator[Samples]:
    """Blocks of one length, whatever the codec's frames, so that the mix does not depend on the codec."""
    held: list[Samples] = []
    room = size
    for piece in pieces:
        while len(piece):
            held.append(piece[:room])
            piece, room = piece[room:], room - len(held[-1])
            if not room:
                yield np.concatenate(held)
                held, room = [], size
    if held:
        yield np.concatenate(held)
