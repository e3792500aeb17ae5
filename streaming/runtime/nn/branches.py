"""Hypotheses inside a decoder's cache, which is a tree of slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Path = tuple[int, ...]
"""A hypothesis inside a context: the cache slots of its tokens, in order.

Slots are written once and shared, so rolling back is slicing a path and reordering a beam moves nothing.
"""


@dataclass(frozen=True, slots=True)
class Branch:
    """Tokens to append to a path."""

    path: Path
    tokens: Sequence[int]
    scored: int
    """How many of the last tokens need the distribution of what follows them."""


@dataclass(frozen=True, slots=True)
class Extension:
    context: Any
    branches: Sequence[Branch]


@dataclass(frozen=True, slots=True)
class Scores:
    path: Path
    """The branch's path with its tokens appended."""
    log_probs: NDArray[np.float32]
    """[scored, vocabulary]. Tokens that can never be text are at -inf."""
