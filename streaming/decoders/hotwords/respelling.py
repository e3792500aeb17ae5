"""Write each hotword that was recognised as it was given."""

from collections.abc import Sequence

from draftline.streaming.decoders.hotwords.caching import cached_by_bridge
from draftline.streaming.decoders.hotwords.entries import parse_hotwords, punctuated_as, word_parts
from draftline.streaming.decoders.hotwords.trie import is_common_word
from draftline.streaming.decoders.search import Span
from draftline.streaming.models.family import Bridge


def respell(words: Sequence[Span], entries: tuple[str, ...], bridge: Bridge) -> Sequence[Span]:
    if not entries:
        return words
    spellings = _spellings(bridge, entries)
    longest = max(map(len, spellings), default=0)
    parts = [word_parts(word.text) for word in words]
    keys = tuple(_key(core) for _, core, _ in parts)
    result, start = list(words), 0
    while start < len(words):
        lengths = range(min(longest, len(words) - start), 0, -1)
        given = next((spellings[key] for n in lengths if (key := keys[start : start + n]) in spellings), ())
        for index, word in enumerate(given, start):
            before, _, after = parts[index]
            result[index] = words[index]._replace(text=punctuated_as(word, before, after))
        start += len(given) or 1
    return result


@cached_by_bridge
def _spellings(bridge: Bridge, entries: tuple[str, ...]) -> dict[tuple[str, ...], list[str]]:
    # Where the verifier knows case, it is left to tell "Will" from "will".
    phrases = (hotword.text for hotword in parse_hotwords(entries))
    wanted = (p.split() for p in phrases if not (bridge.cased and is_common_word(p, bridge)))
    return {tuple(_key(word_parts(word)[1]) for word in words): words for words in wanted}


def _key(core: str) -> str:
    return core.casefold().replace("-", "")
