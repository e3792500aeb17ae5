"""The formats that programs read: JSON, JSON Lines and RTTM."""

import json
import re
from itertools import pairwise
from pathlib import PurePath
from typing import Any

import msgspec

from draftline.frontends.transcripts.base import Writer
from draftline.frontends.transcripts.labels import one_line
from draftline.frontends.transcripts.segments import Segment
from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.wire.events import WireAlternative, WireSegment, to_wire, wire_words
from draftline.streaming.text import join_words

JSON_VERSION = 1
"""It is stated only by a later version, whose files this one must not misread."""
RTTM_PAUSE_S = 0.5
_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")
"""JSON allows these, but a terminal obeys some and `str.splitlines` breaks at others."""


class JsonWriter(Writer):
    """An object on one line for each recording. Its `text` comes last, so that no segment waits."""

    suffix = ".json"
    media_type = "application/json"
    appendable = False

    def _begin(self) -> None:
        self._texts: list[str] = []
        started = f', "started": {_json(self._started)}' if self._started else ""
        self._sink(f'{{"file": {_json(self._name)}{started}, "segments": [')

    def add(self, segment: Segment) -> None:
        self._sink((", " if self._texts else "") + _json(_record(segment)))
        self._texts.append(segment.text)

    def _end(self, problem: str | None) -> None:
        error = f', "error": {_json(problem)}' if problem else ""
        self._sink(f'], "text": {_json(join_words(self._texts))}{error}}}\n')


class JsonLinesWriter(Writer):
    suffix = ".jsonl"
    media_type = "application/jsonl"

    def _begin(self) -> None:
        self._count = 0

    def write(self, spoken: Spoken) -> None:
        self._line(msgspec.to_builtins(to_wire(*spoken)))

    def add(self, segment: Segment) -> None:
        self._line({"type": "final", "index": self._count, **_record(segment)})
        self._count += 1

    def _line(self, fields: dict[str, Any]) -> None:
        self._sink(_json(fields if self._name is None else fields | {"file": self._name}) + "\n")


class RttmWriter(Writer):
    """NIST's format for who spoke when: a line of ten fields for each stretch of speech."""

    suffix = ".rttm"

    def add(self, segment: Segment) -> None:
        file, speaker = _rttm_field(PurePath(self._name or "").stem), _rttm_field(segment.label or "")
        words = segment.words
        pauses = [at for at in range(1, len(words)) if words[at].start - words[at - 1].end >= RTTM_PAUSE_S]
        for first, stop in pairwise([0, *pauses, len(words)]):
            start, end = words[first].start, words[stop - 1].end
            self._sink(f"SPEAKER {file} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speaker} <NA> <NA>\n")


def _rttm_field(name: str) -> str:
    return one_line(name).replace(" ", "_") or "unknown"


def _record(segment: Segment) -> dict[str, Any]:
    shape = WireSegment(
        speaker=segment.speaker,
        channel=segment.channel,
        language=segment.language,
        start=round(float(segment.start), 3),
        end=round(float(segment.end), 3),
        text=segment.text,
        words=wire_words(segment.words),
        alternatives=[WireAlternative(each.text, wire_words(each.words)) for each in segment.alternatives],
    )
    fields: dict[str, Any] = msgspec.to_builtins(shape)
    return fields


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=msgspec.to_builtins)
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
