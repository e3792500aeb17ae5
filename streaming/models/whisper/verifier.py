"""Whisper as a verifier."""

import math
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.models.family import Audio
from draftline.streaming.models.hub import model_file, model_json, model_weights
from draftline.streaming.models.whisper.encoder import WhisperEncoder, feed_forward
from draftline.streaming.runtime.nn.branches import Extension, Scores
from draftline.streaming.runtime.nn.decoder import Context, Decoder, DecoderLayer, score_branches
from draftline.streaming.runtime.nn.encoder import hugging_face_attention
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Linear, Weights

_MAX_PHRASE_TOKENS = 96


class _Context(Context):
    prompt: Sequence[int]
    no_speech = 0.0


class Whisper:
    def __init__(self, source: str, runtime: Runtime) -> None:
        config = model_json(source, "config.json")
        generation = model_json(source, "generation_config.json")
        self.tokenizer = Tokenizer.from_file(str(model_file(source, "tokenizer.json")))
        self.end_token: int = self._token("<|endoftext|>")
        self.max_tokens: int = config["max_target_positions"] // 2

        self.languages = [name.strip("<|>") for name in generation.get("lang_to_id", ())]
        """Empty for a model that knows only English."""
        if not generation.get("is_multilingual"):
            self.languages = []

        weights = model_weights(source, runtime)
        self._runtime = runtime
        self.encoder = WhisperEncoder(weights, config["encoder_attention_heads"])
        self.decoder = self._decoder(
            weights, config["decoder_attention_heads"], generation["suppress_tokens"]
        )
        weights.check_all_used(obsolete=("proj_out",))

    def _token(self, name: str) -> int:
        token = self.tokenizer.token_to_id(name)
        if token is None:
            raise ModelError(f"this Whisper model's tokenizer.json lacks {name}")
        return token

    def _decoder(self, weights: Weights, heads: int, suppressed: list[int]) -> Decoder:
        layers = []
        for index in range(weights.count("model.decoder.layers")):
            prefix = f"model.decoder.layers.{index}"
            own, cross = (
                hugging_face_attention(weights, f"{prefix}.{name}", f"{prefix}.{name}_layer_norm")
                for name in ("self_attn", "encoder_attn")
            )
            layers.append(DecoderLayer(weights, prefix, own, cross, feed_forward(weights, prefix)))
        embeddings = weights["model.decoder.embed_tokens.weight"]
        positions = weights["model.decoder.embed_positions.weight"]
        norm = weights.norm("model.decoder.layer_norm")
        # Languages, tasks and timestamps follow the end token, and are never text.
        never = embeddings.new_zeros(self.end_token + 1)
        never[[token for token in suppressed if token < self.end_token]] = -math.inf
        output = Linear(embeddings[: self.end_token + 1], never)

        def embed(tokens: Tensor, places: Tensor) -> Tensor:
            return embeddings[tokens] + positions[places]

        head = weights.runtime.fuse(lambda x: torch.log_softmax(output(norm(x)), -1), weights.file, "head")
        special = Linear(embeddings[self.end_token :])
        self._special_head = weights.runtime.fuse(
            lambda x: torch.log_softmax(special(norm(x)), -1), weights.file, "special_head"
        )
        return Decoder(layers, heads, embed, head, weights)

    def listen(self, audio: list[Audio]) -> list[_Context]:
        runtime = self._runtime
        encodings = self.encoder([torch.from_numpy(each.samples).to(runtime.device) for each in audio])
        contexts = []
        for each, encoding in zip(audio, encodings, strict=True):
            context = _Context(
                len(self.decoder.layers), self.decoder.heads, runtime.dtype, runtime.bulk_dtype
            )
            context.audio_bias = encoding.bias
            context.prompt = [*self._phrase_prompt(each.phrases), *self._start(each.language)]
            self.decoder.add_audio([context], [encoding.states])
            contexts.append(context)
        return contexts

    def _start(self, language: str | None) -> list[int]:
        task = [f"<|{language or 'en'}|>", "<|transcribe|>"] if self.languages else []
        return [self._token(name) for name in ("<|startoftranscript|>", *task, "<|notimestamps|>")]

    def _phrase_prompt(self, phrases: Sequence[str]) -> list[int]:
        """Hotwords, posing as the text that came before."""
        if not phrases:
            return []
        tokens = self.text_tokens(f" {', '.join(phrases)}.")
        return [self._token("<|startofprev|>"), *tokens[:_MAX_PHRASE_TOKENS]]

    def text_tokens(self, text: str) -> list[int]:
        ids = self.tokenizer.encode(text, add_special_tokens=False).ids
        return [token for token in ids if token < self.end_token]

    def prompt(self, context: _Context) -> Sequence[int]:
        return context.prompt

    def extend(self, extensions: list[Extension]) -> list[list[Scores]]:
        x, first_row = self.decoder.transform(extensions), 0
        for extension in extensions:
            context = extension.context
            if not context.slots and len(extension.branches[0].tokens) >= len(context.prompt):
                # "No speech" is predicted right after the start token. Its id precedes "no timestamps".
                row = first_row + context.prompt.index(self._token("<|startoftranscript|>"))
                log_probs = self._special_head(x[row : row + 1])[0]
                context.no_speech = math.exp(log_probs[context.prompt[-1] - 1 - self.end_token])
            first_row += sum(len(branch.tokens) for branch in extension.branches)
        return score_branches(self.decoder.head, x, extensions)

    def no_speech(self, context: _Context) -> float:
        return context.no_speech
