"""Live capture through PortAudio, at the device's own rate."""

import os
import queue
import time
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from draftline.frontends.audio.devices import Device, load_portaudio
from draftline.frontends.audio.downmix import Downmix, Samples
from draftline.streaming.errors import AudioError

BLOCK_S = 0.04
BUFFER_S = 0.1
"""PortAudio's own buffer, which has to outlast any wait for the interpreter."""
POLL_S = 0.1
LOST_AFTER_S = 3.0
"""A device that is silent still sends zeros. One that sends nothing for this long is gone."""
MAX_QUEUED_S = 600
MAX_HARDWARE_CHANNELS = 16
"""A device that offers more is a software mixer, which accepts any number."""


class Microphone:
    """Opens at once, so that a bad device fails before any model loads. Captures inside `with`."""

    def __init__(self, device: Device, channels: int | None = None) -> None:
        """With `channels`, blocks are [samples, channels]. Otherwise all of the device's are mixed."""
        if channels and channels > device.channels:
            raise AudioError(
                f"{device.name} has {device.channels} channel(s), but --channels names {channels}"
            )
        opened = channels or (device.channels if device.channels <= MAX_HARDWARE_CHANNELS else 2)
        self.device = device
        self.problem: str | None = None
        """Why capture ended, unless `stop` ended it."""
        self.overflows = 0
        """How often the driver dropped audio."""
        self._mix = None if channels else Downmix(device.sample_rate, [""] * opened)
        self._queue: queue.Queue[Samples] = queue.Queue()
        self._stopping = False
        self._portaudio = load_portaudio()
        if device.pulse_source:
            os.environ["PULSE_SOURCE"] = device.pulse_source
        try:
            self._stream = self._portaudio.InputStream(
                device=device.index,
                samplerate=device.sample_rate,
                channels=opened,
                dtype="float32",
                blocksize=round(BLOCK_S * device.sample_rate),
                latency=BUFFER_S,
                callback=self._receive,
            )
        except self._portaudio.PortAudioError as error:
            raise self._refusal(error) from error

    def __enter__(self) -> Self:
        try:
            self._stream.start()
        except self._portaudio.PortAudioError as error:
            raise self._refusal(error) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def stop(self) -> None:
        """End `blocks` after the audio that has been captured. Safe in a signal handler."""
        self._stopping = True

    def blocks(self) -> Iterator[Samples]:
        """All audio since the previous block, as soon as there is some."""
        heard = time.monotonic()
        while True:
            ending = self._stopping
            try:
                blocks = [self._queue.get(timeout=POLL_S)]
            except queue.Empty:
                if ending:
                    return
                if not self._stream.active or time.monotonic() - heard > LOST_AFTER_S:
                    self.problem = f"{self.device.name} stopped sending audio; was it unplugged?"
                    return
                continue
            blocks += [self._queue.get() for _ in range(self._queue.qsize())]
            yield np.concatenate([self._mix(block) for block in blocks] if self._mix else blocks)
            heard = time.monotonic()

    def _receive(self, block: Samples, _frames: int, _time: Any, status: Any) -> None:
        self.overflows += bool(status.input_overflow)
        self._queue.put(block.copy())
        if self._queue.qsize() * BLOCK_S > MAX_QUEUED_S:
            self.problem = f"stopped listening: recognition fell {MAX_QUEUED_S} s behind; use a smaller model"
            self._stopping = True
        if self._stopping:
            raise self._portaudio.CallbackStop

    def _refusal(self, error: Exception) -> AudioError:
        return AudioError(
            f"cannot capture from {self.device.name} ({error.args[0]}): close the program that holds it, "
            "or choose another from `draftline listen --list-devices`"
        )
