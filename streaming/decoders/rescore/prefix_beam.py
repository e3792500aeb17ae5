"""CTC prefix beam search, frame by frame."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.hotwords.trie import Node, PhraseTrie
from draftline.streaming.decoders.pruning import prune

Labels = tuple[int, ...]


class Prefix(NamedTuple):
    labels: Labels
    in_blank: float
    """The log-probability of the paths that end in a blank."""
    in_label: float
    either: float
    phrase: Node
    bonus: float

    @property
    def score(self) -> float:
        return self.either + self.bonus


class PrefixBeam:
    def __init__(self, blank: int, width: int, phrases: PhraseTrie) -> None:
        self.prefixes: dict[Labels, Prefix] = {(): Prefix((), 0.0, -math.inf, 0.0, phrases.root, 0.0)}
        self._frames = 0
        self._earlier: list[tuple[int, dict[Labels, Prefix]]] = []
        self._blank = blank
        self._width = width
        self._phrases = phrases
        self._largest_bonus = max(
            (phrases.step(phrases.root, t)[1] for t in phrases.root.children), default=0
        )

    def advance(self, log_probs: NDArray[np.float32]) -> None:
        """Follow [frames, labels], the whole segment so far. After a cut it is shorter than before."""
        while self._frames > len(log_probs):
            self._frames, self.prefixes = self._earlier.pop()
        self._earlier.append((self._frames, self.prefixes))
        log_probs = log_probs[self._frames :]
        # As in WeNet, each frame offers only its `width` likeliest labels.
        count = min(self._width, log_probs.shape[1])
        for frame, labels in zip(log_probs, np.argpartition(log_probs, -count)[:, -count:], strict=True):
            self._step(frame, dict(zip(labels.tolist(), frame[labels].tolist(), strict=True)))
        self._frames += len(log_probs)

    def _step(self, frame: NDArray[np.float32], offered: dict[int, float]) -> None:
        before = self.prefixes
        blank = offered.pop(self._blank, -math.inf)
        after = [self._stay(prefix, blank, offered) for prefix in before.values()]
        # Those alone fill the beam, so a longer prefix has to beat the worst of them.
        floor = min(p.score for p in after) if len(after) >= self._width else -math.inf
        for labels, prefix in before.items():
            needed = floor - prefix.score - self._largest_bonus
            for label, log_prob in self._continuations(prefix, frame, offered, needed):
                if (longer := (*labels, label)) not in before:
                    entered = _entry(prefix, label) + log_prob
                    phrase, bonus = self._phrases.step(prefix.phrase, label)
                    after.append(Prefix(longer, -math.inf, entered, entered, phrase, prefix.bonus + bonus))
        kept = prune(after, self._width)
        self.prefixes = {prefix.labels: prefix for prefix in kept if prefix.either > -math.inf}

    def _stay(self, prefix: Prefix, blank: float, offered: dict[int, float]) -> Prefix:
        """A prefix one frame on: through a blank, by holding its last label, or from its parent."""
        labels = prefix.labels
        in_blank, in_label = prefix.either + blank, -math.inf
        if labels and labels[-1] in offered:
            in_label = prefix.in_label
            if parent := self.prefixes.get(labels[:-1]):
                in_label = _log_add(in_label, _entry(parent, labels[-1]))
            in_label += offered[labels[-1]]
        return Prefix(labels, in_blank, in_label, _log_add(in_blank, in_label), prefix.phrase, prefix.bonus)

    def _continuations(
        self, prefix: Prefix, frame: NDArray[np.float32], offered: dict[int, float], needed: float
    ) -> list[tuple[int, float]]:
        labels = [(label, log_prob) for label, log_prob in offered.items() if log_prob > needed]
        if prefix.phrase is not self._phrases.root:
            # A hotword that has begun may go on through a label that the frame does not offer.
            labels += [(label, frame.item(label)) for label in prefix.phrase.children if label not in offered]
        return labels


def _entry(prefix: Prefix, label: int) -> float:
    """The paths from which `label` can begin. A repeated label needs a blank first."""
    return prefix.in_blank if prefix.labels[-1:] == (label,) else prefix.either


def _log_add(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
