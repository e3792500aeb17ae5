"""Attention that also scores the distance from query to key, as in Transformer-XL."""

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.rows import pack
from draftline.streaming.runtime.threads import spread

MAX_FRAMES = 384
# oneDNN compiles and keeps a kernel for each new bfloat16 shape, so the products use few shapes.
_KEY_STEP, _QUERY_STEP, _QUERY_TILE = 32, 16, 64


def distances() -> Tensor:
    """Every distance from a key to its query, largest first."""
    return torch.arange(MAX_FRAMES + _QUERY_STEP, -MAX_FRAMES - _KEY_STEP, -1)


class RelativeAttention:
    def __init__(self, content_bias: Tensor, distance_bias: Tensor, by_distance: Tensor) -> None:
        """The biases are [heads, size]. `by_distance` has a [heads, size] key for each of `distances`."""
        self._heads, self._size = content_bias.shape
        self._biases = torch.stack([content_bias, distance_bias])[:, :, None]
        self._by_distance = by_distance

    def __call__(self, queries: Tensor, memory: Tensor) -> Tensor:
        """From [rows, width] queries to [frames, 2 x width] keys and values, whose last rows are theirs."""
        frames, past, dtype = len(memory), len(memory) - len(queries), self._by_distance.dtype
        padded = frames + -frames % _KEY_STEP
        by_head = memory.new_zeros(2, self._heads, padded, self._size, dtype=dtype)
        by_head[:, :, :frames] = memory.view(frames, 2, self._heads, -1).permute(1, 2, 0, 3)
        keys, values = by_head

        def attend(first: int) -> Tensor:
            tile = queries[first : first + _QUERY_TILE]
            tile = F.pad(tile, (0, 0, 0, -len(tile) % _QUERY_STEP))
            rows = len(tile)
            biased = (self._biases + tile.view(rows, self._heads, -1).transpose(0, 1)) * self._size**-0.5
            for_content, for_distance = biased.to(dtype, memory_format=torch.contiguous_format)
            start, reach = MAX_FRAMES + _QUERY_STEP - (past + first + rows - 1), padded + rows
            scores = for_distance @ self._by_distance[:, start : start + reach].contiguous().mT
            # Each query's distances begin one place before those of the query above it.
            shifted = scores.as_strided((self._heads, rows, padded), (rows * reach, reach - 1, 1), rows - 1)
            logits = (for_content @ keys.mT).add_(shifted)
            logits[:, :, frames:] = -torch.inf
            return torch.bmm(logits.softmax(-1), values).transpose(0, 1)

        mixed = pack(spread(attend, range(0, len(queries), _QUERY_TILE)))[: len(queries)]
        return mixed.to(queries.dtype, memory_format=torch.contiguous_format).flatten(1)
