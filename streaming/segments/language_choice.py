"""Which language a stretch of speech is in, from how it sounds and from what the stream has been in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.resume import MAX_RECENT, Recent
from draftline.streaming.tuning import DetectionTuning


class Evidence(NamedTuple):
    log_probs: NDArray[np.float32]
    """The verifier's, for each candidate."""
    no_speech: float
    voiced_s: float


class Chooser:
    """`home` is the candidate that is assumed until another is clear, if there is one."""

    def __init__(self, candidates: Sequence[str], home: str | None, tuning: DetectionTuning) -> None:
        self.candidates = candidates
        self._home = candidates.index(home) if home in candidates else None
        self._tuning = tuning

    def expected(self, recent: Recent) -> str:
        return self.candidates[int(self._prior(recent).argmax())]

    def choose(self, evidence: Evidence, recent: Recent, draft_confidence: float | None = None) -> str:
        """`draft_confidence` is that of a drafter of the home language."""
        scores = self._scores(evidence, recent)
        if draft_confidence is not None:
            scores[self._home] += self._draft_nats(evidence, draft_confidence)
        return self.candidates[int(scores.argmax())]

    def draft_matters(self, evidence: Evidence, recent: Recent) -> bool:
        return self.choose(evidence, recent, 0.0) != self.choose(evidence, recent, 1.0)

    def remember(self, evidence: Evidence, recent: Recent, chosen: str) -> Recent:
        """A lone word or a noise moves the shares little."""
        rate = self._tuning.forgetting * self._weight(evidence) * (1 - evidence.no_speech)
        shares = self._shares(recent) * (1 - rate)
        shares[self.candidates.index(chosen)] += rate
        percents = np.rint(100 * shares).astype(int)
        largest = np.argsort(-percents, kind="stable")[:MAX_RECENT]
        kept = tuple((self.candidates[i], int(percents[i])) for i in largest if percents[i])
        return () if [code for code, _ in kept] == [self.expected(())] and self._home is not None else kept

    def _scores(self, evidence: Evidence, recent: Recent) -> NDArray[np.float64]:
        return self._weight(evidence) * evidence.log_probs + self._prior(recent)

    def _draft_nats(self, evidence: Evidence, confidence: float) -> float:
        tuning = self._tuning
        sureness = np.clip((confidence - tuning.foreign_confidence) / (1 - tuning.foreign_confidence), -1, 1)
        return float(sureness) * tuning.draft_nats

    def _weight(self, evidence: Evidence) -> float:
        """The verifier is as sure of a word's language as of a sentence's, and far more often wrong."""
        return min(1.0, evidence.voiced_s / self._tuning.enough_s)

    def _prior(self, recent: Recent) -> NDArray[np.float64]:
        floor = np.full(len(self.candidates), np.exp(-self._tuning.new_language_nats))
        if self._home is not None:
            floor[self._home] = np.exp(-self._tuning.return_nats)
        return np.asarray(np.log(self._shares(recent) + floor))

    def _shares(self, recent: Recent) -> NDArray[np.float64]:
        percents = dict(recent)
        shares = np.array([percents.get(code, 0) / 100 for code in self.candidates])
        if not recent and self._home is not None:
            shares[self._home] = 1.0
        return shares
