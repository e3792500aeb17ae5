"""Viterbi alignment of a growing text to CTC frames.

Scores are regrets: how much less likely than the greedy path a path is. The frames that a prefix has not
reached cost nothing, so prefixes of different lengths can be compared.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.models.family import WILDCARD, Bridge, sounds
from draftline.streaming.tuning import AlignmentTuning

Costs = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Place:
    """A text's best paths, by the number of frames that they cover."""

    before: Place | None
    label: int | None
    on_label: Costs
    """Paths that end on the text's last label."""
    anywhere: Costs
    """Those, and paths that go on through blanks."""
    regret: float
    """Of the text as a prefix. It is -inf once there are more labels than frames."""

    @property
    def final_regret(self) -> float:
        """Of the text as the whole segment."""
        return float(self.anywhere[-1])


class Step(NamedTuple):
    """A label on the best path."""

    label: int
    start: int
    end: int


class Aligner:
    def __init__(
        self, draft: Draft, bridge: Bridge, tuning: AlignmentTuning, trust: NDArray[np.float32] | float = 1.0
    ) -> None:
        """`trust` scales each frame's regrets."""
        self._bridge = bridge
        self._log_probs = draft.log_probs
        self._best = self._log_probs.max(1)
        self.frames = len(draft)
        self._trust = trust
        self._softness = tuning.softness_nats
        self.mean_trust = float(np.mean(trust))
        self._sums: dict[int, Costs] = {}
        silent = self._log_probs[:, [draft.blank, *bridge.separators]].max(1)
        self._blank = self._accumulate(silent)
        self._blank_steps = np.diff(self._blank)
        costs = tuning.wildcard_on_sound_nats_per_s, tuning.wildcard_on_blank_nats_per_s
        wildcard = -np.where(silent < self._best, *costs) * draft.frame_s * np.minimum(trust, 1)
        self._sums[WILDCARD] = np.concatenate([[0.0], np.cumsum(wildcard)])
        self._unheard = np.full_like(self._blank, -tuning.unheard_wildcard_nats)
        self._unheard[[t.start for t in draft.tokens if t.label not in bridge.separators]] = 0
        nothing = np.full_like(self._blank, -np.inf)
        nothing[0] = 0
        self.start = Place(None, None, nothing, self._blank, 0.0)

    def _regrets(self, log_probs: NDArray[np.float32]) -> Costs:
        shortfall = np.minimum(self._best - log_probs, 100)
        return cast(Costs, -self._softness * np.log1p(shortfall / self._softness) * self._trust)

    def _accumulate(self, log_probs: NDArray[np.float32]) -> Costs:
        return np.concatenate([[0.0], np.cumsum(self._regrets(log_probs), dtype=np.float64)])

    def sums(self, label: int) -> Costs:
        """The regret of holding `label` from the first frame, by the number of frames."""
        if label not in self._sums:
            self._sums[label] = self._accumulate(self._log_probs[:, label])
        return self._sums[label]

    def _entry(self, place: Place, label: int) -> Costs:
        """Paths from which `label` can begin. A repeated label needs a blank first."""
        if label == WILDCARD:
            return place.anywhere + self._unheard
        return self._after_blank(place) if label == place.label else place.anywhere

    def _after_blank(self, place: Place) -> Costs:
        return np.concatenate([[-np.inf], place.anywhere[:-1] + self._blank_steps])

    def _hold(self, entry: Costs, label: int) -> Costs:
        """The paths that go on from `entry` through at least one frame of `label`."""
        sums = self.sums(label)
        on_label = np.empty_like(sums)
        on_label[0] = -np.inf
        np.maximum.accumulate((entry - sums)[:-1], out=on_label[1:])
        on_label += sums
        return on_label

    def _through_blanks(self, on_label: Costs) -> Costs:
        return np.maximum.accumulate(on_label - self._blank) + self._blank

    def extend(self, place: Place, labels: Iterable[int]) -> Place:
        for label in labels:
            on_label = self._hold(self._entry(place, label), label)
            anywhere = self._through_blanks(on_label)
            place = Place(place, label, on_label, anywhere, float(anywhere.max()))
        return place

    def steps(self, place: Place) -> list[Step]:
        """The best path through the segment: a step for each label that led to `place`, but for gaps."""
        steps, limit = [], len(self._best)
        while place.before is not None and place.label is not None:
            end = int((place.on_label - self._blank)[: limit + 1].argmax())
            start = self._start_of(place.before, place.label, end)
            steps.append(Step(place.label, start, end))
            limit = start - (place.label == place.before.label != WILDCARD)
            place = place.before
        return steps[::-1]

    def _start_of(self, before: Place, label: int, end: int) -> int:
        return int((self._entry(before, label) - self.sums(label))[:end].argmax())

    def time(self, tokens: Sequence[int], place: Place) -> list[DraftToken]:
        """The frames of the verifier's `tokens`, which led to `place`.

        A token's confidence is the drafter's mean probability of its labels. One without labels gets no
        frames, at the end of the token before it.
        """
        steps, timed, end = iter(self.steps(place)), [], 0
        for token in tokens:
            own = [next(steps) for _ in sounds(self._bridge.labels(token))]
            start, end = (own[0].start, own[-1].end) if own else (end, end)
            peaks = [self._log_probs[a:b, label].max() for label, a, b in own if label != WILDCARD]
            timed.append(DraftToken(token, start, end, float(np.exp(peaks).mean()) if peaks else 1.0, 0.0))
        return timed
