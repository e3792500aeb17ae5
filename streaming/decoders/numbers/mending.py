"""Keep a drafted number whole where the verifier's reading of it is of no use."""

from collections.abc import Sequence

from rapidfuzz import fuzz

from draftline.streaming.decoders.numbers.groups import find_groups
from draftline.streaming.decoders.numbers.heard import Heard
from draftline.streaming.decoders.search import Span
from draftline.streaming.models.bridges.number_words import CARDINALS, COUNTING

_NEARLY = 80


def number_word_like(text: str) -> str:
    """The number word that `text` nearly spells. With several, a guess could be a wrong digit."""
    if text in COUNTING or text.removesuffix("s") in COUNTING:
        return text
    near = [word for word in CARDINALS if fuzz.ratio(text, word) >= _NEARLY]
    return near[0] if len(near) == 1 else text


def unfinished_numbers(words: Sequence[Span]) -> set[Span]:
    """The words that the next one goes on from, as "ninety" in "ninety six"."""
    heard = Heard(words)
    return {word for group in find_groups(heard) for word in heard.spans[group.start : group.end - 1]}
