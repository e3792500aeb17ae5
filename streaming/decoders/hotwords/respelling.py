"""Write each hotword that was recognised as it was given."""

import re
from collections.abc import Sequence
from functools import lru_cache

from draftline.streaming.decoders.hotwords.trie import is_common_word
from draftline.streaming.decoders.search import Span
from draftline.streaming.models.family import Bridge

_CORE = re.compile(r"(\W*)(.*?)((?:['’]s)?\W*)", re.DOTALL)


def respell(words: Sequence[Span], phrases: tuple[str, ...], bridge: Bridge) -> Sequence[Span]:
    if not phrases:
        return words
    spellings = _spellings(phrases, bridge)
    longest = max(map(len, spellings), default=0)
    parts = [_parts(word.text) for word in words]
    keys = tuple(_key(core) for _, core, _ in parts)
    result, start = list(words), 0
    while start < len(words):
        lengths = range(min(longest, len(words) - start), 0, -1)
        given = next((spellings[key] for n in lengths if (key := keys[start : start + n]) in spellings), ())
        for index, word in enumerate(given, start):
            (before, _, after), (own_before, core, own_after) = parts[index], _parts(word)
            before = before if before.endswith(own_before) else before + own_before
            after = after if after.startswith(own_after) else own_after + after
            result[index] = words[index]._replace(text=before + core + after)
        start += len(given) or 1
    return result


@lru_cache(maxsize=16)
def _spellings(phrases: tuple[str, ...], bridge: Bridge) -> dict[tuple[str, ...], list[str]]:
    # Where the verifier knows case, it is left to tell "Will" from "will".
    wanted = (p.split() for p in phrases if not (bridge.cased and is_common_word(p, bridge)))
    return {tuple(_key(_parts(word)[1]) for word in words): words for words in wanted}


def _parts(word: str) -> tuple[str, str, str]:
    """Punctuation before, the word itself, and any possessive and punctuation after."""
    match = _CORE.fullmatch(word)
    return (match[1], match[2], match[3]) if match else ("", word, "")


def _key(core: str) -> str:
    return core.casefold().replace("-", "")
