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
_TELEPHONE_RATE = 8000
_NARROW_SHARE = 10**-3.5
_FRAME = 512


def hear(
    network: CamPlusPlus, pieces: Sequence[Piece], samples: Samples, rate: int, start: float
) -> Task[Heard]:
    """`samples` begin at `start`, in the pieces' time."""
    if narrow := _is_narrow(samples, rate):
        # Rounding noise above the line's band is the same for everyone, and would make them more alike.
        samples, rate = soxr.resample(samples, rate, _TELEPHONE_RATE), _TELEPHONE_RATE
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    prints = yield from ask(
        network.embed, [_stretch(samples, p.start - start, p.end - start) for p in pieces]
    )
    rows = [(p.words, p.seconds, p.opening, narrow, each) for p, each in zip(pieces, prints, strict=True)]
    return np.array(rows, PIECE)


def on_telephone(heard: Heard) -> bool:
    return bool(np.average(heard["narrow"], weights=heard["seconds"]) > 0.5)


def _stretch(samples: Samples, start: float, end: float) -> Samples:
    """The audio around a piece's middle, at a length that the network takes."""
    length = round(min(max(end - start + 2 * _MARGIN_S, _SHORTEST_S), MAX_S) * RATE)
    first = max(0, min(round((start + end) / 2 * RATE) - length // 2, len(samples) - length))
    return np.resize(samples[first : first + length], length)


def _is_narrow(samples: Samples, rate: int) -> bool:
    """Next to nothing is heard above the telephone's band, beside the top of that band."""
    frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)[::2] * np.hanning(_FRAME)
    power, hertz = np.square(np.abs(np.fft.rfft(frames))).sum(0), np.fft.rfftfreq(_FRAME, 1 / rate)
    return bool(power[hertz > 4300].sum() < _NARROW_SHARE * power[(hertz > 2000) & (hertz < 3400)].sum())
