"""Whisper as a verifier."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from draftline.streaming.errors import ModelError
from draftline.streaming.languages import language_rules, spoken_code
from draftline.streaming.models.family import Audio, Samples
from draftline.streaming.models.hub import model_file, model_json, model_weights
from draftline.streaming.models.whisper.encoder import WhisperEncoder, feed_forward
from draftline.streaming.models.whisper.features import FRAME_SAMPLES
from draftline.streaming.models.writer import Identity, Stretches
from draftline.streaming.runtime.nn.branches import Branch, Extension, Scores
from draftline.streaming.runtime.nn.decoder import Context, Decoder, DecoderLayer, score_branches
from draftline.streaming.runtime.nn.encoder import hugging_face_attention
from draftline.streaming.runtime.nn.rows import row_slices
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.nn.weights import Linear, Weights

_MAX_PHRASE_TOKENS = 96
_MULTILINGUAL_VOCABULARY = 51_865


class _Context(Context):
    samples: Samples
    prompt: Sequence[int]
    no_speech = 0.0
    queries: list[Tensor] | None = None
    """For word times: each pass's [slots, alignment heads, size] queries to the audio."""

    @property
    def heard_frames(self) -> int:
        return math.ceil(len(self.samples) / FRAME_SAMPLES)


class Whisper:
    def __init__(self, source: str, runtime: Runtime) -> None:
        config = model_json(source, "config.json")
        generation = model_json(source, "generation_config.json")
        self.tokenizer = Tokenizer.from_file(str(model_file(source, "tokenizer.json")))
        self.end_token: int = self._token("<|endoftext|>")
        self._start_token = self._token("<|startoftranscript|>")
        self._no_timestamps = self._token("<|notimestamps|>")
        self.positions: int = config["max_target_positions"]
        self.max_tokens = self.positions // 2

        # An English-only model has the language tokens too, and was never trained with them.
        stated = generation.get("is_multilingual")
        self._multilingual = config["vocab_size"] >= _MULTILINGUAL_VOCABULARY if stated is None else stated
        tokens = range(self._start_token + 1, self._token("<|translate|>"))
        names = [str(self.tokenizer.id_to_token(token)).strip("<|>") for token in tokens]
        self.languages: Sequence[str] = names if self._multilingual else ["en"]

        layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
        # OpenAI's own choice for a model that names none.
        later_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
        # A distilled model may keep its teacher's list, with layers that it does not have.
        named = [(layer, head) for layer, head in generation.get("alignment_heads") or () if layer < layers]
        self._alignment_heads = named or later_half

        weights = model_weights(source, runtime)
        self._runtime = runtime
        self.encoder = WhisperEncoder(weights, config["encoder_attention_heads"])
        self.decoder = self._decoder(weights, heads, generation.get("suppress_tokens") or [])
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
        """An `Audio.context` of the very same samples lends its encoding."""
        lenders = [a.context if a.context and a.context.samples is a.samples else None for a in audio]
        unheard = [each.samples for each, lender in zip(audio, lenders, strict=True) if lender is None]
        encodings = iter(self.encoder([torch.from_numpy(each).to(self._runtime.device) for each in unheard]))
        contexts = []
        for each, lender in zip(audio, lenders, strict=True):
            context = self._new_context(lender)
            if lender is None:
                encoding = next(encodings)
                context.audio_bias = encoding.bias
                self.decoder.add_audio([context], [encoding.states])
            context.samples, context.prompt = each.samples, self._prompt(each)
            context.queries = [] if each.timed else None
            contexts.append(context)
        return contexts

    def _new_context(self, lender: _Context | None) -> _Context:
        runtime = self._runtime
        context = _Context(len(self.decoder.layers), self.decoder.heads, runtime.dtype, runtime.bulk_dtype)
        if lender:
            context.audio, context.frames, context.audio_bias = lender.audio, lender.frames, lender.audio_bias
        return context

    def _prompt(self, audio: Audio) -> list[int]:
        """Hotwords and the example of a script pose as the text that came before."""
        example = "" if audio.translate else language_rules(audio.language).example
        text = example + (f" {', '.join(audio.phrases)}." if audio.phrases else "")
        before = (
            [self._token("<|startofprev|>"), *self.text_tokens(text)[:_MAX_PHRASE_TOKENS]] if text else []
        )
        task = (spoken_code(audio.language or "en"), "translate" if audio.translate else "transcribe")
        told = [self._token(f"<|{name}|>") for name in task] if self._multilingual else []
        return [*before, self._start_token, *told, self._no_timestamps]

    def text_tokens(self, text: str) -> list[int]:
        ids = self.tokenizer.encode(text, add_special_tokens=False).ids
        return [token for token in ids if token < self.end_token]

    def prompt(self, context: _Context) -> Sequence[int]:
        return context.prompt

    def extend(self, extensions: list[Extension]) -> list[list[Scores]]:
        queries: list[Tensor] = []
        x = self.decoder.transform(extensions, queries)
        spans = row_slices([sum(len(branch.tokens) for branch in each.branches) for each in extensions])
        for extension, rows in zip(extensions, spans, strict=True):
            context = extension.context
            if not context.slots and len(extension.branches[0].tokens) >= len(context.prompt):
                row = rows.start + context.prompt.index(self._start_token)
                context.no_speech = self._identities(x[row : row + 1])[0].no_speech
        scores = score_branches(self.decoder.head, x, extensions)
        if any(extension.context.queries is not None for extension in extensions):
            by_head = [layer.view(len(x), self.decoder.heads, -1) for layer in queries]
            following = torch.stack([by_head[layer][:, head] for layer, head in self._alignment_heads], 1)
            for extension, rows in zip(extensions, spans, strict=True):
                if extension.context.queries is not None:
                    extension.context.queries.append(following[rows])
        return scores

    def no_speech(self, context: _Context) -> float:
        return context.no_speech

    def identify(self, stretches: list[Stretches]) -> list[list[Identity]]:
        start = [Branch((), [self._start_token], 0)]
        views = [self._hearing_only(each.context, *frames) for each in stretches for frames in each.frames]
        identities = self._identities(self.decoder.transform([Extension(view, start) for view in views]))
        return [identities[rows] for rows in row_slices([len(each.frames) for each in stretches])]

    def _hearing_only(self, context: _Context, start: int, end: int) -> _Context:
        """The same encoding, with the speech outside these frames masked. The padding stays."""
        view = self._new_context(context)
        assert view.audio_bias is not None
        view.audio_bias = view.audio_bias.clone()
        view.audio_bias[:start] = view.audio_bias[end : context.heard_frames] = -math.inf
        return view

    def _identities(self, x: Tensor) -> list[Identity]:
        """From the start token's rows, which predict a language or "no speech"."""
        log_probs = self._special_head(x).float().cpu()
        first = self._start_token + 1 - self.end_token
        languages = log_probs[:, first : first + len(self.languages)].log_softmax(-1).numpy()
        # The name of "no speech" differs between models. Its id precedes "no timestamps".
        no_speech = log_probs[:, self._no_timestamps - 1 - self.end_token].exp().tolist()
        return list(map(Identity, languages, no_speech, strict=True))

    def attention(self, context: _Context, slots: Sequence[int]) -> NDArray[np.float32]:
        assert context.queries is not None
        context.queries[:] = [torch.cat(context.queries)]
        queries = context.queries[0][list(slots)].transpose(0, 1).float()
        frames = context.heard_frames
        keys = torch.stack(
            [context.audio[layer].keys[head, :frames] for layer, head in self._alignment_heads]
        )
        logits: Tensor = queries @ keys.float().mT * queries.shape[-1] ** -0.5
        return logits.softmax(-1).mean(0).cpu().numpy()
