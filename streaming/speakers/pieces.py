"""Divide a segment's words into pieces that probably hold one voice each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from draftline.streaming.events import Word
from draftline.streaming.languages import Language
from draftline.streaming.models.campplus.network import MAX_S

_PHRASE_GAP_S = 0.3
_CLAUSE_MARKS = tuple(",;:，、；،")
_SENTENCE_GAP_S, _CLAUSE_GAP_S = 0.4, 0.1
"""The pauses that these marks are worth, as signs that someone else may go on."""
_SHORTEST_S = 0.4
_BYTE_S = 0.1
"""Slow speech. Counted in bytes of UTF-8, a Chinese character is worth three letters."""
_LEAST_S = 0.05


class Piece(NamedTuple):
    words: int
    start: float
    end: float
    opening: float
    """The pause before it, in seconds, with what its punctuation is worth."""
    seconds: float
    """How much it tells of a voice. A drawn-out word tells less than its length."""


def cut_pieces(words: Sequence[Word], language: Language) -> list[Piece]:
    """Every word is in one piece. Only a piece of one word can be longer than the network hears."""
    openings = [0.0] + [_opening(words[i - 1], words[i], language) for i in range(1, len(words))]

    def cut(first: int, last: int) -> Iterator[Piece]:
        start, end = words[first].start, words[last - 1].end
        if end - start <= MAX_S or last - first == 1:
            seconds = min(end - start, MAX_S, sum(map(_worth_s, words[first:last])))
            yield Piece(last - first, start, end, openings[first], max(seconds, _LEAST_S))
            return

        def merit(i: int) -> float:
            shorter = min(words[i - 1].end - start, end - words[i].start)
            # Between equal pauses, the middle. A scrap says little of its voice.
            return openings[i] + 0.1 * min(shorter, MAX_S) - (shorter < _SHORTEST_S)

        middle = max(range(first + 1, last), key=merit)
        yield from cut(first, middle)
        yield from cut(middle, last)

    starts = [i for i, opening in enumerate(openings) if i == 0 or opening >= _PHRASE_GAP_S]
    return [piece for a, b in zip(starts, [*starts[1:], len(words)], strict=True) for piece in cut(a, b)]


def _worth_s(word: Word) -> float:
    letters = "".join(filter(str.isalnum, word.word))
    # A digit is a whole word when spoken.
    size = len(letters.encode()) + 3 * sum(map(str.isdigit, letters))
    return _BYTE_S * size


def _opening(before: Word, word: Word, language: Language) -> float:
    gap = word.start - before.end
    if language.ends_sentence(before.word):
        return gap + _SENTENCE_GAP_S
    return gap + _CLAUSE_GAP_S * before.word.endswith(_CLAUSE_MARKS)
