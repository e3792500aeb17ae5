"""An asyncio client of `/v1/stream` that outlives dropped connections and server restarts."""

import asyncio
import json
import os
import random
import ssl
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import ArrayLike, NDArray
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from draftline.frontends.client.delivery import Delivery
from draftline.frontends.client.samples import Voices, as_floats, checked, voice_message
from draftline.frontends.transcripts.speakers import Speakers, Spoken
from draftline.frontends.wire import messages as wire
from draftline.frontends.wire.events import WireEvent, from_wire
from draftline.frontends.wire.terms import (
    HEARTBEAT_S,
    STREAM_PATH,
    TOKEN_VARIABLE,
    Code,
    ServerError,
    is_loopback,
)
from draftline.streaming.errors import AudioError, OptionError
from draftline.streaming.events import Final, TurnEnd

MAX_UNSETTLED_S = 300
"""Audio kept for a resume: more than the longest segment and a file step together."""
MESSAGE_SAMPLES = 48_000
SILENT_SERVER_S = 6 * HEARTBEAT_S
RESUMABLE = ("unreachable", "shutdown", "busy", "idle")
_SCHEMES = {"http": "ws", "https": "wss"}
_REFUSALS: dict[int, Code] = {401: "unauthorized", 403: "forbidden", 404: "not_found", 503: "busy"}

_Outgoing = wire.ClientMessage | bytes
_Answer = asyncio.Future[str | None]
"""Resolves once the server has answered a request: to None, or to why it refused."""


def stream_url(address: str) -> str:
    """The WebSocket URL for `HOST:PORT`, or for an http, https, ws or wss URL."""
    parts = urlsplit(address if "://" in address else f"ws://{address}")
    path = parts.path.rstrip("/").removesuffix(STREAM_PATH) + STREAM_PATH
    return parts._replace(scheme=_SCHEMES.get(parts.scheme, parts.scheme), path=path).geturl()


class RemoteStream:
    """One stream on a server. Enter it with `async with`, send audio, and iterate for `(event, speaker)`.

    Iteration stops after `end()`, and raises `ServerError` if the stream fails for good.
    """

    model: str
    language: str | None

    def __init__(
        self,
        address: str,
        sample_rate: int = 16_000,
        *,
        speakers: Speakers | None = None,
        voices: Voices | None = None,
        start_sample: int = 0,
        resume_state: str = "",
        token: str | None = None,
        reconnect_s: float = 60.0,
        tls: ssl.SSLContext | None = None,
        **options: Any,
    ) -> None:
        """`speakers` names the channels of [samples, channels] audio. `options` are a session's.

        Times count on from `start_sample`, which puts someone who joins late on the meeting's clock.
        With `diarize`, `voices` has a recording and its sample rate for each person to be labelled by name.
        """
        if isinstance(speakers, str):
            raise OptionError("speakers must be a list, with a name for each channel")
        self.url = stream_url(address)
        self.sample_rate = sample_rate
        self.reconnects = 0
        self._speakers = None if speakers is None else list(speakers)
        self._channels = 1 if speakers is None else len(speakers)
        self._token = token or os.environ.get(TOKEN_VARIABLE)
        self._reconnect_s = reconnect_s
        self._tls = tls
        self._options = {name: value for name, value in options.items() if value is not None}

        names: list[str | None] = [None] if speakers is None else [name for name in speakers if name]
        self._resume = {name: wire.ResumePoint(name, start_sample, 0, resume_state) for name in names}
        self._samples = start_sample
        self._unsettled: deque[tuple[int, NDArray[np.float32]]] = deque()
        self._flushes: deque[tuple[int, _Answer]] = deque()
        self._requests: deque[tuple[wire.Request, _Answer]] = deque()
        self._expected: wire.Expect | None = None
        self._voices = [voice_message(name, *recording) for name, recording in (voices or {}).items()]
        self._ended = False

        self._outgoing: deque[str | bytes] = deque()
        self._delivery = Delivery()
        self._changed = asyncio.Event()
        self._give_up_at: float | None = None
        self._failure: Exception | None = None
        self._over = False

    async def __aenter__(self) -> Self:
        self._socket = await self._open()
        self._task = asyncio.create_task(self._run())
        try:
            for voice in self._voices:
                await self._request(voice)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._socket.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Spoken:
        await self._until(lambda: bool(self._delivery.unread))
        if self._delivery.unread:
            return self._delivery.unread.popleft()
        raise self._failure or StopAsyncIteration

    def settled_s(self, speaker: str | None = None) -> float:
        """No final that has yet to arrive starts before this time."""
        return self._resume[speaker].sample / self.sample_rate

    async def send(self, audio: ArrayLike) -> None:
        """Queue float samples in [-1, 1], or int16. It waits while the server is minutes behind."""
        samples = checked(audio)
        if samples.shape[1:] != (self._channels,) and not (samples.ndim == 1 == self._channels):
            raise AudioError(
                f"expected audio of shape [samples, {self._channels}], not {list(samples.shape)}: "
                "several channels need a name each, in speakers"
            )
        for first in range(0, len(samples), MESSAGE_SAMPLES):
            await self._until(lambda: self._samples - self._settled < MAX_UNSETTLED_S * self.sample_rate)
            self._check_open()
            block = as_floats(samples[first : first + MESSAGE_SAMPLES])
            self._unsettled.append((self._samples, block))
            self._samples += len(block)
            self._queue(block.tobytes())
            await asyncio.sleep(0)

    async def flush(self) -> None:
        """End the open segments, and wait until their finals are there to be read."""
        await self._ask(self._flushes, self._samples, wire.Flush())

    async def set_hotwords(self, phrases: Sequence[str]) -> None:
        """Replace the hotwords, from the next final on. After an `OptionError` the old ones stay."""
        if isinstance(phrases, str):
            raise OptionError("hotwords must be a list of phrases")
        await self._request(wire.SetHotwords(list(phrases)))

    async def add_voice(self, name: str, samples: ArrayLike, sample_rate: int = 16_000) -> None:
        """With `diarize`: label the person in this mono recording `name`, from the next final on."""
        await self._request(voice_message(name, samples, sample_rate))

    async def expect(self, what: str | Sequence[str] | None, *, count: int | None = None) -> None:
        """With `turns`: say what the next turn should be, as to `Session.expect`."""
        await self._request(wire.Expect(what, count))

    async def end(self) -> None:
        """No more audio follows. The remaining finals still come."""
        if not self._ended:
            self._ended = True
            self._queue(wire.End())

    @property
    def _settled(self) -> int:
        return min(point.sample for point in self._resume.values())

    def _check_open(self) -> None:
        if self._failure:
            raise self._failure
        if self._ended or self._over:
            raise AudioError("the stream has ended")

    def _queue(self, message: _Outgoing) -> None:
        self._outgoing.append(message if isinstance(message, bytes) else wire.encode(message))
        self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not (self._over or condition()):
            self._changed.clear()
            await self._changed.wait()

    async def _request(self, message: wire.Request) -> None:
        if refusal := await self._ask(self._requests, message, message):
            raise OptionError(refusal)

    async def _ask(self, waiting: deque[tuple[Any, _Answer]], subject: Any, message: _Outgoing) -> str | None:
        self._check_open()
        answer: _Answer = asyncio.Future()
        self._queue(message)
        waiting.append((subject, answer))
        await self._until(answer.done)
        if not answer.done():
            self._check_open()
        return answer.result()

    async def _open(self) -> ClientConnection:
        parts = urlsplit(self.url)
        host = parts.netloc.rpartition("@")[2]
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        tls: dict[str, Any] = {"ssl": self._tls} if self._tls else {}
        resume = list(self._resume.values())
        start = wire.Start(self.sample_rate, "f32le", self._speakers or 1, self._options, resume)
        try:
            socket = await connect(
                self.url,
                additional_headers=headers,
                # $https_proxy would otherwise get the audio and token meant for this machine.
                proxy=None if is_loopback(parts.hostname or "") else True,
                compression=None,
                ping_interval=None,
                close_timeout=1,
                max_size=2**24,
                **tls,
            )
            try:
                await socket.send(wire.encode(start))
                if not isinstance(ready := await _receive(socket), wire.Ready):
                    raise ValueError("it does not speak Draftline's protocol")
            except BaseException:
                await socket.close()
                raise
        except InvalidStatus as error:
            raise _refusal(host, error) from error
        except (OSError, ValueError, WebSocketException) as error:
            cause = str(error) or "it does not answer"
            raise ServerError("unreachable", f"cannot reach a server at {host}: {cause}") from error
        self.model, self.language = ready.model, ready.language
        return socket

    async def _run(self) -> None:
        try:
            while True:
                try:
                    await self._exchange()
                    return
                except ServerError as error:
                    await self._reopen(error)
        except Exception as error:
            self._failure = error
        finally:
            self._delivery.close()
            self._over = True
            self._changed.set()

    async def _reopen(self, error: ServerError) -> None:
        await self._socket.close()
        self._give_up_at = self._give_up_at or time.monotonic() + self._reconnect_s
        pause_s = 0.1
        while error.code in RESUMABLE and time.monotonic() < self._give_up_at:
            # The jitter keeps a restarted server's clients from arriving together.
            await asyncio.sleep(pause_s * random.uniform(0.5, 1))
            pause_s = min(2 * pause_s, 1.0)
            try:
                self._socket = await self._open()
            except ServerError as refusal:
                error = refusal
            else:
                self.reconnects += 1
                self._delivery.resume()
                if self._expected:
                    self._requests.appendleft((self._expected, asyncio.Future()))
                    self._expected = None
                self._outgoing.clear()
                for message in self._replay():
                    self._queue(message)
                self._changed.set()
                return
        raise error

    def _replay(self) -> deque[_Outgoing]:
        """All that the server has not answered, in its first order."""
        messages: deque[_Outgoing] = deque(request for request, _ in self._requests)
        flushes = deque(position for position, _ in self._flushes)
        settled = self._settled
        for first, block in self._unsettled:
            while flushes and flushes[0] <= first:
                flushes.popleft()
                messages.append(wire.Flush())
            messages.append(block[max(0, settled - first) :].tobytes())
        messages.extend(wire.Flush() for _ in flushes)
        if self._ended:
            messages.append(wire.End())
        return messages

    async def _exchange(self) -> None:
        writer = asyncio.create_task(self._write())
        try:
            while not isinstance(message := await _receive(self._socket), wire.Done):
                self._handle(message)
                self._changed.set()
        except (ConnectionClosed, TimeoutError) as error:
            raise ServerError("unreachable", "the connection to the server was lost") from error
        finally:
            writer.cancel()

    async def _write(self) -> None:
        with suppress(ConnectionClosed):
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_S):
                        await self._until(lambda: bool(self._outgoing))
                if not self._outgoing:
                    self._queue(wire.KeepAlive())
                await self._socket.send(self._outgoing.popleft())

    def _handle(self, message: wire.ServerMessage | None) -> None:
        match message:
            case wire.Progress():
                for point in message.resume:
                    self._settle(point)
            case wire.Flushed():
                self._flushes.popleft()[1].set_result(None)
            case wire.Answer():
                request, answer = self._requests.popleft()
                if isinstance(request, wire.SetHotwords) and not message.error:
                    self._options["hotwords"] = request.phrases
                elif isinstance(request, wire.Expect) and not message.error:
                    self._expected = request
                answer.set_result(message.error)
            case _ if isinstance(message, WireEvent):
                self._deliver(Spoken(*from_wire(message)))

    def _deliver(self, spoken: Spoken) -> None:
        if not self._delivery.add(spoken):
            return
        match event := spoken.event:
            case Final():
                point = event.resume_sample, event.index + 1, event.resume_state
                self._settle(wire.ResumePoint(spoken.speaker, *point))
            case TurnEnd() if event.text:
                self._expected = None

    def _settle(self, point: wire.ResumePoint) -> None:
        point.sample = min(point.sample, self._samples)
        self._resume[point.speaker] = point
        self._give_up_at = None
        settled = self._settled
        while self._unsettled and self._unsettled[0][0] + len(self._unsettled[0][1]) <= settled:
            self._unsettled.popleft()


async def _receive(socket: ClientConnection) -> wire.ServerMessage | None:
    async with asyncio.timeout(SILENT_SERVER_S):
        message = wire.server_message(await socket.recv())
    if isinstance(message, wire.Failure):
        raise ServerError(message.code, message.message)
    return message


def _refusal(host: str, error: InvalidStatus) -> ServerError:
    status = error.response.status_code
    try:
        cause = json.loads(error.response.body)["error"]["message"]
    except ValueError, LookupError, TypeError:
        cause = f"HTTP {status}"
    return ServerError(_REFUSALS.get(status, "unreachable"), f"{host} refused the stream: {cause}")
