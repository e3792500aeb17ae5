"""What Deepgram's live and prerecorded answers have in common."""

import statistics
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from draftline.frontends.server.protocols.deepgram.profanity import masked
from draftline.frontends.server.protocols.deepgram.query import Query
from draftline.streaming.events import Word
from draftline.streaming.text import join_words

VERSION = version("draftline")

Object = dict[str, Any]


class Receipt:
    """The identity of one request, and of the model that serves it."""

    def __init__(self, model: str) -> None:
        self.request_id = str(uuid.uuid4())
        self.model_uuid = str(uuid.uuid5(uuid.NAMESPACE_URL, model))
        self.model_info = {"name": model, "version": VERSION, "arch": "draftline"}
        self._created = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def metadata(self, sha256: str, duration_s: float, channels: int) -> Object:
        return {
            "transaction_key": "deprecated",
            "request_id": self.request_id,
            "sha256": sha256,
            "created": self._created,
            "duration": round(duration_s, 3),
            "channels": channels,
        }


def written(words: Iterable[Word], language: str | None, query: Query) -> list[Object]:
    return [_word(word, language, query) for word in words]


def transcript(words: Iterable[Object]) -> str:
    return join_words(word["punctuated_word"] for word in words)


def alternative(words: Sequence[Object]) -> Object:
    """One reading of words that are `written`."""
    return {
        "transcript": transcript(words),
        "confidence": round(statistics.fmean(word["confidence"] for word in words), 4) if words else 0.0,
        "words": words,
    }


def _word(word: Word, language: str | None, query: Query) -> Object:
    text = masked(word.word, language) if query.profanity_filter else word.word
    marks = "".join(mark for mark in text if mark != "*" and unicodedata.category(mark).startswith("P"))
    return {
        "word": text.strip(marks).lower() or text,
        "punctuated_word": text,
        "start": round(word.start, 3),
        "end": round(word.end, 3),
        "confidence": round(word.confidence, 4),
    }
