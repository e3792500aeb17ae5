"""What Deepgram's live and prerecorded answers have in common."""

import statistics
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, NamedTuple

from draftline.frontends.server.protocols.choices import by_share, language_tag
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

    def metadata(self, sha256: str, duration_s: float, channels: int, tracks: str | None) -> Object:
        return {
            "transaction_key": "deprecated",
            "request_id": self.request_id,
            "sha256": sha256,
            "created": self._created,
            "duration": round(duration_s, 3),
            "channels": channels,
            **({"tracks": tracks} if tracks else {}),
        }


class Said(NamedTuple):
    """A word as the client may see it."""

    word: Word
    language: str | None


def said(words: Iterable[Word], language: str | None, query: Query) -> list[Said]:
    if query.profanity_filter:
        words = (replace(word, word=masked(word.word, language)) for word in words)
    return [Said(word, language) for word in words]


def transcript(words: Iterable[Said]) -> str:
    return join_words(each.word.word for each in words)


def speaker(word: Word) -> Object:
    """Deepgram counts them from 0."""
    return {} if word.speaker is None else {"speaker": int(word.speaker) - 1}


def alternative(words: Sequence[Said]) -> Object:
    confidence = statistics.fmean(each.word.confidence for each in words) if words else 0.0
    reading = {
        "transcript": transcript(words),
        "confidence": round(confidence, 4),
        "words": [*map(_word, words)],
    }
    # LiveKit reads the first of any list that it is given.
    languages = by_share(each.language for each in words)
    return reading | {"languages": languages} if languages else reading


def channel_result(best: Object, query: Query) -> Object:
    detected = query.detect_language and "languages" in best
    return {"alternatives": [best], **({"detected_language": best["languages"][0]} if detected else {})}


def _word(each: Said) -> Object:
    word, text = each.word, transcript([each])
    marks = "".join(mark for mark in text if mark != "*" and unicodedata.category(mark).startswith("P"))
    return {
        "word": text.strip(f"{marks} ").lower() or text,
        "punctuated_word": text,
        "start": round(word.start, 3),
        "end": round(word.end, 3),
        "confidence": round(word.confidence, 4),
        **speaker(word),
        **({"language": language_tag(each.language)} if each.language else {}),
    }
