"""How alike two voice prints are, given how much speech each stands for.

A print of d seconds is its speaker's voice plus noise, and the voice's share of it is d / (d + 1.4). So two
prints of one person are expected to have the cosine `agreement`, and every threshold is a share of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from draftline.streaming.speakers.heard import Heard

Floats = NDArray[np.float64]

_HALF_NOISE_S = 1.4
_SHARPNESS = 25.0
"""From cosines to log odds."""
_CHANGE_COSTS = ([0.0, 0.3, 1.0], [8.0, 2.0, 0.5])
"""In log odds, against a change of speaker after a pause of so many seconds."""


@dataclass(slots=True, repr=False, eq=False)
class Voice:
    name: str
    """Empty for a candidate: speech unlike anyone's, but too little of it to be sure of a new person."""
    print: Floats
    seconds: float
    spoke: bool = True


def agreement(seconds: ArrayLike, others: ArrayLike) -> Floats:
    a, b = np.asarray(seconds, float), np.asarray(others, float)
    shares: Floats = np.multiply.outer(a / (a + _HALF_NOISE_S), b / (b + _HALF_NOISE_S))
    return np.sqrt(shares)


def likeness(one: Voice, other: Voice, margin: float = 0.0) -> float:
    """About 1 for one person. With a `margin` for the cosine's error, the most that it could be."""
    return float((one.print @ other.print + margin) / agreement(one.seconds, other.seconds))


def pooled(heard: Heard, name: str = "") -> Voice:
    seconds = heard["seconds"].astype(float)
    return Voice(name, unit(seconds @ heard["print"].astype(float)), float(seconds.sum()))


def unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


def log_odds(heard: Heard, voices: Sequence[Voice], bars: ArrayLike) -> Floats:
    """[pieces, voices]: that a piece is that voice and not a stranger, who is less alike than its bar."""
    cosines = heard["print"].astype(float) @ np.array([voice.print for voice in voices]).T
    expected = agreement(heard["seconds"], [voice.seconds for voice in voices])
    odds: Floats = _SHARPNESS * expected * (cosines - np.asarray(bars) * expected)
    return odds


def best_path(odds: Floats, heard: Heard) -> NDArray[np.intp]:
    """The likeliest column for each piece, by Viterbi's algorithm. Speakers change mostly at pauses."""
    costs = np.interp(heard["opening"], *_CHANGE_COSTS)
    totals = odds.copy()
    for row in range(1, len(odds)):
        totals[row] += np.maximum(totals[row - 1], totals[row - 1].max() - costs[row])
    path: NDArray[np.intp] = totals.argmax(1)
    for row in range(len(odds) - 1, 0, -1):
        if totals[row - 1, path[row]] >= totals[row - 1].max() - costs[row]:
            path[row - 1] = path[row]
    return path
