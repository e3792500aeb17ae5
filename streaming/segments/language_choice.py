"""Which language a stretch of speech is in, from how it sounds and from what the stream has been in."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.resume import MAX_RECENT, Recent
from draftline.streaming.tuning import DetectionTuning

Stretch = tuple[int, int]


class Evidence(NamedTuple):
    log_probs: NDArray[np.float32]
    """The verifier's, for each candidate."""
    no_speech: float
    voiced_s: float


class Chooser:
    """`home` is assumed until another language is clear, if it is a candidate."""

    def __init__(self, candidates: Sequence[str], home: str | None, tuning: DetectionTuning) -> None:
        self._candidates = candidates
        self._home = candidates.index(home) if home in candidates else None
        self._tuning = tuning

    def expected(self, recent: Recent) -> str:
        return self._candidates[int(self._prior(recent).argmax())]

    def choose(self, evidence: Evidence, recent: Recent, draft_confidence: float | None = None) -> str:
        """`draft_confidence` is that of a drafter of the home language."""
        heard = evidence.log_probs.copy()
        if draft_confidence is not None:
            heard[self._home] += self._draft_nats(draft_confidence)
        return self._candidates[int((self._weight(evidence) * heard + self._prior(recent)).argmax())]

    def draft_matters(self, evidence: Evidence, recent: Recent) -> bool:
        return self.choose(evidence, recent, 0.0) != self.choose(evidence, recent, 1.0)

    def remember(self, evidence: Evidence, recent: Recent, chosen: str) -> Recent:
        """A lone word or a noise moves the shares little. A stream at home has nothing to remember."""
        rate = self._tuning.forgetting * self._weight(evidence) * (1 - evidence.no_speech)
        shares = self._shares(recent) * (1 - rate)
        shares[self._candidates.index(chosen)] += rate
        percents = np.floor(100 * shares + 1e-6).astype(int)
        kept = [i for i in np.argsort(-percents, kind="stable")[:MAX_RECENT].tolist() if percents[i]]
        return () if kept == [self._home] else tuple((self._candidates[i], int(percents[i])) for i in kept)

    def needs_own_hearing(self, phrase: Evidence) -> bool:
        """Two languages fit it too nearly alike to show a change, and it is long enough to judge alone."""
        second, first = np.sort(phrase.log_probs)[-2:]
        return bool(first - second < self._tuning.change_nats) and self._weight(phrase) == 1

    def first_change(self, phrases: Sequence[Evidence]) -> int | None:
        """The first phrase that is clearly not in the language of those before it, nor they in its."""
        log_probs = [self._weight(phrase) * phrase.log_probs for phrase in phrases]
        for index, after in enumerate(log_probs[1:], 1):
            before = np.sum(log_probs[:index], 0)
            old, new = before.argmax(), after.argmax()
            if min(before[old] - before[new], after[new] - after[old]) > self._tuning.change_nats:
                return index
        return None

    def _draft_nats(self, confidence: float) -> float:
        """Noise and an accent also make a draft doubtful, so doubt counts for less than sureness."""
        doubtful = self._tuning.foreign_confidence
        return max(-0.5, (confidence - doubtful) / (1 - doubtful)) * self._tuning.draft_nats

    def _weight(self, evidence: Evidence) -> float:
        """The verifier is as sure of a word's language as of a sentence's, and far more often wrong."""
        return min(1.0, evidence.voiced_s / self._tuning.enough_s)

    def _prior(self, recent: Recent) -> NDArray[np.float64]:
        tuning = self._tuning
        floor = np.full(len(self._candidates), np.exp(-(tuning.further_nats if recent else tuning.home_nats)))
        if self._home is not None:
            floor[self._home] = np.exp(-tuning.home_nats)
        return np.asarray(np.log(np.maximum(self._shares(recent), floor)))

    def _shares(self, recent: Recent) -> NDArray[np.float64]:
        percents = dict(recent)
        shares = np.array([percents.get(code, 0) / 100 for code in self._candidates])
        if not recent and self._home is not None:
            shares[self._home] = 1.0
        return shares


def phrases(voiced: Sequence[Stretch], length: int, least: int, lead_in: int) -> list[Stretch]:
    """`length` samples, parted at breaths into stretches with at least `least` samples of voice each.

    Each but the first starts at most `lead_in` before its voice, so a segment that starts there hears it all.
    """
    voiced = [(start, min(end, length)) for start, end in voiced if start < length]
    edges, held, left = [0], 0, sum(end - start for start, end in voiced)
    for (start, end), (resumes, _) in pairwise(voiced):
        held, left = held + end - start, left - (end - start)
        if min(held, left) >= least:
            edges.append(max((end + resumes) // 2, resumes - lead_in))
            held = 0
    return list(pairwise([*edges, length]))
