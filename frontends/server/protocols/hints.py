"""Hints from another vendor's client, which takes a refusal as final and cannot know our model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from draftline.frontends.server.service import Service
from draftline.streaming.errors import OptionError
from draftline.streaming.options import MAX_HOTWORDS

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
    """Which phrases a session with these options can have as hotwords. A long list blocks."""
    if len(phrases) > MAX_HOTWORDS:
        raise OptionError(f"{len(phrases)} hints is over the limit of {MAX_HOTWORDS}")
    recognizer = service.recognizer
    resolved = recognizer.resolve(**options)
    left_out = _refused(phrases, lambda some: recognizer.family.check(resolved.updated({"hotwords": some})))
    if left_out:
        service.warn("a client's hints that the model cannot use were left out")
    unusable = set(left_out)
    return Hints([phrase for phrase in phrases if phrase not in unusable], left_out)


def _refused(phrases: Sequence[str], check: Callable[[Sequence[str]], None]) -> list[str]:
    try:
        check(phrases)
    except OptionError:
        if len(phrases) == 1:
            return list(phrases)
        return [refused for phrase in phrases for refused in _refused([phrase], check)]
    return []
