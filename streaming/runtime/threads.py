"""A recognizer's threads. Work is divided only while one is idle, so a busy process wastes nothing."""

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial

import torch

from draftline.streaming.runtime.interruption import give_way

_SETTING = threading.Lock()


class Team:
    """A caller's own thread counts towards its size while it works."""

    def __init__(self, size: int) -> None:
        # `_idle` bounds the threads that work. A bound on all would deadlock, once they wait for each other.
        self._pool = ThreadPoolExecutor(sys.maxsize, "draftline", _unsplit)
        self._lock = threading.Lock()
        self._idle = size

    def run[Result](self, work: Callable[[], Result]) -> Result:
        """Do `work` on the calling thread. It may `offer` parts of itself to the others."""
        callers_threads = _unsplit()
        self._add_idle(-1)
        try:
            return self._work(work)
        finally:
            if callers_threads > 1:
                torch.set_num_threads(callers_threads)

    def offer[Result](self, work: Callable[[], Result]) -> Future[Result] | None:
        with self._lock:
            if self._idle < 1:
                return None
            self._idle -= 1
        return self._pool.submit(self._work, work)

    @property
    def idle(self) -> int:
        return max(0, self._idle)

    def wait(self, futures: Iterable[Future[None]]) -> None:
        """Another thread may work in the caller's place meanwhile."""
        self._add_idle(1)
        try:
            for future in futures:
                future.result()
        finally:
            self._add_idle(-1)

    def _work[Result](self, work: Callable[[], Result]) -> Result:
        token = current_team.set(self)
        try:
            with torch.inference_mode():
                return work()
        finally:
            current_team.reset(token)
            self._add_idle(1)

    def _add_idle(self, count: int) -> None:
        with self._lock:
            self._idle += count


def _unsplit() -> int:
    """Put this thread's torch on one thread, and return what it had. Splitting small products burns CPU."""
    with _SETTING:
        before = torch.get_num_threads()
        if before > 1:
            torch.set_num_threads(1)
            # That also became the default of threads yet to use torch, which only another thread can undo.
            undo = threading.Thread(target=torch.set_num_threads, args=[before])
            undo.start()
            undo.join()
    return before


current_team: ContextVar[Team | None] = ContextVar("team", default=None)
"""Like torch's own pool, it is found from the thread, so that no layer has to pass it on."""


def spread[Part, Result](function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """`function` of each part. A thread that is or falls idle takes the last half of those that remain."""
    team = current_team.get()
    results: list[Result] = []
    for done, part in enumerate(parts):
        give_way.get()()
        half = (done + len(parts) + 1) // 2
        if team and half < len(parts) and (helper := team.offer(partial(spread, function, parts[half:]))):
            return results + spread(function, parts[done:half]) + helper.result()
        results.append(function(part))
    return results
