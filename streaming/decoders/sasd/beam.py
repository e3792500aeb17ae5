"""Hypotheses that the verifier reads only when it has to."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.hotwords.trie import Node, PhraseTrie
from draftline.streaming.decoders.pruning import earned, prune
from draftline.streaming.models.family import Audio, Family
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension, Path, Scores
from draftline.streaming.runtime.tasks import Task, ask


class Choice(NamedTuple):
    """What stands in one place of the draft."""

    tokens: tuple[int, ...]
    confidence: float


class Hypothesis(NamedTuple):
    phrase: Node
    choices: tuple[Choice, ...] = ()
    tokens: tuple[int, ...] = ()
    score: float = 0.0
    scored: int = 0
    """How many of the tokens have their attention score in `score`."""
    path: Path = ()
    """The prompt and the tokens that the verifier has read."""


class Beam:
    """One segment's hypotheses, best first. All have the same number of choices."""

    def __init__(self, family: Family, options: Options, phrases: PhraseTrie) -> None:
        self.phrases = phrases
        self.hypotheses = [Hypothesis(phrases.root)]
        self.width = max(options.beam, options.nbest)
        self.margin = options.sasd.beam_margin_nats if options.nbest == 1 else np.inf
        self.attention_weight = 1 - options.ctc_weight
        self.passes = 0
        self._verifier = family.verifier
        self._searched = 0
        self.context: Any = None
        self._unheard: Audio | None = None
        self._memory = options.sasd.memory
        self._recent = -self._memory if options.nbest == 1 else 0

    def hear(self, audio: Audio) -> None:
        """Let later passes hear `audio`. The verifier gets it only if there is one."""
        self._unheard = audio

    def prompt(self) -> Task[tuple[int, ...]]:
        if self._unheard is not None:
            audio = self._unheard if self.context is None else replace(self._unheard, context=self.context)
            self._unheard = None
            self.context = yield from ask(self._verifier.listen, audio)
        return tuple(self._verifier.prompt(self.context))

    def extend(self, branches: Sequence[Branch]) -> Task[list[Scores]]:
        self.passes += 1
        return (yield from ask(self._verifier.extend, Extension(self.context, branches)))

    def copied(self, hypothesis: Hypothesis, choice: Choice) -> Hypothesis:
        """`hypothesis` with a choice that the verifier has yet to score."""
        phrase, choices, tokens, score, scored, path = hypothesis
        for token in choice.tokens:
            phrase, bonus = self.phrases.step(phrase, token)
            score += bonus
        return Hypothesis(phrase, (*choices, choice), tokens + choice.tokens, score, scored, path)

    def chosen(self, hypothesis: Hypothesis, choice: Choice, score: float, path: Path) -> Hypothesis:
        """`hypothesis`, caught up, with a choice worth `score`. `path` holds all but its last token."""
        phrase, choices, tokens, before, *_ = self.copied(hypothesis, choice)
        return Hypothesis(phrase, choices, tokens, before + score, len(tokens), path)

    def catch_up(self) -> Task[list[NDArray[np.float32]]]:
        """Score the copied tokens in one pass, and return each hypothesis's distribution of the next token.

        A confident token cannot change, but its score tells which of the choices before it was right.
        """
        if surplus := self._surplus():
            # Only the winner needs the rest of a long run, and it is most often the leader.
            rows = yield from self._read(surplus, leader_reads_on=True)
            winner = max(range(len(rows)), key=lambda index: self.hypotheses[index].score)
            self.hypotheses = [self.hypotheses[winner]]
            if winner == 0:
                return rows[:1]
        return (yield from self._read(0))

    def _surplus(self) -> int:
        """How many of the last copied tokens come too long after a doubt to say anything about it."""
        leader = self.hypotheses[0]
        if (
            not self._recent
            or len(self.hypotheses) == 1
            or any(h.phrase is not leader.phrase for h in self.hypotheses)
        ):
            return 0
        return sum(len(choice.tokens) for choice in leader.choices[self._searched + self._memory :])

    def _read(self, surplus: int, *, leader_reads_on: bool = False) -> Task[list[NDArray[np.float32]]]:
        """One pass over each hypothesis but its last `surplus` tokens, which earn no score."""
        prompt = yield from self.prompt()
        branches, evidence = [], []
        for index, h in enumerate(self.hypotheses):
            stop = len(h.tokens) - surplus
            read = h.tokens if leader_reads_on and index == 0 else h.tokens[:stop]
            # A score that all hypotheses share decides nothing.
            first = h.scored if len(self.hypotheses) > 1 else len(read)
            branches.append(Branch(h.path, (prompt + read)[len(h.path) :], len(read) - first + 1))
            evidence.append(h.tokens[first:stop])
        results = yield from self.extend(branches)
        for index, (h, tokens, result) in enumerate(zip(self.hypotheses, evidence, results, strict=True)):
            # The floor keeps a token that the verifier rules out from erasing every difference.
            gained = sum(max(result.log_probs.item(at), -100) for at in enumerate(tokens))
            score = h.score + self.attention_weight * gained
            self.hypotheses[index] = Hypothesis(
                h.phrase, h.choices, h.tokens, score, len(h.tokens), result.path
            )
        return [result.log_probs[-1] for result in results]

    def keep(self, candidates: Iterable[Hypothesis]) -> None:
        self.hypotheses = prune(candidates, self.width, self.margin, self._future)
        self._searched = len(self.hypotheses[0].choices)

    def _future(self, hypothesis: Hypothesis) -> Hashable:
        return tuple(choice.tokens for choice in hypothesis.choices[self._recent :])

    def close(self, length: int) -> Task[None]:
        """Rank the hypotheses as whole texts of `length` choices.

        After a cut there are more than that. They are dropped, but still count as evidence.
        """
        ends = [0.0] * len(self.hypotheses)
        if len(self.hypotheses) > 1:
            surplus = self._surplus()
            rows = yield from self._read(surplus)
            if not surplus and length == len(self.hypotheses[0].choices):
                ends = [self.attention_weight * row.item(self._verifier.end_token) for row in rows]
        self.keep(
            Hypothesis(self.phrases.root, h.choices[:length], score=earned(h) + end)
            for h, end in zip(self.hypotheses, ends, strict=True)
        )
