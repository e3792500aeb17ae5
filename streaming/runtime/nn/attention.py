"""Attention over one stream's cached keys and values.

Networks pack the rows of all streams into one [rows, width] tensor for their products, and part them here.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.runtime.nn.rows import pack
from draftline.streaming.runtime.threads import spread

# oneDNN compiles and keeps a 0.7 MB kernel for each new bfloat16 shape, so those products use few shapes.
_KEY_STEP = 64
_QUERY_STEP, _FEW_QUERIES = 16, 4
_QUERY_TILE = 64


class KVCache:
    """One layer's keys and values for one stream, as [heads, capacity, size]. It is written by position."""

    def __init__(self, heads: int, dtype: torch.dtype, capacity: int = 0) -> None:
        self.heads = heads
        self.dtype = dtype
        self._capacity = capacity
        self.keys = self.values = torch.empty(0, 0, 0)

    def write(self, start: int, keys: Tensor, values: Tensor) -> None:
        """Store [rows, width] keys and values from position `start`."""
        rows = keys.shape[0]
        end = start + rows
        keys = keys.view(rows, self.heads, -1).transpose(0, 1)
        values = values.view(rows, self.heads, -1).transpose(0, 1)
        if end > self.keys.shape[1]:
            capacity = _round_up(max(end, self._capacity, self.keys.shape[1] * 3 // 2), _KEY_STEP)
            self.keys = self._grown(self.keys, keys, capacity)
            self.values = self._grown(self.values, values, capacity)
        self.keys[:, start:end] = keys
        self.values[:, start:end] = values

    def forget(self, before: int) -> int:
        """Drop positions up to `before`, in whole steps. Returns by how much the rest moved down."""
        count = before - before % _KEY_STEP
        if count > 0:
            self.keys, self.values = self.keys.roll(-count, 1), self.values.roll(-count, 1)
        return max(0, count)

    def _grown(self, old: Tensor, like: Tensor, capacity: int) -> Tensor:
        new = like.new_zeros(self.heads, capacity, like.shape[2], dtype=self.dtype)
        if old.shape[1]:
            new[:, : old.shape[1]] = old
        return new

    def attend(self, queries: Tensor, end: int, *, start: int = 0, bias: Tensor | None = None) -> Tensor:
        """Attend from [rows, width] queries to positions `start` to `end`.

        `bias` is added to the scaled logits, and broadcasts to [heads, rows, end - start]. In bfloat16
        it is one value for each position.
        """
        rows = queries.shape[0]
        queries = queries.view(rows, self.heads, -1).transpose(0, 1)
        if self.dtype == torch.bfloat16:
            return self._attend_in_tiles(queries, start, end, bias).view(rows, -1)
        keys, values = self.keys[None, :, start:end], self.values[None, :, start:end]
        if bias is not None:
            bias = bias[(None,) * (4 - bias.dim())]
        mixed = F.scaled_dot_product_attention(queries[None], keys, values, bias)[0]
        return mixed.transpose(0, 1).reshape(rows, -1)

    def _attend_in_tiles(self, queries: Tensor, start: int, end: int, bias: Tensor | None) -> Tensor:
        _, rows, size = queries.shape
        low, high = start - start % _KEY_STEP, _round_up(end, _KEY_STEP)
        keys, values = self.keys[:, low:high].contiguous().mT, self.values[:, low:high].contiguous()
        mask = keys.new_full([high - low], -math.inf)
        mask[start - low : end - low] = 0 if bias is None else bias

        def attend(tile: Tensor) -> Tensor:
            step = 1 if rows == 1 else _FEW_QUERIES if rows <= _FEW_QUERIES else _QUERY_STEP
            padded = keys.new_zeros(self.heads, _round_up(tile.shape[1], step), size)
            padded[:, : tile.shape[1]] = tile
            logits = torch.baddbmm(mask, padded, keys, alpha=size**-0.5)
            return torch.bmm(logits.softmax(-1), values).transpose(0, 1)

        mixed = pack(
            spread(attend, [queries[:, row : row + _QUERY_TILE] for row in range(0, rows, _QUERY_TILE)])
        )
        return mixed[:rows].to(queries.dtype, memory_format=torch.contiguous_format)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
