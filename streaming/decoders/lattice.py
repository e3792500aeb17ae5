"""Alignment to a drafter of subwords: the best path over every way of dividing the text's letters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.alignment import Aligner, Costs, Place, Step
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.models.family import GAP, WILDCARD, Bridge, Subword
from draftline.streaming.tuning import AlignmentTuning


class _Arc(NamedTuple):
    """A subword that ends at some letter."""

    origin: _Letter
    label: int
    paths: Costs


@dataclass(frozen=True, slots=True)
class _Letter(Place):
    arcs: Sequence[_Arc] = ()
    begun: Sequence[tuple[_Letter, Subword]] = ()
    """The longer subwords that this letter may be in the middle of, each with its origin."""
    letters: int = 0
    after_gap: bool = False
    """The next letter starts a word. A gap costs nothing until then, so a text may end with one."""
    following: dict[int, _Letter] = field(default_factory=dict)
    """Texts that differ in case or in the verifier's tokens have the same letters, and share the work."""


class LatticeAligner(Aligner):
    def __init__(
        self, draft: Draft, bridge: Bridge, tuning: AlignmentTuning, trust: NDArray[np.float32] | float = 1.0
    ) -> None:
        super().__init__(draft, bridge, tuning, trust)
        assert bridge.subwords is not None
        self._root = bridge.subwords
        self._hopes: dict[Subword, Costs] = {}
        self.start = _Letter(None, None, self.start.on_label, self.start.anywhere, 0.0, after_gap=True)

    def extend(self, place: Place, labels: Iterable[int]) -> Place:
        here = cast(_Letter, place)
        for label in labels:
            if label not in here.following:
                here.following[label] = self._next(here, label)
            here = here.following[label]
        return here

    def _next(self, place: _Letter, label: int) -> _Letter:
        if label == GAP:
            return replace(place, after_gap=True, following={})
        if label == WILDCARD:
            return self._letter(place, label, [self._arc(place, WILDCARD)], [])
        return self._spell(self._spell(place, GAP) if place.after_gap else place, label)

    def _spell(self, place: _Letter, letter: int) -> _Letter:
        stems = [
            (at, stem.longer[letter])
            for at, stem in (*place.begun, (place, self._root))
            if letter in stem.longer
        ]
        arcs = [self._arc(origin, label) for origin, stem in stems for label in stem.labels]
        return self._letter(place, letter, arcs, [(origin, stem) for origin, stem in stems if stem.longer])

    def _arc(self, origin: _Letter, label: int) -> _Arc:
        return _Arc(origin, label, self._hold(self._entry(origin, label), label))

    def _letter(
        self, before: _Letter, letter: int, arcs: list[_Arc], begun: list[tuple[_Letter, Subword]]
    ) -> _Letter:
        on_label = self._best_of(arcs)
        anywhere = self._through_blanks(on_label)
        regret = float(
            max([anywhere.max(), *((at.anywhere[:-1] + self._hope(stem)).max() for at, stem in begun)])
        )
        return _Letter(
            None, letter, on_label, anywhere, regret, arcs, begun, before.letters + (letter != GAP)
        )

    def _best_of(self, arcs: Sequence[_Arc]) -> Costs:
        best = arcs[0].paths if arcs else np.full_like(self._blank, -np.inf)
        for arc in arcs[1:]:
            best = np.maximum(best, arc.paths)
        return best

    def _hope(self, stem: Subword) -> Costs:
        """Each frame's regret for the best subword that begins with `stem`."""
        if stem not in self._hopes:
            self._hopes[stem] = self._regrets(self._log_probs[:, stem.completions].max(1))
        return self._hopes[stem]

    def _entry(self, place: Place, label: int) -> Costs:
        arcs = cast(_Letter, place).arcs
        others = [arc for arc in arcs if arc.label != label]
        if label == WILDCARD:
            return super()._entry(place, label)
        if len(others) == len(arcs):
            return place.anywhere
        return np.maximum(self._after_blank(place), self._best_of(others))

    def steps(self, place: Place) -> list[Step]:
        here, limit, following = cast(_Letter, place), len(self._best), None
        steps: list[Step] = []
        while here.arcs:
            # A subword that the next one repeats must leave a blank before it.
            ends = [
                (a, (a.paths - self._blank)[: limit + (a.label != following or a.label == WILDCARD)])
                for a in here.arcs
            ]
            arc, paths = max(ends, key=lambda end: end[1].max(initial=-np.inf))
            end = int(paths.argmax())
            limit = self._start_of(arc.origin, arc.label, end)
            steps += [Step(arc.label, limit, end)] * (here.letters - arc.origin.letters)
            here, following = arc.origin, arc.label
        return steps[::-1]


def new_aligner(
    draft: Draft, bridge: Bridge, tuning: AlignmentTuning, trust: NDArray[np.float32] | float = 1.0
) -> Aligner:
    return (LatticeAligner if bridge.subwords else Aligner)(draft, bridge, tuning, trust)
