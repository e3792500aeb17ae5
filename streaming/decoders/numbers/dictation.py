"""Numbers that are said digit by digit: phones, cards and codes."""

import re
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from draftline.streaming.decoders.numbers.groups import Group
from draftline.streaming.decoders.numbers.heard import Form, Heard, Phrase
from draftline.streaming.models.bridges.number_words import word_set

_PHONE_CUES = word_set("phone telephone call dial cell mobile fax text reach")
_CODE_CUES = word_set("account order reference confirmation tracking policy serial routing invoice code id")
_NORTH_AMERICAN = re.compile(r"(1?)([2-9]\d\d)([2-9]\d\d)(\d{4})")
_LOCAL = re.compile(r"([2-9]\d\d)(\d{4})")
_SOCIAL_SECURITY = re.compile(r"(\d{3})(\d\d)(\d{4})")
# Payment cards, American Express, and British mobile and London numbers.
_SPACED = re.compile(
    r"(\d{4})(\d{4})(\d{4})(\d{4})|(3[47]\d\d)(\d{6})(\d{5})|(07\d{3})(\d{6})|(02\d)(\d{4})(\d{4})"
)


def is_dictated(run: Sequence[Group]) -> bool:
    """Three digits in a row, or two with a "double" or a leading zero, are no quantity."""
    stretches = (list(groups) for dictated, groups in groupby(run, lambda group: group.dictated) if dictated)
    return any(
        len(groups) >= 3
        or any(group.kind == "repeat" for group in groups)
        or (groups[0].digits == "0" and len(run) > 1 and groups[-1] is not run[0])
        for groups in stretches
    )


def dictated(heard: Heard, parts: Sequence[Sequence[Group]]) -> Phrase | None:
    """One number from parts that punctuation divides. Several parts make one only in a familiar shape."""
    groups = [group for part in parts for group in part]
    digits = "".join(group.digits for group in groups)
    start, end = groups[0].start, groups[-1].end
    blocks = _blocks(heard, start, digits, len(parts[0]) if len(parts) > 1 else 0)
    if not blocks and len(parts) > 1:
        return None
    blocks = blocks or [digits]
    owners = [group for group in groups for _ in group.digits]
    cuts = [0, *accumulate(len(block.replace("-", "")) for block in blocks)]
    forms = [
        Form(owners[a].start, owners[b - 1].end, block, punctuated=b == len(digits))
        for (a, b), block in zip(pairwise(cuts), blocks, strict=True)
    ]
    if any(a.end > b.start for a, b in pairwise(forms)):  # A "double" lies across two blocks.
        forms = [Form(start, end, digits)]
    if heard.preceding(start) == "plus" and len(digits) >= 10:
        start -= 1
        forms[0] = forms[0]._replace(start=start, text=f"+{forms[0].text}")
    return Phrase(start, end, forms)


def _blocks(heard: Heard, start: int, digits: str, first_part: int) -> list[str]:
    if match := _SPACED.fullmatch(digits):
        return list(filter(None, match.groups()))
    is_phone = heard.cued(start, _PHONE_CUES)
    if heard.cued(start, word_set("social ssn")):
        match = _SOCIAL_SECURITY.fullmatch(digits)
    if not match and (is_phone or not heard.cued(start, _CODE_CUES)):
        match = _NORTH_AMERICAN.fullmatch(digits)
    if not match and (is_phone or first_part == 3):
        match = _LOCAL.fullmatch(digits)
    return ["-".join(filter(None, match.groups()))] if match else []
