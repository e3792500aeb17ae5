"""The strided convolutions that turn eight feature frames into one encoder frame."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.rows import pack
from draftline.streaming.runtime.nn.weights import Linear, Weights
from draftline.streaming.runtime.threads import spread

STRIDE = 8
# One tile length means one compiled kernel, and this one's activations stay in the CPU's cache.
_TILE_FRAMES = 8


class Subsampling:
    def __init__(self, weights: Weights, *, scaled: bool) -> None:
        self._dtype = weights.runtime.dtype

        def read(index: int) -> Linear:
            layer = weights.linear(f"encoder.subsampling.layers.{index}")
            return Linear(layer.weight.clone(memory_format=torch.channels_last), layer.bias)

        self._stages = [(read(0), None), (read(2), read(3)), (read(5), read(6))]
        # Its few outputs are scaled up 32 times, so their rounding would reach every layer.
        self._linear = weights.linear("encoder.subsampling.linear", exact=True)
        self._scale = math.sqrt(len(self._linear.weight)) if scaled else 1.0

    def project(self, x: Tensor) -> Tensor:
        return self._linear(x) * self._scale

    def __call__(self, features: Tensor, first: int) -> Tensor:
        """[frames, channels x bins] from frame `first` to the end of [features, bins]."""
        frames = math.ceil(len(features) / STRIDE)
        padded = F.pad(features.to(self._dtype), (0, 0, STRIDE - 1, STRIDE * _TILE_FRAMES))

        def convolve(frame: int) -> Tensor:
            x = padded[None, None, frame * STRIDE : (frame + _TILE_FRAMES + 1) * STRIDE - 1]
            start, length = frame * STRIDE - (STRIDE - 1), len(features)
            for strided, pointwise in self._stages:
                x = F.conv2d(x, strided.weight, strided.bias, 2, (0, 1), groups=x.shape[1])
                x = (F.conv2d(x, pointwise.weight, pointwise.bias) if pointwise else x).relu_()
                # Each layer pads with zeros of its own, not with what zeros became in the layer before.
                start, length = (start + 1) // 2, (length + 1) // 2
                x[:, :, : max(0, -start)] = 0
                x[:, :, length - start :] = 0
            return x[0].transpose(0, 1).flatten(1)

        return pack(spread(convolve, range(first, frames, _TILE_FRAMES)))[: frames - first]
