"""Several channels into one, without cancelling the voice."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

# Films put the dialogue in the centre. No channel is left out: recorders label any six tracks "5.1".
WEIGHTS = {"FC": 2.0, "LFE": 0.2}
MEMORY_S = 10.0
CORRELATED = 0.3


class Downmix:
    """A weighted mean that first turns over any channel wired with the opposite polarity."""

    def __init__(self, sample_rate: int, channels: Sequence[str]) -> None:
        """`channels` has FFmpeg's name for each channel, or an empty one."""
        weights = np.array([WEIGHTS.get(name, 1.0) for name in channels], np.float32)
        self._weights = weights / weights.sum()
        self._memory = MEMORY_S * sample_rate
        self._covariance = np.zeros((len(channels), len(channels)))

    def __call__(self, block: Samples) -> Samples:
        """[samples, channels] to [samples]."""
        if block.shape[1] == 1 or not len(block):
            return block[:, 0]
        centred = block - block.mean(axis=0, dtype=np.float64)
        self._covariance *= np.exp(-len(block) / self._memory)
        self._covariance += np.einsum("si,sj->ij", centred, centred)
        power = self._covariance.diagonal()
        loudest = power.argmax()
        shared = self._covariance[loudest] * self._weights * self._weights[loudest]
        scale = np.sqrt(power * power[loudest]) * np.abs(self._weights * self._weights[loudest])
        self._weights[shared < -CORRELATED * scale] *= -1
        mixed: Samples = np.einsum("sc,c->s", block, self._weights)
        return mixed
