"""Split heard words into single numbers: "ninety six thirty four" is 96 and 34."""

from typing import Literal, NamedTuple

from text_to_num import text2num  # type: ignore[import-untyped]

from draftline.streaming.decoders.numbers.heard import Heard
from draftline.streaming.models.bridges.number_words import (
    CARDINALS,
    COUNTING,
    DECADES,
    DIGITS,
    ORDINALS,
    REPEATS,
    SCALES,
    ZEROS,
)
from draftline.streaming.models.bridges.saying import cardinal

_DIGIT_WORDS = ZEROS.union(DIGITS)
_LONGEST = 24
"""The words of 777,777,777,777, with every "and"."""


class Group(NamedTuple):
    start: int
    end: int
    digits: str
    kind: Literal["digit", "repeat", "cardinal", "ordinal", "decade"]

    @property
    def value(self) -> int:
        return int(self.digits)

    @property
    def dictated(self) -> bool:
        """Whether it was said digit by digit."""
        return self.kind in ("digit", "repeat")


def find_groups(heard: Heard) -> list[Group]:
    groups: list[Group] = []
    position = 0
    while position < len(heard):
        if group := _repeat(heard, position) or _zero(heard, position, groups) or _number(heard, position):
            groups.append(group)
        position = group.end if group else position + 1
    return groups


def _repeat(heard: Heard, start: int) -> Group | None:
    digit = heard.following(start + 1)
    if heard.key(start) not in REPEATS or digit not in _DIGIT_WORDS or heard.following(start + 2) in SCALES:
        return None
    value = DIGITS.index(digit) if digit in DIGITS else 0
    return Group(start, start + 2, str(value) * REPEATS[heard.key(start)], "repeat")


def _zero(heard: Heard, start: int, before: list[Group]) -> Group | None:
    """An "oh" is a zero only among digits."""
    if heard.key(start) not in ZEROS or heard.following(start + 1) == "clock":
        return None
    ahead: list[str] = []
    while len(ahead) < 6 and (key := heard.following(start + 1 + len(ahead))) and _is_dictated(key):
        ahead.append(key)
    leads_on = not ZEROS.issuperset(ahead)
    if before and before[-1].end == start:
        among_digits = len(before) > 1 and before[-2].end == before[-1].start and before[-1].dictated
        is_zero = leads_on or (not heard.mark(start) and (among_digits or before[-1].kind == "repeat"))
        is_zero |= bool(ahead) and not heard.mark(start)
    elif heard.preceding(start) == "point" or heard.following(start + 1) == "point":
        is_zero = bool(before and before[-1].end == start - 1) or heard.following(start + 2) in DIGITS
    else:
        is_zero = leads_on and len(ahead) > 1
    return Group(start, start + 1, "0", "digit") if is_zero else None


def _is_dictated(key: str) -> bool:
    return key in _DIGIT_WORDS or key in REPEATS


def _number(heard: Heard, start: int) -> Group | None:
    first = heard.key(start)
    if first not in COUNTING and not (first == "a" and heard.following(start + 1) in SCALES):
        return None
    limit = start + 1
    while limit - start < _LONGEST and heard.key(limit - 1) not in ORDINALS:
        if heard.following(limit) not in COUNTING and heard.following(limit) != "and":
            break
        limit += 1
    readings = [group for end in range(limit, start, -1) if (group := _read(heard, start, end))]
    return next((group for group in readings if not _takes_too_much(heard, group)), readings[0])


def _takes_too_much(heard: Heard, group: Group) -> bool:
    last, following = heard.key(group.end - 1), heard.following(group.end)
    if group.end - group.start == 1:
        return False
    if following in SCALES:  # "one hundred and two | hundred"
        return True
    if last == "second":  # "a thirty second | delay"
        return heard.key(group.start - 1) in ("a", "an")
    # "eight hundred five | five five"
    return last in DIGITS and heard.key(group.end - 2) in SCALES and _is_dictated(following)


def _read(heard: Heard, start: int, end: int) -> Group | None:
    *words, last = heard.keys[start:end]
    words.append(ORDINALS.get(last) or DECADES.get(last) or last)
    if words[0] in SCALES:
        words.insert(0, "one")
    elif words[0] == "a":
        words[0] = "one"
    words = [word for i, word in enumerate(words) if word != "and" or words[i - 1] not in SCALES]
    if last == "and" or not CARDINALS.issuperset(words):
        return None
    said = " ".join(words)
    try:
        value = text2num(said, "en")
    except ValueError:
        return None
    # The library is lenient: it reads "zero five" as 5, which would lose a digit.
    in_hundreds = f"{cardinal(value // 100)} hundred {cardinal(value % 100)}".removesuffix(" zero")
    if said != cardinal(value) and not (said == in_hundreds and 1000 < value < 10_000):
        return None
    if last in ORDINALS or last in DECADES:
        return Group(start, end, str(value), "ordinal" if last in ORDINALS else "decade")
    return Group(start, end, str(value), "digit" if value < 10 else "cardinal")
