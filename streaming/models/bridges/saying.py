"""From a written form to the ways of saying it."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product

from draftline.streaming.models.bridges.number_words import (
    BELOW_TWENTY,
    CURRENCIES,
    DIGITS,
    MONTHS,
    SCALES,
    TENS,
    ordinal,
    plural,
)

_MOST_WAYS = 48
_LONGEST_CARDINAL = 12
_WHOLE = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)"
_SCALE_LETTERS = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_SYMBOLS = {
    "%": ["percent"],
    "&": ["and"],
    "+": ["plus"],
    "@": ["at"],
    "=": ["equals"],
    "°": ["degrees", "degree"],
    "#": ["number", ""],
    "_": ["underscore"],
}
_UNITS = {"mg": "milligram", "kg": "kilogram", "km": "kilometer", "cm": "centimeter", "mm": "millimeter"}
_UNITS |= {"ml": "milliliter", "gb": "gigabyte", "mb": "megabyte", "lb": "pound", "lbs": "pound"}


def spoken(text: str) -> list[str]:
    """The likely ways to say `text`, likeliest first, in lower case: "Q3" is "q three".

    Text without numerals or symbols has one way, its own words. Text with nothing to say has none.
    """
    text, parts, position = text.lower().replace("’", "'"), [], 0
    while position < len(text):
        match, say = next((match, say) for form, say in _FORMS if (match := form.match(text, position)))
        parts.append(say(match))
        position = match.end()
    return [way for way in _joined(*parts) if way]


def cardinal(number: int) -> str:
    if number < 20:
        return BELOW_TWENTY[number]
    if number < 100:
        head, rest = TENS[number // 10 - 2], number % 10
    else:
        name, scale = next((name, scale) for name, scale in SCALES.items() if number >= scale)
        head, rest = f"{cardinal(number // scale)} {name}", number % scale
    return f"{head} {cardinal(rest)}" if rest else head


def _joined(*parts: Sequence[str]) -> list[str]:
    return _distinct(" ".join(filter(None, choice)) for choice in islice(product(*parts), _MOST_WAYS))


def _distinct(ways: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(ways))


def one_by_one(digits: str) -> list[str]:
    said = " ".join(DIGITS[int(digit)] for digit in digits)
    return _distinct([said, said.replace("zero", "oh")])


def _pair(digits: str) -> str:
    """The last two digits of a year or a time."""
    return cardinal(int(digits)) if digits[0] != "0" else f"oh {DIGITS[int(digits[1])]}"


def _whole(written: str) -> list[str]:
    digits = written.replace(",", "")
    if len(digits) > _LONGEST_CARDINAL or digits[0] == "0":
        return one_by_one(digits)
    number = int(digits)
    ways = [cardinal(number)]
    if 1000 < number < 10_000 and number % 1000 >= 100:
        ways.append(f"{cardinal(number // 100)} hundred {cardinal(number % 100)}".removesuffix(" zero"))
    if number > 100 and number % 100:
        tail = cardinal(number % 100)
        ways += [f"{way.removesuffix(tail)}and {tail}" for way in ways]
    if "," in written:
        return ways
    if len(digits) in (3, 4) and number % 100:
        is_year = 1010 <= number < 2100 and not 2000 < number < 2010
        ways.insert(0 if is_year else len(ways), f"{cardinal(number // 100)} {_pair(digits[-2:])}")
    return _distinct([*ways, *one_by_one(digits)] if len(digits) < 5 else [*one_by_one(digits), *ways])


def _decimal(whole: str, fraction: str | None) -> list[str]:
    if not fraction:
        return _whole(whole)
    wholes = ["zero", "", "oh"] if whole in ("", "0") else _whole(whole)
    return _joined(
        wholes, ["point"], one_by_one(fraction) + ([_pair(fraction)] if len(fraction) == 2 else [])
    )


def _money(match: re.Match[str]) -> list[str]:
    sign, whole, fraction, scale = match.groups()
    unit, small = CURRENCIES[sign]
    units = [unit] if unit == "yen" else [f"{unit}s", unit]
    if scale:
        return _joined(_decimal(whole, fraction), [_SCALE_LETTERS.get(scale, scale.strip())], units)
    if whole == "1":
        units.reverse()
    wholes = [way for way in _whole(whole) if way not in one_by_one(whole.replace(",", ""))] or _whole(whole)
    if not fraction or fraction == "00":
        return _joined(wholes, units)
    ways = _joined(_decimal(whole, fraction), units)
    if len(fraction) != 2:
        return ways
    cents = _joined([cardinal(int(fraction))], [small] if small == "pence" else [f"{small}s", small])
    if whole == "0":
        return cents + ways
    in_full = _joined(wholes, units[:1], [*_joined(["and", ""], cents), _pair(fraction)])
    return in_full + _joined(wholes if len(whole) < 3 else [], [_pair(fraction)]) + ways


def _time(match: re.Match[str]) -> list[str]:
    minutes = ["o'clock", "", "hundred"] if match[2] == "00" else [_pair(match[2])]
    return _joined(_distinct([cardinal(int(match[1])), *_whole(match[1])[-1:]]), minutes)


def _date(match: re.Match[str]) -> list[str]:
    first, second, year = int(match[1]), int(match[2]), _whole(match[3])[:3]
    ways = _joined(_whole(match[1]), _whole(match[2]), year)
    if 1 <= first <= 12 and second:
        ways += _joined([MONTHS[first - 1]], [_inflected(cardinal(second), ordinal)], year)
    return ways


def _code(match: re.Match[str]) -> list[str]:
    """A phone or card number. A round block, as in 1-800, may also be said whole."""
    blocks = match[0].split("-")
    ways = [_whole(block)[:1] * block.endswith("00") + one_by_one(block) for block in blocks]
    return _joined(*ways)


def _inflected(said: str, inflect: Callable[[str], str]) -> str:
    *head, last = said.split()
    return " ".join([*head, inflect(last)])


_Say = Callable[[re.Match[str]], list[str]]
_RULES: dict[str, _Say] = {
    rf"([$€£¥])({_WHOLE})(?:\.([0-9]+))?((?:k|m|bn?| thousand| [mb]illion| trillion)\b)?": _money,
    r"[0-9]+(?:-[0-9]+){2,}|[0-9]{3}-[0-9]{4}\b": _code,
    r"([0-9]{1,2}):([0-5][0-9])(?![0-9])": _time,
    r"([0-9]{1,2})/([0-9]{1,2})/([0-9]{4}|[0-9]{2})(?![0-9])": _date,
    rf"({_WHOLE})(?:st|nd|rd|th)\b": lambda match: [_inflected(_whole(match[1])[0], ordinal)],
    r"([0-9]+0)'?s\b": lambda match: [_inflected(way, plural) for way in _whole(match[1])[:2]],
    rf"({_WHOLE}|(?<!\w)(?=\.[0-9]))(?:\.([0-9]+))?": lambda match: _decimal(match[1], match[2]),
    rf"(?<=[0-9])({'|'.join(_UNITS)})\b": lambda match: [f"{_UNITS[match[1]]}s", _UNITS[match[1]], match[1]],
    r"\b([ap])\.m\b": lambda match: [f"{match[1]} m"],
    r"[^\W\d_]+(?:'[^\W\d_]+)*": lambda match: [match[0]],
    r"(?<=[0-9])\.(?=[0-9])": lambda _: ["point", "dot"],
    r"(?<=\w)\.(?=\w\w)": lambda _: ["dot"],
    r"(?<=[0-9])[-–](?=[0-9$€£¥])": lambda _: ["", "to", "dash"],
    r"(?<!\S)-(?=[0-9])": lambda _: ["minus", "negative"],
    r"(?<=[0-9])/(?=[0-9])": lambda _: ["", "over", "out of", "slash"],
    r"(?s:.)": lambda match: _SYMBOLS.get(match[0], [""]),
}
_FORMS = [(re.compile(form), say) for form, say in _RULES.items()]
