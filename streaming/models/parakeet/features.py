"""Parakeet's log-mel spectrogram, normalised over all the samples that it is given."""

from typing import Any

import torch
from torch import Tensor

from draftline.streaming.runtime.nn.mel import slaney_filters

PEAK = 0.5
"""Audio is brought to this level, because the logarithm's floor is fixed."""
_LOG_FLOOR = 2.0**-24


class LogMel:
    def __init__(self, config: dict[str, Any], device: torch.device) -> None:
        self.hop: int = config["hop_length"]
        self._fft_size: int = config["n_fft"]
        self._pre_emphasis: float = config.get("preemphasis") or 0.0
        self._window = torch.hann_window(config["win_length"], periodic=False, device=device)
        self._filters = slaney_filters(config["feature_size"], self._fft_size, config["sampling_rate"]).to(
            device
        )

    def __call__(self, samples: Tensor) -> Tensor:
        """[samples // hop, bins], from at least two hops."""
        x = samples - samples.mean()
        x *= PEAK / x.abs().max().clamp(min=1e-20)
        x[1:] -= self._pre_emphasis * x[:-1]
        spectrum = torch.stft(
            x,
            self._fft_size,
            self.hop,
            len(self._window),
            self._window,
            pad_mode="constant",
            return_complex=True,
        ).T[: len(x) // self.hop]
        log_mel = ((spectrum.real.square() + spectrum.imag.square()) @ self._filters).add_(_LOG_FLOOR).log_()
        log_mel -= log_mel.mean(0)
        return log_mel / ((log_mel.square().sum(0) / (len(log_mel) - 1)).sqrt() + 1e-5)
