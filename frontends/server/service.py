"""What all protocols share: the model, the workers, admission and the drain."""

import asyncio
import logging
import math
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn
from weakref import WeakSet

from draftline.frontends.server.capacity import measure_capacity
from draftline.frontends.server.disk import Disk, is_disk_full
from draftline.frontends.server.metrics import Metrics
from draftline.frontends.server.scheduler import Scheduler
from draftline.frontends.server.settings import Settings
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import AudioError, OptionError

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer
    from draftline.streaming.session import Session

log = logging.getLogger("draftline.server")
WARNING_INTERVAL_S = 60.0


class Slots:
    def __init__(self, what: str, capacity: int) -> None:
        self.capacity = capacity
        self._what = what
        self._held: dict[object, int] = {}

    @property
    def used(self) -> int:
        return sum(self._held.values())

    def hold(self, holder: object, count: int = 1) -> None:
        """Set how many slots `holder` has."""
        if count > self.capacity:
            # "Busy" would have its client try again for ever.
            raise ServerError(
                "bad_option",
                f"{count} channels exceed the server's capacity of {self.capacity}: see --max-streams",
            )
        if self.used - self._held.get(holder, 0) + count > self.capacity:
            raise ServerError("busy", f"the server is at its capacity of {self.capacity} {self._what}")
        self._held[holder] = count

    def release(self, holder: object) -> None:
        self._held.pop(holder, None)


class Service:
    """Call `start` on the serving event loop, and `drain` before the sockets are closed."""

    def __init__(self, recognizer: Recognizer, settings: Settings) -> None:
        self.recognizer = recognizer
        self.settings = settings
        self.defaults = recognizer.resolve()
        self.metrics = Metrics()
        self.scheduler = Scheduler(recognizer.engine, self.metrics)
        self.streams = Slots("streams", settings.max_streams or 0)
        self.uploads = Slots("uploads", settings.max_uploads)
        self.disk = Disk(settings.temporary_bytes)
        self.sessions: WeakSet[Session] = WeakSet()
        self.draining = False
        self._clients: dict[object, Callable[[], None] | None] = {}
        self._client_left = asyncio.Event()
        self._drained = asyncio.Event()
        self._warned: dict[str, float] = {}
        self.metrics.temporary.set_function(lambda: self.disk.used_bytes)
        self.metrics.streams.set_function(lambda: self.streams.used)
        self.metrics.capacity.set_function(lambda: self.streams.capacity)
        self.metrics.uploads.set_function(lambda: self.uploads.used)
        self.metrics.sessions.set_function(lambda: len(self.sessions))
        self.metrics.backlog.set_function(
            lambda: max((lane.backlog_s for lane in self.scheduler.lanes if not lane.is_file), default=0)
        )

    async def start(self) -> None:
        if not self.streams.capacity:
            self.streams.capacity = await asyncio.to_thread(measure_capacity, self.recognizer)

    async def drain(self) -> None:
        """Refuse new work, and give every stream its pending final and every upload time to finish."""
        if self.draining:
            return
        self.draining = True
        if self.uploads.used:
            log.warning("waiting up to %g s for %d upload(s)", self.settings.drain_s, self.uploads.used)
        for on_drain in filter(None, list(self._clients.values())):
            on_drain()
        with suppress(TimeoutError):
            async with asyncio.timeout(self.settings.drain_s):
                while self._clients:
                    self._client_left.clear()
                    await self._client_left.wait()
        self._drained.set()

    async def cut_off(self) -> NoReturn:
        """Raises once a drain has run out of time."""
        await self._drained.wait()
        raise shutting_down()

    async def close(self) -> None:
        await self.drain()
        await self.scheduler.close()

    @contextmanager
    def admit(
        self, client: object, protocol: str, slots: Slots, on_drain: Callable[[], None] | None = None
    ) -> Iterator[None]:
        if self.draining:
            raise shutting_down()
        slots.hold(client)
        self._clients[client] = on_drain
        self.metrics.admitted.labels(protocol).inc()
        try:
            yield
        finally:
            slots.release(client)
            del self._clients[client]
            self._client_left.set()

    def warn(self, condition: str) -> None:
        """Log a condition that may last, once in a while. Its text must not vary with the client."""
        if time.monotonic() > self._warned.get(condition, -math.inf) + WARNING_INTERVAL_S:
            self._warned[condition] = time.monotonic()
            log.warning(condition)

    def out_of_room(self) -> ServerError:
        self.warn("temporary files are at their limit: see --max-temporary-mib")
        return ServerError("busy", "the server has no room for more temporary files")

    def explain(self, cause: BaseException) -> ServerError:
        """Count a failure, and give what its client should be told."""
        if isinstance(cause, ServerError):
            error = cause
        elif is_disk_full(cause):
            self.warn(f"the disk that holds {tempfile.gettempdir()} is full: free it, or set TMPDIR")
            error = ServerError("busy", "the server's disk is full")
        elif isinstance(cause, OptionError | AudioError):
            error = ServerError("bad_option" if isinstance(cause, OptionError) else "bad_audio", str(cause))
        else:
            # An exception's own message may quote a transcript.
            frames = "".join(traceback.format_tb(cause.__traceback__))
            log.error("a stream failed with %s\n%s", type(cause).__name__, frames)
            error = ServerError("internal", "recognition failed on the server; its log has the details")
        # A session holds its error, whose frames hold the session: only a full collection would free them.
        cause.__traceback__ = cause.__context__ = None
        self.metrics.errors.labels(error.code).inc()
        return error


def shutting_down() -> ServerError:
    return ServerError("shutdown", "the server is shutting down")
