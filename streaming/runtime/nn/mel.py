"""Slaney's mel filters."""

import math

import torch
from torch import Tensor


def slaney_filters(bins: int, fft_size: int, sample_rate: int) -> Tensor:
    """[frequencies, bins] triangles of equal area, spaced evenly below 1 kHz and by ratio above."""
    knee_mel, log_step = 15.0, math.log(6.4) / 27
    top = knee_mel + math.log(sample_rate / 2 / 1000) / log_step
    mels = torch.linspace(0, top, bins + 2, dtype=torch.float64)
    edges = torch.where(mels < knee_mel, mels * 1000 / knee_mel, 1000 * ((mels - knee_mel) * log_step).exp())
    hertz = torch.linspace(0, sample_rate / 2, fft_size // 2 + 1, dtype=torch.float64)[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = torch.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clamp(min=0)
    return (triangles * 2 / (high - low)).float()
