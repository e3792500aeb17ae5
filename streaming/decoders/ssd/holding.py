"""Keep the draft's confident words, whatever the verifier writes in their place."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.numbers import is_number_word, spoken
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.search import Span, draft_spans
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options

_FILLERS = frozenset(["uh", "um", "er", "ah", "eh", "hm", "hmm", "mm", "mhm", "mmhmm", "uhm", "erm"])
_SPOKEN = {
    "mr": "mister",
    "mrs": "missus",
    "dr": "doctor",
    "st": "saint",
    "ok": "okay",
    "alright": "allright",
}
_PARTS = re.compile(r"(.*?)([,.?!;:]*)[\"”]?", re.DOTALL)
_NUMERAL = re.compile(r"[\d$%€£¥@]")


class _Stretch(NamedTuple):
    """The two readings of the same frames."""

    written: list[Span]
    drafted: list[Span]

    @property
    def has_numeral(self) -> bool:
        return any(_NUMERAL.search(word.text) for word in self.written)

    @property
    def agrees(self) -> bool:
        return not self.has_numeral and _letters(self.written) == _letters(self.drafted)


def held_trust(draft: Draft, bridge: Bridge, options: Options) -> NDArray[np.float32]:
    """Each frame's weight in the search, which steers the verifier through the words that will be held."""
    trust = np.ones(len(draft), np.float32)
    for word in draft_spans(bridge, draft.tokens):
        if _key(word.text) in _FILLERS:
            trust[word.start : word.end] = 0
        elif _is_held(word, options):
            trust[word.start : word.end] = options.ssd.held_trust
    return trust


def hold(
    written: Sequence[Span], drafted: Sequence[Span], options: Options, language: Language
) -> list[Span]:
    """The verifier's words, but the draft's where it is confident or the verifier wrote a numeral."""
    hotwords = {_key(word) for phrase in options.hotwords for word in phrase.split()}
    digits = [word for word in drafted if _is_held(word, options) and is_number_word(word.text)]
    words: list[Span] = []
    for stretch in _stretches(written, drafted):
        if stretch.agrees:
            words += stretch.written
        elif stretch.has_numeral and not _may_be_a_number(stretch, options):
            words += spell_out(stretch.written)
        elif stretch.has_numeral or _breaks_a_number(stretch, drafted, digits):
            _restore(words, stretch, language)
        elif any(_key(word.text) in hotwords for word in stretch.written):
            words += stretch.written
        elif any(_is_held(word, options) for word in stretch.drafted):
            _restore(words, stretch, language)
        else:
            words += stretch.written
    return words


def _may_be_a_number(stretch: _Stretch, options: Options) -> bool:
    """Otherwise the draft doubts a lone word, such as "to" or "ate", where the verifier heard a digit."""
    if len(stretch.drafted) != 1 or len(_letters(stretch.written)) != 1:
        return True
    return is_number_word(stretch.drafted[0].text) or _is_held(stretch.drafted[0], options)


def _breaks_a_number(stretch: _Stretch, drafted: Sequence[Span], digits: Sequence[Span]) -> bool:
    """The verifier would change a confident number word, or put something beside or between them."""
    if any(word in digits for word in stretch.drafted):
        return True
    if stretch.drafted:
        return False
    after = bisect_left(drafted, stretch.written[0].start, key=lambda word: word.start)
    neighbours = sum(word in digits for word in drafted[max(0, after - 1) : after + 1])
    return neighbours == 2 or (neighbours == 1 and any(is_number_word(w.text) for w in stretch.written))


def _is_held(word: Span, options: Options) -> bool:
    return word.confidence > options.hold_confidence and _key(word.text) not in _FILLERS


def _stretches(written: Sequence[Span], drafted: Sequence[Span]) -> list[_Stretch]:
    """Words that agree, and all that lies between two of those."""
    stretches: list[_Stretch] = []
    for stretch in _overlapping(written, drafted):
        if stretches and not stretches[-1].agrees and not stretch.agrees:
            stretches[-1].written.extend(stretch.written)
            stretches[-1].drafted.extend(stretch.drafted)
        else:
            stretches.append(stretch)
    return stretches


def _overlapping(written: Sequence[Span], drafted: Sequence[Span]) -> Iterator[_Stretch]:
    stretch, end = _Stretch([], []), 0
    sides = [(word, side) for side, words in enumerate((written, drafted)) for word in words]
    for word, side in sorted(sides, key=lambda each: each[0].start):
        if word.start >= end and any(stretch):
            yield stretch
            stretch = _Stretch([], [])
        stretch[side].append(word)
        end = max(end, word.end)
    if any(stretch):
        yield stretch


def spell_out(words: Sequence[Span]) -> list[Span]:
    """With each numeral as it was most likely said. Its words share its frames."""
    spelled = []
    for word in words:
        ways = spoken(word.text) if _NUMERAL.search(word.text) else []
        texts = (ways[0] + _mark(word.text)).split() if ways else [word.text]
        edges = np.linspace(word.start, word.end, len(texts) + 1).round().astype(int).tolist()
        spelled += [
            Span(text, *frames, word.confidence) for text, frames in zip(texts, pairwise(edges), strict=True)
        ]
    return spelled


def _restore(words: list[Span], stretch: _Stretch, language: Language) -> None:
    """Append the draft's words, with the marks that the verifier put nearest to them."""
    marks = [""] * len(stretch.drafted)
    for word in stretch.written if marks else ():
        if mark := _mark(word.text):
            nearest = min(range(len(marks)), key=lambda i: abs(stretch.drafted[i].end - word.end))
            marks[-1 if word is stretch.written[-1] else nearest] = mark
    for word, mark in zip(stretch.drafted, marks, strict=True):
        opens = not words or language.ends_sentence(words[-1].text)
        capital = opens or word.text.partition("'")[0] == "i"
        text = word.text[:1].upper() + word.text[1:] if capital else word.text
        words.append(word._replace(text=text + mark))


def _mark(text: str) -> str:
    match = _PARTS.fullmatch(text)
    return match[2] if match else ""


def _letters(words: Sequence[Span]) -> str:
    return "".join(_key(word.text) for word in words)


def _key(text: str) -> str:
    letters = "".join(filter(str.isalnum, text.casefold()))
    return _SPOKEN.get(letters, letters)
