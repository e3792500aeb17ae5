"""Bias a search towards phrases, without ever restricting it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from draftline.streaming.decoders.hotwords.caching import cached_by_bridge
from draftline.streaming.decoders.hotwords.entries import parse_hotwords
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options


@dataclass(eq=False, slots=True)
class Node:
    """How far a hypothesis is into a phrase."""

    children: dict[int, Node] = field(default_factory=dict)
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
    return _built(bridge, (options.hotwords, options.hotword_boost))


@cached_by_bridge
def _built(bridge: Bridge, key: tuple[tuple[str, ...], float]) -> PhraseTrie:
    entries, boost = key
    spellings = (form for hotword in parse_hotwords(entries) for form in _forms(hotword.text, bridge))
    return PhraseTrie(map(bridge.phrase_tokens, spellings), boost)


def _forms(phrase: str, bridge: Bridge) -> list[str]:
    """A cased verifier may know a phrase in another case than it was given in."""
    if not bridge.cased or is_common_word(phrase, bridge):
        return [phrase, phrase.capitalize()] if phrase.islower() else [phrase]
    return [phrase, phrase.lower(), phrase.title()]


def is_common_word(phrase: str, bridge: Bridge) -> bool:
    """Such as "will" or "us", which the names "Will" and "US" must not take over."""
    return len(bridge.phrase_tokens(phrase.lower())) == 1
