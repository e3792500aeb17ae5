"""Pieces of speech with their voice prints."""

from collections.abc import Sequence

import numpy as np
import soxr
from numpy.typing import NDArray

from draftline.streaming.models.campplus.network import MAX_S, RATE, CamPlusPlus
from draftline.streaming.models.family import Samples
from draftline.streaming.runtime.tasks import Task, ask
from draftline.streaming.speakers.pieces import Piece

PIECE = np.dtype(
    [("words", "<i4"), ("seconds", "<f8"), ("opening", "<f4"), ("narrow", "?"), ("print", "<f2", 192)]
)
Heard = NDArray[np.void]
"""A `PIECE` for each piece, in order. `narrow` is speech that came over a telephone line."""

_SHORTEST_S = 0.3
_MARGIN_S = 0.03


def hear(
    network: CamPlusPlus, pieces: Sequence[Piece], samples: Samples, rate: int, start: float
) -> Task[Heard]:
    """`samples` begin at `start`, in the pieces' time."""
    stretches = [_stretch(samples, rate, piece.start - start, piece.end - start) for piece in pieces]
    prints = yield from ask(network.embed, stretches)
    rows = [
        (piece.words, piece.seconds, piece.opening, _is_narrow(stretch), print_)
        for piece, stretch, print_ in zip(pieces, stretches, prints, strict=True)
    ]
    return np.array(rows, PIECE)


def on_telephone(heard: Heard) -> bool:
    return bool(np.average(heard["narrow"], weights=heard["seconds"]) > 0.5)


def _stretch(samples: Samples, rate: int, start: float, end: float) -> Samples:
    """The audio around a piece's middle, at a rate and length that the network takes."""
    length = round(min(max(end - start + 2 * _MARGIN_S, _SHORTEST_S), MAX_S) * rate)
    first = max(0, min(round((start + end) / 2 * rate) - length // 2, len(samples) - length))
    stretch = np.resize(samples[first : first + length], length)
    return stretch if rate == RATE else soxr.resample(stretch, rate, RATE)


def _is_narrow(stretch: Samples) -> bool:
    """Nothing is heard above the telephone's band. Wide speech is within 30 dB there."""
    frames = stretch[: len(stretch) // 512 * 512].reshape(-1, 512).astype(np.float64) * np.hanning(512)
    power, hertz = np.square(np.abs(np.fft.rfft(frames))).sum(0), np.fft.rfftfreq(512, 1 / RATE)
    return bool(power[hertz > 4300].sum() < 1e-3 * power[(hertz > 2000) & (hertz < 3400)].sum())
