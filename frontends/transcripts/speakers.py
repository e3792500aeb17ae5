"""Who spoke: the events of several channels, merged into one transcript."""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from draftline.streaming.events import Event, Final

Speakers = Sequence[str]
"""A name for each channel. A channel whose name is empty is left out."""


class Spoken(NamedTuple):
    event: Event
    speaker: str | None = None


def named_channels(speakers: Speakers | None) -> list[tuple[int, str | None]]:
    """Each channel to recognise, with its speaker. Mono audio has one, without a name."""
    return [(0, None)] if speakers is None else [(at, name) for at, name in enumerate(speakers) if name]


class TimeOrder:
    """Holds a final back until no other speaker can still give one that starts earlier."""

    def __init__(self, speakers: Iterable[str | None]) -> None:
        self._clear_until_s = dict.fromkeys(speakers, 0.0)
        self._held: list[tuple[float, int, Spoken]] = []
        self._arrivals = 0
        self._partials: list[Spoken] = []

    def add(self, event: Event, speaker: str | None) -> None:
        self._arrivals += 1
        if isinstance(event, Final):
            heapq.heappush(self._held, (event.start, self._arrivals, Spoken(event, speaker)))
            self.clear(speaker, event.end)
            # The partials that led to this final must not come out after it.
            self._partials = [spoken for spoken in self._partials if spoken.speaker != speaker]
        else:
            self._partials.append(Spoken(event, speaker))

    def clear(self, speaker: str | None, until_s: float = math.inf) -> None:
        """Promise that none of this speaker's later finals starts before `until_s`."""
        self._clear_until_s[speaker] = max(self._clear_until_s[speaker], until_s)

    def release(self) -> list[Spoken]:
        """The finals whose turn has come, then the partials, which never wait."""
        until_s = min(self._clear_until_s.values())
        finals = []
        while self._held and self._held[0][0] <= until_s:
            finals.append(heapq.heappop(self._held)[-1])
        partials, self._partials = self._partials, []
        return finals + partials
