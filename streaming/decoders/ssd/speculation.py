"""Beam search whose decoder passes run ahead along the draft.

A pass scores a hypothesis followed by a guess taken from the draft. While the search then chooses what was
guessed, its scores are already there. A wrong guess costs only another pass, from the same cache.
Runners-up share their passes: the leader goes ahead, and one pass scores all that branched off on its way.
"""

import bisect
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from draftline.streaming.decoders.alignment import Aligner
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.trie import PhraseTrie
from draftline.streaming.decoders.pruning import earned, prune
from draftline.streaming.decoders.ssd import acceptance
from draftline.streaming.decoders.ssd.hypothesis import Hypothesis, Row
from draftline.streaming.models.family import WILDCARD, Family, sounds
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.tasks import Task, ask

_GUESS_LABELS = 80


class _Beam(NamedTuple):
    """The search after some number of tokens. Both lists are best first."""

    live: list[Hypothesis]
    finished: list[Hypothesis]


class Speculation:
    """One search over one context, for at most `limit` tokens."""

    def __init__(
        self,
        family: Family,
        options: Options,
        draft: Draft,
        aligner: Aligner,
        phrases: PhraseTrie,
        context: Any,
        limit: int,
    ) -> None:
        self.aligner = aligner
        self.context = context
        self.passes = 0
        self._verifier, self._bridge = family.verifier, family.bridge
        self._end = family.verifier.end_token
        self._options, self._tuning = options, options.ssd
        self._judge = acceptance.by_spelling if options.redraft else acceptance.by_threshold
        self._punctuates = family.abilities.punctuates
        self._speculative = options.decoder == "ssd"
        self._width = max(options.beam, options.nbest) + bool(options.hotwords)
        self._margin = options.ssd.beam_margin_nats if self._speculative and options.nbest == 1 else math.inf
        self._phrases = phrases
        self._limit = limit
        self._prompt = tuple(self._verifier.prompt(context))
        self._labels = [token.label for token in draft.tokens]
        self._starts = [token.start for token in draft.tokens]
        passed = np.searchsorted(self._starts, np.arange(len(draft) + 1))
        self._progress = passed * options.ssd.progress_nats * aligner.mean_trust

    def run(self, prefix: Sequence[int] = (), log_probs: Sequence[float] = ()) -> Task[list[Hypothesis]]:
        """The best hypotheses that start with `prefix`, best first."""
        place = self.aligner.extend(self.aligner.start, (x for t in prefix for x in self._spelling(t)))
        beam = _Beam([Hypothesis(tuple(prefix), tuple(log_probs), place, self._phrases.root)], [])
        while beam.live:
            if all(len(hypothesis.rows) for hypothesis in beam.live):
                beam = self._step(beam)
            else:
                yield from self._score(list(self._unscored(beam)))
        return beam.finished

    def _step(self, beam: _Beam) -> _Beam:
        """One token on."""
        nbest = self._options.nbest
        survivors = prune(self._children(beam.live), self._width, self._margin, self._future)
        finished = sorted(beam.finished + [h for h in survivors if h.ended], key=lambda h: -h.score)[:nbest]
        bar = finished[-1].score if len(finished) == nbest else -math.inf
        return _Beam([h for h in survivors if not h.ended and h.score > bar], finished)

    def _future(self, hypothesis: Hypothesis) -> Hashable:
        return hypothesis.tokens[
            -self._tuning.merge_tokens if self._margin < math.inf else 0 :
        ], hypothesis.ended

    def _unscored(self, beam: _Beam) -> Iterator[tuple[Hypothesis, bool]]:
        """Each hypothesis that will need a pass if the leader stays ahead, and whether it is the leader."""
        while beam.live:
            leader = max(beam.live, key=earned)
            yield from ((h, h is leader) for h in beam.live if not len(h.rows))
            if not len(leader.rows):
                return
            beam = self._step(beam._replace(live=[h for h in beam.live if len(h.rows)]))

    def _score(self, unscored: list[tuple[Hypothesis, bool]]) -> Task[None]:
        """One pass for hypotheses that have left, or used up, their guess."""
        branches = []
        for hypothesis, leading in unscored:
            hypothesis.guess = self._guess(hypothesis, leading=leading)
            ahead = [token for token in hypothesis.guess if token != self._end]
            unseen = (self._prompt + hypothesis.tokens)[len(hypothesis.path) :]
            branches.append(Branch(hypothesis.path, [*unseen, *ahead], len(ahead) + 1))
        results = yield from ask(self._verifier.extend, Extension(self.context, branches))
        self.passes += 1
        for (hypothesis, _), scores in zip(unscored, results, strict=True):
            hypothesis.path, hypothesis.rows = scores.path, scores.log_probs

    def _guess(self, hypothesis: Hypothesis, *, leading: bool) -> list[int]:
        room = self._limit - len(hypothesis.tokens)
        if not self._speculative or (hypothesis.tokens and not self._options.redraft):
            return []
        if not self._options.redraft:
            return [*self._bridge.tokens(self._labels, ())[:room], self._end]
        frame = int((hypothesis.place.on_label + self._progress).argmax())
        first = bisect.bisect_left(self._starts, frame)
        rest = self._bridge.tokens(self._labels[first : first + _GUESS_LABELS], hypothesis.tokens)
        holding = max(1, round((hypothesis.verified + 5) / (hypothesis.regenerated + 1)))
        most = self._tuning.guess_tokens if leading else self._tuning.runner_up_guess_tokens
        return [*rest, self._end][: min(holding, room, most)]

    def _children(self, live: list[Hypothesis]) -> list[Hypothesis]:
        children: list[Hypothesis] = []
        floor = -math.inf
        reach = self._options.hotword_boost if self._options.hotwords else 0
        for parent in live:
            row = parent.rows[0]
            parent.candidates = parent.candidates or self._candidates(parent, row)
            for token in parent.candidates:
                # Aligning can only lower a score, so a token that is already too far behind is spared it.
                if parent.score + row[token] + reach >= floor:
                    if token not in parent.children:
                        parent.children[token] = self._child(parent, token, float(row[token]))
                    children.append(parent.children[token])
                    floor = max(floor, earned(children[-1]) - self._margin)
        return children

    def _candidates(self, parent: Hypothesis, row: Row) -> list[int]:
        if len(parent.tokens) >= self._limit:
            return [self._end]
        best = int(row.argmax())
        drafted = list(parent.guess[:1])
        if drafted and self._accepts(drafted[0], best, row):
            return drafted
        margin = self._tuning.candidate_margin_nats
        near = np.flatnonzero(row > row[best] - margin)
        near = near[np.argsort(-row[near], kind="stable")[: max(self._width, self._tuning.candidates)]]
        openings = self._phrases.openings
        openings = openings[row[openings] > row[best] - margin - self._options.hotword_boost]
        tokens = [*near.tolist(), *drafted]
        if parent.phrase is not self._phrases.root:
            tokens += parent.phrase.children
        return [token for token in dict.fromkeys(tokens + openings.tolist()) if row[token] > -math.inf]

    def _accepts(self, drafted: int, best: int, row: Row) -> bool:
        """Relaxed acceptance. It never overrides the verifier on case, punctuation or digits."""
        threshold = self._options.accept_probability
        if threshold >= 1 or math.exp(row[drafted]) < threshold:
            return False
        if not self._punctuates or best == self._end:
            return True
        written = sounds(self._spelling(best))
        return bool(written) and WILDCARD not in written and written != sounds(self._spelling(drafted))

    def _spelling(self, token: int) -> tuple[int, ...]:
        return () if token == self._end else self._bridge.labels(token)

    def _child(self, parent: Hypothesis, token: int, log_prob: float) -> Hypothesis:
        options, ended = self._options, token == self._end
        phrase, bonus = self._phrases.step(parent.phrase, token)
        place = self.aligner.extend(parent.place, self._spelling(token))
        if place.regret == -math.inf and not ended:
            # With no frames left for this token, the text ends in its place.
            return self._child(parent, self._end, log_prob)
        regret = place.final_regret if ended else place.regret
        agrees, on_guess = self._judge(options, parent, token, log_prob, regret)

        child = Hypothesis(parent.tokens, parent.log_probs, place, phrase, ended=ended)
        if not ended:
            child.tokens, child.log_probs = (*parent.tokens, token), (*parent.log_probs, log_prob)
        child.text_score = parent.text_score + log_prob + bonus
        if options.ctc_weight and not agrees:
            child.text_score -= self._repeat_penalty((*parent.tokens, token))
        child.score = child.text_score + options.ctc_weight * max(regret, -1e9)
        child.count(parent, agrees=agrees)
        child.inherit_cache(parent, len(self._prompt), on_guess=on_guess)
        return child

    def _repeat_penalty(self, tokens: tuple[int, ...]) -> float:
        return self._tuning.repeat_penalty_nats * max(0, _occurrences(tokens) - 2)


def _occurrences(tokens: tuple[int, ...]) -> int:
    """How often the last three tokens occur."""
    return sum(tokens[i : i + 3] == tokens[-3:] for i in range(len(tokens) - 2))
