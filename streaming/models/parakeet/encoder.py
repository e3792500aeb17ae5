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
from draftline.streaming.runtime.nn.rows import pack, row_slices
from draftline.streaming.runtime.nn.weights import Linear, Weights

TILE_ROWS = 256
# Converting reads every weight. This bounds how many are in memory at once.
_LAYERS_MAPPED = 6


class Memory(NamedTuple):
    """What one layer has of a stream's earlier frames."""

    attention: Tensor
    """[frames, 2 x width] keys and values."""
    convolution: Tensor
    """The depthwise convolution's inputs."""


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

    def start(self) -> list[Memory]:
        like = self._layers[0].taps
        nothing = like.new_empty(0, 2 * self._width, dtype=self._runtime.bulk_dtype)
        return [Memory(nothing, like.new_zeros(self.reach, self._width))] * len(self._layers)

    def __call__(
        self, x: Tensor, lengths: list[int], pasts: Sequence[Sequence[Memory]], keep: Sequence[bool]
    ) -> tuple[Tensor, list[list[Memory]]]:
        """Log-probabilities for each stream's next `lengths` rows of `x`.

        The streams that `keep` names also get their pasts back, with those rows added.
        """
        spans = row_slices(lengths)
        ahead = x.new_zeros(self.reach, self._width)
        memories: list[list[Memory]] = [[] for _ in spans]
        for index, layer in enumerate(self._layers):
            x, projected = layer.enter(x)
            queries, new = (
                projected[:, : self._width],
                projected[:, self._width :].to(self._runtime.bulk_dtype),
            )
            seen = [
                torch.cat([past[index].attention, new[rows]]) for past, rows in zip(pasts, spans, strict=True)
            ]
            mixed = [layer.attend(queries[rows], memory) for rows, memory in zip(spans, seen, strict=True)]
            x, gated = layer.gate(x, pack(mixed))
            convolved = []
            for past, rows, memory, kept, wanted in zip(pasts, spans, seen, memories, keep, strict=True):
                inputs = torch.cat([past[index].convolution, gated[rows], ahead])
                convolved.append(_depthwise(inputs, layer.taps))
                if wanted:
                    kept.append(Memory(memory, inputs))
            x = layer.leave(x, pack(convolved))
        return self._head(x).float().cpu(), memories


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
