"""Use the verifier's way of writing something, where it says what was heard and no more."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from draftline.streaming.decoders.numbers.groups import Group
from draftline.streaming.decoders.numbers.heard import Form, Heard, Phrase
from draftline.streaming.decoders.search import Span
from draftline.streaming.models.bridges.number_words import DIGITS, SCALES, ZEROS
from draftline.streaming.models.bridges.saying import spoken

_WRITTEN = re.compile(r"[0-9@]|\w\.\w")
_CODE = re.compile(r"\(?[0-9]+\)?(?:-[0-9]+)*")
_WELL_FORMED = re.compile(r"[-+#$€£¥.]?(?:\([0-9]+\)-?)?(?:\w+(?:(?:[-–.,:/@&'’°]|-[$€£¥])\w+)*[%°.]?)?")
_BARE = re.compile(r"[\"“‘'\[]*(.*?(?:[ap]\.m\.)?)[.,!?;:…\"”’'\]]*", re.DOTALL)
_FIGURE = re.compile(r"[$€£¥%:]|[0-9](?!000)[0-9]{3}|[0-9],[0-9]{2}[1-9]|[0-9],[0-9][1-9]")
"""Amounts, percentages, times, years and long numbers, which are hard to read as words."""
_LONGEST_FORM = 80
_SHORTEST_CODE = 3
"""In digits. A verifier that kept so few as words, as in "one two three", is believed."""


class Suggestions:
    def __init__(
        self, heard: Heard, groups: Sequence[Group], phrases: Sequence[Phrase], suggested: Sequence[Span]
    ) -> None:
        self._heard = heard
        self._suggested = suggested
        self._texts = [_bare(word.text) for word in suggested]
        self._phrases = {i: phrase for phrase in phrases for i in range(phrase.start, phrase.end)}
        self._groups = {i: group for group in groups for i in range(group.start, group.end)}
        self._sounds = [self._sound(i) for i in range(len(heard))]

    def phrase_at(self, start: int) -> Phrase | None:
        """The verifier's writing of the words from here to the end of a phrase."""
        spans = self._heard.spans
        # A numeral's times are rough, so it may lie as far off as the neighbouring words.
        earliest, latest = spans[max(start - 1, 0)].start, spans[min(start + 1, len(spans) - 1)].end
        near = [
            index
            for index, word in enumerate(self._suggested)
            if word.end >= earliest and word.start <= latest
            if start in self._phrases or _WRITTEN.search(self._texts[index])
        ]
        near.sort(key=lambda index: abs(self._suggested[index].start - spans[start].start))
        return next(filter(None, (self._follow(start, index) for index in near)), None)

    def _follow(self, start: int, first: int) -> Phrase | None:
        forms: list[Form] = []
        position, index = start, first
        while position == start or self._is_inside(position):
            text = self._texts[index] if index < len(self._texts) else ""
            following = self._texts[index + 1] if index + 1 < len(self._texts) else ""
            # The currency of "$5 million" is said after both.
            if following in (*SCALES, "trillion") and text[:1] in tuple("$€£¥"):
                end = self._said_until(position, f"{text} {following}")
                if end is None:
                    return None
                forms += [Form(position, end - 2, text), Form(end - 2, end, following)]
                index += 1
            elif (end := self._said_until(position, text)) is None:
                return None
            elif _WRITTEN.search(text) or (end - position > 1 and "-" not in text):
                forms.append(Form(position, end, text, punctuated=not self._is_inside(end) or len(text) < 3))
            position, index = end, index + 1
        return Phrase(start, position, forms) if self._is_fit(start, position, forms) else None

    def _is_inside(self, position: int) -> bool:
        return position in self._phrases and self._phrases[position].start < position

    def _said_until(self, start: int, text: str) -> int | None:
        """Where the heard words that say `text` end, if they begin at `start`."""
        if not text or len(text) > _LONGEST_FORM:
            return None
        ways, said, ends = _sounds_of(text), "", [*self._code_until(start, text)]
        for end in range(start + 1, len(self._sounds) + 1):
            said += self._sounds[end - 1]
            if not any(way.startswith(said) for way in ways):
                break
            if said in ways and self._sounds[end - 1]:
                ends.append(end)
        if not _WRITTEN.search(text):
            is_filler = not self._sounds[start] if start < len(self._sounds) else False
            return start + 1 if is_filler and text == "and" else max(ends, default=None)
        return max((end for end in ends if self._may_cut(start) and self._may_cut(end)), default=None)

    def _code_until(self, start: int, text: str) -> Iterator[int]:
        """The blocks of a code may be said in any mixture of digits, pairs and doubles."""
        phrase = self._phrases.get(start)
        if phrase is None or not _CODE.fullmatch(text):
            return
        blocks = re.findall("[0-9]+", text)
        digits, cuts = "", set()
        while start < phrase.end and (group := self._groups.get(start)) and group.start == start:
            if group.kind in ("ordinal", "decade"):
                return
            digits, start = digits + group.digits, group.end
            cuts.add(len(digits))
            if digits == "".join(blocks) and cuts.issuperset(accumulate(map(len, blocks))):
                yield start

    def _may_cut(self, position: int) -> bool:
        """A numeral is a whole number: "twenty four" is not 20 and 4, though "twenty second" may be 20."""
        group = self._groups.get(position)
        if group is None or group.start == position:
            return True
        return position == group.end - 1 and (group.kind == "ordinal" or self._heard.key(position) in SCALES)

    def _is_fit(self, start: int, end: int, forms: Sequence[Form]) -> bool:
        phrases = list({id(p): p for i in range(start, end) if (p := self._phrases.get(i))}.values())
        written = " ".join(form.text for form in forms)
        blocks = re.findall("[0-9]+", written)
        if any(phrase.settled for phrase in phrases):
            return "@" in written
        own_text = " ".join(form.text for phrase in phrases for form in phrase.forms)
        if not forms and (_FIGURE.search(own_text) or any(phrase.listed for phrase in phrases)):
            return False
        listed = [form.text for phrase in phrases if phrase.listed for form in phrase.forms]
        if len(listed) > 1 and "/" not in written and blocks != listed:
            return False
        dictated = sum(
            len(g.digits) for i, g in self._groups.items() if start <= i == g.start < end and g.dictated
        )
        if len(phrases) == 1 and phrases[0].forms and dictated >= _SHORTEST_CODE + (not forms):
            # A code is of no use in words or in ragged pieces.
            own = re.findall("[0-9]+", own_text)
            is_tidy = blocks == own if len(own) > 1 else all(len(block) > 1 for block in blocks[1:])
            return is_tidy and not re.search("[,/][0-9]", written) and "".join(blocks) == "".join(own)
        return True

    def _sound(self, position: int) -> str:
        """A heard word as `_sounds_of` would have it."""
        heard, group = self._heard, self._groups.get(position)
        key = heard.key(position)
        if key == "and" and self._is_inside(position):
            return ""
        if group and group.kind == "repeat":
            return DIGITS[int(group.digits[0])] * (len(group.digits) - 1 if position == group.start else 1)
        if group and group.start == position and (key == "a" or key in SCALES):
            return "one" if key == "a" else f"one{key}"
        return "zero" if key in ZEROS else re.sub(r"\W", "", key)


def _bare(text: str) -> str:
    """A suggested word without the sentence's punctuation, or nothing if it has stray marks of its own."""
    match = _BARE.fullmatch(text.strip()[: _LONGEST_FORM + 1])
    return match[1] if match and _WELL_FORMED.fullmatch(match[1]) else ""


@lru_cache(maxsize=4096)
def _sounds_of(text: str) -> frozenset[str]:
    """The ways to say it, without spaces or the choices that make no difference."""
    ways = {text.lower(), *spoken(text)} if not _WRITTEN.search(text) else set(spoken(text))
    sounds = {re.sub(r"\W", "", re.sub(r"\b(?:oh|o(?!'))\b", "zero", way)) for way in ways}
    sounds |= {re.sub(r"\W", "", re.sub(r"\boh\b", "zero", way.replace(" and ", " "))) for way in ways}
    if text.lower() == "a" or text.lower() in SCALES:
        sounds.add("one" + text.lower().removeprefix("a"))
    return frozenset(sounds)
