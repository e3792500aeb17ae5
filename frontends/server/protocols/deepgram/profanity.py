"""Deepgram's `profanity_filter`."""

import re
import tomllib
from pathlib import Path

MASK = "****"
_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_PROFANE = {language: re.compile("|".join(words.split())) for language, words in _LISTS.items()}
# Whisper writes some swearwords with asterisks of its own, which hide little.
_PART = re.compile(r"\w+(?:\*+\w*)*")


def masked(word: str, language: str | None) -> str:
    """`word` with its punctuation kept. Where the language is not known yet, every list counts."""
    lists = _PROFANE.values() if language is None else [_PROFANE.get(language, _PROFANE["en"])]

    def mask(part: re.Match[str]) -> str:
        text = part[0].casefold()
        starred = "*" in text and text[0].isalpha() and len(text) > 2
        return MASK if starred or any(profane.fullmatch(text) for profane in lists) else part[0]

    return _PART.sub(mask, word)
