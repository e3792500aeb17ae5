"""Word and character error rates, after Whisper's text normalisation."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from functools import cache
from typing import Literal

from rapidfuzz.distance import Levenshtein

from draftline.frontends.evaluation.written_forms import as_said_in, in_words
from draftline.streaming.text import RUNS_ON, is_unspaced

Metric = Literal["wer", "cer"]


@dataclass(frozen=True, slots=True)
class Errors:
    """Edits against a reference of `length` words or characters. They add up with `+`."""

    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    length: int = 0

    def __add__(self, other: Errors) -> Errors:
        return Errors(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def total(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def percent(self) -> float | None:
        """The error rate, which an empty reference does not have."""
        return 100 * self.total / self.length if self.length else None


def count_errors(
    reference: str, hypothesis: str, metric: Metric = "wer", language: str | None = "en"
) -> Errors:
    if _is_english(metric, language):
        hypothesis = as_said_in(reference, hypothesis)
    expected, found = (units(text, metric, language) for text in (reference, hypothesis))
    edits = Counter(edit.tag for edit in Levenshtein.editops(expected, found))
    return Errors(edits["replace"], edits["delete"], edits["insert"], len(expected))


def units(text: str, metric: Metric = "wer", language: str | None = "en") -> list[str]:
    """The normalised words or characters that are compared. An unknown language is taken for English."""
    words = _normalizer(_is_english(metric, language))(text.replace(RUNS_ON, "")).split()
    return words if metric == "wer" else list("".join(words))


def choose_metric(references: Iterable[str]) -> Metric:
    """Characters where most of the text is in a script written without spaces, otherwise words."""
    letters = [letter for text in references for letter in text if letter.isalpha()]
    unspaced = sum(map(is_unspaced, letters))
    return "cer" if 2 * unspaced > len(letters) else "wer"


def _is_english(metric: Metric, language: str | None) -> bool:
    return metric == "wer" and language in ("en", None)


@cache
def _normalizer(english: bool) -> Callable[[str], str]:
    if not english:
        return _without_case_or_punctuation
    from whisper_normalizer.english import EnglishTextNormalizer

    normalize = EnglishTextNormalizer(compat="whisper")
    # Whisper's rules for contractions know only the straight apostrophe.
    return lambda text: str(normalize(in_words(text).replace("’", "'")))


def _without_case_or_punctuation(text: str) -> str:
    # Whisper's basic normaliser also drops combining marks, which breaks up the words of Indic scripts.
    text = unicodedata.normalize("NFKC", text).lower()
    return "".join(" " if unicodedata.category(letter)[0] in "PS" else letter for letter in text)
