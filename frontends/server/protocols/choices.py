"""What the adapters of both vendors need."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from draftline.frontends.server.messages import field
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError

SILENCE_MS = (300, 10_000)
REPLY_PAUSE_MS = 500
"""About what ends a turn after a question or a brief reply, at a `turn_patience` of 1."""
MAX_PATIENCE = 8.0


def turn_options(service: Service, silence_ms: int = 0) -> dict[str, Any]:
    """For a client that is told of turns, and may name the silence which ends one."""
    options: dict[str, Any] = {"turns": True, "endpointing": True}
    # LiveKit asks for 25 ms unless told otherwise, which is shorter than the gaps inside a word.
    if silence_ms >= SILENCE_MS[0]:
        silence_ms = min(silence_ms, SILENCE_MS[1])
        options["turn_patience"] = min(silence_ms / REPLY_PAUSE_MS, MAX_PATIENCE)
        options["silence_ms"] = silence_ms
        options["hesitation_ms"] = max(silence_ms, service.defaults.hesitation_ms)
    return options


def strings(message: Mapping[str, Any], name: str) -> list[str]:
    values = field(message, name, list[Any]())
    if not all(isinstance(value, str) for value in values):
        raise ServerError("bad_message", f"{name} must be a list of strings")
    return values


def language_tag(code: str) -> str:
    # Pipecat raises on a tag that has a script.
    return code.replace("-Hant", "-TW")


def by_share(languages: Iterable[str | None]) -> list[str]:
    """From the language of each word to their tags, the commonest first."""
    return [language_tag(code) for code, _ in Counter(filter(None, languages)).most_common()]
