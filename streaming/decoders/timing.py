"""When each word was said, from where the decoder listened as it wrote it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.search import Span
from draftline.streaming.text import group_pieces

# A frame with less of a token's attention than this is better taken for a pause.
_HEARD_SHARE = 0.015
# Attention rests on a word's start, so the word goes on for some frames, if no other begins.
_FADE_FRAMES = 15


def timed_words(
    pieces: Sequence[str], log_probs: Sequence[float], attention: NDArray[np.float32]
) -> list[tuple[Span, slice]]:
    """Each word, with its slice of the tokens. `attention` is [tokens, frames].

    Punctuation has no say in a word's time or confidence.
    """
    groups = group_pieces(pieces)
    sounded = [
        [i for i in range(where.start, where.stop) if not pieces[i] or any(map(str.isalnum, pieces[i]))]
        or [where.start]
        for _, where in groups
    ]
    frames = _align([attention[tokens] - _HEARD_SHARE for tokens in sounded])
    following = [start for start, _ in frames[1:]] + [attention.shape[1]]
    return [
        (
            Span(text, start, min(end + _FADE_FRAMES, limit), math.exp(min(log_probs[i] for i in tokens))),
            where,
        )
        for (text, where), tokens, (start, end), limit in zip(
            groups, sounded, frames, following, strict=False
        )
    ]


def _align(words: list[NDArray[np.float32]]) -> list[tuple[int, int]]:
    """The frames of each word on the path that gains most. A word is its tokens' [tokens, frames] gains.

    Tokens take frames in order. A pause, which gains nothing, can stand only between words.
    """
    if not words:
        return []
    best = np.zeros(words[0].shape[1] + 1)
    steps = []
    for gains in words:
        best, entries = np.maximum.accumulate(best), []
        for sums in np.cumsum(np.pad(gains, ((0, 0), (1, 0))), 1, dtype=np.float64):
            entries.append(best - sums)
            best = np.maximum.accumulate(entries[-1]) + sums
        steps.append((entries, best))
    frames, start = [], len(best) - 1
    for entries, exits in reversed(steps):
        start = end = int(exits[: start + 1].argmax())
        for entry in reversed(entries):
            start = int(entry[: start + 1].argmax())
        frames.append((start, end))
    return frames[::-1]
