"""The verifier's own text for one context: by beam search, or along a guess."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.hotwords.trie import Node, phrase_trie
from draftline.streaming.decoders.pruning import prune
from draftline.streaming.decoders.search import Span
from draftline.streaming.decoders.timing import timed_words
from draftline.streaming.decoders.undrafted.loops import stuck_tokens
from draftline.streaming.models.family import Family
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension, Path, Scores
from draftline.streaming.runtime.tasks import Task, ask

Row = NDArray[np.float32]

# By the plain mean, a stock phrase with one unlikely token would beat the lone word that was said.
_LENGTH_OFFSET = 4


@dataclass(slots=True)
class Text:
    tokens: tuple[int, ...]
    log_probs: tuple[float, ...]
    score: float
    phrase: Node
    path: Path = ()
    """Cache slots of the prompt and of every token that has been through the decoder."""
    ended: bool = False
    cut_short: bool = False
    """It ended in a loop or at the limit, not of its own accord."""


class Writing:
    """One search over one `timed` context, for at most `limit` tokens."""

    def __init__(self, family: Family, options: Options, context: Any, limit: int) -> None:
        assert family.writer is not None
        self.context = context
        self.passes = self.verified = 0
        self._verifier, self._writer, self._bridge = family.verifier, family.writer, family.bridge
        self._end = family.verifier.end_token
        self._options, self._tuning = options, options.undrafted
        self._phrases = phrase_trie(family.bridge, options)
        self._prompt = tuple(family.verifier.prompt(context))
        self._limit = min(limit, family.writer.positions - len(self._prompt) - 1)

    def search(self) -> Task[list[Text]]:
        """Up to `nbest` texts, best first. The beam opens only where there is doubt."""
        options, tuning = self._options, self._tuning
        width = max(options.beam, options.nbest) + bool(options.hotwords)
        margin = tuning.beam_margin_nats if options.nbest == 1 else tuning.nbest_margin_nats
        live, finished = [Text((), (), 0.0, self._phrases.root)], []
        while live:
            children = []
            for text, scores in zip(live, (yield from self._score(live)), strict=True):
                children += self._children(text, scores.path, scores.log_probs[0], width, margin)
            survivors = list(map(self._unstuck, prune(children, width, margin, self._future)))
            finished += [text for text in survivors if text.ended]
            finished = sorted(finished, key=_mean_score, reverse=True)[: options.nbest]
            # A text's score can only fall, but its mean can still rise.
            bar = (
                finished[-1].score - tuning.beam_margin_nats if len(finished) == options.nbest else -math.inf
            )
            live = [text for text in survivors if not text.ended and text.score > bar]
        return finished

    def follow(self, tokens: Sequence[int], log_probs: Sequence[float], guess: Sequence[int]) -> Task[Text]:
        """The greedy text that starts with `tokens`. One pass checks all of a guess at what follows."""
        text = Text(tuple(tokens), tuple(log_probs), 0.0, self._phrases.root)
        while not text.ended:
            ahead = list(guess[: max(0, self._limit - len(text.tokens))])
            (scores,) = yield from self._score([text], ahead)
            for row, guessed in zip(scores.log_probs, [*ahead, None], strict=True):
                path = scores.path[: len(self._prompt) + len(text.tokens)]
                text = self._unstuck(max(self._children(text, path, row, 1, 0), key=lambda t: t.score))
                if text.ended or text.tokens[-1] != guessed:
                    break
                guess, self.verified = guess[1:], self.verified + 1
            else:
                guess = ()
            # After a changed word or mark, the rest of the guess may still hold.
            if not text.ended and text.tokens[-1] in guess:
                guess = guess[guess.index(text.tokens[-1]) + 1 :]
        return text

    def words(self, text: Text) -> list[tuple[Span, slice]]:
        """A text's words, each with its slice of the tokens."""
        if not text.tokens:
            return []
        attention = self._attention(text, len(text.tokens))
        return timed_words(self._bridge.token_pieces(text.tokens), text.log_probs, attention)

    def _score(self, texts: list[Text], ahead: Sequence[int] = ()) -> Task[list[Scores]]:
        branches = [
            Branch(text.path, [*(self._prompt + text.tokens)[len(text.path) :], *ahead], len(ahead) + 1)
            for text in texts
        ]
        self.passes += 1
        return ask(self._verifier.extend, Extension(self.context, branches))

    def _children(self, parent: Text, path: Path, row: Row, width: int, margin: float) -> list[Text]:
        if len(parent.tokens) >= self._limit:
            return [replace(parent, path=path, ended=True, cut_short=True)]
        # Whether there is any speech is judged from other evidence.
        choices = row if parent.tokens else row[: self._end]
        best = int(choices.argmax())
        near = np.flatnonzero(choices >= row[best] - margin) if width > 1 else np.array([best])
        if len(near) > width:
            near = near[np.argsort(-row[near], kind="stable")[:width]]
        tokens = near.tolist()
        if self._options.hotwords:
            openings = self._phrases.openings
            tokens += openings[row[openings] > row[best] - margin - self._options.hotword_boost].tolist()
            if parent.phrase is not self._phrases.root:
                tokens += parent.phrase.children
        return [self._child(parent, path, token, float(row[token])) for token in dict.fromkeys(tokens)]

    def _child(self, parent: Text, path: Path, token: int, log_prob: float) -> Text:
        phrase, bonus = self._phrases.step(parent.phrase, token)
        score = parent.score + log_prob + bonus
        if token == self._end:
            return Text(parent.tokens, parent.log_probs, score, phrase, path, ended=True)
        return Text((*parent.tokens, token), (*parent.log_probs, log_prob), score, phrase, path)

    def _unstuck(self, text: Text) -> Text:
        """A text that has begun to loop ends before the loop."""
        if text.ended:
            return text
        stuck = stuck_tokens(text.tokens, self._bridge.token_pieces, lambda last: self._attention(text, last))
        if not stuck:
            return text
        tokens, log_probs = text.tokens[:-stuck], text.log_probs[:-stuck]
        return replace(text, tokens=tokens, log_probs=log_probs, ended=True, cut_short=True)

    def _attention(self, text: Text, last: int) -> NDArray[np.float32]:
        # A token is written from the slot before its own.
        end = len(self._prompt) + len(text.tokens) - 1
        return self._writer.attention(self.context, text.path[end - last : end])

    def _future(self, text: Text) -> Hashable:
        """Texts that end in the same tokens go on alike, near enough."""
        return text.tokens[-self._tuning.merge_tokens if self._options.nbest == 1 else 0 :], text.ended


def _mean_score(text: Text) -> float:
    return text.score / (len(text.tokens) + _LENGTH_OFFSET)
