"""The causal Conformer and its CTC head, over the packed rows of many streams.

WeNet scores a key by (q + u)·k + (q + v)·p, where p projects the key's absolute position. That equals
(q + u)·(k + p) + (v - u)·p: plain attention over keys cached as k + p, with a bias for each key.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.models.wenet.config import Config
from draftline.streaming.models.wenet.layers import (
    ACTIVATIONS,
    fuse_by_stream,
    position_table,
    read_attention,
    read_feed_forward,
)
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.conformer import ConformerBlock, pointwise
from draftline.streaming.runtime.nn.decoder import FeedForward
from draftline.streaming.runtime.nn.rows import pack, row_slices
from draftline.streaming.runtime.nn.weights import Linear, Weights


@dataclass(slots=True)
class History:
    """What the encoder remembers of one segment."""

    attention: list[KVCache]
    convolution: Tensor
    """[layers, kernel - 1, width]: each depthwise convolution's latest inputs."""
    left_frames: int
    frames: int = 0


class _Layer:
    def __init__(self, weights: Weights, name: str, config: Config) -> None:
        eps, activation = config.encoder_eps, config.encoder_activation
        attention = read_attention(weights, f"{name}.self_attn", f"{name}.norm_mha", eps)
        u, v = weights[f"{name}.self_attn.pos_bias_u"], weights[f"{name}.self_attn.pos_bias_v"]
        query = Linear(attention.query.weight, _bias(attention.query) + u.flatten())
        self.position = weights.linear(f"{name}.self_attn.linear_pos")
        self.heads, size = u.shape
        by_head = self.position.weight.view(self.heads, size, -1)
        self.key_bias_weight = torch.einsum("hs,hsw->hw", v - u, by_head) / math.sqrt(size)

        module = f"{name}.conv_module"
        up, down = (pointwise(weights.linear(f"{module}.pointwise_conv{i}")) for i in (1, 2))
        depthwise = weights.linear(f"{module}.depthwise_conv")
        # WeNet pads with zeros before the gated product, and we remember what comes after it.
        self.padding = F.glu(_bias(up))
        self.taps = depthwise.weight[:, 0].T.contiguous()
        read_norm = weights.batch_norm if f"{module}.norm.running_mean" in weights else weights.norm
        norm, taps_bias = read_norm(f"{module}.norm", config.convolution_eps), _bias(depthwise)

        def feed_forward(suffix: str) -> FeedForward:
            names = f"{name}.feed_forward{suffix}", f"{name}.norm_ff{suffix}"
            return read_feed_forward(weights, *names, eps, activation)

        self.block = ConformerBlock(
            first_half=feed_forward("_macaron"),
            attention_norm=attention.norm,
            project=_side_by_side([query, attention.key, attention.value]),
            attention_out=attention.out,
            convolution_norm=weights.norm(f"{name}.norm_conv", eps),
            up=up,
            after_taps=lambda x: ACTIVATIONS[activation](norm(x + taps_bias)),
            down=down,
            second_half=feed_forward(""),
            final_norm=weights.norm(f"{name}.norm_final", eps),
        )


class Conformer:
    def __init__(self, weights: Weights, config: Config) -> None:
        count = max(1, weights.count("encoder.encoders"))
        layers = [_Layer(weights, f"encoder.encoders.{index}", config) for index in range(count)]
        norm, ctc = weights.norm("encoder.after_norm", config.encoder_eps), weights.linear("ctc.ctc_lo")
        self._runtime = weights.runtime
        self._heads = layers[0].heads
        self._positions = position_table(len(norm.weight), weights)
        self._key_biases = torch.stack([layer.key_bias_weight for layer in layers]) @ self._positions.T
        self._taps = [layer.taps for layer in layers]
        self._kernel = len(layers[0].taps)
        self._padding = torch.stack([layer.padding.expand(self._kernel - 1, -1) for layer in layers])

        def leave(index: int) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
            """From a layer's convolution to the next layer's attention, or to the outputs."""

            def block(x: Tensor, convolved: Tensor) -> tuple[Tensor, Tensor]:
                x = layers[index].block.after_convolution(x, convolved)
                if index + 1 < count:
                    return layers[index + 1].block.before_attention(x)
                states = norm(x)
                return states, torch.log_softmax(ctc(states), -1)

            return block

        # A converted block is found again by its name, which must hold the settings that shaped it.
        name = f"encoder-{config.encoder_activation}-{config.encoder_eps}-{config.convolution_eps}"
        position = _side_by_side([layer.position for layer in layers])

        def place(sinusoid: Tensor) -> Tensor:
            return position(sinusoid)

        self._place = weights.runtime.fuse(place, weights.file, "encoder.positions")
        self._enter = fuse_by_stream(weights, layers[0].block.before_attention, f"{name}.enter")
        self._gate = [
            fuse_by_stream(weights, layers[i].block.before_convolution, f"{name}.{i}.gate")
            for i in range(count)
        ]
        self._leave = [fuse_by_stream(weights, leave(i), f"{name}.{i}.leave") for i in range(count)]

    def start(self, left_frames: int) -> History:
        return History(
            [KVCache(self._heads, self._runtime.dtype) for _ in self._taps], self._padding, left_frames
        )

    def __call__(
        self, x: Tensor, lengths: list[int], histories: Sequence[History]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """States and CTC log-probabilities for each stream's next `lengths` rows of `x`.

        Also returns the streams' next `History.convolution`, stacked. No history advances here.
        """
        spans = row_slices(lengths)
        ends = [history.frames + length for history, length in zip(histories, lengths, strict=True)]
        starts = [0 if h.left_frames < 0 else max(0, h.frames - h.left_frames) for h in histories]
        positions = pack([self._positions[h.frames : end] for h, end in zip(histories, ends, strict=True)])
        biases = [self._key_biases[:, None, :, None, a:b].unbind() for a, b in zip(starts, ends, strict=True)]
        remembered = torch.cat([history.convolution for history in histories], 1).unbind()
        windows, latest = self._convolution_rows(spans)
        memories = []

        places = self._place(positions).chunk(len(self._taps), 1)
        outputs = self._enter(lengths, x)
        for index, taps in enumerate(self._taps):
            x, projected = outputs
            queries, keys, values = projected.chunk(3, 1)
            keys += places[index]
            mixed = []
            for history, rows, start, end, bias in zip(histories, spans, starts, ends, biases, strict=True):
                cache = history.attention[index]
                cache.write(history.frames, keys[rows], values[rows])
                mixed.append(cache.attend(queries[rows], end, start=start, bias=bias[index]))
            x, ungated = self._gate[index](lengths, x, pack(mixed))
            joined = torch.cat([F.glu(ungated), remembered[index]])
            memories.append(joined.index_select(0, latest))
            convolved = joined.index_select(0, windows).view(-1, *taps.shape).mul_(taps).sum(1)
            outputs = self._leave[index](lengths, x, convolved)
        states, log_probs = outputs
        return states, log_probs, torch.stack(memories).view(len(memories), len(histories), -1, x.shape[1])

    def _convolution_rows(self, spans: list[slice]) -> tuple[Tensor, Tensor]:
        """Indexes into the new rows followed by the remembered ones: each row's window, and what to keep."""
        past = self._kernel - 1
        windows, latest = [], []
        for stream, rows in enumerate(spans):
            old = spans[-1].stop + stream * past + np.arange(past)
            timeline = np.concatenate([old, np.arange(rows.start, rows.stop)])
            count = rows.stop - rows.start
            windows.append(timeline[np.arange(count)[:, None] + np.arange(self._kernel)].ravel())
            latest.append(timeline[count:])
        first, second = (
            torch.as_tensor(np.concatenate(x), device=self._runtime.device) for x in (windows, latest)
        )
        return first, second


def _bias(linear: Linear) -> Tensor:
    return linear.weight.new_zeros(len(linear.weight)) if linear.bias is None else linear.bias


def _side_by_side(linears: list[Linear]) -> Linear:
    """One product for several that read the same rows. On a chunk, each costs more to start than to run."""
    return Linear(torch.cat([linear.weight for linear in linears]), torch.cat([*map(_bias, linears)]))
