"""A hotword as users give it: `Siobhan`, or `Siobhan (sounds like shivawn)`."""

import re
from functools import lru_cache
from typing import NamedTuple

# It has no comma or colon, which part a list or add a boost in the protocols.
_HINTED = re.compile(r"(.+?) ?\( ?sounds like:? ([^()]+)\)", re.IGNORECASE)
_PARTS = re.compile(r"(\W*)(.*?)((?:['’]s)?\W*)", re.DOTALL)


class Hotword(NamedTuple):
    text: str
    hints: tuple[str, ...]
    """Ways to say it, in ordinary spelling."""


@lru_cache(maxsize=16)
def parse_hotwords(entries: tuple[str, ...]) -> tuple[Hotword, ...]:
    return tuple(map(parse_hotword, entries))


def parse_hotword(entry: str) -> Hotword:
    if match := _HINTED.fullmatch(entry):
        return Hotword(match[1], tuple(filter(None, map(str.strip, match[2].split("/")))))
    return Hotword(entry, ())


@lru_cache(maxsize=16)
def hotword_words(entries: tuple[str, ...]) -> frozenset[str]:
    """Each word of the hotwords, as it is to be written."""
    return frozenset(word for hotword in parse_hotwords(entries) for word in hotword.text.split())


def word_parts(word: str) -> tuple[str, str, str]:
    """Punctuation before, the word itself, and any possessive and punctuation after."""
    match = _PARTS.fullmatch(word)
    return (match[1], match[2], match[3]) if match else ("", word, "")


def punctuated_as(word: str, before: str, after: str) -> str:
    """A hotword's word between these marks, without doubling any that it has itself."""
    own_before, core, own_after = word_parts(word)
    before = before if before.endswith(own_before) else before + own_before
    return before + core + (after if after.startswith(own_after) else own_after + after)
