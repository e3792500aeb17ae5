"""A model's dictionary. CTC and the decoders share it, so the bridge between them is the identity."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from draftline.streaming.errors import ModelError
from draftline.streaming.models.family import Subword
from draftline.streaming.models.wenet.checkpoint import companion
from draftline.streaming.models.wenet.config import Config

_WORD_START = "▁"
_SPECIAL = re.compile(r"<.+>")
# WeNet spells these characters one by one, and hands the text between them to SentencePiece.
_HAN = re.compile("([\u4e00-\u9fff])")


class Vocabulary:
    cased = False
    subwords: Subword | None = None
    separators: tuple[int, ...] = ()

    def __init__(self, units: Sequence[str], bpe_file: Path | None = None) -> None:
        self._ids = {unit: token for token, unit in enumerate(units)}
        self.blank = self._ids["<blank>"]
        self.end = self._ids["<sos/eos>"]
        self._bpe_file = bpe_file
        pieces = ["" if _SPECIAL.fullmatch(unit) else unit.replace(_WORD_START, " ") for unit in units]
        # Like WeNet's runtime, write a dictionary that has only capitals in lower case.
        self._capitals = not any(map(str.islower, pieces))
        self._pieces = [piece.lower() for piece in pieces] if self._capitals else pieces
        self._scripts = Counter(unicodedata.name(unit[-1], "?").split()[0] for unit in units)

    def __len__(self) -> int:
        return len(self._pieces)

    @property
    def syllabic(self) -> bool:
        """Tokens are syllables, so a misheard one seldom changes how many there are."""
        return self._scripts["CJK"] + self._scripts["HANGUL"] > len(self) / 4

    @property
    def language(self) -> str | None:
        return "zh" if self._scripts["CJK"] > len(self) / 4 and not self._scripts["HIRAGANA"] else None

    def labels(self, token: int) -> tuple[int, ...]:
        return () if token in (self.blank, self.end) else (token,)

    def tokens(self, labels: Sequence[int], before: Sequence[int]) -> list[int]:
        return list(labels)

    def token_pieces(self, tokens: Sequence[int]) -> list[str]:
        return [self._pieces[token] for token in tokens]

    def label_pieces(self, labels: Sequence[int]) -> list[str]:
        return self.token_pieces(labels)

    def phrase_tokens(self, phrase: str) -> list[int]:
        for text in (phrase.upper(),) if self._capitals else (phrase, phrase.lower(), phrase.upper()):
            units = [unit for part in _HAN.split(text) if part.strip() for unit in self._split(part)]
            if all(unit in self._ids for unit in units):
                return [self._ids[unit] for unit in units]
        return []

    def _split(self, text: str) -> list[str]:
        if _HAN.fullmatch(text):
            return [text]
        if self._bpe_file:
            return list(self._bpe.encode(text, out_type=str))
        units: list[str] = []
        for word in text.split():
            marked = self._longest_matches(_WORD_START + word)
            # A bare mark is a character model's space, which stands only between words.
            if marked[0] == _WORD_START and not (units and _WORD_START in self._ids):
                del marked[0]
            units += marked
        return units

    def _longest_matches(self, text: str) -> list[str]:
        units = []
        while text:
            size = next((size for size in range(len(text), 1, -1) if text[:size] in self._ids), 1)
            units.append(text[:size])
            text = text[size:]
        return units

    @cached_property
    def _bpe(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        try:
            return SentencePieceProcessor(model_file=str(self._bpe_file))
        except (OSError, RuntimeError) as error:
            raise ModelError(f"{self._bpe_file} is not a SentencePiece model") from error


def read_vocabulary(folder: Path, config: Config, size: int) -> Vocabulary:
    """The dictionary in `folder`, checked against the config and the network's `size` outputs."""
    file = companion(folder, "units.txt", config.dictionary_path, "words.txt", "lang_char.txt")
    if file is None:
        raise ModelError(f"{folder} has no dictionary: copy the one used in training there, as units.txt")
    try:
        lines = [line.rsplit(maxsplit=1) for line in file.read_text(encoding="utf-8-sig").split("\n")]
        units = {int(token): unit for unit, token in filter(None, lines)}
    except ValueError as error:
        raise ModelError(f"{file} is not UTF-8 text with a token and its id on each line") from error

    mixed = "the files come from different models or downloads"
    if sorted(units) != list(range(size)):
        raise ModelError(f"{file} lists {len(units)} ids, but the checkpoint has 0 to {size - 1}: {mixed}")
    for special in ("<blank>", "<sos/eos>"):
        if special not in units.values():
            raise ModelError(f"{file} has no {special}")
    bpe_names = (config.bpe_path, *sorted(model.name for model in folder.glob("*.model")))
    vocabulary = Vocabulary([units[token] for token in range(size)], companion(folder, *bpe_names))
    for special, token in (
        ("<blank>", vocabulary.blank),
        ("<sos>", vocabulary.end),
        ("<eos>", vocabulary.end),
    ):
        if (stated := config.special_tokens.get(special, token)) != token:
            raise ModelError(f"{special} is {token} in {file} but {stated} in train.yaml: {mixed}")
    return vocabulary
