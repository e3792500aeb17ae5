"""wav2vec2's convolutional front end, normalised by running statistics."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.convolution import Convolution, over_taps, packed
from draftline.streaming.runtime.nn.rows import pack
from draftline.streaming.runtime.nn.weights import Weights
from draftline.streaming.runtime.threads import spread

# The first layers make 64 rows a frame. This many frames' worth stays in cache.
_TILE_FRAMES = 16


@dataclass(frozen=True, slots=True)
class Moments:
    """Sums over the first layer's input windows. Its outputs' means and variances follow from them."""

    count: int = 0
    total: Tensor | float = 0.0
    products: Tensor | float = 0.0

    def including(self, windows: Tensor) -> Moments:
        windows = windows.double()
        return Moments(
            self.count + len(windows), windows.sum(0) + self.total, windows.T @ windows + self.products
        )


class FeatureEncoder:
    def __init__(self, weights: Weights, config: dict[str, Any], normalise_input: bool) -> None:
        self._runtime = weights.runtime
        self._normalise_input = normalise_input
        self._kernels: list[int] = config["conv_kernel"]
        self._strides: list[int] = config["conv_stride"]
        self.hop = math.prod(self._strides)
        self.window = 1 + sum((k - 1) * math.prod(self._strides[:i]) for i, k in enumerate(self._kernels))

        prefix = "wav2vec2.feature_extractor.conv_layers"
        self._per_channel = config["feat_extract_norm"] == "group"
        self._first = over_taps(weights.linear(f"{prefix}.0.conv"))
        self._first_norm = weights.norm(f"{prefix}.0.layer_norm")
        self._layers = [
            self._layer(weights, f"{prefix}.{i}", self._strides[i]) for i in range(1, len(self._kernels))
        ]
        norm = weights.norm("wav2vec2.feature_projection.layer_norm", config["layer_norm_eps"])
        projection = weights.linear("wav2vec2.feature_projection.projection", exact=True)
        self._project = self._runtime.fuse(lambda x: projection(norm(x)), weights.file, "projection")
        self.width = len(projection.weight)

    def _layer(self, weights: Weights, prefix: str, stride: int) -> Callable[[Tensor], Tensor]:
        name = f"{prefix}.conv"
        norm = None if self._per_channel else weights.norm(f"{prefix}.layer_norm")
        if norm is None and self._runtime.bulk_dtype == torch.bfloat16:
            # Quiet frames need a scale for each row, which costs most of what int8 would save.
            return packed(weights.linear(name), self._runtime, stride=stride, gelu=True)
        return Convolution(weights, name, stride, lambda x: F.gelu(norm(x) if norm else x))

    def frames(self, samples: int) -> int:
        return max(0, (samples - self.window) // self.hop + 1)

    def __call__(self, samples: Tensor, moments: Moments) -> tuple[Tensor, Moments]:
        """[frames, width] features of every whole frame in `samples`, and the statistics with them added."""
        frames = self.frames(len(samples))
        if not frames:
            return samples.new_empty(0, self.width, dtype=self._runtime.dtype), moments
        windows = samples.unfold(0, self._kernels[0], self._strides[0]).contiguous()
        rows_per_frame = self.hop // self._strides[0]
        overlap = (self.window - self._kernels[0]) // self._strides[0] + 1 - rows_per_frame
        moments = moments.including(windows[overlap if moments.count else 0 :])
        weight, bias = self._normalised_first_layer(moments)
        # Few tile lengths mean few compiled kernels. The extra frames are dropped.
        windows = F.pad(windows, (0, 0, 0, -frames % 4 * rows_per_frame))

        def convolve(start: int) -> Tensor:
            stop = min(frames + -frames % 4, start + _TILE_FRAMES)
            x = torch.addmm(bias, windows[start * rows_per_frame : stop * rows_per_frame + overlap], weight)
            x = x.to(self._runtime.dtype)
            x = F.gelu(x if self._per_channel else self._first_norm(x))
            for layer in self._layers:
                x = layer(x)
            return x

        tiles = spread(convolve, range(0, frames, _TILE_FRAMES))
        return self._project(pack(tiles)[:frames].to(self._runtime.dtype)), moments

    def _normalised_first_layer(self, moments: Moments) -> tuple[Tensor, Tensor]:
        """[taps, channels] weights and a bias, with the input's and the channels' normalisation in them."""
        mean = torch.as_tensor(moments.total) / moments.count
        covariance = moments.products / moments.count - torch.outer(mean, mean)
        weight = self._first.weight.double()
        bias = weight.new_zeros(len(weight)) if self._first.bias is None else self._first.bias.double()
        if self._normalise_input:
            weight = weight * (covariance.diagonal().mean().clamp(min=0) + 1e-12).rsqrt()
            bias = bias - weight.sum(1) * mean.mean()
        if self._per_channel:
            norm = self._first_norm
            variance = (weight @ covariance * weight).sum(1).clamp(min=0)
            weight = weight * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
            bias = norm.bias - weight @ mean
        return weight.T.float(), bias.float()
