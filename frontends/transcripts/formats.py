"""Finals as plain text."""

from collections.abc import Iterable

from draftline.streaming.events import Final
from draftline.streaming.text import join_words


def transcript_text(finals: Iterable[Final]) -> str:
    return join_words(final.text for final in finals)
