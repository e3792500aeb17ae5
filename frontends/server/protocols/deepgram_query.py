"""The query parameters of Deepgram's live protocol."""

import re
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import QueryParams

from draftline.frontends.server.client_options import check_language
from draftline.frontends.server.messages import flag, whole_number
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError

ENCODINGS = {"linear16": "s16le", "linear32": "f32le", "mulaw": "mulaw", "alaw": "alaw"}
CONTAINERS = ("flac", "ogg-opus")
UNSUPPORTED = ("redact", "replace", "search", "callback", "diarize", "diarize_model", "detect_language")
"""Ignoring one of these would leak or lose what its user relies on. Unknown parameters are harmless."""
SILENCE_MS = (300, 10_000)
"""LiveKit asks for 25 ms, which is shorter than the gaps inside a word."""
_BOOST = re.compile(r":(-?\d+(?:\.\d*)?)$")


@dataclass(frozen=True, slots=True)
class Query:
    pcm: Pcm | None
    """None where the audio comes in a container."""
    options: dict[str, Any]
    multichannel: bool
    endpointing: bool
    vad_events: bool
    utterance_end_s: float | None


def parse_query(query: QueryParams, service: Service) -> Query:
    for name in UNSUPPORTED:
        if any(value.lower() not in ("", "false") for value in query.getlist(name)):
            raise ServerError("bad_option", f"this server does not support {name}")
    check_language(service.recognizer, query.get("language"))
    options: dict[str, Any] = {"partials": flag(query, "interim_results")}
    endpointing = query.get("endpointing", "true").lower()
    if endpointing not in ("true", "false"):
        silence_ms = min(max(whole_number(query, "endpointing", 0), SILENCE_MS[0]), SILENCE_MS[1])
        options["silence_ms"] = silence_ms
        options["hesitation_ms"] = max(silence_ms, service.defaults.hesitation_ms)
    if hotwords := [*query.getlist("keyterm"), *filter(None, map(_keyword, query.getlist("keywords")))]:
        options["hotwords"] = hotwords
    return Query(
        pcm=_pcm(query),
        options=options,
        multichannel=flag(query, "multichannel"),
        endpointing=endpointing != "false",
        vad_events=flag(query, "vad_events"),
        utterance_end_s=whole_number(query, "utterance_end_ms", 0) / 1000 or None,
    )


def _keyword(text: str) -> str | None:
    """`word:boost` without its boost. A negative one asks for less of a word, which must not become more."""
    boost = _BOOST.search(text[-20:])
    if not boost:
        return text
    return text.removesuffix(boost[0]) if float(boost[1]) > 0 else None


def _pcm(query: QueryParams) -> Pcm | None:
    encoding = query.get("encoding")
    if encoding is None or encoding in CONTAINERS:
        return None
    if encoding not in ENCODINGS:
        choices = ", ".join([*ENCODINGS, *CONTAINERS])
        raise ServerError("bad_option", f"encoding must be one of {choices}, or left out for a container")
    if "sample_rate" not in query:
        raise ServerError("bad_option", "raw audio needs a sample_rate")
    return Pcm(ENCODINGS[encoding], whole_number(query, "sample_rate", 0), whole_number(query, "channels", 1))
