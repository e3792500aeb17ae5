"""Hints from another vendor's client, which takes a refusal as final and cannot know our model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from draftline.frontends.server.client_options import check_options
from draftline.frontends.server.service import Service
from draftline.streaming.errors import OptionError
from draftline.streaming.options import MAX_HOTWORD_CHARACTERS, MAX_HOTWORDS

MAX_HEADER_CHARACTERS = 1000


@dataclass(frozen=True, slots=True)
class Hints:
    usable: list[str]
    left_out: list[str]

    @property
    def headers(self) -> dict[str, str]:
        """Names the first of those that were left out."""
        names = ", ".join(quote(phrase[:40], safe=" ") for phrase in self.left_out[:MAX_HEADER_CHARACTERS])
        if len(names) > MAX_HEADER_CHARACTERS:
            names = names[:MAX_HEADER_CHARACTERS].rpartition(", ")[0]
        return {"Draftline-Unused-Hints": names.strip()} if names else {}


def sort_hints(service: Service, options: Mapping[str, Any], phrases: Sequence[str]) -> Hints:
    """Which phrases a session with these options can have as hotwords. It checks the options, and blocks."""
    if len(phrases) > MAX_HOTWORDS:
        raise OptionError(f"{len(phrases)} hints is over the limit of {MAX_HOTWORDS}")
    resolved, family = check_options(service.recognizer, options), service.recognizer.family
    hints = Hints([], [])
    for phrase in phrases:
        fits = len(phrase) <= MAX_HOTWORD_CHARACTERS and resolved.decoder != "greedy"
        if text := " ".join(phrase.split()):
            (hints.usable if fits and family.can_write(text, resolved) else hints.left_out).append(phrase)
    if hints.left_out:
        service.warn("a client's hints that the model cannot use were left out")
    return hints
