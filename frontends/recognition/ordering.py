"""The events of several channels, merged into one transcript."""

import math
from collections import deque
from collections.abc import Mapping

from draftline.frontends.recognition.channels import Column
from draftline.frontends.transcripts.speakers import Spoken
from draftline.streaming.events import Event, Final, Partial


class TimeOrder:
    """Holds a final back until no other channel can still give one that starts earlier."""

    def __init__(self, labels: Mapping[Column, str | None]) -> None:
        self._labels = labels
        self._clear_until_s = dict.fromkeys(labels, 0.0)
        self._held: dict[Column, deque[Event]] = {column: deque() for column in labels}
        self._partials: list[tuple[Column, Partial]] = []

    def add(self, event: Event, column: Column) -> None:
        if isinstance(event, Partial):
            self._partials.append((column, event))
            return
        self._held[column].append(event)
        if isinstance(event, Final):
            self.clear(column, event.end)
            # The partials that led to this final must not come out after it.
            self._partials = [partial for partial in self._partials if partial[0] != column]

    def clear(self, column: Column, until_s: float = math.inf) -> None:
        """Promise that none of this channel's later finals starts before `until_s`."""
        self._clear_until_s[column] = max(self._clear_until_s[column], until_s)

    def release(self) -> list[Spoken]:
        """The finals whose turn has come, then the partials, which never wait."""
        until_s = min(self._clear_until_s.values())
        released: list[tuple[Column, Event]] = []
        while waiting := [column for column, held in self._held.items() if held]:
            column = min(waiting, key=self._next_s)
            if self._next_s(column) > until_s:
                break
            released.append((column, self._held[column].popleft()))
        released += self._partials
        self._partials = []
        return [Spoken(event, self._labels[column]) for column, event in released]

    def _next_s(self, column: Column) -> float:
        # Other events wait only for the finals that came before them on their own channel.
        event = self._held[column][0]
        return event.start if isinstance(event, Final) else -math.inf
