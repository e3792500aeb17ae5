"""An uploaded recording, recognised in the workers' spare time."""

import asyncio
import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import BLOCK_S, AudioFile
from draftline.frontends.server.pcm import MAX_CHANNELS, Pcm
from draftline.frontends.server.service import Service
from draftline.frontends.server.stream import Channel, Stream
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import AudioError
from draftline.streaming.events import Event, Final
from draftline.streaming.options import WHOLE_SEGMENT

READ_S = 10.0
AS_A_FILE = {"chunk_frames": WHOLE_SEGMENT, "turns": False}


class Heard(NamedTuple):
    channel: int
    final: Final


class Voice(NamedTuple):
    name: str
    samples: Samples
    sample_rate: int


class Upload:
    """It starts at once. Iterate for its finals, which are in order within each channel, and close it."""

    duration_s = 0.0
    stated_s: float | None = None
    """The duration in the file's header."""
    channels = 1
    """How many are recognised."""
    damage: str | None = None
    """Once the finals have been read: if audio was missing from the file, a sentence that says so."""
    choice: str | None = None
    """And if it has several sound tracks, one that says which were heard."""

    def __init__(
        self,
        service: Service,
        file: BinaryIO,
        name: str,
        options: Mapping[str, Any],
        pcm: Pcm | None = None,
        *,
        apart: bool = False,
        voices: Sequence[Voice] = (),
    ) -> None:
        """`pcm` describes a file with no header. `apart` recognises each channel, and not their mix."""
        self._service = service
        self._name = name
        self._apart = apart
        self._voices = voices
        self._results: asyncio.Queue[Heard | BaseException | None] = asyncio.Queue()
        self._stream = Stream(service, self._on_step)
        # A cancelled read goes on in its thread, so the generator closes the file when it is let go.
        blocks = self._read_raw(file, pcm) if pcm else self._read(file)
        self._feeder = asyncio.create_task(self._feed(blocks, {**options, **AS_A_FILE}))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Heard:
        result = await self._results.get()
        if isinstance(result, Heard):
            return result
        raise result or StopAsyncIteration

    async def whole(self) -> list[list[Final]]:
        """Each channel's finals, with speakers labelled again now that all have been heard."""
        heard, stream = [each async for each in self], self._stream
        finals = [[final for channel, final in heard if channel == column] for column in range(self.channels)]
        if stream.channels and stream.options.diarize:
            return [await stream.relabel(*pair) for pair in zip(stream.channels, finals, strict=True)]
        return finals

    def close(self) -> None:
        self._feeder.cancel()
        self._stream.close()

    def _on_step(self, channel: Channel, events: list[Event], error: BaseException | None) -> None:
        for event in events:
            if isinstance(event, Final):
                self._results.put_nowait(Heard(channel.column or 0, event))
        if error or self._stream.finished:
            self._results.put_nowait(error)

    async def _feed(self, blocks: Iterator[Samples], options: dict[str, Any]) -> None:
        stream = self._stream
        try:
            while (block := await asyncio.to_thread(next, blocks, None)) is not None:
                self.duration_s += len(block) / self._sample_rate
                self._check_length(self.duration_s)
                if not stream.channels:
                    channels = list(map(Channel, range(self.channels))) if self._apart else [Channel()]
                    await stream.open(self._sample_rate, options, channels)
                    for voice in self._voices:
                        await stream.add_voice(*voice)
                await stream.push(block)
            stream.end()
            if not stream.channels:
                self._results.put_nowait(None)
        except Exception as error:
            self._results.put_nowait(error)

    def _read(self, file: BinaryIO) -> Iterator[Samples]:
        with AudioFile(file, self._name) as audio:
            self._begin(audio.sample_rate, audio.channels)
            self.stated_s = audio.duration_s
            self._check_length(self.stated_s or 0.0)
            blocks = audio.channel_blocks() if self._apart else audio.blocks()
            while batch := list(itertools.islice(blocks, round(READ_S / BLOCK_S))):
                yield np.concatenate(batch)
            self.damage, self.choice = audio.damage, audio.choice

    def _read_raw(self, file: BinaryIO, pcm: Pcm) -> Iterator[Samples]:
        self._begin(pcm.sample_rate, pcm.channels)
        for data in iter(partial(file.read, round(READ_S * pcm.bytes_per_s)), b""):
            if batch := list(pcm.decode(data)):
                yield np.concatenate(batch)
        if not self.duration_s:
            raise AudioError(f"{self._name}: the file is empty")

    def _begin(self, sample_rate: int, channels: int) -> None:
        self._sample_rate, self.channels = sample_rate, channels if self._apart else 1
        if self.channels > MAX_CHANNELS:
            raise ServerError("too_large", f"{self._name}: it has more than {MAX_CHANNELS} channels")

    def _check_length(self, seconds: float) -> None:
        if seconds * self.channels > (limit := self._service.settings.max_upload_s):
            together = f", its {self.channels} channels together" if self.channels > 1 else ""
            raise ServerError(
                "too_large", f"{self._name}: it is longer than the limit of {limit:g} s{together}"
            )
