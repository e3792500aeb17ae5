"""Mend the words of a number that the drafter half heard, such as "eighte" or the "to" of "to forty seven".

A numeral of the verifier's is believed only if it agrees with every confident word, and the rest resemble it.
So it can neither add a digit from nothing nor drop one.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from draftline.streaming.decoders.search import Span
from draftline.streaming.models.bridges.number_words import COUNTING, REPEATS, ZEROS, edges
from draftline.streaming.models.bridges.saying import spoken

_SURE_WORD, _SURE_NUMBER = 0.9, 0.7
_LIKE_A_WORD, _LIKE_A_NUMBER = 50, 60
"""The least likeness in percent. No two digits' names are as alike as the second."""
_LONGEST_NUMERAL = 40


class _Repair(NamedTuple):
    start: int
    end: int
    said: list[str]


def mend_misheard(words: Sequence[Span], suggested: Sequence[Span]) -> list[Span]:
    words = list(words)
    for index, numeral in enumerate(suggested):
        if len(numeral.text) > _LONGEST_NUMERAL or not any(map(str.isdigit, numeral.text)):
            continue
        near = [i for i, word in enumerate(words) if word.start < numeral.end and word.end > numeral.start]
        if not near or all(
            word.confidence >= _SURE_WORD for word in words[max(0, near[0] - 1) : near[-1] + 2]
        ):
            continue
        # A word that the verifier also wrote beside its numeral is no part of it.
        beside = {_key(word.text) for word in suggested[max(0, index - 1) : index + 2]}
        # A numeral's times are rough, so it may stand for a word more or less at each end.
        starts, ends = (
            range(max(0, near[0] - 1), near[0] + 2),
            range(near[-1], min(len(words), near[-1] + 2) + 1),
        )
        readings = (
            list(_differences(words, start, end, way.split()))
            for way, start, end in product(spoken(numeral.text), starts, ends)
            if start < end
        )
        possible = [each for each in readings if all(_is_likely(words, repair, beside) for repair in each)]
        for repair in reversed(min(possible, key=lambda each: _size(words, each), default=[])):
            words[repair.start : repair.end] = _repaired(words[repair.start : repair.end], repair.said)
    return words


def _key(text: str) -> str:
    return edges(text)[1].lower()


def _differences(words: Sequence[Span], start: int, end: int, said: list[str]) -> Iterator[_Repair]:
    """The stretches of `words[start:end]` that are not as in `said`."""
    heard: list[tuple[str, int]] = []
    for i in range(start, end):
        key = _key(words[i].text)
        heard += (
            [(_key(words[i + 1].text), i)] * (REPEATS[key] - 1)
            if key in REPEATS and i + 1 < end
            else [(key, i)]
        )
    positions = [*(i for _, i in heard), end]
    ours, theirs = (
        ["zero" if key in ZEROS else key for key in side] for side in ([k for k, _ in heard], said)
    )
    a = b = 0
    blocks = Levenshtein.editops(ours, theirs).as_matching_blocks()
    for block in blocks:
        if (block.a, block.b) != (a, b):
            # With no word in common there is nothing to go by, which an empty repair stands for.
            yield _Repair(positions[a], positions[block.a], said[b : block.b] if len(blocks) > 1 else [])
        a, b = block.a + block.size, block.b + block.size


def _is_likely(words: Sequence[Span], repair: _Repair, beside: set[str]) -> bool:
    heard = words[repair.start : repair.end]
    keys = [_key(word.text) for word in heard]
    if not heard or not repair.said or not beside.isdisjoint(keys):
        return False
    likeness = fuzz.ratio("".join(keys), "".join(repair.said))
    if keys[1:] == ["hundred"] and len(repair.said) == 1 and repair.said[0].endswith("teen"):
        # Parakeet is apt to hear the "-teen" of a year as "hundred".
        return heard[1].confidence < _SURE_WORD and repair.said[0][:2] == keys[0][:2]
    if any(key in COUNTING or key in ZEROS or key in REPEATS for key in keys):
        is_doubted = max(word.confidence for word in heard) < _SURE_NUMBER
        return is_doubted and len(keys) == len(repair.said) == 1 and likeness >= _LIKE_A_NUMBER
    return max(word.confidence for word in heard) < _SURE_WORD and likeness >= _LIKE_A_WORD


def _size(words: Sequence[Span], repairs: Sequence[_Repair]) -> int:
    return sum(
        Levenshtein.distance("".join(_key(word.text) for word in words[start:end]), "".join(said))
        for start, end, said in repairs
    )


def _repaired(heard: Sequence[Span], said: Sequence[str]) -> list[Span]:
    """The words `said`, sharing the frames and keeping the capital and the punctuation of those `heard`."""
    start, frames = heard[0].start, heard[-1].end - heard[0].start
    texts = list(said)
    before, first, _ = edges(heard[0].text)
    texts[0] = before + (texts[0].capitalize() if first[:1].isupper() else texts[0])
    texts[-1] += edges(heard[-1].text)[2]
    confidence = min(word.confidence for word in heard)
    return [
        Span(text, start + frames * i // len(texts), start + frames * (i + 1) // len(texts), confidence)
        for i, text in enumerate(texts)
    ]
