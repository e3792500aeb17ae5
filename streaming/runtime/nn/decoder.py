"""The pre-norm Transformer decoder that Whisper and WeNet share, run over trees of hypotheses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.branches import Branch, Extension, Scores
from draftline.streaming.runtime.nn.replay import power_of_two, replayed
from draftline.streaming.runtime.nn.rows import groups, pack, row_slices
from draftline.streaming.runtime.nn.weights import LayerNorm, Linear, Weights
from draftline.streaming.runtime.threads import spread

# A row of the output layer is as long as the vocabulary, so few of them fit in the CPU's cache.
_HEAD_ROWS = 32
_FEWEST_GRAPH_ROWS = 32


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
        self._graphs = replayed(self._transform_padded, weights.runtime.device)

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
        return score_branches(self.head, self.transform(extensions)[0], extensions)

    def transform(self, extensions: list[Extension]) -> tuple[Tensor, Sequence[Tensor]]:
        """The last layer's row for each new token, and each layer's queries to the audio."""
        contexts: list[Context] = [extension.context for extension in extensions]
        branches = [branch for extension in extensions for branch in extension.branches]
        device, dtype = self._runtime.device, self._runtime.dtype
        masks = [ancestry(each.context.slots, each.branches).to(device, dtype) for each in extensions]
        tokens = [token for branch in branches for token in branch.tokens]
        positions = [len(branch.path) + i for branch in branches for i in range(len(branch.tokens))]
        x = self._embed(*torch.tensor([tokens, positions], device=device))
        if x.is_cpu:
            return self._transform(x, contexts, masks)
        parts = map(self.in_few_shapes, x.split([*map(len, masks)]), contexts, masks, strict=True)
        rows, queries = zip(*parts, strict=True)
        return torch.cat(rows), torch.cat(queries, 1).unbind()

    def in_few_shapes(self, x: Tensor, context: Context, mask: Tensor) -> tuple[Tensor, Tensor]:
        """One context, with padded rows and all the room in its caches. The masks hide what is spare."""
        rows, slots, room = len(x), context.slots, context.text[0].keys.shape[1]
        padded = power_of_two(max(rows, _FEWEST_GRAPH_ROWS))
        wide = mask.new_zeros(padded, room + padded)
        wide[:rows] = -torch.inf
        wide[:rows, :slots], wide[:rows, room : room + rows] = mask[:, :slots], mask[:, slots:]
        bias = x.new_zeros(context.frames) if context.audio_bias is None else context.audio_bias
        bias = F.pad(bias, (0, context.audio[0].keys.shape[1] - context.frames), value=-torch.inf)
        caches = [part for cache in context.audio + context.text for part in (cache.keys, cache.values)]
        x, queries, keys, values = self._graphs(F.pad(x, (0, 0, 0, padded - rows)), wide, bias, *caches)
        for cache, *new in zip(context.text, keys[:, :rows], values[:, :rows], strict=True):
            cache.write(slots, *new)
        return x[:rows], queries[:, :rows]

    def _transform_padded(self, x: Tensor, mask: Tensor, bias: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        """Its last two results are each layer's new keys and values."""
        full = self.new_context()
        for cache, keys, values in zip(full.audio + full.text, caches[::2], caches[1::2], strict=True):
            cache.keys, cache.values = keys, values
        full.frames, full.audio_bias, full.slots = len(bias), bias, mask.shape[1] - len(x)
        x, queries = self._transform(x, [full], [mask])
        new_keys, new_values = zip(*(cache.read(full.slots, len(x)) for cache in full.text), strict=True)
        return x, torch.stack(queries), torch.stack(new_keys), torch.stack(new_values)

    def _transform(
        self, x: Tensor, contexts: list[Context], masks: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        spans, audio_queries = row_slices([*map(len, masks)]), []
        for index, layer in enumerate(self.layers):
            queries, keys, values = layer.project(x)
            mixed = []
            for context, rows, mask in zip(contexts, spans, masks, strict=True):
                context.text[index].write(context.slots, keys[rows], values[rows])
                mixed.append(context.text[index].attend(queries[rows], mask.shape[1], bias=mask))
            x, queries = layer.cross_query(x, pack(mixed))
            audio_queries.append(queries)
            mixed = [
                context.audio[index].attend(queries[rows], context.frames, bias=context.audio_bias)
                for context, rows in zip(contexts, spans, strict=True)
            ]
            x = layer.finish(x, pack(mixed))
        return x, audio_queries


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
