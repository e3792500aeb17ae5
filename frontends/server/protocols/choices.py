"""What the clients of both vendors ask for, in our own terms."""

from collections.abc import Mapping
from typing import Any

from draftline.frontends.server.messages import field
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError

SILENCE_MS = (300, 10_000)
"""LiveKit asks for 25 ms, which is shorter than the gaps inside a word."""


def pause_options(service: Service, asked_ms: int) -> dict[str, Any]:
    """For a client that names the silence which ends speech."""
    silence_ms = min(max(asked_ms, SILENCE_MS[0]), SILENCE_MS[1])
    return {"silence_ms": silence_ms, "hesitation_ms": max(silence_ms, service.defaults.hesitation_ms)}


def strings(message: Mapping[str, Any], name: str) -> list[str]:
    values = field(message, name, list[Any]())
    if not all(isinstance(value, str) for value in values):
        raise ServerError("bad_message", f"{name} must be a list of strings")
    return values
