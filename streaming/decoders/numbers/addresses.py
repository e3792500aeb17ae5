"""E-mail and web addresses."""

from collections.abc import Sequence

from draftline.streaming.decoders.numbers.groups import Group
from draftline.streaming.decoders.numbers.heard import Form, Heard, Phrase
from draftline.streaming.models.bridges.number_words import word_set

_JOINERS = {"dot": ".", "underscore": "_", "dash": "-", "hyphen": "-"}
_ENDINGS = word_set("com org net edu gov io co ai dev info biz app uk ca de fr au eu nz ie nl ch")
_MAIL_CUES = word_set("email e-mail emails mail address write send contact reach")
_NO_NAMES = word_set(
    "a an the this that is it me us you him her them we i to at on in of and or my our your was are be "
    "look looking online out up here there website site"
)
_LONGEST_HOST = 3


def find_addresses(heard: Heard, groups: Sequence[Group]) -> list[Phrase]:
    pieces = [_JOINERS.get(key, key) for key in heard.keys]
    for group in groups:
        if group.kind not in ("ordinal", "decade"):
            pieces[group.start : group.end] = [group.digits] + [""] * (group.end - group.start - 1)
    addresses: list[Phrase] = []
    for position in range(len(heard)):
        floor = addresses[-1].end if addresses else 0
        if position < floor or (host := _host_at(heard, pieces, position, floor)) is None:
            continue
        start, end = host
        at = next((i for i in range(start - 1, start - _LONGEST_HOST - 1, -1) if heard.key(i) == "at"), -1)
        text = "".join(pieces[start:end])
        if at > floor and _NO_NAMES.isdisjoint(heard.keys[at + 1 : start]):
            name = _name_start(heard, pieces, at, floor)
            is_compound = at - name > 1 or "." in pieces[name]
            if is_compound or (heard.key(name) not in _NO_NAMES and heard.cued(name, _MAIL_CUES)):
                start, text = name, "".join([*pieces[name:at], "@", *pieces[at + 1 : end]])
        if end - start > 1:
            addresses.append(Phrase(start, end, [Form(start, end, text)], settled="@" in text))
    return addresses


def _host_at(heard: Heard, pieces: Sequence[str], position: int, floor: int) -> tuple[int, int] | None:
    """The words of a host's name, if its "dot com" is here. The verifier may have written it as one."""
    name, _, ending = heard.key(position).rpartition(".")
    if name and ending in _ENDINGS and "@" not in name:
        return position, position + 1
    end = position
    while heard.key(end) == "dot" and heard.key(end + 1) in _ENDINGS and heard.mark(end + 1) in ("", ","):
        end += 2
    if end == position or position == floor or heard.key(position - 1) in _NO_NAMES:  # "the dot com boom"
        return None
    return _name_start(heard, pieces, position, floor), end


def _name_start(heard: Heard, pieces: Sequence[str], end: int, floor: int) -> int:
    """Where the name that ends here begins. Joiners, digits and spelled letters hold its words together."""
    start = end - 1
    while start > floor:
        before, here = pieces[start - 1], pieces[start]
        is_joined = not {before, here}.isdisjoint(_JOINERS.values()) and heard.mark(start) in ("", ",")
        is_letter = len(before) == 1 and (before not in "ai" or len(here) == 1)
        is_numbered = here.isdigit() and before not in _NO_NAMES
        if not (is_joined or not here or (not heard.mark(start) and (is_letter or is_numbered))):
            break
        start -= 1
    return start
