"""Finals as plain text and as JSON-ready dictionaries."""

from collections.abc import Iterable
from typing import Any

import msgspec

from draftline.frontends.wire.events import WireSegment, wire_words
from draftline.streaming.events import Final, Word
from draftline.streaming.text import join_words


def segment_to_dict(final: Final) -> Any:
    return msgspec.to_builtins(WireSegment.of(final))


def words_to_dicts(words: Iterable[Word]) -> Any:
    return msgspec.to_builtins(wire_words(words))


def transcript_text(finals: Iterable[Final]) -> str:
    return join_words(final.text for final in finals)
