"""What OpenAI's two APIs have in common."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from draftline.frontends.server.protocols.choices import by_share
from draftline.streaming.decoders.hotwords.entries import parse_hotword
from draftline.streaming.events import Final, Word
from draftline.streaming.options import MAX_HOTWORD_CHARACTERS
from draftline.streaming.text import join_words

MAX_TEXT_CHARACTERS = 16_384
"""Of a prompt, or any other setting."""
MAX_TERM_WORDS = 3
_SEPARATOR = re.compile(r"^[^:.\n]*:\s|[,;\n，、]|(?<![^,;.\n])[^,;.\n]*:\s")
"""Punctuation between terms, or a label such as "Speakers: "."""


def prompt_terms(prompt: str) -> list[str]:
    """The terms of a prompt that is a list of names. Prose gives none: it would boost its common words."""
    terms = [term.strip().rstrip(".") for term in _SEPARATOR.split(prompt)]
    is_list = all(
        len(term) <= MAX_HOTWORD_CHARACTERS and len(parse_hotword(term).text.split()) <= MAX_TERM_WORDS
        for term in terms
    )
    return [term for term in terms if term] if is_list else []


def language_option(language: str, languages: Sequence[str]) -> str | None:
    """None leaves it to the server."""
    return language or ",".join(filter(None, languages)) or None


def heard_languages(finals: Iterable[Final]) -> list[dict[str, str]]:
    return [{"code": code} for code in by_share(final.language for final in finals for _ in final.words)]


def continuation(words: Iterable[Word], after: str) -> str:
    """The text of `words`, with a space first if the word `after` which they come needs one."""
    return join_words([after, *(word.word for word in words)])[len(join_words([after])) :]


def logprob(word: Word) -> float:
    return math.log(max(word.confidence, 1e-6))


def logprobs(words: Iterable[Word], after: str = "") -> list[dict[str, Any]]:
    """Our tokens are whole words. Joined, they give the text that follows `after`."""
    entries = []
    for word in words:
        token, after = continuation([word], after), word.word
        entries.append({"token": token, "logprob": logprob(word), "bytes": list(token.encode())})
    return entries


def usage(seconds: float) -> dict[str, Any]:
    return {"type": "duration", "seconds": round(seconds, 3)}
