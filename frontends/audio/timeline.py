"""One sound track's frames, laid on the file's own clock so that subtitles stay in step with a picture."""

from collections import deque
from typing import NamedTuple

import av
import numpy as np

from draftline.frontends.audio.damage import Damage
from draftline.frontends.audio.downmix import Samples
from draftline.streaming.errors import AudioError
from draftline.streaming.segments.spikes import SpikeFilter

Stretch = tuple[float, float | None]
"""From and to, in seconds. None is the end."""
WHOLE: Stretch = (0.0, None)

SAMPLE_RATES = range(4000, 768_001)
JUMP_S = (-0.5, 3600.0)
"""A timestamp that jumps further than this starts a new clock."""
JITTER_S = 0.015
GAP_S = 0.1
"""Jumps that add up to this much are silence that was not stored."""
DOUBT_S = 2.0
"""How long after a sign of damage its gap may show, because containers and codecs hold frames back."""


class Shape(NamedTuple):
    rate: int
    channels: tuple[str, ...]


def shape_of(audio: av.AudioFrame | av.AudioCodecContext) -> Shape:
    """A header that leaves it open, as a broadcast's may, gives that of plain speech."""
    return Shape(
        audio.sample_rate or 16_000, tuple(channel.name for channel in audio.layout.channels) or ("",)
    )


class Timeline:
    """It lasts through all the parts of a file."""

    def __init__(self, shape: Shape, stretch: Stretch, damage: Damage) -> None:
        self.shape = shape
        """Of the latest frame. Before the first, what the header says."""
        self.pieces: deque[tuple[Shape, Samples]] = deque()
        self.position_s = stretch[0]
        self.started = self.ended = False
        self._stretch = stretch
        self._damage = damage
        self._offset_s = 0.0
        self._next_s: float | None = None
        self._doubt_until_s = -1.0
        self._spikes: list[SpikeFilter] = []

    def restart(self, offset_s: float) -> None:
        """A part begins, whose timestamps need `offset_s` added."""
        self._offset_s, self._next_s = offset_s, None

    def doubt(self) -> None:
        """A gap that comes soon is damage."""
        self._doubt_until_s = self.position_s + DOUBT_S

    def lose(self, seconds: float = 0.0) -> None:
        """Audio is missing here. `seconds` is how much, where no timestamp will tell."""
        self._damage.hole(self.position_s, self.position_s + seconds)
        self.doubt()
        self.pause(seconds)

    def pause(self, seconds: float) -> None:
        """Silence that later timestamps may or may not count."""
        if self._next_s is not None:
            self._next_s += seconds
        self.wait_until(self.position_s + seconds if self.started else self._next_s or 0.0)

    def wait_until(self, time_s: float) -> None:
        time_s = min(time_s, self._stretch[1] or time_s)
        if (count := round((time_s - self.position_s) * self.shape.rate)) > 0:
            self._put(np.broadcast_to(np.float32(0), (count, len(self.shape.channels))))

    def place(self, frame: av.AudioFrame, *, timed: bool) -> None:
        """Without `timed`, the format has no timestamps, and FFmpeg's only count the frames."""
        self.shape = shape_of(frame)
        rate = self.shape.rate
        if rate not in SAMPLE_RATES:
            raise AudioError(f"{rate} Hz is not a sample rate for speech")
        start_s = self._start_s(frame, timed)
        self._next_s = start_s + frame.samples / rate
        from_s, to_s = self._stretch
        first = max(0, round((from_s - start_s) * rate)) if from_s and not self.started else 0
        stop = None if to_s is None else max(0, round((to_s - start_s) * rate))
        self.ended = stop is not None and stop <= frame.samples
        if len(samples := self._samples(frame)[first:stop]):
            self.started = True
            self._put(samples)

    def _start_s(self, frame: av.AudioFrame, timed: bool) -> float:
        """When a frame begins. The gap before it is filled."""
        expected_s = self.position_s if self._next_s is None else self._next_s
        if frame.time is None or not (timed or self._next_s is None):
            return expected_s
        start_s = frame.time + self._offset_s
        jump_s = start_s - expected_s
        if jump_s > JUMP_S[1] or (jump_s < JUMP_S[0] and self._next_s is not None):
            self._offset_s -= jump_s
            return expected_s
        if jump_s > JITTER_S:
            if damaged := self.position_s <= self._doubt_until_s and start_s > self.position_s:
                self._damage.hole(self.position_s, start_s)
            if damaged or start_s - self.position_s > GAP_S:
                self.wait_until(start_s)
        return start_s

    def _put(self, samples: Samples) -> None:
        self.pieces.append((self.shape, samples))
        self.position_s += len(samples) / self.shape.rate

    def _samples(self, frame: av.AudioFrame) -> Samples:
        """[samples, channels], with full scale at 1."""
        data = frame.to_ndarray()
        data = data.T if frame.format.is_planar else data.reshape(frame.samples, -1)
        with np.errstate(over="ignore"):
            samples = data.astype(np.float32)
        if data.dtype.kind == "f":
            self._spikes += [SpikeFilter(self.shape.rate) for _ in samples.T[len(self._spikes) :]]
            for spikes, channel in zip(self._spikes, samples.T, strict=False):
                spikes.mend(channel)
            return samples
        samples /= 2.0 ** (8 * data.itemsize - 1)
        return samples - np.float32(1) if data.dtype.kind == "u" else samples
