"""With a microphone each in one room, silence a channel while it only overhears another's speaker."""

import numpy as np
from numpy.typing import NDArray

from draftline.frontends.audio.downmix import Samples
from draftline.streaming.errors import AudioError

FRAME_S = 0.032
BANDS, BAND_BINS, FIRST_BIN = 28, 4, 4
"""125 Hz each, over what a telephone carries."""
LOOK_AHEAD_FRAMES = 1
"""A word may begin too softly to be told from the bleed."""
NOISE_FRAMES = 48
OVER_NOISE = 10.0
MOST_COUPLING = 0.25
"""Bleed is at least 6 dB down. A voice that is as loud on two channels belongs to neither."""
COUPLING_SPREAD = 30.0
"""A room carries some pitches 15 dB better than the average one."""
MOST_SCATTER = 6.5
"""Bleed keeps within about 8 dB of one share of its source. The ratio of two different sounds does not."""
OUTWEIGHS = 16.0
"""How much more bleed than recent sound of its own a channel must hold to be silenced."""


def _decay(seconds_for_60_db: float) -> float:
    return float(1e-6 ** (FRAME_S / seconds_for_60_db))


_REVERBERATION, _OWN_SPEECH, _COUPLING_MEMORY = _decay(0.8), _decay(1.0), _decay(4.0)


class BleedGate:
    """Loudness alone cannot tell bleed from a quiet speaker, but bleed copies its source's spectrum.

    A channel's own speech passes unchanged, whoever else talks. Block sizes do not matter.
    """

    def __init__(self, sample_rate: int, channels: int, start_sample: int = 0) -> None:
        self._size = round(FRAME_S * sample_rate)
        self._judge = _Judge(self._size, channels)
        # Frames lie on the stream's own grid, so that a resumed stream has the same ones.
        self._given = start_sample % self._size
        self._held = np.zeros((self._given, channels), np.float32)
        self._judged = 0
        self._open: list[NDArray[np.bool_]] = []
        self._gain = np.ones(channels, np.float32)
        self._fade = np.minimum(np.arange(1, self._size + 1, dtype=np.float32) * 4 / self._size, 1)[:, None]

    def __call__(self, block: Samples) -> Samples:
        """[samples, channels]. What is returned lags by at most two frames."""
        size = self._size
        if block.dtype.kind != "f":
            if block.dtype != np.int16:
                raise AudioError(f"samples must be floats or int16, not {block.dtype}")
            block = block / np.float32(32768)
        self._held = np.concatenate([self._held, block])
        done, ready = 0, [self._held[:0]]
        while done + (len(self._open) + 1) * size <= len(self._held):
            first = done + len(self._open) * size
            self._open.append(self._judge(self._held[first : first + size]))
            if len(self._open) > LOOK_AHEAD_FRAMES:
                gain = np.any(self._open, 0).astype(np.float32)
                ready.append(self._held[done : done + size] * (self._gain + (gain - self._gain) * self._fade))
                self._gain, done = gain, done + size
                del self._open[0]
        self._held = self._held[done:]
        samples, self._given = np.concatenate(ready)[self._given :], max(0, self._given - done)
        return samples

    def drain(self) -> Samples:
        """What is held back, without waiting for what follows it."""
        gain = np.any([self._gain, *self._open], 0)
        samples: Samples = self._held[self._given :] * gain
        self._given = len(self._held)
        return samples


class _Judge:
    """Powers are [channels, bands]."""

    def __init__(self, size: int, channels: int) -> None:
        self._window = np.hanning(size)[:, None]
        self._bands = min(BANDS, (size // 2 - FIRST_BIN) // BAND_BINS)
        self._ringing = np.zeros((channels, self._bands))
        self._recent = np.full((NOISE_FRAMES, channels, self._bands), np.inf)
        self._previous: NDArray[np.float64] | None = None
        self._frames = 0
        self._moments = np.zeros((3, channels))
        self._own = np.zeros(channels)
        self._open: NDArray[np.bool_] = np.ones(channels, bool)

    def __call__(self, frame: Samples) -> NDArray[np.bool_]:
        """Which channels to let through."""
        spectrum = np.fft.rfft((frame - frame.mean(0)) * self._window, axis=0)
        bins = spectrum[FIRST_BIN : FIRST_BIN + self._bands * BAND_BINS].T
        power = (bins.real**2 + bins.imag**2).reshape(-1, self._bands, BAND_BINS).sum(2) + 1e-12
        self._ringing = np.maximum(power, self._ringing * _REVERBERATION)
        others = _of_others(self._ringing)
        coupling = self._coupling(power, others)
        limit = np.where(coupling < MOST_COUPLING, np.minimum(coupling * COUPLING_SPREAD, 1), 0)
        sound = np.maximum(power - OVER_NOISE * self._noise(power), 0)
        bleed = (sound * (power < limit[:, None] * others)).sum(1)
        own = sound.sum(1) - bleed
        self._own = np.maximum(own, self._own * _OWN_SPEECH)
        passes: NDArray[np.bool_] = (bleed <= OUTWEIGHS * self._own) & (self._open | (own > 0))
        # Whatever is silenced on one channel can be heard on another.
        passes[self._ringing.sum(1).argmax()] = True
        self._open = passes
        return passes

    def _coupling(self, power: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of the others' power that each channel has lately had where they were loud, if steady."""
        weights, log_ratios = _of_others(power), np.log(self._ringing / others)
        self._moments *= _COUPLING_MEMORY
        self._moments += np.array([weights, weights * log_ratios, weights * log_ratios**2]).sum(2)
        mean, square = self._moments[1:] / self._moments[0]
        steady = square - mean**2 < np.log(MOST_SCATTER) ** 2
        coupling: NDArray[np.float64] = np.where(steady, np.exp(mean), np.inf)
        return coupling

    def _noise(self, power: NDArray[np.float64]) -> NDArray[np.float64]:
        self._previous = power if self._previous is None else (power + 2 * self._previous) / 3
        self._recent[self._frames % NOISE_FRAMES] = self._previous
        self._frames += 1
        least: NDArray[np.float64] = self._recent.min(0)
        return least


def _of_others(power: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each channel, the greatest among the rest."""
    second, first = np.sort(power, 0)[-2:]
    others: NDArray[np.float64] = np.where(power == first, second, first)
    return others
