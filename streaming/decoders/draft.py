"""A segment's CTC frames so far, and their greedy reading."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from draftline.streaming.models.family import Frames


class DraftToken(NamedTuple):
    label: int
    start: int
    end: int
    """The frame after the token's last."""
    confidence: float
    """The label's mean probability over its frames."""
    entropy: float
    """The largest entropy of those frames, in nats."""


class Draft:
    """Frames up to `settled` never change. Later ones were encoded without their full look-ahead."""

    def __init__(self, blank: int, frame_s: float) -> None:
        self.blank = blank
        self.frame_s = frame_s
        self.settled = 0
        self.tokens: list[DraftToken] = []
        self.entropy: NDArray[np.float32] = np.empty(0, np.float32)
        self.heard: Any = None
        """The verifier's context for the same audio, if it has listened already."""
        self.voiced: Sequence[tuple[int, int]] = ()
        """The stretches of that audio, in samples, in which the detector heard a voice."""
        self._log_probs: NDArray[np.float32] = np.empty((0, 0), np.float32)
        self._states: list[Tensor] = []

    def __len__(self) -> int:
        return len(self.entropy)

    @property
    def log_probs(self) -> NDArray[np.float32]:
        """[frames, labels]"""
        return self._log_probs[: len(self)]

    @property
    def states(self) -> Tensor | None:
        """The settled frames' encoder states, if the drafter shares them."""
        if len(self._states) > 1:
            self._states = [torch.cat(self._states)]
        return self._states[0] if self._states else None

    def append(self, frames: Frames) -> None:
        start, new = self.settled, frames.log_probs.numpy()
        end = start + len(new)
        if end > len(self._log_probs):
            grown = np.empty((2 * end, new.shape[1]), np.float32)
            grown[:start] = self._log_probs[:start].reshape(start, new.shape[1])
            self._log_probs = grown
        self._log_probs[start:end] = new
        self.entropy = np.concatenate([self.entropy[:start], -np.einsum("tv,tv->t", np.exp(new), new)])
        self.settled += frames.settled
        if frames.states is not None:
            self._states.append(frames.states)
        self._read_from(start)

    def between(self, start: int, end: int | None = None) -> Draft:
        """Those frames alone. Only the whole draft has encoder states."""
        if not start and end is None:
            return self
        part, log_probs = Draft(self.blank, self.frame_s), self.log_probs[start:end]
        part.append(Frames(torch.from_numpy(log_probs), len(log_probs)))
        return part

    def copy(self) -> Draft:
        twin = copy.copy(self)
        twin.tokens, twin._states = [*self.tokens], [*self._states]
        twin.entropy, twin._log_probs = self.entropy.copy(), self.log_probs.copy()
        return twin

    def replace(self, start: int, part: Draft) -> None:
        """Put `part` in the place of as many frames."""
        end = min(len(self), start + len(part))
        self._log_probs[start:end], self.entropy[start:end] = (
            part.log_probs[: end - start],
            part.entropy[: end - start],
        )
        self._read_from(start)

    def truncate(self, frames: int) -> None:
        """Keep and settle the first `frames` frames."""
        self.entropy = self.entropy[:frames]
        self.settled = len(self)
        if self.states is not None:
            self._states = [self.states[:frames]]
        self._read_from(len(self))

    def _read_from(self, start: int) -> None:
        # A token that touches `start` may continue past it.
        while self.tokens and self.tokens[-1].end >= start:
            start = min(start, self.tokens.pop().start)
        log_probs = self.log_probs[start:]
        if not len(log_probs):
            return
        best = log_probs.argmax(1)
        starts = np.flatnonzero(np.diff(best, prepend=-1))
        ends = np.append(starts[1:], len(best))
        confidence = np.add.reduceat(np.exp(log_probs[np.arange(len(best)), best]), starts) / (ends - starts)
        entropy = np.maximum.reduceat(self.entropy[start:], starts)
        columns = (best[starts], starts + start, ends + start, confidence, entropy)
        runs = zip(*(column.tolist() for column in columns), strict=True)
        self.tokens += [DraftToken(*run) for run in runs if run[0] != self.blank]
