"""An uploaded recording, recognised in the workers' spare time."""

import asyncio
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, Self

import numpy as np

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import BLOCK_S, AudioFile
from draftline.frontends.server.service import Service
from draftline.frontends.server.stream import Channel, Stream
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.events import Event, Final
from draftline.streaming.options import WHOLE_SEGMENT

READ_S = 10.0


class Upload:
    """It starts at once. Iterate for its finals, and close it."""

    duration_s = 0.0
    damage: str | None = None
    """Once the finals have been read: if audio was missing from the file, a sentence that says so."""

    def __init__(self, service: Service, file: BinaryIO, name: str, hotwords: Sequence[str]) -> None:
        self._service = service
        self._file = file
        self._name = name
        self._results: asyncio.Queue[Final | BaseException | None] = asyncio.Queue()
        self._stream = Stream(service, self._on_step)
        options = {"chunk_frames": WHOLE_SEGMENT, "hotwords": list(hotwords) or None}
        self._feeder = asyncio.create_task(self._feed(self._stream, options))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Final:
        result = await self._results.get()
        if isinstance(result, Final):
            return result
        raise result or StopAsyncIteration

    def close(self) -> None:
        self._feeder.cancel()
        self._stream.close()

    def _on_step(self, channel: Channel, events: list[Event], error: BaseException | None) -> None:
        for event in events:
            if isinstance(event, Final):
                self._results.put_nowait(event)
        if channel.finished:
            self._results.put_nowait(error)

    async def _feed(self, stream: Stream, options: dict[str, Any]) -> None:
        # A cancelled read goes on in its thread, so the generator closes the file when it is let go.
        blocks = self._read()
        try:
            while (block := await asyncio.to_thread(next, blocks, None)) is not None:
                if not stream.channels:
                    await stream.open(self._sample_rate, options, [Channel()])
                await stream.push(block[:, None])
            stream.end()
            if not stream.channels:
                self._results.put_nowait(None)
        except Exception as error:
            self._results.put_nowait(error)

    def _read(self) -> Iterator[Samples]:
        with AudioFile(self._file, self._name) as audio:
            self._sample_rate = audio.sample_rate
            self._check_length(audio.duration_s or 0.0)
            blocks = audio.blocks()
            while batch := list(itertools.islice(blocks, round(READ_S / BLOCK_S))):
                self.duration_s += sum(map(len, batch)) / audio.sample_rate
                self._check_length(self.duration_s)
                yield np.concatenate(batch)
            self.damage = audio.damage

    def _check_length(self, seconds: float) -> None:
        if seconds > (limit := self._service.settings.max_upload_s):
            raise ServerError("too_large", f"{self._name}: it is longer than the limit of {limit:g} s")
