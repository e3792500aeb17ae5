"""Runs the application on uvicorn."""

import asyncio
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from starlette.applications import Starlette

from draftline.frontends.server.doorway import Doorway
from draftline.frontends.server.service import Service
from draftline.frontends.server.settings import Settings

BACKLOG = 2048
"""Clients that wait to be accepted, as all of a restarted server's do at once."""


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family, backlog=BACKLOG)
    # Accepted sockets inherit this. asyncio sets it only on those whose listener it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Host(uvicorn.Server):
    def __init__(
        self,
        app: Starlette,
        on_ready: Callable[[], None],
        certificate: Path | None = None,
        key: Path | None = None,
    ) -> None:
        self.service: Service = app.state.service
        self._on_ready = on_ready
        self._doorway = Doorway(app, self.service)
        config = uvicorn.Config(
            self._doorway,
            lifespan="on",
            # Left to choose, it would behave differently wherever another package has brought uvloop.
            loop="asyncio",
            http="h11",
            # Its info lines have each query string, and so hotwords and tokens.
            log_level="warning",
            access_log=False,
            ws_max_size=self.service.settings.max_message_bytes,
            ws_per_message_deflate=False,
            # Under backpressure a pong waits behind audio. The idle limit finds dead clients.
            ws_ping_timeout=None,
            timeout_graceful_shutdown=1,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        assert sockets, "give `run` the socket from `listen`"
        self._accepting = asyncio.create_task(self._doorway.serve(sockets[0], self._speak, self.config.ssl))
        # A server that can no longer accept must end, and `shutdown` then raises the cause.
        self._accepting.add_done_callback(lambda _: setattr(self, "should_exit", True))
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn would close the WebSockets first and tell the application afterwards.
        await self.service.drain()
        self._accepting.cancel()
        with suppress(asyncio.CancelledError):
            await self._accepting
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal drains and ends with status 0. A second one kills."""
        self.should_exit = True
        signal.signal(sig, signal.SIG_DFL)

    def _speak(self, state: dict[str, Any]) -> asyncio.Protocol:
        protocol: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        return protocol(self.config, self.server_state, self.lifespan.state | state)
