"""Tell a decoder that is stuck from a speaker who repeats: only the speaker's repeats take time."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

_LONGEST_UNIT = 64
_SHORT_UNIT = 4
_SHORTEST_COPY_FRAMES = 4
_DIGIT_FRAMES = 6
# A round number is written with more zeros than it is said with.
_ZERO_COPIES = 8


def stuck_tokens(
    tokens: tuple[int, ...],
    pieces: Callable[[Sequence[int]], list[str]],
    attention: Callable[[int], NDArray[np.float32]],
) -> int:
    """How many of the last tokens only repeat those before them, with no sound of their own.

    `attention(n)` is [n, frames] for the last n tokens. It is asked for only where the text repeats.
    """
    for unit in range(1, min(_LONGEST_UNIT, len(tokens) // 2) + 1):
        if tokens[-1 - unit] != tokens[-1] or tokens[-2 * unit : -unit] != tokens[-unit:]:
            continue
        digits = "".join(filter(str.isdigit, "".join(pieces(tokens[-unit:]))))
        copies = 2 if unit > _SHORT_UNIT else _ZERO_COPIES if set(digits) == {"0"} else 4
        if tokens[-copies * unit :] != tokens[-unit:] * copies:
            return 0
        heard_at = np.median(attention(copies * unit).argmax(1).reshape(copies, unit), 1)
        needed = (copies - 1) * max(unit, _SHORTEST_COPY_FRAMES, _DIGIT_FRAMES * len(digits))
        return (copies - 1) * unit if heard_at[-1] - heard_at[0] < needed else 0
    return 0
