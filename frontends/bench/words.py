"""Compare a growing hypothesis with a finished text, word by word."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from draftline.frontends.bench.clips import Timed
from draftline.frontends.evaluation.scoring import units
from draftline.streaming.text import group_pieces


def split(text: str) -> list[str]:
    """Words without case or punctuation. In Chinese and Japanese each character is one."""
    return [key for word, _ in group_pieces(text) if (key := _letters(word))]


def timed_words(text: str, pieces: Sequence[Timed]) -> list[Timed]:
    """The words of `text`, timed by the pieces that spell it, be they words, tokens or phrases."""
    owners = [piece for piece in pieces for _ in _letters(piece.text)]
    keys = split(text) if owners else []
    # Formatting can make the text longer or shorter than its pieces: "21" for "twenty one".
    length, position, words = sum(map(len, keys)), 0, []
    for key in keys:
        first = position * len(owners) // length
        position += len(key)
        last = (position * len(owners) - 1) // length
        words.append(Timed(key, owners[first].start, owners[last].end))
    return words


def matches(first: Sequence[str], second: Sequence[str]) -> list[tuple[int, int]]:
    """The places of the words that the two have in common, in order."""
    blocks = Levenshtein.opcodes(first, second).as_matching_blocks()
    return [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]


def nearest_prefix(shown: Sequence[str], whole: Sequence[str], start: int = 0) -> tuple[Sequence[str], int]:
    """The stretch of `whole` from `start` that `shown` is most like, and the edits between them."""
    ahead = whole[start : start + 2 * len(shown)]
    edits, _, length = min(
        (Levenshtein.distance(shown, ahead[:length]), abs(length - len(shown)), length)
        for length in range(len(ahead) + 1)
    )
    return ahead[:length], edits


def _letters(word: str) -> str:
    return "".join(units(word, "cer"))
