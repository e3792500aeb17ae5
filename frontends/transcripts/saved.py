"""Transcripts that were saved as JSON or JSON Lines, by the commands, the library or the page."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from rapidfuzz.distance import Levenshtein

from draftline.frontends.transcripts.labels import one_line
from draftline.frontends.transcripts.records import JSON_VERSION
from draftline.frontends.transcripts.segments import Segment
from draftline.frontends.transcripts.transcript import Transcript
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Alternative, Word
from draftline.streaming.text import group_pieces, join_words
from draftline.streaming.text_files import read_text

SAVED_SUFFIXES = (".json", ".jsonl")
MAX_SEGMENT_CHARACTERS = 100_000
_VALUE = re.compile(r"\S")

_Seconds = Annotated[float, Meta(ge=0, le=1e12)]
_Name = Annotated[str, Meta(max_length=200)]


class _Word(Struct):
    word: Annotated[str, Meta(max_length=MAX_SEGMENT_CHARACTERS)]
    start: _Seconds
    end: _Seconds
    confidence: Annotated[float, Meta(ge=0, le=1)] = 1.0
    speaker: _Name | None = None


class _Reading(Struct):
    words: Annotated[list[_Word], Meta(max_length=MAX_SEGMENT_CHARACTERS)] = []


class _Segment(_Reading, kw_only=True):
    start: _Seconds
    end: _Seconds
    text: Annotated[str, Meta(max_length=MAX_SEGMENT_CHARACTERS)]
    speaker: _Name | None = None
    channel: _Name | None = None
    language: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{0,35}\Z")] | None = None
    alternatives: list[_Reading] = []


class _FinalLine(_Segment, kw_only=True):
    index: int
    file: str | None = None


class _Document(Struct):
    segments: list[_Segment]
    file: Annotated[str, Meta(max_length=4096)] | None = None
    started: datetime | None = None
    error: str | None = None


def read_transcripts(path: str | os.PathLike[str]) -> list[Transcript]:
    """The transcript of each recording in a file of JSON or JSON Lines."""
    return parse_transcripts(read_text(Path(path)), os.fspath(path))


def parse_transcripts(text: str, source: str, max_characters: float = math.inf) -> list[Transcript]:
    """`source` begins the message of an `OptionError`."""
    documents: list[_Document] = []
    run: _Run | None = None
    try:
        for value in _values(text):
            if isinstance(value, dict) and value.get("version", JSON_VERSION) != JSON_VERSION:
                raise OptionError(f"{source}: a later version of Draftline wrote it")
            if not (isinstance(value, dict) and "type" in value):
                documents.append(msgspec.convert(value, _Document))
            elif value["type"] == "final":
                final = msgspec.convert(value, _FinalLine)
                if not (run and run.take(final)):
                    run = _Run(final)
                    documents.append(run.document)
    except json.JSONDecodeError as error:
        raise OptionError(f"{source}, line {error.lineno}: not JSON, or cut short: {error.msg}") from None
    except OptionError:
        raise
    except (ValueError, RecursionError) as error:
        raise OptionError(f"{source}: not a Draftline transcript: {error}") from None
    if not documents:
        raise OptionError(f"{source}: it holds no transcript")
    if sum(len(segment.text) for each in documents for segment in each.segments) > max_characters:
        raise OptionError(f"{source}: its text may have {max_characters} characters at most")
    return list(map(_transcript, documents))


class _Run:
    """One recording's lines. `listen` appends each run to the last, and counts its finals from 0 again."""

    def __init__(self, first: _FinalLine) -> None:
        self.document = _Document([first], first.file)
        self._indices = {(first.channel, first.speaker): first.index}

    def take(self, final: _FinalLine) -> bool:
        voice = final.channel, final.speaker
        if final.file != self.document.file or final.index <= self._indices.get(voice, -1):
            return False
        self._indices[voice] = final.index
        self.document.segments.append(final)
        return True


def _values(text: str) -> Iterator[Any]:
    """JSON values one after another, however they are laid out. A list stands for its items."""
    decoder, position = json.JSONDecoder(), 0
    while found := _VALUE.search(text, position):
        value, position = decoder.raw_decode(text, found.start())
        yield from value if isinstance(value, list) else [value]


def _transcript(document: _Document) -> Transcript:
    segments = sorted(filter(None, map(_segment, document.segments)), key=attrgetter("start"))
    return Transcript(tuple(segments), document.file, document.error, document.started)


def _segment(saved: _Segment) -> Segment | None:
    words, text = _words(saved.words), one_line(saved.text)
    if join_words(word.word for word in words).replace(" ", "") != text.replace(" ", ""):
        words = _corrected(words or (Word("", saved.start, saved.end, 1.0),), text)
    others = tuple(Alternative(_words(each.words)) for each in saved.alternatives)
    speaker, language = one_line(saved.speaker or "") or None, saved.language or None
    return Segment(words, saved.start, saved.end, speaker, language, others, saved.channel) if words else None


def _words(saved: Iterable[_Word]) -> tuple[Word, ...]:
    return tuple(
        Word(text, each.start, max(each.start, each.end), each.confidence, each.speaker)
        for each in saved
        if (text := one_line(each.word))
    )


def _corrected(words: tuple[Word, ...], text: str) -> tuple[Word, ...]:
    """Someone has edited the segment's text. New words share the time of those that they replace."""
    texts = [word for word, _ in group_pieces(text)]
    matches = Levenshtein.editops([word.word for word in words], texts).as_matching_blocks()
    result: list[Word] = []
    old = new = 0
    for same_old, same_new, size in ((match.a, match.b, match.size) for match in matches):
        if same_new > new:
            # Words that replace none have the gap between their neighbours.
            gone = words[old:same_old]
            start = gone[0].start if gone else words[old - 1].end if old else words[0].start
            end = gone[-1].end if gone else words[old].start if old < len(words) else start
            result += _spread(texts[new:same_new], min(start, end), end)
        result += words[same_old : same_old + size]
        old, new = same_old + size, same_new + size
    return tuple(result)


def _spread(texts: list[str], start: float, end: float) -> Iterator[Word]:
    step = (end - start) / len(texts)
    return (Word(text, start + at * step, start + (at + 1) * step, 1.0) for at, text in enumerate(texts))
