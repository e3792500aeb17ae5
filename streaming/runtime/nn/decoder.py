"""The pre-norm Transformer decoder that Whisper and WeNet share, run over trees of hypotheses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.branches import Branch, Extension, Scores
from draftline.streaming.runtime.nn.rows import groups, pack, row_slices
from draftline.streaming.runtime.nn.weights import LayerNorm, Linear, Weights
from draftline.streaming.runtime.threads import spread

# A row of the output layer is as long as the vocabulary, so few of them fit in the CPU's cache.
_HEAD_ROWS = 32


@dataclass(frozen=True, slots=True)
class Projections:
    """One attention's weights."""

    norm: LayerNorm
    query: Linear
    key: Linear
    value: Linear
    out: Linear


@dataclass(frozen=True, slots=True)
class FeedForward:
    norm: LayerNorm
    up: Linear
    activation: Callable[[Tensor], Tensor]
    down: Linear

    def __call__(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(self.norm(x))))


class DecoderLayer:
    """The row-wise stretches before, between and after a layer's two attentions."""

    def __init__(
        self, weights: Weights, name: str, own: Projections, cross: Projections, feed_forward: FeedForward
    ) -> None:
        def project(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            x = own.norm(x)
            return own.query(x), own.key(x), own.value(x)

        def cross_query(x: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
            x = x + own.out(mixed)
            return x, cross.query(cross.norm(x))

        def finish(x: Tensor, mixed: Tensor) -> Tensor:
            x = x + cross.out(mixed)
            return x + feed_forward(x)

        def project_audio(states: Tensor) -> tuple[Tensor, Tensor]:
            return cross.key(states), cross.value(states)

        fuse = weights.runtime.fuse
        self.project = fuse(project, weights.file, f"{name}.project")
        self.cross_query = fuse(cross_query, weights.file, f"{name}.cross_query")
        self.finish = fuse(finish, weights.file, f"{name}.finish")
        self.project_audio = fuse(project_audio, weights.file, f"{name}.project_audio")


class Context:
    """One segment inside a decoder: its audio's keys and values, and a slot for each token tried so far."""

    def __init__(self, layers: int, heads: int, dtype: torch.dtype, audio_dtype: torch.dtype) -> None:
        self.audio = [KVCache(heads, audio_dtype) for _ in range(layers)]
        self.frames = 0
        self.audio_bias: Tensor | None = None
        self.text = [KVCache(heads, dtype) for _ in range(layers)]
        self.slots = 0


class Decoder:
    def __init__(
        self,
        layers: Sequence[DecoderLayer],
        heads: int,
        embed: Callable[[Tensor, Tensor], Tensor],
        head: Callable[[Tensor], Tensor],
        weights: Weights,
    ) -> None:
        """`embed` maps tokens and positions to rows, and `head` maps rows to log-probabilities."""
        self.layers = layers
        self.heads = heads
        self._embed = embed
        self.head = head
        self._runtime = weights.runtime

    def new_context(self) -> Context:
        return Context(len(self.layers), self.heads, self._runtime.dtype, self._runtime.dtype)

    def add_audio(self, contexts: Sequence[Context], states: list[Tensor]) -> None:
        """Append [frames, width] encoder states to each context."""
        packed, spans = pack(states), row_slices([len(part) for part in states])

        def add_to_layer(index: int) -> None:
            keys, values = self.layers[index].project_audio(packed)
            for context, rows in zip(contexts, spans, strict=True):
                context.audio[index].write(context.frames, keys[rows], values[rows])

        spread(add_to_layer, range(len(self.layers)))
        for context, part in zip(contexts, states, strict=True):
            context.frames += len(part)

    def extend(self, extensions: list[Extension]) -> list[list[Scores]]:
        """One pass over every branch of every context. A context appears at most once."""
        return score_branches(self.head, self.transform(extensions), extensions)

    def transform(self, extensions: list[Extension], audio_queries: list[Tensor] | None = None) -> Tensor:
        """The last layer's row for each new token. Each layer adds its queries to `audio_queries`."""
        contexts: list[Context] = [extension.context for extension in extensions]
        branches = [branch for extension in extensions for branch in extension.branches]
        device, dtype = self._runtime.device, self._runtime.dtype
        masks = [ancestry(each.context.slots, each.branches).to(device, dtype) for each in extensions]
        spans = row_slices([len(mask) for mask in masks])
        tokens = [token for branch in branches for token in branch.tokens]
        positions = [len(branch.path) + i for branch in branches for i in range(len(branch.tokens))]
        x = self._embed(*torch.tensor([tokens, positions], device=device))

        for index, layer in enumerate(self.layers):
            queries, keys, values = layer.project(x)
            mixed = []
            for context, rows, mask in zip(contexts, spans, masks, strict=True):
                context.text[index].write(context.slots, keys[rows], values[rows])
                mixed.append(context.text[index].attend(queries[rows], mask.shape[1], bias=mask))
            x, queries = layer.cross_query(x, pack(mixed))
            if audio_queries is not None:
                audio_queries.append(queries)
            mixed = [
                context.audio[index].attend(queries[rows], context.frames, bias=context.audio_bias)
                for context, rows in zip(contexts, spans, strict=True)
            ]
            x = layer.finish(x, pack(mixed))
        return x


def ancestry(slots: int, branches: Sequence[Branch]) -> Tensor:
    """[new tokens, slots]: 0 where a new token may see a slot, which is along its own path."""
    spans = row_slices([len(branch.tokens) for branch in branches])
    mask = np.full((spans[-1].stop, slots + spans[-1].stop), -np.inf, np.float32)
    for branch, rows in zip(branches, spans, strict=True):
        mask[rows, list(branch.path)] = 0
        for row in range(rows.start, rows.stop):
            mask[row, slots + rows.start : slots + row + 1] = 0
    return torch.from_numpy(mask)


def score_branches(
    head: Callable[[Tensor], Tensor], x: Tensor, extensions: list[Extension]
) -> list[list[Scores]]:
    """Scores from a pass's last rows `x`. It takes the new tokens' slots in each context."""
    branches = [branch for extension in extensions for branch in extension.branches]
    spans = row_slices([len(branch.tokens) for branch in branches])

    def score(group: list[int]) -> list[NDArray[np.float32]]:
        wanted = [row for i in group for row in range(spans[i].stop - branches[i].scored, spans[i].stop)]
        log_probs = head(x[wanted]).float().cpu().numpy()
        return [log_probs[rows] for rows in row_slices([branches[i].scored for i in group])]

    together = groups([branch.scored for branch in branches], _HEAD_ROWS, x.device)
    scores = chain.from_iterable(spread(score, together))
    results: list[list[Scores]] = []
    for extension in extensions:
        context = extension.context
        results.append([])
        for branch in extension.branches:
            slots = range(context.slots, context.slots + len(branch.tokens))
            context.slots = slots.stop
            results[-1].append(Scores((*branch.path, *slots), next(scores)))
    return results
