"""A caller's audio, as the server takes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from draftline.frontends.wire.messages import AddVoice
from draftline.streaming.errors import AudioError
from draftline.streaming.options import voice_name

Voices = Mapping[str, tuple[ArrayLike, int]]
"""For each name, a mono recording and its sample rate."""
VOICE_RATE = 16_000
VOICE_S = 30
"""The server uses no more."""


def checked(audio: ArrayLike) -> NDArray[Any]:
    samples = np.asarray(audio)
    if samples.dtype != np.int16 and samples.dtype.kind != "f":
        raise AudioError(
            f"samples must be floats or int16, not {samples.dtype}: for bytes, use numpy.frombuffer"
        )
    return samples


def as_floats(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Always a copy, since the caller may fill its buffer again."""
    floats = samples.astype("<f4")
    if samples.dtype == np.int16:
        floats /= 32768
    return floats


def voice_message(name: str, audio: ArrayLike, sample_rate: int) -> AddVoice:
    samples = checked(audio)
    if samples.ndim != 1 or sample_rate <= 0:
        raise AudioError(f"the recording of {name!r} must be mono, with a sample rate above 0")
    floats = soxr.resample(as_floats(samples[: VOICE_S * sample_rate]), sample_rate, VOICE_RATE)
    integers = np.clip(np.round(floats * 32768), -32768, 32767).astype("<i2")
    return AddVoice(voice_name(name), integers.tobytes(), VOICE_RATE)
