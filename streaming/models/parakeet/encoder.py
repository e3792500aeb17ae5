"""The FastConformer and its CTC head, over the packed rows of many streams."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from draftline.streaming.models.parakeet.attention import RelativeAttention, distances
from draftline.streaming.runtime import cache
from draftline.streaming.runtime.nn.conformer import ConformerBlock, pointwise, sinusoids
from draftline.streaming.runtime.nn.decoder import FeedForward
from draftline.streaming.runtime.nn.replay import replayed
from draftline.streaming.runtime.nn.rows import pack, row_slices
from draftline.streaming.runtime.nn.weights import Linear, Weights

TILE_ROWS = 256
# Converting reads every weight. This bounds how many are in memory at once.
_LAYERS_MAPPED = 6
_GRAPH_STEP = 32


class Memory(NamedTuple):
    """What the layers have of a stream's earlier frames."""

    attention: Tensor
    """[layers, frames, 2 x width] keys and values."""
    convolution: Tensor
    """[layers, frames, width]: the depthwise convolutions' inputs."""


class _Layer:
    def __init__(self, weights: Weights, name: str) -> None:
        block = _read_block(weights, name)
        fuse, file = weights.runtime.fuse, weights.file
        self.enter = fuse(block.before_attention, file, f"{name}.enter", tile_rows=TILE_ROWS)
        self.gate = fuse(block.before_convolution, file, f"{name}.gate", tile_rows=TILE_ROWS)
        self.leave = fuse(block.after_convolution, file, f"{name}.leave", tile_rows=TILE_ROWS)
        self.taps = weights[f"{name}.conv.depthwise_conv.weight"][:, 0].T.contiguous()
        u, v = (weights[f"{name}.self_attn.bias_{each}"] for each in "uv")
        self.attend = RelativeAttention(u, v, _distance_keys(weights, name, len(u)))


class FastConformer:
    def __init__(self, weights: Weights, reopen: Callable[[], Weights]) -> None:
        self._runtime = weights.runtime
        self._layers = []
        for index in range(weights.count("encoder.layers")):
            self._layers.append(_Layer(weights, f"encoder.layers.{index}"))
            if index % _LAYERS_MAPPED == _LAYERS_MAPPED - 1:
                weights.remap(reopen())
        head = pointwise(weights.linear("ctc_head", exact=True))
        self.labels, self._width = head.weight.shape
        self._head = weights.runtime.fuse(lambda x: torch.log_softmax(head(x), -1), weights.file, "head")
        self.reach = len(self._layers[0].taps) // 2
        self._graphs = replayed(self._transform_padded, self._runtime.device)

    def start(self) -> Memory:
        like, layers = self._layers[0].taps, len(self._layers)
        nothing = like.new_empty(layers, 0, 2 * self._width, dtype=self._runtime.bulk_dtype)
        return Memory(nothing, like.new_zeros(layers, self.reach, self._width))

    def __call__(
        self, x: Tensor, lengths: list[int], pasts: Sequence[Memory], keep: Sequence[bool]
    ) -> tuple[Tensor, Sequence[Memory | None]]:
        """Log-probabilities for each stream's next `lengths` rows of `x`.

        The streams that `keep` names also get their pasts back, with those rows added.
        """
        if x.is_cpu:
            return self._transform(x, lengths, pasts, keep)
        parts = map(self.in_few_shapes, x.split(lengths), pasts, keep, strict=True)
        log_probs, memories = zip(*parts, strict=True)
        return torch.cat(log_probs).cpu(), memories

    def in_few_shapes(self, x: Tensor, past: Memory, keep: bool) -> tuple[Tensor, Memory | None]:
        """One stream, padded before its past and after its rows."""
        remembered = past.attention.shape[1]
        before, after = -remembered % _GRAPH_STEP, -len(x) % _GRAPH_STEP
        padding = F.pad(x.new_zeros(remembered + len(x), dtype=torch.bool), (before, after), value=True)
        log_probs, attention, convolution = self._graphs(
            F.pad(x, (0, 0, 0, after)), padding, F.pad(past.attention, (0, 0, before, 0)), past.convolution
        )
        return log_probs[: len(x)], Memory(attention[:, before:], convolution) if keep else None

    def _transform_padded(self, x: Tensor, padding: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        log_probs, (memory,) = self._transform(x, [len(x)], [Memory(*past)], [True], padding)
        assert memory
        return log_probs, *memory

    def _transform(
        self,
        x: Tensor,
        lengths: list[int],
        pasts: Sequence[Memory],
        keep: Sequence[bool],
        padding: Tensor | None = None,
    ) -> tuple[Tensor, list[Memory | None]]:
        spans = row_slices(lengths)
        ahead = x.new_zeros(self.reach, self._width)
        memories: list[list[tuple[Tensor, Tensor]]] = [[] for _ in spans]
        for index, layer in enumerate(self._layers):
            x, projected = layer.enter(x)
            queries, new = (
                projected[:, : self._width],
                projected[:, self._width :].to(self._runtime.bulk_dtype),
            )
            seen = [
                torch.cat([past.attention[index], new[rows]]) for past, rows in zip(pasts, spans, strict=True)
            ]
            mixed = [
                layer.attend(queries[rows], memory, padding) for rows, memory in zip(spans, seen, strict=True)
            ]
            x, gated = layer.gate(x, pack(mixed))
            if padding is not None:
                gated.masked_fill_(padding[-len(x) :, None], 0)
            convolved = []
            for past, rows, memory, kept, wanted in zip(pasts, spans, seen, memories, keep, strict=True):
                inputs = torch.cat([past.convolution[index], gated[rows], ahead])
                convolved.append(_depthwise(inputs, layer.taps))
                if wanted:
                    kept.append((memory, inputs))
            x = layer.leave(x, pack(convolved))
        stacked = [Memory(*map(torch.stack, zip(*kept, strict=True))) if kept else None for kept in memories]
        return self._head(x).float(), stacked


def _depthwise(x: Tensor, taps: Tensor) -> Tensor:
    rows = len(x) - len(taps) + 1
    first, *rest = taps
    total: Tensor = x[:rows] * first
    for offset, tap in enumerate(rest, 1):
        total.addcmul_(x[offset : offset + rows], tap)
    return total


def _read_block(weights: Weights, name: str) -> ConformerBlock:
    def feed_forward(number: int) -> FeedForward:
        up, down = (weights.linear(f"{name}.feed_forward{number}.linear{i}") for i in (1, 2))
        return FeedForward(weights.norm(f"{name}.norm_feed_forward{number}"), up, F.silu, down)

    *projections, out = (weights.linear(f"{name}.self_attn.{part}_proj") for part in "qkvo")
    up, down = (pointwise(weights.linear(f"{name}.conv.pointwise_conv{i}")) for i in (1, 2))
    biases = (None, None) if up.bias is None else up.bias.chunk(2)
    value, gate = map(Linear, up.weight.chunk(2), biases, strict=True)
    bias, norm = weights.linear(f"{name}.conv.depthwise_conv").bias, weights.batch_norm(f"{name}.conv.norm")
    return ConformerBlock(
        first_half=feed_forward(1),
        attention_norm=weights.norm(f"{name}.norm_self_att"),
        # Joining the weights instead would read them at every load.
        project=lambda x: torch.cat([each(x) for each in projections], 1),
        attention_out=out,
        convolution_norm=weights.norm(f"{name}.norm_conv"),
        up=lambda x: value(x) * torch.sigmoid(gate(x)),
        after_taps=lambda x: F.silu(norm(x if bias is None else x + bias)),
        down=down,
        second_half=feed_forward(2),
        final_norm=weights.norm(f"{name}.norm_out"),
    )


def _distance_keys(weights: Weights, name: str, heads: int) -> Tensor:
    """[heads, distances, size]. They depend on the weights alone."""
    project, runtime = weights.linear(f"{name}.self_attn.relative_k_proj"), weights.runtime

    def save(target: Path) -> None:
        keys = project(sinusoids(distances(), project.weight.shape[1]).to(project.weight))
        by_head = keys.view(len(keys), heads, -1).transpose(0, 1)
        save_file({"keys": by_head.to(runtime.bulk_dtype).contiguous()}, target)

    file = cache.derived(weights.file, f"{name}.distances.{runtime.bulk_dtype}.safetensors", save)
    return load_file(file, str(runtime.device))["keys"]
