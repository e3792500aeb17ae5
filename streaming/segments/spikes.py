"""Float samples far outside their recording's range, which would drown the speech around them."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

# Floats mostly stay within 1, but some programs write them on the scale of 16-bit or 32-bit integers.
_CEILINGS = (4.0, 2.0**16, 2.0**32)
_SUSTAINED_S = 0.01
"""This much of one second above a ceiling is the recording's own scale, and no accident."""


class SpikeFilter:
    """Repeats the previous sample in place of a wild one. It adds no delay, and block sizes do not matter."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._ceilings = list(_CEILINGS)
        self._recent: deque[int] = deque(maxlen=round(_SUSTAINED_S * sample_rate))
        self._position = 0
        self._previous = np.float32(0)

    def mend(self, samples: NDArray[np.float32]) -> None:
        """Change one channel's next samples in place."""
        for at in np.flatnonzero(~(np.abs(samples) <= self._ceilings[0])).tolist():
            size = abs(samples[at])
            if size <= self._ceilings[0]:
                continue
            samples[at] = samples[at - 1] if at else self._previous
            if size <= self._ceilings[-1]:
                self._count(self._position + at)
        self._position += len(samples)
        self._previous = samples[-1] if len(samples) else self._previous

    def _count(self, position: int) -> None:
        self._recent.append(position)
        if len(self._recent) == self._recent.maxlen and position - self._recent[0] < self._rate:
            del self._ceilings[0]
            self._recent.clear()
