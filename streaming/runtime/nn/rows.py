"""The rows of many streams, packed into one [rows, width] tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor


def pack(parts: list[Tensor]) -> Tensor:
    """Concatenate rows, with no copy for a batch of one."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def row_slices(lengths: Sequence[int]) -> list[slice]:
    """Where each stream's rows are in a packed tensor."""
    slices, start = [], 0
    for length in lengths:
        slices.append(slice(start, start + length))
        start += length
    return slices


def groups(lengths: Sequence[int], rows: int, device: torch.device) -> list[list[int]]:
    """Which items go through a network together: on a CPU, about `rows` rows. Empty ones are left out."""
    result: list[list[int]] = []
    held = 0
    for index, length in enumerate(lengths):
        if not length:
            continue
        if not result or (held + length > rows and device.type == "cpu"):
            result.append([])
            held = 0
        result[-1].append(index)
        held += length
    return result
