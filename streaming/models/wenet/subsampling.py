"""The strided convolutions that turn feature frames into encoder frames, computed as matrix products."""

import math

import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.convolution import Convolution
from draftline.streaming.runtime.nn.rows import pack
from draftline.streaming.runtime.nn.weights import Linear, Weights

# Patches are far larger than what they become, so only this many output frames' are held at once.
_TILE_FRAMES = 8


class Subsampling:
    """4x, 6x or 8x, as the tensors' shapes say. Output frame t reads `window` features from t * `stride`."""

    def __init__(self, weights: Weights) -> None:
        count = weights.count("encoder.embed.conv")
        self._convolutions = [_read_convolution(weights, 2 * index) for index in range(count)]
        self.stride = self.window = 1
        for convolution in self._convolutions:
            self.window += (convolution.kernel - 1) * self.stride
            self.stride *= convolution.stride

        name = "encoder.embed.out.0" if "encoder.embed.out.0.weight" in weights else "encoder.embed.linear"
        linear = weights.linear(name)
        self.width = width = len(linear.weight)
        # WeNet flattens channels first. Ours come last.
        linear = Linear(linear.weight.view(width, width, -1).mT.flatten(1), linear.bias)

        def project(x: Tensor) -> Tensor:
            return linear(x) * math.sqrt(width)

        self._project = weights.runtime.fuse(project, weights.file, name)

    def frames(self, features: int) -> int:
        return max(0, (features - self.window) // self.stride + 1)

    def __call__(self, streams: list[Tensor]) -> Tensor:
        """Packed [frames, width] from each stream's [features, bins]."""
        tiles = []
        for features in streams:
            for first in range(0, self.frames(len(features)), _TILE_FRAMES):
                x = features[first * self.stride :][: (_TILE_FRAMES - 1) * self.stride + self.window, :, None]
                for convolution in self._convolutions:
                    x = convolution(x)
                tiles.append(x.flatten(1))
        return self._project(pack(tiles))


def _read_convolution(weights: Weights, index: int) -> Convolution:
    name = f"encoder.embed.conv.{index}"
    stride = (weights[f"{name}.weight"].shape[-1] + 1) // 2
    # The first reads nine features, too few to gain from quantising. A call holds one stream's tile.
    return Convolution(weights, name, stride, F.relu, exact=index == 0, one_scale=True)
