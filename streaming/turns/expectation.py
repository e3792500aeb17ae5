"""What an agent expects to hear next: the words to favour, and whether an answer is whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from draftline.streaming.errors import OptionError
from draftline.streaming.languages import Language, spoken_code
from draftline.streaming.options import Options, reject_unknown

Expected = Literal["digits", "yes_no"] | Sequence[str] | None
MAX_DIGITS = 64
MAX_CHOICES = 100

_YES_NO = {
    "en": "yes no yeah yep nope okay correct",
    "de": "ja nein",
    "es": "sí no",
    "fr": "oui non",
    "it": "sì no",
    "ja": "はい いいえ",
    "nl": "ja nee",
    "pt": "sim não",
    "ru": "да нет",
    "zh": "是 不是 对 不对",
}
_DIGITS = {
    "en": "zero one two three four five six seven eight nine",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve",
    "fr": "zéro un deux trois quatre cinq six sept huit neuf",
    "it": "zero uno due tre quattro cinque sei sette otto nove",
    "ja": "〇 一 二 三 四 五 六 七 八 九",
    "nl": "nul een twee drie vier vijf zes zeven acht negen",
    "pt": "zero um dois três quatro cinco seis sete oito nove",
    "ru": "ноль один два три четыре пять шесть семь восемь девять",
    "zh": "零 一 二 三 四 五 六 七 八 九",
}
_COURTESY = re.compile(r" (please|thanks|thank you)$")
_PART = re.compile(r"\d|[\u3007\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_]+")


@dataclass(frozen=True, slots=True)
class Expectation:
    kind: Literal["digits", "yes_no", "choices"]
    choices: tuple[str, ...] = ()
    count: int | None = None

    def phrases(self, language: Language) -> tuple[str, ...]:
        if self.kind == "choices":
            return self.choices
        table = _DIGITS if self.kind == "digits" else _YES_NO
        return tuple(table.get(spoken_code(language.code or ""), "").split())

    def is_met(self, text: str, language: Language) -> bool | None:
        """Whether a turn's text is the whole answer, or only part of it. None where it cannot tell."""
        said, phrases = parts(text), [parts(phrase) for phrase in self.phrases(language)]
        if self.kind == "digits":
            digits = count_digits(said, language)
            return digits >= self.count if self.count and digits else None
        begun = any(said[-length:] == each[:length] for each in phrases for length in range(1, len(each)))
        polite = _COURTESY.sub("", " ".join(said)).split()
        whole = any(heard[-len(each) :] == each for each in phrases for heard in (said, polite))
        return None if whole == begun else whole


def parts(text: str) -> list[str]:
    """Words without case or marks. Each digit is one."""
    return _PART.findall(text.casefold())


def count_digits(said: Sequence[str], language: Language) -> int:
    names = Expectation("digits").phrases(language)
    # "Oh" is a zero only after a digit.
    counted = [part.isdecimal() or part in names for part in said]
    return sum(counted) + sum(part == "oh" for before, part in zip(counted, said[1:], strict=False) if before)


def expectation(what: Expected, count: int | None) -> Expectation | None:
    """The arguments of `Session.expect`, checked."""
    if count is not None and what != "digits":
        raise OptionError('count goes only with "digits"')
    if count is not None and (type(count) is not int or not 1 <= count <= MAX_DIGITS):
        raise OptionError(f"count must be a whole number from 1 to {MAX_DIGITS}, not {count!r:.100}")
    if what is None:
        return None
    if isinstance(what, str):
        reject_unknown([what], ("digits", "yes_no"), "kind of answer")
        return Expectation("digits" if what == "digits" else "yes_no", count=count)
    if not isinstance(what, list | tuple) or not all(isinstance(each, str) and parts(each) for each in what):
        raise OptionError('expect takes "digits", "yes_no", a list of phrases or None')
    if not 1 <= len(what) <= MAX_CHOICES:
        raise OptionError(f"expect takes from 1 to {MAX_CHOICES} phrases, not {len(what)}")
    return Expectation("choices", Options(hotwords=tuple(what)).hotwords)
