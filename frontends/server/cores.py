"""Which of the steps under way may compute. No more do at once than the server has threads."""

import heapq
import itertools
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from draftline.frontends.server.policy import Work
from draftline.streaming.runtime.interruption import give_way

# A stream hears nothing while its partial is under way, so that may be passed only for so long.
_ALLOWANCE_S = {Work.LIVE: 0.0, Work.PARTIALS: 0.25, Work.SPARE: math.inf}

Rank = tuple[float, int]
"""When a step is due, and its place in the order of arrival. The lowest goes first."""


class Cores:
    """A new step interrupts any other until it needs a model, as most only listen for the end of a pause."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiting: list[tuple[Rank, threading.Event]] = []
        self._arrivals = itertools.count()

    @contextmanager
    def hold(self, work: Work) -> Iterator[None]:
        """Wait for a core, and lend it to any more urgent step that comes."""
        arrival = next(self._arrivals)
        rank = time.monotonic() + _ALLOWANCE_S[work], arrival
        self._take(rank if work is Work.SPARE else (-math.inf, arrival))
        token = give_way.set(lambda: self._lend(rank))
        try:
            yield
        finally:
            give_way.reset(token)
            with self._lock:
                if self._waiting:
                    heapq.heappop(self._waiting)[1].set()
                else:
                    self._free += 1

    def _take(self, rank: Rank) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = threading.Event()
            heapq.heappush(self._waiting, (rank, turn))
        turn.wait()

    def _lend(self, rank: Rank) -> None:
        with self._lock:
            if not self._waiting or self._waiting[0][0] > rank:
                return
            turn = threading.Event()
            heapq.heapreplace(self._waiting, (rank, turn))[1].set()
        turn.wait()
