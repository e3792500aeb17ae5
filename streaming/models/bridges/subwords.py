"""Between a drafter and a verifier that each have subwords of their own. They meet in letters."""

import re
from collections.abc import Callable, Mapping, Sequence

from draftline.streaming.models.bridges.spelling import SpellingBridge
from draftline.streaming.models.family import GAP, Subword

_WORD_START = "▁"
_SPECIAL = re.compile(r"<.+>")


class SubwordBridge(SpellingBridge):
    """Its `labels` are code points, which `subwords` puts together again as the drafter's labels."""

    # One subword can be a whole number.
    labels_per_digit = 0

    def __init__(
        self,
        vocabulary: Mapping[str, int],
        encode: Callable[[str], list[int]],
        decode: Callable[[list[int]], str],
        language: str | None,
    ) -> None:
        self._pieces = {
            label: "" if _SPECIAL.fullmatch(piece) else piece.replace(_WORD_START, " ")
            for piece, label in vocabulary.items()
        }
        letters = {c for piece in self._pieces.values() for c in piece.lower() if c.isalpha() or c == "'"}
        super().__init__({letter: ord(letter) for letter in letters}, encode, decode, language)
        self.subwords = Subword()
        silent = []
        for label, piece in self._pieces.items():
            if piece == " " or letters.intersection(piece.lower()):
                self.subwords.add(
                    [GAP if c == " " else ord(c) for c in piece.lower() if c in {*letters, " "}], label
                )
            else:
                silent.append(label)
        self.separators = tuple(silent)

    def _spell_character(self, character: str) -> int | None:
        # A mark parts words as a space does, so a word cannot be had cheaply as "l-o-o-k".
        label = super()._spell_character(character)
        return GAP if label is None else label

    def label_pieces(self, labels: Sequence[int]) -> list[str]:
        return [self._pieces.get(label, "") for label in labels]
