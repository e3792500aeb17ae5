"""Whisper's encoder, without the cost of its 30 s of padding.

Only the speech and a little silence are encoded. The other positions are constants, recorded once from padded
runs on short speech: each layer's keys and values, and the output. Neighbouring constants are alike, so one
stands for several, with the log of their number added to its attention logit.
"""

import math
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from draftline.streaming.assets import SPEECH
from draftline.streaming.models.whisper.features import FRAME_SAMPLES, SAMPLE_RATE, LogMel
from draftline.streaming.runtime import cache
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.convolution import Convolution
from draftline.streaming.runtime.nn.decoder import FeedForward
from draftline.streaming.runtime.nn.encoder import TILE_ROWS, EncoderLayer, hugging_face_attention
from draftline.streaming.runtime.nn.rows import groups, pack, row_slices
from draftline.streaming.runtime.nn.weights import Weights

_SILENCE_FRAMES = 40
_THINNING = 8
_CLIP_SAMPLES = 2 * SAMPLE_RATE

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, slots=True)
class Encoding:
    states: Tensor
    """[encoded frames + constants, width]"""
    bias: Tensor
    """What attention adds to each state's logit."""


def feed_forward(weights: Weights, prefix: str) -> FeedForward:
    norm = weights.norm(f"{prefix}.final_layer_norm")
    return FeedForward(norm, weights.linear(f"{prefix}.fc1"), F.gelu, weights.linear(f"{prefix}.fc2"))


class WhisperEncoder:
    def __init__(self, weights: Weights, heads: int) -> None:
        runtime = self._runtime = weights.runtime
        self._heads = heads
        self.log_mel = LogMel(weights["model.encoder.conv1.weight"].shape[1], runtime.device)
        self._positions = weights["model.encoder.embed_positions.weight"]
        self._first = Convolution(weights, "model.encoder.conv1", 1, F.gelu, exact=True)
        self._second = Convolution(weights, "model.encoder.conv2", 2, F.gelu)
        self._layers = []
        for index in range(weights.count("model.encoder.layers")):
            prefix = f"model.encoder.layers.{index}"
            attention = hugging_face_attention(
                weights, f"{prefix}.self_attn", f"{prefix}.self_attn_layer_norm"
            )
            self._layers.append(
                EncoderLayer(weights, prefix, attention, feed_forward(weights, prefix), pre_norm=True)
            )
        self._norm = weights.norm("model.encoder.layer_norm")

        name = f"padding.{runtime.device.type}.{runtime.int8_limit}.{runtime.dtype.itemsize}.safetensors"
        padding = load_file(cache.derived(weights.file, name, self._record_padding), str(runtime.device))
        self._padding_keys, self._padding_values = padding["keys"], padding["values"]
        self._padding_states = padding["states"]

    def __call__(self, audio: list[Tensor]) -> list[Encoding]:
        frames = [self._frames(len(samples)) for samples in audio]
        together = groups(frames, 2 * TILE_ROWS, self._runtime.device)
        return [encoding for group in together for encoding in self._encode([audio[i] for i in group])]

    def _encode(self, audio: list[Tensor]) -> list[Encoding]:
        frames = [self._frames(len(samples)) for samples in audio]
        spans, biases = row_slices(frames), [self._bias(count) for count in frames]

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            mixed = []
            for rows, count, bias in zip(spans, frames, biases, strict=True):
                memory = KVCache(self._heads, self._runtime.bulk_dtype, len(bias))
                memory.write(0, keys[rows], values[rows])
                if len(bias) > count:
                    tail = (layer, slice(count // _THINNING, None))
                    memory.write(count, self._padding_keys[tail], self._padding_values[tail])
                mixed.append(memory.attend(queries[rows], len(bias), bias=bias))
            return pack(mixed)

        states = self.transform(list(map(self.log_mel, audio, frames, strict=True)), attend)
        return [
            Encoding(torch.cat([states[rows], self._padding_states[count // _THINNING :]]), bias)
            for rows, count, bias in zip(spans, frames, biases, strict=True)
        ]

    def _frames(self, samples: int) -> int:
        frames = math.ceil((samples / FRAME_SAMPLES + _SILENCE_FRAMES) / _THINNING) * _THINNING
        return min(frames, len(self._positions))

    def _bias(self, frames: int) -> Tensor:
        constants = len(self._padding_states) - frames // _THINNING
        return F.pad(self._positions.new_zeros(frames), (0, constants), value=math.log(_THINNING))

    def transform(self, mels: list[Tensor], attend: Attend) -> Tensor:
        """Packed [frames, width] states. `attend(layer, queries, keys, values)` mixes the packed rows."""
        inputs = []
        for mel in mels:
            x = self._first(F.pad(mel.to(self._runtime.dtype), (0, 0, 1, 1)))
            x = self._second(F.pad(x, (0, 0, 1, 1)))
            inputs.append(x + self._positions[: len(x)])
        x = pack(inputs)
        for index, layer in enumerate(self._layers):
            x = layer.finish(x, attend(index, *layer.project(x)))
        return self._norm(x)

    def _record_padding(self, target: Path) -> None:
        with wave.open(str(SPEECH)) as recording:
            speech = np.frombuffer(recording.readframes(recording.getnframes()), "<i2") / np.float32(32768)
        clips = torch.from_numpy(speech).to(self._runtime.device).split(_CLIP_SAMPLES)
        total = len(self._positions)
        kept = slice(_THINNING // 2, total - total % _THINNING, _THINNING)
        recorded: dict[str, list[Tensor]] = {"keys": [], "values": [], "states": []}

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            recorded["keys"].append(keys[kept].clone())
            recorded["values"].append(values[kept].clone())
            memory = KVCache(self._heads, self._runtime.bulk_dtype)
            memory.write(0, keys, values)
            return memory.attend(queries, total)

        for clip in clips:
            recorded["states"].append(self.transform([self.log_mel(clip, total)], attend)[kept])
        means = {
            name: torch.stack(parts).unflatten(0, (len(clips), -1)).mean(0)
            for name, parts in recorded.items()
        }
        save_file({**means, "states": means["states"][0]}, target)
