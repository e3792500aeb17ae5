"""The query parameters of Deepgram's APIs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import QueryParams

from draftline.frontends.server.messages import flag, whole_number
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.protocols.choices import turn_options
from draftline.frontends.server.protocols.hints import Hints, sort_hints
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.languages import DETECT

ENCODINGS = {"linear16": "s16le", "linear32": "f32le", "mulaw": "mulaw", "alaw": "alaw"}
CONTAINERS = ("flac", "ogg-opus")
UNSUPPORTED = ("redact", "replace", "search", "callback")
"""Ignoring one of these would leak or lose what its user relies on. Unknown parameters are harmless."""
_BOOST = re.compile(r":(-?\d+(?:\.\d*)?)$")


@dataclass(frozen=True, slots=True)
class Query:
    pcm: Pcm | None
    """None where the audio comes in a container."""
    options: dict[str, Any]
    hints: Hints
    multichannel: bool
    detect_language: bool
    profanity_filter: bool
    endpointing: bool
    vad_events: bool
    utterance_end_s: float | None


def parse_query(query: QueryParams, service: Service, *, live: bool) -> Query:
    """It blocks while it tries the key terms."""
    refuse_any(query, UNSUPPORTED)
    options: dict[str, Any] = {
        "language": _language(query, service),
        "diarize": _is_on(query, "diarize") or _is_on(query, "diarize_model"),
        # LiveKit and Pipecat send false unasked, so only true overrides the server's choice.
        "numerals": _is_on(query, "numerals") or _is_on(query, "smart_format") or None,
    }
    endpointing = query.get("endpointing", "true").lower()
    if live:
        silence_ms = 0 if endpointing in ("true", "false") else whole_number(query, "endpointing", 0)
        options |= {"partials": flag(query, "interim_results"), **turn_options(service, silence_ms)}
    phrases = [*query.getlist("keyterm"), *filter(None, map(_keyword, query.getlist("keywords")))]
    hints = sort_hints(service, options, phrases)
    return Query(
        # A recording's encoding may be named though it has a header. A rate says that it has none.
        pcm=_pcm(query) if live or ("sample_rate" in query and query.get("encoding") in ENCODINGS) else None,
        options=options | {"hotwords": hints.usable or None},
        hints=hints,
        detect_language=_is_on(query, "detect_language"),
        profanity_filter=_is_on(query, "profanity_filter"),
        multichannel=flag(query, "multichannel"),
        endpointing=endpointing != "false",
        vad_events=flag(query, "vad_events"),
        utterance_end_s=whole_number(query, "utterance_end_ms", 0) / 1000 or None,
    )


def refuse_any(query: QueryParams, names: Iterable[str]) -> None:
    for name in names:
        if _is_on(query, name):
            raise ServerError("bad_option", f"this server does not support {name}")


def _is_on(query: QueryParams, name: str) -> bool:
    return any(value.lower() not in ("", "false") for value in query.getlist(name))


def _language(query: QueryParams, service: Service) -> str | None:
    detected = [tag for tag in query.getlist("detect_language") if tag.lower() not in ("", "false")]
    if listed := [tag for tag in detected if tag.lower() != "true"]:
        return ",".join(listed)
    if not detected and query.get("language") != "multi":
        return query.get("language") or None
    if not service.recognizer.family.languages[1:]:
        raise ServerError("bad_option", "this server's model cannot detect a language: name one")
    return DETECT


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
