"""WeNet's attention decoders, which read the drafter's encoder states."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from draftline.streaming.models.family import Audio
from draftline.streaming.models.wenet.config import Config
from draftline.streaming.models.wenet.layers import (
    MAX_POSITIONS,
    position_table,
    read_attention,
    read_feed_forward,
)
from draftline.streaming.models.wenet.vocabulary import Vocabulary
from draftline.streaming.runtime.nn.branches import Extension, Scores
from draftline.streaming.runtime.nn.decoder import Context, Decoder, DecoderLayer
from draftline.streaming.runtime.nn.weights import Weights


class AttentionVerifier:
    """One direction's decoder. `backward` is the other, which reads a text from its last token."""

    max_tokens = MAX_POSITIONS - 1

    def __init__(self, decoder: Decoder, end_token: int, backward: AttentionVerifier | None = None) -> None:
        self._decoder = decoder
        self.end_token = end_token
        self.backward = backward

    @torch.inference_mode()
    def listen(self, audio: list[Audio]) -> list[Context]:
        contexts: list[Context] = [item.context or self._decoder.new_context() for item in audio]
        behind, unheard = [], []
        for context, item in zip(contexts, audio, strict=True):
            assert item.states is not None
            # After a cut there are fewer states than the context has heard.
            context.frames = min(context.frames, len(item.states))
            if context.frames < len(item.states):
                behind.append(context)
                unheard.append(item.states[context.frames :])
        if behind:
            self._decoder.add_audio(behind, unheard)
        return contexts

    def prompt(self, context: Context) -> Sequence[int]:
        return (self.end_token,)

    @torch.inference_mode()
    def extend(self, extensions: list[Extension]) -> list[list[Scores]]:
        return self._decoder.extend(extensions)


def read_verifier(weights: Weights, config: Config, vocabulary: Vocabulary) -> AttentionVerifier:
    def read(name: str, backward: AttentionVerifier | None = None) -> AttentionVerifier:
        return AttentionVerifier(
            _read_decoder(weights, name, config, vocabulary.blank), vocabulary.end, backward
        )

    if "decoder.embed.0.weight" in weights:
        return read("decoder")
    right = "decoder.right_decoder"
    return read("decoder.left_decoder", read(right) if weights.count(f"{right}.decoders") else None)


def _read_decoder(weights: Weights, name: str, config: Config, blank: int) -> Decoder:
    eps, activation = config.decoder_eps, config.decoder_activation
    # A converted block is found again by its name, which must hold the settings that shaped it.
    label = f"{name}-{activation}-{eps}"
    layers = []
    for index in range(weights.count(f"{name}.decoders")):
        layer = f"{name}.decoders.{index}"
        own = read_attention(weights, f"{layer}.self_attn", f"{layer}.norm1", eps)
        cross = read_attention(weights, f"{layer}.src_attn", f"{layer}.norm2", eps)
        feed_forward = read_feed_forward(weights, f"{layer}.feed_forward", f"{layer}.norm3", eps, activation)
        layers.append(DecoderLayer(weights, f"{label}.{index}", own, cross, feed_forward))

    embedding = weights[f"{name}.embed.0.weight"]
    scale, table = math.sqrt(embedding.shape[1]), position_table(embedding.shape[1], weights)
    norm, output = weights.norm(f"{name}.after_norm", eps), weights.linear(f"{name}.output_layer")

    def predict(x: Tensor) -> Tensor:
        return torch.log_softmax(output(norm(x)), -1)

    distribution = weights.runtime.fuse(predict, weights.file, f"{label}.head")

    def embed(tokens: Tensor, positions: Tensor) -> Tensor:
        return table.index_select(0, positions).add_(embedding.index_select(0, tokens), alpha=scale)

    def head(x: Tensor) -> Tensor:
        log_probs = distribution(x)
        log_probs[:, blank] = -math.inf
        return log_probs

    return Decoder(layers, config.decoder_heads, embed, head, weights)
