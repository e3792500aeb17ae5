"""Raw audio bytes to samples, wherever the messages happen to be cut."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.wire.terms import ServerError

SAMPLE_RATES = range(8000, 192_001)
MAX_CHANNELS = 32
WILD_SHARE = 0.01
"""Of floats that are NaN or huge. Integers that are read as floats give far more, and a glitch fewer."""
_CONTAINERS = {b"OggS": "Ogg", b"fLaC": "FLAC", b"\x1a\x45\xdf\xa3": "WebM"}


def _g711_tables() -> tuple[Samples, Samples]:
    """The value of each byte in mu-law and in A-law, by ITU-T G.711."""
    mu, a = np.arange(256) ^ 0xFF, np.arange(256) ^ 0x55
    mu_size = ((((mu & 15) << 3) + 132) << ((mu >> 4) & 7)) - 132
    a_exponent, a_mantissa = (a >> 4) & 7, ((a & 15) << 4) + 8
    a_size = np.where(a_exponent, ((a_mantissa + 256) << a_exponent) >> 1, a_mantissa)
    mu_law, a_law = np.where(mu & 128, -mu_size, mu_size), np.where(a & 128, a_size, -a_size)
    return (mu_law / 32768).astype(np.float32), (a_law / 32768).astype(np.float32)


_TABLES = dict(zip(("mulaw", "alaw"), _g711_tables(), strict=True))
ENCODINGS = {"s16le": "<i2", "f32le": "<f4", "mulaw": "u1", "alaw": "u1"}


@dataclass(slots=True)
class Pcm:
    encoding: str
    sample_rate: int
    channels: int = 1
    _spare: bytes = b""
    _begun: bool = False

    def __post_init__(self) -> None:
        if self.encoding not in ENCODINGS:
            raise ServerError("bad_option", f"encoding must be one of {', '.join(ENCODINGS)}")
        if self.sample_rate not in SAMPLE_RATES:
            raise ServerError(
                "bad_option", f"sample_rate must be from {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]}"
            )
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise ServerError("bad_option", f"a stream has 1 to {MAX_CHANNELS} channels")

    @property
    def bytes_per_s(self) -> int:
        return np.dtype(ENCODINGS[self.encoding]).itemsize * self.channels * self.sample_rate

    def decode(self, data: bytes) -> Iterator[Samples]:
        """Blocks of [samples, channels], a second at most. A part of a sample waits for the next call."""
        dtype = np.dtype(ENCODINGS[self.encoding])
        if data and not self._begun:
            self._begun = True
            self._check_raw(data)
        data = self._spare + data
        frames = len(data) // (dtype.itemsize * self.channels)
        raw = np.frombuffer(data, dtype, frames * self.channels).reshape(frames, self.channels)
        self._spare = data[raw.nbytes :]
        for first in range(0, frames, self.sample_rate):
            block = raw[first : first + self.sample_rate]
            if self.encoding in _TABLES:
                yield _TABLES[self.encoding][block]
            elif self.encoding == "s16le":
                yield block.astype(np.float32) / np.float32(32768)
            else:
                yield _tamed(block)

    def _check_raw(self, first: bytes) -> None:
        """A file that is sent as raw audio would be heard as noise, and give no words and no error."""
        if name := _CONTAINERS.get(first[:4]):
            raise ServerError("bad_audio", f"the audio is {name}, not raw {self.encoding}")
        if first[:4] + first[8:16] == b"RIFFWAVEfmt " and len(first) >= 36:
            channels, rate, bits = struct.unpack_from("<HI6xH", first, 22)
            width = np.dtype(ENCODINGS[self.encoding]).itemsize
            # Many clients send a WAV as it is, whose header then only makes a click.
            if (channels, rate, bits) != (self.channels, self.sample_rate, 8 * width):
                raise ServerError(
                    "bad_audio",
                    f"the audio is a WAV of {channels} channel(s), {rate} Hz and {bits} bits, "
                    f"not raw {self.encoding} of {self.channels} and {self.sample_rate} Hz",
                )


def _tamed(block: Samples) -> Samples:
    sound = np.abs(block) < 2**16
    if block.size - np.count_nonzero(sound) > max(1, WILD_SHARE * block.size):
        raise ServerError("bad_audio", "the audio has NaN or huge samples: is it really 32-bit float?")
    return np.where(sound, block, np.float32(0))
