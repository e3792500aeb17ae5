"""Bias a search towards phrases, without ever restricting it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from rapidfuzz import fuzz, process

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.search import draft_spans
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options
from draftline.streaming.text import group_pieces

_LIKENESS = 80
_PROMPTED = 10
_LONGEST_RUN = 8
_LONGEST_ACRONYM = 5


@dataclass(eq=False, slots=True)
class Node:
    """How far a hypothesis is into a phrase."""

    children: dict[int, "Node"] = field(default_factory=dict)
    lent: float = 0.0
    """The bonus that goes back if no phrase is completed from here."""


class PhraseTrie:
    """Each token of a phrase earns `boost` at once, so that the phrase survives pruning."""

    def __init__(self, phrases: Iterable[Sequence[int]], boost: float) -> None:
        self.root = Node()
        self._boost = boost
        for tokens in sorted(filter(None, phrases), key=len):
            node = self.root
            for token in tokens:
                node = node.children.setdefault(token, Node(lent=node.lent + boost))
            node.lent = 0.0
        self.openings = np.array(list(self.root.children), int)

    def step(self, node: Node, token: int) -> tuple[Node, float]:
        """The node after `token`, and the change in score. The end token settles an unfinished phrase."""
        if token in node.children:
            return node.children[token], self._boost
        if token in self.root.children:
            return self.root.children[token], self._boost - node.lent
        return self.root, -node.lent


def phrase_trie(bridge: Bridge, options: Options) -> PhraseTrie:
    """The trie of all hotwords, built once for all the segments that use them."""
    return _built(bridge, options.hotwords, options.hotword_boost)


@lru_cache(maxsize=16)
def _built(bridge: Bridge, phrases: tuple[str, ...], boost: float) -> PhraseTrie:
    spellings = (form for phrase in phrases for form in _forms(phrase, bridge))
    return PhraseTrie(map(bridge.phrase_tokens, spellings), boost)


def _forms(phrase: str, bridge: Bridge) -> list[str]:
    """A cased verifier may know a phrase in another case than it was given in."""
    if not bridge.cased or is_common_word(phrase, bridge):
        return [phrase, phrase.capitalize()] if phrase.islower() else [phrase]
    return [phrase, phrase.lower(), phrase.title()]


def is_common_word(phrase: str, bridge: Bridge) -> bool:
    """Such as "will" or "us", which the names "Will" and "US" must not take over."""
    return len(bridge.phrase_tokens(phrase.lower())) == 1


def likely_phrases(phrases: tuple[str, ...], draft: Draft, bridge: Bridge) -> tuple[str, ...]:
    """The few hotwords that most resemble some run of the draft's words."""
    if not phrases:
        return ()
    words = [word.text.casefold() for word in draft_spans(bridge, draft.tokens)]
    squashed, longest = _squashed(phrases)
    runs = ["".join(words[i : i + n]) for i in range(len(words)) for n in range(1, longest + 1)]
    if not runs:
        return ()
    likeness = process.cdist(squashed, runs, scorer=fuzz.ratio, score_cutoff=_LIKENESS, dtype=np.uint8).max(1)
    best = np.argsort(-likeness.astype(int), kind="stable")[:_PROMPTED]
    # Shouting in a prompt makes the verifier shout.
    chosen = (phrases[i] for i in best if likeness[i])
    return tuple(
        phrase.title() if phrase.isupper() and len(phrase) > _LONGEST_ACRONYM else phrase for phrase in chosen
    )


@lru_cache(maxsize=16)
def _squashed(phrases: tuple[str, ...]) -> tuple[list[str], int]:
    """The phrases without case or spaces, and the most draft words that one may have been heard as."""
    longest = max(len(group_pieces(phrase)) for phrase in phrases) + 1
    return [phrase.casefold().replace(" ", "") for phrase in phrases], min(longest, _LONGEST_RUN)
