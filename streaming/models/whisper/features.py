"""Whisper's log-mel spectrogram."""

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.mel import slaney_filters

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 320
"""Per encoder frame, which is two mel frames."""

_FFT, _HOP = 400, 160
_RANGE = 8.0
_PEAK = 2.0


class LogMel:
    def __init__(self, bins: int, device: torch.device) -> None:
        self._window = torch.hann_window(_FFT, device=device)
        self._filters = slaney_filters(bins, _FFT, SAMPLE_RATE).to(device)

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
