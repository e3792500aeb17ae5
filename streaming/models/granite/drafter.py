"""Granite's Conformer and its CTC head.

Attention stays within blocks, but each layer's convolution reaches into the next block, so no frame is
settled before its segment ends. Live chunks are therefore previews, for which each block is encoded alone,
and the last chunk encodes the whole segment once.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from draftline.streaming.models.family import Chunk, Frames, Samples
from draftline.streaming.models.granite.bridge import CODE_POINTS
from draftline.streaming.models.granite.features import FRAME_SAMPLES, SAMPLE_RATE, StackedLogMel
from draftline.streaming.options import Options

# Each preview encodes the open block again.
_MOST_PREVIEWS_PER_BLOCK = 8
_FLATTENING = 1e-3


@dataclass(slots=True)
class _State:
    samples: Samples
    blocks: tuple[Tensor, ...] = ()
    """The previews of the blocks that are full."""


class GraniteDrafter:
    sample_rate = SAMPLE_RATE
    frame_samples = FRAME_SAMPLES
    blank = 0
    word_margins_s = (0.04, 0.04)

    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder
        self._block_frames: int = encoder.config.context_size
        self._features = StackedLogMel(encoder.config.input_dim, encoder.device)
        for layer in encoder.layers:
            layer.attn = _BlockAttention(layer.attn)

    def start(self, options: Options) -> _State:
        return _State(np.empty(0, np.float32))

    def samples_needed(self, chunks: int, options: Options) -> int:
        frames = max(options.chunk_frames, self._block_frames // _MOST_PREVIEWS_PER_BLOCK)
        return chunks * frames * FRAME_SAMPLES

    def encode(self, chunks: list[Chunk]) -> list[Frames]:
        # The encoder takes no padding mask, so segments padded into one batch would hear their padding.
        states = [replace(c.state, samples=np.concatenate([c.state.samples, c.samples])) for c in chunks]
        frames = [
            self._whole(state.samples) if chunk.last else self._preview(state)
            for chunk, state in zip(chunks, states, strict=True)
        ]
        for chunk, state in zip(chunks, states, strict=True):
            chunk.state.samples, chunk.state.blocks = state.samples, state.blocks
        return frames

    def _preview(self, state: _State) -> Frames:
        size = self._block_frames * FRAME_SAMPLES
        starts = range(len(state.blocks) * size, len(state.samples), size)
        blocks = (*state.blocks, *(self._whole(state.samples[at : at + size]).log_probs for at in starts))
        state.blocks = blocks[: len(state.samples) // size]
        return Frames(torch.cat(blocks), settled=0)

    def _whole(self, samples: Samples) -> Frames:
        encoder = self.encoder
        features = self._features(torch.from_numpy(samples).to(encoder.device))
        if not len(features):
            return Frames(torch.empty(0, encoder.config.output_dim), settled=0)
        states = encoder(features[None].to(encoder.dtype)).last_hidden_state[0]
        logits = encoder.out(states).float()
        # A frame of Katakana gives no text. Made as doubtful as a frame can be, it is left to the LLM.
        logits = torch.where(logits.argmax(1, keepdim=True) < CODE_POINTS, logits, logits * _FLATTENING)
        return Frames(logits.log_softmax(1).cpu(), len(states), states)


class _BlockAttention(nn.Module):
    """The encoder's attention, on its own weights.

    The original switches torch's attention kernels for the whole process while it runs, which is not safe
    beside other threads. It also pads the last block to full size.
    """

    def __init__(self, weights: Any) -> None:
        super().__init__()
        self._weights = weights

    def forward(self, x: Tensor, attention_dists: Tensor) -> Tensor:
        """`x` is [1, frames, width]. `attention_dists` holds relative positions, [block, block]."""
        weights = self._weights
        x = weights.pre_norm(x[0])
        projected = (weights.to_q(x) * weights.scale, *weights.to_kv(x).chunk(2, 1))
        by_head = (part.unflatten(1, (weights.num_heads, -1)).transpose(0, 1) for part in projected)
        blocks = (part.split(weights.context_size, 1) for part in by_head)
        mixed = []
        for queries, keys, values in zip(*blocks, strict=True):
            heads, rows, _ = queries.shape
            distances = attention_dists[:rows, :rows].expand(heads, -1, -1)
            by_distance = (queries @ weights.rel_pos_emb.weight.T).gather(2, distances)
            attention = ((queries @ keys.mT).float() + by_distance).softmax(2)
            mixed.append(attention.to(values.dtype) @ values)
        output: Tensor = weights.to_out(torch.cat(mixed, 1).transpose(0, 1).flatten(1))
        return output[None]
