"""Between a drafter that spells in letters and a verifier that writes cased, punctuated subwords."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from draftline.streaming.languages import language_rules
from draftline.streaming.models.family import WILDCARD, Subword, sounds

_SEPARATOR = "|"
_SPOKEN_DIGIT = re.compile("[1-9]")
_READ_ALOUD = set("$%€£¥&+=@°")
# Written forms that English speakers say in full.
_ABBREVIATIONS = {"Mr": "mister", "Mrs": "missus", "Dr": "doctor", "St": "saint", "OK": "okay"}
_WRITTEN = {"mister": "Mr.", "missus": "Mrs."}
_ENGLISH_FORMS = re.compile(r"\b(?:mister|missus|i)\b")


class SpellingBridge:
    subwords: Subword | None = None
    labels_per_digit = 2

    def __init__(
        self,
        alphabet: Mapping[str, int],
        encode: Callable[[str], list[int]],
        decode: Callable[[list[int]], str],
        language: str | None,
        *,
        cased: bool = True,
    ) -> None:
        """`alphabet` gives the label of each character, with `|` or a space between words."""
        self.cased = cased
        self._encode = encode
        self._decode = decode
        self._marks = tuple(language_rules(language).sentence_marks)
        self._english = language == "en"
        letters = {
            text.lower().replace(_SEPARATOR, " "): label for text, label in alphabet.items() if len(text) == 1
        }
        self._text = {label: text for text, label in letters.items()}
        self.separators: tuple[int, ...] = (letters.pop(" "),) if " " in letters else ()
        self._letters = letters
        self._labels = lru_cache(maxsize=None)(self._spell_token)

    def labels(self, token: int) -> tuple[int, ...]:
        return self._labels(token)

    def _spell_token(self, token: int) -> tuple[int, ...]:
        text = self._decode([token])
        if self._english and (spoken := _ABBREVIATIONS.get(text.strip())):
            text = text.replace(text.strip(), spoken)
        return self.spell(text)

    def spell(self, text: str) -> tuple[int, ...]:
        labels: list[int] = []
        for character in text.lower().replace("’", "'"):
            label = self._spell_character(character)
            if label is not None and (label != WILDCARD or labels[-1:] != [WILDCARD]):
                labels.append(label)
        # Zeros may go unsaid, but any other digit takes time. That is what keeps a numeral from looping.
        wildcards = self.labels_per_digit * len(_SPOKEN_DIGIT.findall(text))
        return (*labels, *[WILDCARD] * (wildcards - 1)) if WILDCARD in labels else tuple(labels)

    def _spell_character(self, character: str) -> int | None:
        label = self._letters.get(character, self._letters.get(unicodedata.normalize("NFD", character)[0]))
        spoken = character.isalnum() or character in _READ_ALOUD or character == "\ufffd"
        return WILDCARD if label is None and spoken else label

    def tokens(self, labels: Sequence[int], before: Sequence[int]) -> list[int]:
        text = re.sub(" +", " ", "".join(self.label_pieces(labels))).rstrip()
        if not text:
            return []
        if not self.cased:
            return self._encode(text if before else text.lstrip())
        if self._english:
            text = _ENGLISH_FORMS.sub(lambda word: _WRITTEN.get(word[0], "I"), text)
        if not before or self._decode(list(before[-2:])).rstrip("\"'”").endswith(self._marks):
            text = text.lstrip()
            text = f" {text[0].upper()}{text[1:]}"
        return self._encode(text)

    def label_pieces(self, labels: Sequence[int]) -> list[str]:
        return [self._text.get(label, "") for label in labels]

    def token_pieces(self, tokens: Sequence[int]) -> list[str]:
        # A character may take several byte tokens. The first of them gets its text.
        pieces, start = [""] * len(tokens), 0
        for end in range(1, len(tokens) + 1):
            text = self._decode(list(tokens[start:end]))
            if not text.endswith("\ufffd") or end - start == 4 or end == len(tokens):
                pieces[start], start = text.replace("\ufffd", ""), end
        return pieces

    def phrase_tokens(self, phrase: str) -> list[int]:
        is_spelled = any(label != WILDCARD for label in sounds(self.spell(phrase)))
        is_numeral = phrase.isascii() and any(map(str.isdigit, phrase))
        return self._encode(f" {phrase}") if is_spelled or is_numeral else []
