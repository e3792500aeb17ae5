"""What more a verifier must do to write with no draft."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Stretches(NamedTuple):
    context: Any
    frames: Sequence[tuple[int, int]]
    """Where each begins and ends."""


class Identity(NamedTuple):
    """What a stretch of audio sounds like."""

    log_probs: NDArray[np.float32]
    """For each of the writer's languages."""
    no_speech: float


class Writer(Protocol):
    """Its contexts are the verifier's."""

    languages: Sequence[str]
    positions: int
    """How many tokens a prompt and its text can have together."""

    def identify(self, stretches: list[Stretches]) -> list[list[Identity]]:
        """One decoder pass, which leaves each context as it was."""

    def attention(self, context: Any, slots: Sequence[int]) -> NDArray[np.float32]:
        """[slots, frames]: where the decoder listened for the token after each slot. A row sums to 1.

        The context must come from a `timed` Audio.
        """
