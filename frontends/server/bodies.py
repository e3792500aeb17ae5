"""The limits on the bodies of HTTP requests and of their answers."""

import asyncio
import time
from contextlib import closing, suppress
from functools import partial

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError

MIN_BYTES_PER_S = 500
"""Less than any recording that is sent as it is made. A slower body would keep its slot for nothing."""
PIECE_BYTES = 2**16


class BodyLimits:
    """The application gets a `ServerError` from `receive`, which it should answer as a refusal."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        stated = int(Headers(scope=scope).get("content-length", 0))
        with closing(_Body(receive, stated, self._service)) as body, suppress(ClientDisconnect):
            await self._app(scope, body.receive, partial(self._send, send))

    async def _send(self, send: Send, message: Message) -> None:
        """In pieces, so that a slow reader can be told from one that has stopped."""
        body = message.get("body", b"")
        for first in range(0, len(body) or 1, PIECE_BYTES):
            if len(body) > PIECE_BYTES:
                more = message.get("more_body", False) or first + PIECE_BYTES < len(body)
                piece: Message = {**message, "body": body[first : first + PIECE_BYTES], "more_body": more}
            else:
                piece = message
            try:
                async with asyncio.timeout(self._service.settings.idle_s):
                    await send(piece)
            except TimeoutError:
                self._service.explain(ServerError("idle", "the client stopped reading"))
                raise ClientDisconnect from None


class _Body:
    """A request's body, which may neither stall nor outgrow its room."""

    def __init__(self, receive: Receive, stated_size: int, service: Service) -> None:
        self._receive = receive
        self._service = service
        self._stated_size = stated_size
        self._size = 0
        self._patience_s = service.settings.idle_s
        self._read = False

    async def receive(self) -> Message:
        if self._read:
            return await self._receive()
        # A stated size is held at once, so that uploads do not each get half of the room and all fail.
        self._hold(max(self._size, self._stated_size))
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._patience_s):
                message = await self._receive()
        except TimeoutError:
            cause = f"the upload stalled, or came at under {MIN_BYTES_PER_S} bytes a second"
            raise ServerError("idle", cause) from None
        size = len(message.get("body", b""))
        earned_s = size / MIN_BYTES_PER_S - (time.monotonic() - began)
        self._patience_s = min(self._patience_s + earned_s, self._service.settings.idle_s)
        self._size, self._read = self._size + size, not message.get("more_body")
        self._hold(max(self._size, self._stated_size))
        return message

    def close(self) -> None:
        self._service.disk.release(self)

    def _hold(self, size: int) -> None:
        if size > (limit := self._service.settings.max_upload_bytes):
            raise ServerError("too_large", f"an upload may have {limit} bytes at most")
        if size and not self._service.disk.fits(self, size):
            raise self._service.out_of_room()
        self._service.disk.hold(self, size)
