"""A session's input queue: checked samples and signals in, samples at the model's rate out."""

import threading
from collections import deque

import numpy as np
import soxr
from numpy.typing import ArrayLike

from draftline.streaming.errors import AudioError
from draftline.streaming.events import Reason
from draftline.streaming.models.family import Samples
from draftline.streaming.segments.spikes import SpikeFilter

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 384_000
# Floats on the scale of 32-bit integers pass. Much larger ones would overflow the networks.
_MAX_MAGNITUDE = 2.0**32


class Inlet:
    """One thread may put while another takes."""

    def __init__(self, sample_rate: int, model_rate: int) -> None:
        if (
            not isinstance(sample_rate, int | np.integer)
            or not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE
        ):
            raise AudioError(
                f"the sample rate must be a whole number from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz, "
                f"not {sample_rate!r}"
            )
        self._rate, self._model_rate = int(sample_rate), model_rate
        self._resampler = (
            soxr.ResampleStream(sample_rate, model_rate, 1) if sample_rate != model_rate else None
        )
        self._spikes = SpikeFilter(self._rate)
        self._queue: deque[Samples | Reason] = deque()
        self._lock = threading.Lock()
        self._queued = self._taken = self._produced = 0
        self.signals = 0
        self.ended = False

    @property
    def queued_s(self) -> float:
        return self._queued / self._rate

    def put(self, samples: ArrayLike) -> None:
        block = _as_samples(samples)
        with self._lock:
            self._check_open()
            if len(block):
                self._spikes.mend(block)
                self._queue.append(block)
                self._queued += len(block)

    def signal(self, reason: Reason) -> None:
        with self._lock:
            self._check_open()
            self._queue.append(reason)
            self.signals += 1
            self.ended = reason == "end"

    def _check_open(self) -> None:
        if self.ended:
            raise AudioError("this stream has ended: open a new session")

    def take(self, seconds: float) -> tuple[Samples, Reason | None]:
        """Up to `seconds` of audio, and the signal that follows it if there is one."""
        blocks: list[Samples] = [np.empty(0, np.float32)]
        room, signal = max(1, round(seconds * self._rate)), None
        with self._lock:
            while self._queue and signal is None:
                head = self._queue[0]
                if isinstance(head, str):
                    self._queue.popleft()
                    self.signals -= 1
                    signal = head
                elif not room:
                    break
                else:
                    blocks.append(head[:room])
                    if len(head) > room:
                        self._queue[0] = head[room:]
                    else:
                        self._queue.popleft()
                    room -= len(blocks[-1])
                    self._queued -= len(blocks[-1])
        return self._resample(np.concatenate(blocks), drain=signal is not None), signal

    def _resample(self, samples: Samples, *, drain: bool) -> Samples:
        if self._resampler is None:
            return samples
        self._taken += len(samples)
        output: Samples = self._resampler.resample_chunk(samples, last=drain)
        if drain:
            self._resampler.clear()
            # Each drain rounds its own length, which would add up to drift.
            owed = max(0, round(self._taken * self._model_rate / self._rate) - self._produced)
            output = np.pad(output[:owed], (0, max(0, owed - len(output))))
        self._produced += len(output)
        return output


def _as_samples(samples: ArrayLike) -> Samples:
    array = np.asarray(samples)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind != "f" and array.dtype != np.int16:
        raise AudioError(
            f"samples must be floats or int16, not {array.dtype}: for bytes, use numpy.frombuffer"
        )
    if array.ndim != 1:
        raise AudioError(f"samples must be one channel, not an array of shape {array.shape}")
    if array.dtype == np.int16:
        return array.astype(np.float32) / np.float32(32768)
    if not float(np.abs(array).max(initial=0)) <= _MAX_MAGNITUDE:
        raise AudioError("the audio has NaN, infinite or absurdly large samples")
    # A copy, because audio callbacks reuse their buffers.
    return array.astype(np.float32)
