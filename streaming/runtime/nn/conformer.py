"""The Conformer block that WeNet and Parakeet share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from draftline.streaming.runtime.nn.decoder import FeedForward
from draftline.streaming.runtime.nn.weights import LayerNorm, Linear

RowWise = Callable[[Tensor], Tensor]


@dataclass(frozen=True, slots=True, kw_only=True)
class ConformerBlock:
    """Its row-wise stretches. Attention and the depthwise convolution come between them."""

    first_half: FeedForward
    attention_norm: LayerNorm
    project: RowWise
    """Queries, keys and values, side by side."""
    attention_out: Linear
    convolution_norm: LayerNorm
    up: RowWise
    after_taps: RowWise
    """The depthwise convolution's bias, norm and activation."""
    down: Linear
    second_half: FeedForward
    final_norm: LayerNorm

    def before_attention(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = x + self.first_half(x) * 0.5
        return x, self.project(self.attention_norm(x))

    def before_convolution(self, x: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        x = x + self.attention_out(mixed)
        return x, self.up(self.convolution_norm(x))

    def after_convolution(self, x: Tensor, convolved: Tensor) -> Tensor:
        x = x + self.down(self.after_taps(convolved))
        return self.final_norm(x + self.second_half(x) * 0.5)


def pointwise(convolution: Linear) -> Linear:
    """A convolution one frame wide, as a product."""
    return Linear(convolution.weight[..., 0], convolution.bias, convolution.exact)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """[positions, width], with sines and cosines interleaved."""
    angles = positions[:, None] * 10000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
