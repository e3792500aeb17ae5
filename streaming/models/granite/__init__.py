"""Granite Speech: the encoder's own CTC head drafts, and an LLM verifies from the same encoder pass."""

from draftline.streaming.models.family import Abilities, Family
from draftline.streaming.models.granite.bridge import CodePointBridge
from draftline.streaming.models.granite.checkpoint import read_checkpoint
from draftline.streaming.models.granite.drafter import GraniteDrafter
from draftline.streaming.models.granite.verifier import GraniteVerifier
from draftline.streaming.options import reject_unknown
from draftline.streaming.runtime.nn.runtime import Runtime

_LANGUAGES = ("en", "fr", "de", "es", "pt", "ja")
_STREAMING = {"chunk_frames": 100, "max_segment_s": 30.0}
_GREEDY = {**_STREAMING, "beam": 1, "ctc_weight": 0.0}
_DECODERS = {
    # The paper's "high accuracy" setting.
    "ssd": {**_GREEDY, "gate_entropy": 0.7, "accept_probability": 0.2, "redraft": False},
    "attention": _GREEDY,
    "greedy": _STREAMING,
}


def load(source: str, language: str | None, runtime: Runtime) -> Family:
    """`source` is a Hugging Face name or a folder. The model is never told `language`: it hears it."""
    reject_unknown([language] if language else [], _LANGUAGES, "Granite Speech language")
    model, tokenizer = read_checkpoint(source, runtime)
    drafter, verifier = GraniteDrafter(model.model.encoder), GraniteVerifier(model, tokenizer)
    return Family(
        name=source,
        language=language,
        clock=drafter,
        drafter=drafter,
        verifier=verifier,
        bridge=CodePointBridge(tokenizer),
        abilities=Abilities(shares_encoder=True, takes_prompt=True),
        decoders=_DECODERS,
        max_segment_s=120.0,
    )
