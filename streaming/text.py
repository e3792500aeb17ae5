"""Where words begin and end, in scripts with and without spaces."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

RUNS_ON = "\u200b"
"""Ends a Thai, Lao, Khmer, Burmese or Tibetan word that the next follows with no space.

Those scripts put spaces between phrases, so the letters alone do not tell. It is Unicode's zero-width space.
"""

_HAN_AND_KANA = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_CHARACTER_WORD = re.compile(f"[{_HAN_AND_KANA}]")
_UNSPACED = re.compile(f"[{_HAN_AND_KANA}\u3000-\u303f\uff00-\uffef]")
_PHRASE_SPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")
# French sets these off with a space, and Whisper often does so with the danda.
_SET_OFF = re.compile(" [?!:;»।؟]+")


def is_unspaced(letter: str) -> bool:
    """Its script puts no spaces between words."""
    return bool(_UNSPACED.match(letter) or _PHRASE_SPACED.match(letter))


def join_words(words: Iterable[str]) -> str:
    """Join words or sentences with spaces, except beside Chinese or Japanese characters, and at `RUNS_ON`."""
    parts: list[str] = []
    last = RUNS_ON
    for word in filter(None, words):
        if not (last == RUNS_ON or _UNSPACED.match(last) or _UNSPACED.match(word[0])):
            parts.append(" ")
        parts.append(word.removesuffix(RUNS_ON))
        last = word[-1]
    return "".join(parts)


def group_pieces(pieces: Sequence[str]) -> list[tuple[str, slice]]:
    """Group text pieces into words, each with the slice of pieces that spells it.

    A word begins at a leading space, at a Chinese or Japanese character, or where the dictionary of an
    unspaced script says. Punctuation stays with its word.
    """
    run_on = _dictionary_starts(pieces)
    starts = [
        i
        for i, piece in enumerate(pieces)
        if i == 0
        or (piece.startswith(" ") and not _SET_OFF.fullmatch(piece))
        or _CHARACTER_WORD.match(piece)
        or (piece[:1].isalnum() and _UNSPACED.match(pieces[i - 1][-1:]))
        or i in run_on
    ]
    spans = [slice(a, b) for a, b in zip(starts, [*starts[1:], len(pieces)], strict=False)]
    return [
        (text + RUNS_ON * (span.stop in run_on), span)
        for span in spans
        if (text := "".join(pieces[span]).strip())
    ]


def _dictionary_starts(pieces: Sequence[str]) -> set[int]:
    """The pieces that start a word in the middle of a phrase."""
    text = "".join(pieces)
    if not _PHRASE_SPACED.search(text):
        return set()
    from icu4py.breakers import WordBreaker

    breaks = set(accumulate(map(len, WordBreaker(text, "und"))))
    offsets = accumulate(map(len, pieces), initial=0)
    return {
        i
        for i, (piece, at) in enumerate(zip(pieces, offsets, strict=False))
        if at in breaks and piece[:1].isalpha() and _PHRASE_SPACED.match(piece) and text[at - 1] != " "
    }
