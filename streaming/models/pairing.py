"""Whisper, with whichever drafter is named beside it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from draftline.streaming.errors import ModelError
from draftline.streaming.models.bridges.spelling import SpellingBridge
from draftline.streaming.models.bridges.subwords import SubwordBridge
from draftline.streaming.models.family import Abilities, Drafter, Family
from draftline.streaming.models.hub import model_file, model_json
from draftline.streaming.models.parakeet.drafter import Parakeet
from draftline.streaming.models.wav2vec2.alphabets import check_alphabet
from draftline.streaming.models.wav2vec2.drafter import Wav2Vec2
from draftline.streaming.models.wav2vec2.vocabulary import read_vocabulary
from draftline.streaming.models.whisper.alone import alone
from draftline.streaming.models.whisper.features import SAMPLE_RATE
from draftline.streaming.models.whisper.verifier import Whisper
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.runtime import Runtime

DEFAULT_VERIFIER = "openai/whisper-base"
DEFAULT_DRAFTER = "nvidia/parakeet-ctc-0.6b"


class _Drafting(NamedTuple):
    """What a kind of drafter brings to the pair."""

    drafter: Drafter
    bridge: Callable[[Whisper], SpellingBridge]
    decoders: Mapping[str, Mapping[str, Any]]
    abilities: Abilities
    fork: Callable[[Any, Options], Any] | None = None


def _wav2vec2(source: str, language: str, runtime: Runtime) -> _Drafting:
    alphabet = read_vocabulary(source).alphabet
    check_alphabet(source, alphabet, language)
    common = {"lookahead_frames": 16, "left_frames": 128, "max_segment_s": 20.0, "hotword_boost": 1.5}
    return _Drafting(
        Wav2Vec2(source, runtime),
        lambda whisper: SpellingBridge(alphabet, whisper.text_tokens, whisper.tokenizer.decode, language),
        {
            "ssd": {**common, "beam": 5, "ctc_weight": 0.7, "accept_probability": 1.0},
            "sasd": {**common, "beam": 4, "ctc_weight": 0.2},
            "attention": common,
            "greedy": common,
        },
        Abilities(final_from_chunks=True),
    )


def _parakeet(source: str, language: str, runtime: Runtime) -> _Drafting:
    vocabulary = Tokenizer.from_file(str(model_file(source, "tokenizer.json"))).get_vocab()
    check_alphabet(source, vocabulary, language)
    common = {
        "lookahead_frames": 16,
        "left_frames": 32,
        "block_frames": 48,
        "preview_interval_ms": 480,
        "alignment.softness_nats": 20.0,
        "alignment.wildcard_on_sound_nats_per_s": 2.0,
        "max_segment_s": 20.0,
        "hotword_boost": 1.5,
    }
    return _Drafting(
        Parakeet(source, runtime),
        lambda whisper: SubwordBridge(vocabulary, whisper.text_tokens, whisper.tokenizer.decode, language),
        {
            "ssd": {
                **common,
                "beam": 5,
                "ctc_weight": 0.7,
                "accept_probability": 1.0,
                "hold_confidence": 0.9,
            },
            "sasd": {**common, "beam": 4, "ctc_weight": 0.5, "confidence_threshold": 0.9},
            "attention": common,
            "greedy": common,
        },
        Abilities(drafts_numbers=True),
        Parakeet.fork,
    )


DRAFTERS = {"parakeet_ctc": _parakeet, "wav2vec2": _wav2vec2}
"""By the `model_type` in a checkpoint's config."""


def load(verifier: str, drafter: str, language: str, runtime: Runtime) -> Family:
    """`language` is the drafter's."""
    kind = str(model_json(drafter, "config.json").get("model_type"))
    if kind not in DRAFTERS:
        raise ModelError(f"{drafter} is a {kind} model, which cannot draft: use {' or '.join(DRAFTERS)}")
    drafting, whisper = DRAFTERS[kind](drafter, language, runtime), Whisper(verifier, runtime)
    if drafting.drafter.sample_rate != SAMPLE_RATE:
        rate = drafting.drafter.sample_rate
        raise ModelError(f"{drafter} hears {rate} Hz audio: use a {SAMPLE_RATE} Hz drafter")
    return Family(
        name=f"{kind.removesuffix('_ctc')}+whisper",
        language=language,
        clock=drafting.drafter,
        drafter=drafting.drafter,
        verifier=whisper,
        bridge=drafting.bridge(whisper),
        abilities=replace(drafting.abilities, takes_prompt=True, punctuates=True),
        decoders=drafting.decoders,
        max_segment_s=29.0,
        no_speech=whisper.no_speech,
        fork=drafting.fork,
        undrafted=alone(whisper) if whisper.languages[1:] else None,
    )
