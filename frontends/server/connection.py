"""The life of one WebSocket, whatever it speaks. A protocol fills in the hooks."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from starlette.websockets import WebSocket, WebSocketDisconnect

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.server.guard import TOKEN_SUBPROTOCOLS
from draftline.frontends.server.inbox import Inbox
from draftline.frontends.server.messages import MAX_TEXT_CHARACTERS, parse_object, refusal
from draftline.frontends.server.outbox import Outbox
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.racing import race
from draftline.frontends.server.service import Service, shutting_down
from draftline.frontends.server.stream import Channel, Stream
from draftline.frontends.wire.messages import encode
from draftline.frontends.wire.terms import Code, ServerError
from draftline.streaming.events import Event

MAX_PACKET_S = 5.0
"""The next packet is not overdue until the last has had time to play, up to this long."""
CLOSE_CODES: dict[Code, int] = {"too_large": 1009, "internal": 1011, "shutdown": 1012, "busy": 1013}
POLICY_VIOLATION = 1008
MAX_REASON_BYTES = 123


class Connection(ABC):
    protocol: ClassVar[str]
    subprotocols: ClassVar[tuple[str, ...]] = TOKEN_SUBPROTOCOLS
    max_text_characters: ClassVar[int] = MAX_TEXT_CHARACTERS

    def __init__(self, service: Service, socket: WebSocket) -> None:
        self.service = service
        self.socket = socket
        self.outbox = Outbox()
        self.stream = Stream(service, self._on_step)
        self.pcm: Pcm | None = None
        self._inbox = Inbox(service.settings.max_upload_bytes, service.disk)
        self._error: ServerError | None = None
        self._close: tuple[int, str] = (1000, "")
        self._stall: asyncio.TimerHandle | None = None

    async def prepare(self) -> list[tuple[bytes, bytes]]:
        """Before the handshake is answered: raise to refuse it, or return headers for the answer."""
        return []

    @abstractmethod
    async def on_message(self, message: dict[str, Any]) -> None: ...

    @abstractmethod
    def on_events(self, channel: Channel, events: list[Event]) -> None:
        """After each step of a channel, whether or not it gave events."""

    @abstractmethod
    def on_done(self) -> None:
        """The client ended the stream, and every final has been queued."""

    @abstractmethod
    def on_error(self, error: ServerError) -> tuple[int, str]:
        """The stream stopped early, and every final has been queued. Gives the close code and reason."""

    @property
    def expects_audio(self) -> bool:
        return not self.stream.ended

    async def on_audio(self, data: bytes) -> None:
        if self.pcm is None:
            raise ServerError("bad_message", "audio came before the start message")
        for block in self.pcm.decode(data):
            await self.push(block, len(data) / self.pcm.bytes_per_s)

    async def push(self, block: Samples, packet_s: float) -> None:
        # Waiting for room is the server's delay, not a stall of the client's.
        self._cancel_stall()
        await self.outbox.wait_for_room()
        await self.stream.push(block)
        if not (self.stream.is_file or self.stream.ended):
            wait_s = self.service.settings.stall_s + min(packet_s, MAX_PACKET_S)
            self._stall = asyncio.get_running_loop().call_later(wait_s, self.stream.stall)

    async def open(self, sample_rate: int, options: Mapping[str, Any], channels: Sequence[Channel]) -> None:
        self.service.streams.hold(self, len(channels))
        await self.stream.open(sample_rate, options, channels)

    def stop(self, cause: BaseException) -> None:
        """End the stream early. The audio that it has taken is still recognised."""
        if not self._stopped:
            self._error = self.service.explain(cause)
            self.end()

    def end(self) -> None:
        self.stream.end()
        if self.stream.finished:
            self.conclude()

    def conclude(self) -> None:
        """Say the last word and close."""
        if self.outbox.closed:
            return
        # The slot is free before the client hears of the end, so that it can come straight back.
        self._release()
        try:
            if self._error:
                self._close = self.on_error(self._error)
            else:
                self.on_done()
        except Exception as cause:
            # The scheduler calls this, and has the results of other streams still to hand out.
            error = self.service.explain(cause)
            self._close = close_code(error), error.code
        self.outbox.close()

    async def serve(self) -> None:
        try:
            with self.service.admit(self, self.protocol, self.service.streams, self._drain):
                try:
                    headers = await self.prepare()
                    offers = self.socket.scope.get("subprotocols", ())
                    chosen = next((offer for offer in offers if offer in self.subprotocols), None)
                    await self.socket.accept(chosen, headers)
                    await self._exchange()
                finally:
                    self._release()
        except OSError, WebSocketDisconnect:
            pass
        except Exception as cause:
            await self.socket.send_denial_response(refusal(self.service.explain(cause)))

    @property
    def _stopped(self) -> bool:
        return self._error is not None or self.outbox.closed

    def _drain(self) -> None:
        if not self.stream.ended:
            self.stop(shutting_down())

    def _release(self) -> None:
        self._cancel_stall()
        self.stream.close()
        self.service.streams.release(self)

    def _cancel_stall(self) -> None:
        if self._stall:
            self._stall.cancel()

    def _on_step(self, channel: Channel, events: list[Event], error: BaseException | None) -> None:
        try:
            self.on_events(channel, events)
        except Exception as cause:
            error = cause
        if error:
            self.stop(error)
        if self.stream.finished:
            self.conclude()

    async def _exchange(self) -> None:
        try:
            await race(self._read(), self._work(), self._write())
        except Exception as cause:
            self.service.explain(cause)
        finally:
            self._inbox.close()

    async def _read(self) -> None:
        """Until the client has gone. It reads on after the end, in order to notice that."""
        while (message := await self.socket.receive())["type"] != "websocket.disconnect":
            if not self._stopped:
                try:
                    await self._queue(message["bytes"] if message.get("text") is None else message["text"])
                except Exception as cause:
                    self.stop(cause)
            # A client with many messages waiting must not keep the loop to itself.
            await asyncio.sleep(0)

    async def _queue(self, message: str | bytes) -> None:
        settings = self.service.settings
        if self._inbox.full:
            if settings.backpressure:
                await self._inbox.wait_for_room()
            elif self._inbox.too_far_ahead:
                limit = settings.max_upload_bytes
                raise ServerError("too_large", f"a stream may be {limit} bytes ahead of recognition at most")
            else:
                raise self.service.out_of_room()
        await self._inbox.put(message)

    async def _work(self) -> None:
        while not self._stopped:
            try:
                await self.outbox.wait_for_room()
                message = await self._next_message()
                if not self._stopped:
                    await self._take(message)
            except Exception as cause:
                self.stop(cause)
            await asyncio.sleep(0)
        # The finals that are pending have still to be written.
        await asyncio.Future()

    async def _next_message(self) -> str | bytes:
        idle_s = self.service.settings.idle_s
        try:
            async with asyncio.timeout(idle_s if self.expects_audio else None):
                return await self._inbox.get()
        except TimeoutError:
            raise ServerError("idle", f"no audio or message came for {idle_s:g} s") from None

    async def _take(self, message: str | bytes) -> None:
        if isinstance(message, str):
            await self.on_message(parse_object(message, self.max_text_characters))
        elif len(message) > (limit := self.service.settings.max_message_bytes):
            raise ServerError("too_large", f"a message may have {limit} bytes at most")
        elif message and not self.expects_audio:
            raise ServerError("bad_message", "audio came after the end of the stream")
        else:
            await self.on_audio(message)

    async def _write(self) -> None:
        idle_s = self.service.settings.idle_s
        try:
            while (message := await self.outbox.get()) is not None:
                async with asyncio.timeout(idle_s):
                    await self.socket.send_text(encode(message))
            code, reason = self._close
            async with asyncio.timeout(idle_s):
                await self.socket.close(code, reason.encode()[:MAX_REASON_BYTES].decode(errors="ignore"))
        except TimeoutError:
            raise ServerError("idle", "the client stopped reading") from None
        except OSError, WebSocketDisconnect:
            pass


def close_code(error: ServerError) -> int:
    return CLOSE_CODES.get(error.code, POLICY_VIOLATION)
