"""Whisper's log-mel spectrogram."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 320
"""Per encoder frame, which is two mel frames."""

_FFT, _HOP = 400, 160
_RANGE = 8.0
_PEAK = 2.0


class LogMel:
    def __init__(self, bins: int, device: torch.device) -> None:
        self._window = torch.hann_window(_FFT, device=device)
        self._filters = _slaney_filters(bins).to(device)

    def __call__(self, samples: Tensor, frames: int) -> Tensor:
        """[2 x frames, bins] for `samples` followed by zeros, at a fixed level.

        The fixed level makes the text independent of a recording's gain. It also gives silence one value,
        which is what lets the padding be cached.
        """
        samples = F.pad(samples - samples.mean(), (0, frames * FRAME_SAMPLES - len(samples)))
        spectrum = torch.stft(samples, _FFT, _HOP, window=self._window, return_complex=True).T[:-1]
        power = spectrum.real.square() + spectrum.imag.square()
        log_mel = (power @ self._filters).clamp(min=1e-20).log10()
        return ((log_mel - log_mel.max()).clamp(min=-_RANGE) + _PEAK + 4) / 4


def _slaney_filters(bins: int) -> Tensor:
    """[frequencies, bins] triangles of equal area, spaced evenly below 1 kHz and by ratio above."""
    knee_mel, log_step = 15.0, math.log(6.4) / 27
    top = knee_mel + math.log(SAMPLE_RATE / 2 / 1000) / log_step
    mels = torch.linspace(0, top, bins + 2, dtype=torch.float64)
    edges = torch.where(mels < knee_mel, mels * 1000 / knee_mel, 1000 * ((mels - knee_mel) * log_step).exp())
    hertz = torch.linspace(0, SAMPLE_RATE / 2, _FFT // 2 + 1, dtype=torch.float64)[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = torch.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clamp(min=0)
    return (triangles * 2 / (high - low)).float()
