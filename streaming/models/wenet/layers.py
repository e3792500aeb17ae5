"""What WeNet's encoder and decoders have in common."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.conformer import sinusoids
from draftline.streaming.runtime.nn.decoder import FeedForward, Projections
from draftline.streaming.runtime.nn.weights import Weights

MAX_POSITIONS = 5000
"""The length of WeNet's position table. Positions start again with each segment."""

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"swish": F.silu, "relu": F.relu, "gelu": F.gelu}

ByStream = Callable[..., tuple[Tensor, ...]]
_TILE_ROWS = 64


def fuse_by_stream(weights: Weights, block: Callable[..., tuple[Tensor, ...]], name: str) -> ByStream:
    """`block` over packed rows, taking each stream's number of rows first.

    The tuned path runs one stream's rows at a time, with one scale, as WeNet's own int8 models do. A chunk
    is too few rows to repay a scale for each, and the next stream still finds the weights in cache.
    """
    fused = weights.runtime.fuse(block, weights.file, name, one_scale=True)
    return partial(weights.runtime.in_tiles, fused, _TILE_ROWS)


def position_table(width: int, weights: Weights) -> Tensor:
    return sinusoids(torch.arange(MAX_POSITIONS), width).to(weights.runtime.device, weights.runtime.dtype)


def read_attention(weights: Weights, name: str, norm: str, eps: float) -> Projections:
    linears = (weights.linear(f"{name}.linear_{part}") for part in ("q", "k", "v", "out"))
    return Projections(weights.norm(norm, eps), *linears)


def read_feed_forward(weights: Weights, name: str, norm: str, eps: float, activation: str) -> FeedForward:
    up, down = weights.linear(f"{name}.w_1"), weights.linear(f"{name}.w_2")
    return FeedForward(weights.norm(norm, eps), up, ACTIVATIONS[activation], down)
