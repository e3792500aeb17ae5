"""Choose the few hotwords that a verifier is told of."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz import fuzz, process

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.entries import parse_hotwords
from draftline.streaming.decoders.search import draft_spans
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options
from draftline.streaming.text import group_pieces

_LONGEST_RUN = 8
_LONGEST_ACRONYM = 5


def likely_phrases(options: Options, draft: Draft, bridge: Bridge) -> tuple[str, ...]:
    words = draft_spans(bridge, draft.tokens) if options.hotwords else []
    return resembled_phrases(options, [word.text for word in words])


def resembled_phrases(options: Options, words: Sequence[str]) -> tuple[str, ...]:
    """The hotwords that most resemble some run of `words`, themselves or by a hint."""
    if not options.hotwords or not words:
        return ()
    phrases, spellings, longest = _spellings(options.hotwords)
    words = list(map(_squashed, words))
    runs = ["".join(words[i : i + n]) for i in range(len(words)) for n in range(1, longest + 1)]
    cutoff = 100 * options.hotword.prompt_likeness
    likeness = process.cdist(spellings, runs, scorer=fuzz.ratio, score_cutoff=cutoff, dtype=np.uint8).max(1)
    best = np.argsort(-likeness.astype(int), kind="stable")[: options.hotword.prompted]
    # Shouting in a prompt makes the verifier shout.
    chosen = dict.fromkeys(phrases[i] for i in best if likeness[i])
    return tuple(
        phrase.title() if phrase.isupper() and len(phrase) > _LONGEST_ACRONYM else phrase for phrase in chosen
    )


@lru_cache(maxsize=16)
def _spellings(entries: tuple[str, ...]) -> tuple[list[str], list[str], int]:
    """Phrases, a spelling of each, and the most words that one may have been heard as."""
    pairs = [(each.text, way) for each in parse_hotwords(entries) for way in (each.text, *each.hints)]
    longest = max(len(group_pieces(way)) for _, way in pairs) + 1
    return [text for text, _ in pairs], [_squashed(way) for _, way in pairs], min(longest, _LONGEST_RUN)


def _squashed(text: str) -> str:
    return text.casefold().replace(" ", "").strip(",.?!")
