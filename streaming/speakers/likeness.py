"""How alike two voice prints are, given how much speech each stands for.

A print of d seconds is its speaker's voice plus noise, and the voice's share of it is d / (d + 1.4). So two
prints of one person are expected to have the cosine `agreement`, and every threshold is a share of that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from draftline.streaming.speakers.heard import Heard, on_telephone

Floats = NDArray[np.float64]
Path = NDArray[np.intp]

TELLING_S = 0.7
"""A shorter print says as much about the word as about the voice: everyone's "okay" is alike."""
STRANGER = 0.6
"""Few people are more alike than this, even on one microphone."""

_HALF_NOISE_S = 1.4
_SHARPNESS = 40.0
"""From cosines to log odds: the gap between one person and two, 0.5, over a cosine's variance."""
_CHANGE_COSTS = ([0.0, 0.3, 1.0], [8.0, 2.0, 0.3])
"""Pauses in seconds, and the log odds against a change of speaker after each."""


@dataclass(slots=True, repr=False, eq=False)
class Voice:
    name: str
    """Empty for a candidate: speech unlike anyone's, but too little of it to be sure of a new person."""
    print: Floats
    seconds: float
    spoke: bool = True
    number: int = 0
    """The label that it had before any name. It is never given to another."""
    telephone: bool = False
    """It was first heard over a telephone line."""

    def absorb(self, other: Voice) -> None:
        self.print = _unit(self._sum() + other._sum())
        self.seconds += other.seconds

    def _sum(self) -> Floats:
        """Scaled so that the voice in it has the length `seconds`."""
        return self.print * math.sqrt(self.seconds * (self.seconds + _HALF_NOISE_S))


def pooled(heard: Heard, name: str = "") -> Voice:
    """The voice of the pieces that are telling or, if none is, of the longest."""
    heard = heard[heard["seconds"] >= min(TELLING_S, heard["seconds"].max())]
    seconds = heard["seconds"].astype(float)
    return Voice(
        name,
        _unit(seconds @ heard["print"].astype(float)),
        float(seconds.sum()),
        telephone=on_telephone(heard),
    )


def agreement(seconds: ArrayLike, others: ArrayLike) -> Floats:
    a, b = np.asarray(seconds, float), np.asarray(others, float)
    shares: Floats = np.multiply.outer(a / (a + _HALF_NOISE_S), b / (b + _HALF_NOISE_S))
    return np.sqrt(shares)


def likeness(one: Voice, other: Voice, *, margin: float = 0.0) -> float:
    """About 1 for one person. With a `margin` for the cosine's error, the most that it could be."""
    return float((one.print @ other.print + margin) / agreement(one.seconds, other.seconds))


def nearest(voice: Voice, others: Sequence[Voice], above: float) -> Voice | None:
    best = max(others, key=lambda other: likeness(voice, other), default=None)
    return best if best and likeness(voice, best) > above else None


def log_odds(heard: Heard, voices: Sequence[Voice], bar: float) -> Floats:
    """[pieces, voices]: that a piece is that voice. They are even where its likeness is `bar`."""
    prints = np.array([voice.print for voice in voices]).reshape(-1, heard["print"].shape[1])
    expected = agreement(heard["seconds"], [voice.seconds for voice in voices])
    odds: Floats = _SHARPNESS * expected * (heard["print"].astype(float) @ prints.T - bar * expected)
    return odds


def best_path(odds: Floats, heard: Heard) -> Path:
    """The likeliest column for each piece, by Viterbi's algorithm. Speakers change mostly at pauses."""
    costs = np.interp(heard["opening"], *_CHANGE_COSTS)
    totals = odds.copy()
    for row in range(1, len(odds)):
        totals[row] += np.maximum(totals[row - 1], totals[row - 1].max() - costs[row])
    path: Path = totals.argmax(1)
    for row in range(len(odds) - 1, 0, -1):
        if totals[row - 1, path[row]] >= totals[row - 1].max() - costs[row]:
            path[row - 1] = path[row]
    return path


def speakers_of(heard: Heard, voices: Sequence[Voice]) -> Path:
    """Each piece's index in `voices`."""
    return best_path(log_odds(heard, voices, STRANGER), heard)


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
