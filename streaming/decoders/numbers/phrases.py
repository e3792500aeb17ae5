"""How people write the numbers that were heard, where the verifier gives no usable form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from draftline.streaming.decoders.numbers.dictation import dictated, is_dictated
from draftline.streaming.decoders.numbers.groups import Group
from draftline.streaming.decoders.numbers.heard import Form, Heard, Phrase
from draftline.streaming.decoders.numbers.quantities import with_unit
from draftline.streaming.models.bridges.number_words import MONTHS, SCALES, word_set

_MEASURES = word_set(
    "second minute hour day week month year time dollar euro pound cent inch foot feet mile meter metre "
    "kilometer kilo gram milligram ounce degree percent people page step"
)
_BEFORE_TIMES = word_set("at by until till from before after around about")
_BEFORE_CODES = word_set("room flight number route highway apartment suite extension page unit")
_LONGEST_LIST = 7
"""So many single digits with commas between them are one number."""
_LONGEST_SHAPE = 8
"""The most parts that a phone or card number is said in."""


def find_phrases(heard: Heard, groups: Sequence[Group]) -> list[Phrase]:
    """Every group is in exactly one phrase, and the phrases are in order."""
    phrases: list[Phrase] = []
    starts = {group.start: group for group in groups}
    waiting = [phrase for stretch in _stretches(heard, groups) for phrase in _read_stretch(heard, stretch)]
    for phrase in waiting:
        before = phrases[-1] if phrases else Phrase(0, 0)
        if before.listed and heard.keys[before.end : phrase.start] in (["and"], ["or"]):
            phrase = replace(phrase, listed=True)
        if phrase.start >= before.end:
            phrases.append(with_unit(heard, phrase, starts))
    return phrases


def _stretches(heard: Heard, groups: Sequence[Group]) -> list[list[list[Group]]]:
    """Groups with no word between them, in runs that have no punctuation between them either."""
    stretches: list[list[list[Group]]] = []
    for previous, group in zip([None, *groups], groups, strict=False):
        if previous is None or previous.end < group.start or "ordinal" in (previous.kind, group.kind):
            stretches.append([[group]])
        elif heard.mark(group.start) or previous.kind == "decade":
            stretches[-1].append([group])
        else:
            stretches[-1][-1].append(group)
    return stretches


def _read_stretch(heard: Heard, runs: list[list[Group]]) -> Iterator[Phrase]:
    groups = [group for run in runs for group in run]
    steps = {b.value - a.value for a, b in pairwise(groups)}
    is_counting = steps in ({1}, {-1}) and all(group.dictated for group in groups)
    if len(runs) == len(groups) >= _LONGEST_LIST and not is_counting and all(g.dictated for g in groups):
        runs = [groups]
    is_list = len(runs) > 2 and not is_counting and (len(runs) > 3 or any(g.value > 9 for g in groups))
    position = 0
    while position < len(runs):
        # Sentence marks fall where a speaker pauses, also inside a phone number.
        for end in range(min(len(runs), position + _LONGEST_SHAPE), position + 1, -1):
            parts = runs[position:end]
            said_in_parts = any(map(is_dictated, parts)) and all(len(part) > 1 for part in parts[2:])
            if said_in_parts and parts[-1][-1].kind != "decade" and (phrase := dictated(heard, parts)):
                yield phrase
                position = end
                break
        else:
            run = runs[position]
            if (
                is_list
                and len(run) <= 2
                and run[-1].kind != "decade"
                and not (_years(run) or _time(heard, run) or is_dictated(run))
            ):
                yield from (_listed(heard, group) for group in run)
            else:
                yield from _read_run(heard, run)
            position += 1


def _read_run(heard: Heard, run: list[Group]) -> Iterator[Phrase]:
    start, end = run[0].start, run[-1].end
    if len(run) == 1 and run[0].kind != "repeat":
        yield _alone(heard, run[0])
    elif run[-1].kind == "decade":
        if len(run) == 2 and 10 <= run[0].value <= 20:
            yield _phrase(start, end, f"{run[0].digits}{run[1].digits}s")
        else:
            yield from _read_run(heard, run[:-1])
            yield _alone(heard, run[-1])
    elif _is_month(heard, start - 1) and run[0].value <= 31 and len(years := _years(run[1:])) == 1:
        yield _phrase(start, run[0].end, f"{run[0].digits},")
        yield from years
    elif _are_two_quantities(heard, run):
        yield from (_alone(heard, group) for group in run)
    elif time := _time(heard, run):
        yield _phrase(start, end, time)
    elif years := _years(run):
        yield from years
    elif is_dictated(run) and (phrase := dictated(heard, [run])):
        yield phrase
    elif len(run) == 2 and run[0].value <= 12 and len(run[1].digits) == 2:  # "room one twenty five"
        yield _phrase(start, end, run[0].digits + run[1].digits)
    elif len(run) == 2:
        yield from (_alone(heard, group) for group in run)
    else:
        yield from (_listed(heard, group) for group in run)


def _phrase(start: int, end: int, text: str) -> Phrase:
    return Phrase(start, end, [Form(start, end, text)])


def _listed(heard: Heard, group: Group) -> Phrase:
    phrase = _phrase(group.start, group.end, group.digits) if group.dictated else _alone(heard, group)
    return replace(phrase, listed=True)


def _alone(heard: Heard, group: Group) -> Phrase:
    """Small numbers are words in prose, and so are round ones such as "a thousand"."""
    start, end, value = group.start, group.end, group.value
    is_day = 1 <= value <= 31 and (
        (_is_month(heard, start - 1) and not heard.mark(start))
        or (group.kind == "ordinal" and heard.following(end) == "of" and _is_month(heard, end + 1))
    )
    is_round = all(key == "a" or key.removesuffix("th") in SCALES for key in heard.keys[start:end])
    if group.kind == "decade" or is_round or (value < 10 and not is_day):
        return Phrase(start, end)
    if group.kind == "ordinal":
        suffix = {1: "st", 2: "nd", 3: "rd"}.get(0 if value // 10 % 10 == 1 else value % 10, "th")
        before_year = _is_month(heard, start - 1) and heard.following(end) in ("nineteen", "twenty", "two")
        return _phrase(
            start, end, f"{value}{suffix}{',' if before_year and heard.following(end + 1) else ''}"
        )
    scale = heard.key(end - 1)
    if scale in ("million", "billion") and value < 1000 * SCALES[scale]:
        count = str(value // SCALES[scale])
        return Phrase(start, end, [Form(start, end - 1, count), Form(end - 1, end, scale)])
    may_be_year = 2000 <= value < 2100 or (value < 2000 and "thousand" not in heard.keys[start:end])
    return _phrase(start, end, str(value) if may_be_year else f"{value:,}")


def _is_month(heard: Heard, position: int) -> bool:
    key = heard.key(position)
    return key in MONTHS and (key not in ("may", "march") or not heard.spans[position].text.islower())


def _are_two_quantities(heard: Heard, run: Sequence[Group]) -> bool:
    """As in "two fifteen minute breaks" and "twenty thirty minutes"."""
    measure = heard.following(run[-1].end)
    if len(run) != 2 or measure.removesuffix("s") not in _MEASURES or is_dictated(run):
        return False
    is_range = run[0].value < run[1].value <= 2 * run[0].value
    return is_range or (run[0].value < 10 and measure in _MEASURES)


def _two_digits(groups: Sequence[Group]) -> str | None:
    """The second half of a year or a time: "forty five" or "oh five"."""
    digits = "".join(group.digits for group in groups)
    is_pair = groups[0].kind == "cardinal" if len(groups) == 1 else digits.startswith("0")
    return digits if is_pair and len(digits) == 2 else None


def _time(heard: Heard, run: Sequence[Group]) -> str | None:
    minutes = _two_digits(run[1:]) if len(run) > 1 else None
    if minutes is None or int(minutes) > 59 or not 1 <= run[0].value <= 12 or run[0].kind == "repeat":
        return None
    before, after = heard.key(run[0].start - 1), heard.following(run[-1].end)
    if after.removesuffix("s") in _MEASURES or after == "point" or before in _BEFORE_CODES:
        return None
    is_time = heard.meridiem(run[-1].end) or before in _BEFORE_TIMES or minutes in ("15", "30", "45")
    return f"{run[0].digits}:{minutes}" if is_time else None


def _years(run: Sequence[Group]) -> list[Phrase]:
    """The run as years, if it is nothing else. A year among other numbers is more likely two of them."""
    years, position = [], 0
    while position < len(run):
        century = run[position]
        rest = run[position + 1 : position + 2]
        if rest and rest[0].digits == "0":
            rest = run[position + 1 : position + 3]
        if 1000 < century.value < 2100:
            rest, digits = [], century.digits
        elif (
            century.kind == "cardinal" and 13 <= century.value <= 20 and rest and (year := _two_digits(rest))
        ):
            digits = century.digits + year
        else:
            return []
        years.append(_phrase(century.start, (rest[-1] if rest else century).end, digits))
        position += 1 + len(rest)
    return years
