"""wav2vec2 as a streaming drafter.

Each chunk is encoded with the unsettled frames before it, against the cached keys and values of settled ones.
A frame is settled once it has been encoded with its look-ahead.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.models.family import Chunk, Frames
from draftline.streaming.models.hub import model_json, model_preprocessing, model_weights
from draftline.streaming.models.wav2vec2.features import FeatureEncoder, Moments
from draftline.streaming.models.wav2vec2.vocabulary import read_vocabulary
from draftline.streaming.options import WHOLE_SEGMENT, Options
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.convolution import grouped
from draftline.streaming.runtime.nn.decoder import FeedForward
from draftline.streaming.runtime.nn.encoder import TILE_ROWS, EncoderLayer, hugging_face_attention
from draftline.streaming.runtime.nn.rows import groups, pack, row_slices
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Linear, Weights
from draftline.streaming.runtime.threads import spread

# The first chunk waits for this many frames, so that its statistics are of speech as well as lead-in.
_FIRST_CHUNK_FRAMES = 32
_BLOCK_FRAMES = 128


@dataclass(frozen=True, slots=True)
class _Progress:
    samples: Tensor
    """Those that no frame has passed yet."""
    moments: Moments
    features: Tensor
    """The positional convolution's left context, then the unsettled frames."""
    cached: int
    """How many settled frames the caches hold."""


@dataclass(slots=True)
class _State:
    options: Options
    progress: _Progress
    caches: list[KVCache]


class Wav2Vec2:
    word_margins_s = (0.04, 0.04)

    def __init__(self, source: str, runtime: Runtime) -> None:
        config = model_json(source, "config.json")
        if (
            config.get("model_type") != "wav2vec2"
            or config.get("add_adapter")
            or config.get("adapter_attn_dim")
        ):
            raise ModelError(f"{source} cannot draft: use a wav2vec2 CTC model without adapters")
        if {config["hidden_act"], config["feat_extract_activation"]} != {"gelu"}:
            raise ModelError(f"{source} cannot draft: only GELU activations are supported")
        preprocessing = model_preprocessing(source)
        self.blank = read_vocabulary(source).blank
        weights = model_weights(source, runtime)
        if "lm_head.weight" not in weights:
            raise ModelError(f"{source} has no CTC head: use a model fine-tuned for recognition")

        self._runtime = runtime
        self._features = FeatureEncoder(weights, config, preprocessing.get("do_normalize", True))
        self.sample_rate: int = preprocessing.get("sampling_rate", 16_000)
        self.frame_samples = self._features.hop
        self._heads: int = config["num_attention_heads"]

        self._reach: int = config["num_conv_pos_embeddings"]
        self._positions = grouped(
            _positional_convolution(weights), config["num_conv_pos_embedding_groups"], runtime
        )
        pre_norm, eps = config["do_stable_layer_norm"], config["layer_norm_eps"]
        self._layers = [_layer(weights, i, pre_norm, eps) for i in range(config["num_hidden_layers"])]
        norm, head = weights.norm("wav2vec2.encoder.layer_norm", eps), weights.linear("lm_head", exact=True)
        self.labels = len(head.weight)

        def embed(x: Tensor, positions: Tensor) -> Tensor:
            x = x + F.gelu(positions)
            return x if pre_norm else norm(x)

        self._embed = runtime.fuse(embed, weights.file, "embed")
        self._head = runtime.fuse(
            lambda x: torch.log_softmax(head(norm(x) if pre_norm else x), -1), weights.file, "head"
        )
        weights.check_all_used(obsolete=("masked_spec_embed",))

    def start(self, options: Options) -> _State:
        runtime = self._runtime
        context = torch.zeros(
            self._reach // 2, self._features.width, dtype=runtime.dtype, device=runtime.device
        )
        progress = _Progress(torch.empty(0, device=runtime.device), Moments(), context, 0)
        return _State(options, progress, [self._new_cache() for _ in self._layers])

    def _new_cache(self) -> KVCache:
        return KVCache(self._heads, self._runtime.bulk_dtype)

    def samples_needed(self, chunks: int, options: Options) -> int:
        frames = (chunks - 1) * options.chunk_frames + max(options.chunk_frames, _FIRST_CHUNK_FRAMES)
        return (frames - 1) * self.frame_samples + self._features.window

    def encode(self, chunks: list[Chunk]) -> list[Frames]:
        progress = [self._hear(chunk) for chunk in chunks]
        lengths = [len(each.features) - self._reach // 2 for each in progress]
        log_probs: dict[int, Tensor] = {}
        for group in groups(lengths, 2 * TILE_ROWS, self._runtime.device):
            encoded = self._transform([chunks[i] for i in group], [progress[i] for i in group])
            log_probs.update(zip(group, encoded, strict=True))
        results = []
        for i, (chunk, heard, length) in enumerate(zip(chunks, progress, lengths, strict=True)):
            settled = length if chunk.last else max(0, length - chunk.state.options.lookahead_frames)
            cached, reach = heard.cached + settled, chunk.state.options.left_frames
            if reach >= 0 and not chunk.last:
                cached -= max([cache.forget(cached - reach) for cache in chunk.state.caches])
            chunk.state.progress = replace(heard, features=heard.features[settled:], cached=cached)
            results.append(Frames(log_probs.get(i, torch.empty(0, self.labels)), settled))
        return results

    def _hear(self, chunk: Chunk) -> _Progress:
        before: _Progress = chunk.state.progress
        samples = torch.cat([before.samples, torch.from_numpy(chunk.samples).to(self._runtime.device)])
        features, moments = self._features(samples, before.moments)
        rest = samples[len(features) * self.frame_samples :].clone()
        return _Progress(rest, moments, torch.cat([before.features, features]), before.cached)

    def _transform(self, chunks: list[Chunk], progress: list[_Progress]) -> list[Tensor]:
        """Each stream's [unsettled frames, labels] log-probabilities."""
        left, right = self._reach // 2, (self._reach - 1) // 2
        inputs = [each.features[left:] for each in progress]
        positions = [self._positions(F.pad(each.features, (0, 0, 0, right))) for each in progress]
        spans = row_slices([len(part) for part in inputs])
        x = self._embed(pack(inputs), pack(positions))
        for index, layer in enumerate(self._layers):
            queries, keys, values = layer.project(x)
            mixed: list[Tensor] = []
            for chunk, each, rows in zip(chunks, progress, spans, strict=True):
                # A segment that arrives whole needs no layer's cache beyond that layer.
                cache = self._new_cache() if chunk.last and not each.cached else chunk.state.caches[index]
                cache.write(each.cached, keys[rows], values[rows])
                mixed += _attend_nearby(cache, queries[rows], each.cached, chunk.state.options)
            x = layer.finish(x, pack(mixed))
        log_probs = self._head(x).float().cpu()
        return [log_probs[rows] for rows in spans]


def _attend_nearby(cache: KVCache, queries: Tensor, first: int, options: Options) -> list[Tensor]:
    """Each block of queries sees only the frames near it, which keeps the cost linear in the length."""
    end = first + len(queries)
    # A whole segment has as much after a block as before it.
    reach = options.left_frames // 2 if options.chunk_frames == WHOLE_SEGMENT else options.left_frames
    if reach < 0:
        return [cache.attend(queries, end)]

    def attend(start: int) -> Tensor:
        block = queries[start - first : start - first + _BLOCK_FRAMES]
        return cache.attend(block, min(end, start + _BLOCK_FRAMES + reach), start=max(0, start - reach))

    return spread(attend, range(first, end, _BLOCK_FRAMES))


def _layer(weights: Weights, index: int, pre_norm: bool, eps: float) -> EncoderLayer:
    prefix = f"wav2vec2.encoder.layers.{index}"
    attention = hugging_face_attention(weights, f"{prefix}.attention", f"{prefix}.layer_norm", eps)
    feed_forward = FeedForward(
        weights.norm(f"{prefix}.final_layer_norm", eps),
        weights.linear(f"{prefix}.feed_forward.intermediate_dense"),
        F.gelu,
        weights.linear(f"{prefix}.feed_forward.output_dense"),
    )
    return EncoderLayer(weights, prefix, attention, feed_forward, pre_norm=pre_norm)


def _positional_convolution(weights: Weights) -> Linear:
    """Its kernel is weight-normalised, under either of the names that torch has saved that by."""
    prefix = "wav2vec2.encoder.pos_conv_embed.conv"
    names = ("weight_g", "weight_v")
    if f"{prefix}.weight_g" not in weights:
        names = ("parametrizations.weight.original0", "parametrizations.weight.original1")
    gain, direction = (weights[f"{prefix}.{name}"] for name in names)
    kernel = direction * (gain / direction.square().sum((0, 1), keepdim=True).sqrt())
    return Linear(kernel, weights[f"{prefix}.bias"])
