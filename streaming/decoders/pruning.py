"""Which hypotheses a beam keeps."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Protocol

from draftline.streaming.decoders.hotwords.trie import Node


class Scored(Protocol):
    @property
    def score(self) -> float: ...

    @property
    def phrase(self) -> Node: ...


def earned(hypothesis: Scored) -> float:
    """The score without the bonus lent to a hotword that may not be completed."""
    return hypothesis.score - hypothesis.phrase.lent


def prune[Candidate: Scored](
    candidates: Iterable[Candidate],
    width: int,
    margin: float = math.inf,
    future: Callable[[Candidate], Hashable] = id,
) -> list[Candidate]:
    """The best `width` within `margin` of the leader, best first. Of those with one `future`, the best stays.

    The leader is the one that has earned most. Lent bonuses never push it out.
    """
    ranked = sorted(candidates, key=lambda h: -h.score)
    leader = max(ranked, key=earned)
    floor = earned(leader) - margin
    kept: dict[Hashable, Candidate] = {}
    for hypothesis in ranked:
        if hypothesis.score >= floor and (len(kept) < width or hypothesis is leader):
            kept.setdefault((hypothesis.phrase, future(hypothesis)), hypothesis)
    return list(kept.values())
