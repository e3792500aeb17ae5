"""Granite's projector and LLM as a verifier.

The new tokens of all segments go through the LLM as one sequence, with no padding. Only attention takes them
apart again, each segment attending along its paths in its own append-only cache.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AttentionInterface

from draftline.streaming.models.family import Audio
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.branches import Branch, Extension, Scores
from draftline.streaming.runtime.nn.decoder import ancestry, score_branches
from draftline.streaming.runtime.nn.rows import pack, row_slices

SLOT_ATTENTION = "draftline_slots"

_PLACEHOLDER = "<|audio|>"
_INSTRUCTION = "can you transcribe the speech into a written format?"
_MAX_KEYWORDS = 32


@dataclass(slots=True)
class _Context:
    prompt: list[int]
    """With one placeholder for each row of `embedded` that is audio."""
    embedded: Tensor
    """[prompt, width]"""
    caches: list[KVCache]
    slots: int = 0


class GraniteVerifier:
    max_tokens = 1024

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.end_token: int = tokenizer.eos_token_id
        self.projector = model.model.projector
        self.llm = model.model.language_model
        self._lm_head = model.lm_head
        self._config = model.config.text_config
        self._audio_token: int = model.config.audio_token_id
        self._tokenizer = tokenizer
        control = set(tokenizer.added_tokens_decoder) - {self.end_token}
        never = [t for t in range(self._config.vocab_size) if t in control or t >= len(tokenizer)]
        self._never = torch.tensor(never, dtype=torch.long, device=model.device)

    def listen(self, audio: list[Audio]) -> list[_Context]:
        # The projector reads each window of frames alone, so whole windows can be laid end to end.
        window = self.projector.window_size
        states = [each.states for each in audio if each.states is not None]
        padded = [F.pad(part, (0, 0, 0, -len(part) % window)) for part in states]
        sizes = [len(part) // window * self.projector.num_queries for part in padded]
        heard = self.projector(pack(padded)[None])[0].split(sizes)
        return [self._context(rows, each.phrases) for rows, each in zip(heard, audio, strict=True)]

    def _context(self, heard: Tensor, phrases: Sequence[str]) -> _Context:
        keywords = f" Keywords: {', '.join(phrases[:_MAX_KEYWORDS])}" if phrases else ""
        turn = {"role": "user", "content": _PLACEHOLDER + _INSTRUCTION + keywords}
        text = self._tokenizer.apply_chat_template([turn], tokenize=False, add_generation_prompt=True)
        before, after = (
            self._tokenizer.backend_tokenizer.encode(part, add_special_tokens=False).ids
            for part in text.split(_PLACEHOLDER)
        )
        return _Context(
            [*before, *[self._audio_token] * len(heard), *after],
            torch.cat([self._embed(before), heard, self._embed(after)]),
            [KVCache(self._config.num_key_value_heads, heard.dtype) for _ in self.llm.layers],
        )

    def prompt(self, context: _Context) -> Sequence[int]:
        return context.prompt

    def extend(self, extensions: list[Extension]) -> list[list[Scores]]:
        branches = [(each.context, branch) for each in extensions for branch in each.branches]
        x = pack([self._inputs(context, branch) for context, branch in branches])
        positions = [len(branch.path) + i for _, branch in branches for i in range(len(branch.tokens))]
        masks = [ancestry(each.context.slots, each.branches).to(x) for each in extensions]
        spans = row_slices([len(mask) for mask in masks])
        output = self.llm(
            inputs_embeds=x[None],
            position_ids=torch.tensor([positions], device=x.device),
            use_cache=False,
            segments=list(zip((each.context for each in extensions), spans, masks, strict=True)),
        )
        return score_branches(self._log_probs, output.last_hidden_state[0], extensions)

    def _inputs(self, context: _Context, branch: Branch) -> Tensor:
        of_prompt = context.embedded[len(branch.path) :][: len(branch.tokens)]
        return torch.cat([of_prompt, self._embed(branch.tokens[len(of_prompt) :])])

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        table: Tensor = self.llm.embed_tokens.weight
        return table[torch.tensor(tokens, dtype=torch.long, device=table.device)]

    def _log_probs(self, x: Tensor) -> Tensor:
        logits: Tensor = self._lm_head(x).float() / self._config.logits_scaling
        # Masking comes after the softmax, because the thresholds are on plain probabilities.
        return logits.log_softmax(1).index_fill_(1, self._never, -math.inf)


def _attend(
    module: Any,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    _mask: None,
    *,
    scaling: float,
    segments: Sequence[tuple[_Context, slice, Tensor]],
    **_: Any,
) -> tuple[Tensor, None]:
    """From [1, heads, rows, size] to [1, rows, heads, size], as `transformers` calls attention."""
    new_keys, new_values = (part[0].transpose(0, 1).flatten(1) for part in (keys, values))
    mixed = []
    for context, rows, mask in segments:
        cache, end = context.caches[module.layer_idx], mask.shape[1]
        cache.write(context.slots, new_keys[rows], new_values[rows])
        seen = cache.keys[None, :, :end], cache.values[None, :, :end]
        mixed.append(
            F.scaled_dot_product_attention(queries[:, :, rows], *seen, mask, scale=scaling, enable_gqa=True)
        )
    return torch.cat(mixed, 2).transpose(1, 2), None


AttentionInterface.register(SLOT_ATTENTION, _attend)
