"""What follows a number and is written with it: decimals, money, percentages and times of day."""

from collections.abc import Mapping

from draftline.streaming.decoders.numbers.groups import Group
from draftline.streaming.decoders.numbers.heard import Form, Heard, Phrase
from draftline.streaming.models.bridges.number_words import CURRENCIES, DECADES, ORDINALS

_SIGNS = {unit: sign for sign, (unit, _) in CURRENCIES.items()}
_LARGE = ("thousand", "million", "billion", "trillion")


def with_unit(heard: Heard, phrase: Phrase, groups: Mapping[int, Group]) -> Phrase:
    """The phrase, extended over what belongs to it. `groups` are by their first position."""
    first, start, end = groups.get(phrase.start), phrase.start, phrase.end
    if first is None or heard.key(end - 1) in ORDINALS or heard.key(end - 1) in DECADES:
        return phrase
    number, *scale = [form.text for form in phrase.forms] or [f"{first.value:,}"]
    if not phrase.forms and heard.key(end - 1) in _LARGE[1:]:
        number, scale = "1", [heard.key(end - 1)]
    if scale and scale[0] not in _LARGE:
        return phrase
    number_end = end - len(scale)
    if number_end == start:  # A bare "million".
        return phrase
    while not scale and heard.following(end) == "point" and (decimals := _decimals(heard, end + 1, groups)):
        fraction, number_end, end = decimals
        number, scale = f"{number}.{fraction}", heard.keys[number_end:end]
    if not scale and heard.following(end) == "trillion":
        scale, end = ["trillion"], end + 1

    unit = heard.following(end)
    if (sign := _SIGNS.get(unit.removesuffix("s"))) and number.replace(",", "").replace(".", "").isdigit():
        cents, after = (
            _cents(heard, end + 1, groups, sign) if not scale and "." not in number else ("", end + 1)
        )
        # Pounds are as often a weight.
        if sign != "£" or cents:
            number = f"{int(number):,}" if number.isdigit() and number[0] != "0" else number
            return _written(start, number_end, after, f"{sign}{number}{cents}", scale)
    if not scale and (unit == "percent" or (unit, heard.following(end + 1)) == ("per", "cent")):
        return _written(start, end, end + (1 if unit == "percent" else 2), f"{number}%", [])
    if end != phrase.end:
        return _written(start, number_end, end, number, scale)
    if (length := heard.meridiem(end)) and 1 <= first.value <= 12:
        forms = [Form(start, end, number), Form(end, end + length, f"{unit[0]}.m.")]
        return Phrase(start, end + 2, forms) if length == 2 else Phrase(start, end, forms[:1])
    if unit in ("o'clock", "cents", "degrees") and not phrase.forms and first.dictated:
        return _written(start, end, end, number, [])
    return phrase


def _written(start: int, number_end: int, end: int, number: str, scale: list[str]) -> Phrase:
    if not scale:
        return Phrase(start, end, [Form(start, end, number)])
    return Phrase(start, end, [Form(start, number_end, number), Form(number_end, end, scale[0])])


def _decimals(heard: Heard, start: int, groups: Mapping[int, Group]) -> tuple[str, int, int] | None:
    """The digits after a "point", where they end, and where a "million" after them ends."""
    digits, end = "", start
    while heard.following(end) and (group := groups.get(end)) and group.kind not in ("ordinal", "decade"):
        scale = heard.key(group.end - 1)
        if scale in _LARGE[:3] and group.end - end > 1 and len(count := _without(scale, group)) <= 2:
            return digits + count, group.end - 1, group.end
        if not group.dictated and (digits.strip("0") or len(group.digits) > 2):
            break
        digits, end = digits + group.digits, group.end
        if not group.dictated:
            break
    return (digits, end, end) if digits else None


def _without(scale: str, group: Group) -> str:
    return group.digits[: -3 * (_LARGE.index(scale) + 1)]


def _cents(heard: Heard, start: int, groups: Mapping[int, Group], sign: str) -> tuple[str, int]:
    """The ".75" of "and seventy five cents", if that is said here, and where the amount ends."""
    position = start + (heard.key(start) == "and")
    group = groups.get(position)
    if group and group.kind in ("digit", "cardinal") and group.value < 100 and heard.mark(start) in ("", ","):
        if heard.following(group.end).removesuffix("s") == CURRENCIES[sign][1]:
            return f".{group.value:02}", group.end + 1
        # "Five dollars fifty", but not "five dollars fifty times".
        if (
            heard.following(start)
            and position == start
            and group.value > 9
            and not heard.following(group.end)
        ):
            return f".{group.value}", group.end
    return "", start
