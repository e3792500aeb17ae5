"""Accepts connections, and closes those that bring no request.

uvicorn waits for ever for a request's head, and asyncio accepts until no file descriptor is left.
"""

import asyncio
import math
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from starlette.types import ASGIApp, Receive, Scope, Send

from draftline.frontends.server.service import Service

SPARE_CONNECTIONS = 100
"""Beyond those of streams and uploads. With a small server's own, they fit in macOS's 256 descriptors."""
GRACE_S = 0.5
"""A connection has this long to bring its request before a newer one may take its place."""
RETRY_S = 0.1
STATE_KEY = "draftline.visitor"


@dataclass(eq=False, slots=True)
class Visitor:
    connection: socket.socket
    deadline: float
    """Infinite while the application has its request."""
    arrived: float = field(default_factory=time.monotonic)
    requests: int = 0


class Doorway:
    """Wraps the application, in order to know which connections have a request in it."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._visitors: set[Visitor] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (visitor := scope["state"].get(STATE_KEY)):
            await self._app(scope, receive, send)
            return
        # A connection's next request may begin before the call for its last has returned.
        visitor.requests, visitor.deadline = visitor.requests + 1, math.inf
        try:
            await self._app(scope, receive, send)
        finally:
            visitor.requests -= 1
            if not visitor.requests:
                # The client may still be reading the end of its answer.
                visitor.deadline = time.monotonic() + self._service.settings.idle_s

    async def serve(
        self,
        listener: socket.socket,
        speak: Callable[[dict[str, Visitor]], asyncio.Protocol],
        tls: ssl.SSLContext | None,
    ) -> NoReturn:
        """`speak` makes a connection's protocol, which must put its argument in each scope's `state`."""
        loop, settings = asyncio.get_running_loop(), self._service.settings
        slots = self._service.streams.capacity + self._service.uploads.capacity
        limit = settings.max_connections or slots + SPARE_CONNECTIONS

        async def greet(visitor: Visitor) -> None:
            # A failed TLS handshake is the client's own affair.
            with suppress(OSError):
                await loop.connect_accepted_socket(
                    lambda: speak({STATE_KEY: visitor}), visitor.connection, ssl=tls
                )

        listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._sweep())
            while True:
                try:
                    connection, _ = await loop.sock_accept(listener)
                except ConnectionError:
                    continue
                except OSError as error:
                    await self._make_room(f"cannot accept a connection: {error.strerror}")
                    continue
                while len(self._visitors) >= limit and self._count_open() >= limit:
                    await self._make_room(f"at the limit of {limit} connections: see --max-connections")
                self._visitors.add(visitor := Visitor(connection, time.monotonic() + settings.request_s))
                tasks.create_task(greet(visitor))
                await asyncio.sleep(0)

    async def _sweep(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._service.settings.request_s / 10)
            self._count_open()
            for visitor in [each for each in self._visitors if each.deadline < time.monotonic()]:
                self._dismiss(visitor)

    async def _make_room(self, cause: str) -> None:
        """Close the connection whose deadline is nearest, so that idle ones cannot keep a real client out."""
        self._service.warn(cause)
        self._count_open()
        before = time.monotonic() - GRACE_S
        first = min(self._visitors, key=lambda each: each.deadline, default=None)
        if first and not first.requests and first.arrived < before:
            self._dismiss(first)
            await asyncio.sleep(0)
        else:
            await asyncio.sleep(RETRY_S)

    def _count_open(self) -> int:
        """Also forgets the connections that have closed."""
        self._visitors = {each for each in self._visitors if each.connection.fileno() >= 0}
        return len(self._visitors)

    def _dismiss(self, visitor: Visitor) -> None:
        self._visitors.remove(visitor)
        self._service.metrics.dismissed.inc()
        # The descriptor is its transport's, which now reads the end and closes it.
        with suppress(OSError):
            visitor.connection.shutdown(socket.SHUT_RDWR)
