"""The token as the unit, where drafter and verifier share a vocabulary."""

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.decoders.pruning import earned
from draftline.streaming.decoders.sasd.beam import Beam, Choice, Hypothesis
from draftline.streaming.decoders.search import Span, spans
from draftline.streaming.models.family import Bridge, Family
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task, done

_HAS_TEXT: WeakKeyDictionary[Bridge, NDArray[np.bool_]] = WeakKeyDictionary()


class TokenUnits:
    def __init__(self, family: Family, options: Options) -> None:
        self._bridge = family.bridge
        self._options = options

    def read(self, draft: Draft) -> Sequence[DraftToken]:
        return draft.tokens

    def spell(self, unit: DraftToken, draft: Draft, before: Sequence[int]) -> tuple[int, ...]:
        return (unit.label,)

    def agrees(self, unit: DraftToken, choice: Choice) -> bool:
        return choice.tokens == (unit.label,)

    def candidates(self, unit: DraftToken, draft: Draft, beam: Beam) -> Task[list[Hypothesis]]:
        frames = draft.log_probs[unit.start : unit.end]
        count = len(frames)
        ctc = np.asarray(frames[0] if count == 1 else np.logaddexp.reduce(frames) - math.log(count))
        tokens = self._plausible(ctc, beam)
        rows = yield from beam.catch_up()
        # The floor keeps a weight of 0 from making NaN of -inf.
        attention = np.maximum(np.array([row[tokens] for row in rows]), -100)
        scores = beam.attention_weight * attention + self._options.ctc_weight * ctc[tokens]

        totals = scores + np.array([[earned(h)] for h in beam.hypotheses], np.float32)
        floor = totals.max() - beam.margin
        # Recombination drops some, so more are offered than there are places.
        places = _best(totals, floor, 2 * beam.width)
        if self._options.hotwords:
            places = list(dict.fromkeys(places + _best(totals + _bonuses(tokens, beam), floor, beam.width)))
        candidates = []
        for place in places:
            row, column = divmod(place, len(tokens))
            parent, score = beam.hypotheses[row], scores.item(place)
            choice = Choice((tokens.item(column),), math.exp(score))
            candidates.append(beam.chosen(parent, choice, score, parent.path))
        return candidates

    def _plausible(self, ctc: NDArray[np.float32], beam: Beam) -> NDArray[np.intp]:
        """The tokens with text that CTC has not ruled out, and any that would continue a hotword."""
        ctc = np.where(_has_text(self._bridge, len(ctc)), ctc, -np.inf)
        margin = self._options.sasd.ctc_margin_nats
        likely = np.flatnonzero(ctc > ctc.max() - margin)
        if len(likely) < self._options.nbest:
            likely = np.array(_best(ctc, -np.inf, self._options.nbest))
        if not self._options.hotwords:
            return likely
        nodes = {h.phrase for h in beam.hypotheses} - {beam.phrases.root}
        first = beam.phrases.openings
        first = first[ctc[first] > ctc.max() - 2 * margin]
        return np.unique([*likely, *first, *(token for node in nodes for token in node.children)])

    def words(self, choices: Sequence[Choice], units: Sequence[DraftToken]) -> list[Span]:
        pieces = self._bridge.token_pieces([choice.tokens[0] for choice in choices])
        timed = [DraftToken(*u[:3], c.confidence, u.entropy) for u, c in zip(units, choices, strict=True)]
        return spans(pieces, timed)

    def write(self, choices: Sequence[Choice], units: Sequence[DraftToken], beam: Beam) -> Task[list[Span]]:
        return done(self.words(choices, units))


def _best(scores: NDArray[np.float32], floor: float, count: int) -> list[int]:
    """The flat places of at most `count` of the highest scores above `floor`."""
    places = np.flatnonzero(scores > floor)
    if len(places) > count:
        places = places[np.argpartition(scores.ravel()[places], -count)[-count:]]
    return list(places.tolist())


def _bonuses(tokens: NDArray[np.intp], beam: Beam) -> NDArray[np.float32]:
    """[hypotheses, tokens]: the hotword bonus that each would hold beyond what it has earned."""
    by_node = {
        node: [node.lent + beam.phrases.step(node, token)[1] for token in tokens.tolist()]
        for node in {h.phrase for h in beam.hypotheses}
    }
    return np.array([by_node[h.phrase] for h in beam.hypotheses], np.float32)


def _has_text(bridge: Bridge, size: int) -> NDArray[np.bool_]:
    """False for the blank, the end token and their like, which would leave a word's place empty."""
    if bridge not in _HAS_TEXT:
        _HAS_TEXT[bridge] = np.array([bool(piece) for piece in bridge.token_pieces(range(size))])
    return _HAS_TEXT[bridge]
