"""What train.yaml says and tensor shapes cannot, in any of the layouts that WeNet has written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from draftline.streaming.errors import ModelError

_ADVICE = "Draftline runs streaming U2 and U2++ Conformers, such as wenet/wenetspeech"

# The settings that we implement. The first value of each is WeNet's default.
_SUPPORTED: dict[str, tuple[object, ...]] = {
    "model": ("asr_model",),
    "encoder": ("conformer",),
    "decoder": ("bitransformer", "transformer"),
    "tokenizer": ("char", "bpe"),
    "encoder_conf.input_layer": ("conv2d", "conv2d6", "conv2d8"),
    "encoder_conf.pos_enc_layer_type": ("rel_pos",),
    "encoder_conf.selfattention_layer_type": ("rel_selfattn",),
    "encoder_conf.activation_type": ("swish", "relu", "gelu"),
    "encoder_conf.normalize_before": (True,),
    "encoder_conf.concat_after": (False,),
    "encoder_conf.macaron_style": (True,),
    "encoder_conf.use_cnn_module": (True,),
    "encoder_conf.final_norm": (True,),
    "encoder_conf.cnn_module_norm": ("batch_norm", "layer_norm"),
    "encoder_conf.layer_norm_type": ("layer_norm",),
    "encoder_conf.mlp_type": ("position_wise_feed_forward",),
    "encoder_conf.n_kv_head": (None,),
    "encoder_conf.head_dim": (None,),
    "decoder_conf.input_layer": ("embed",),
    "decoder_conf.activation_type": ("relu", "swish", "gelu"),
    "decoder_conf.normalize_before": (True,),
    "decoder_conf.concat_after": (False,),
    "decoder_conf.layer_norm_type": ("layer_norm",),
    "decoder_conf.mlp_type": ("position_wise_feed_forward",),
    "decoder_conf.n_kv_head": (None,),
    "decoder_conf.head_dim": (None,),
    "dataset_conf.feats_type": ("fbank",),
    "dataset_conf.fbank_conf.window_type": ("povey",),
    "collate_conf.feature_extraction_conf.feature_type": ("fbank",),
    "collate_conf.feature_extraction_conf.using_pitch": (False,),
}


@dataclass(frozen=True, slots=True)
class Config:
    sample_rate: int
    mel_bins: int
    frame_length_ms: float
    frame_shift_ms: float
    chunk_frames: int
    """A chunk size that the encoder was trained for, or -1 if it has only seen whole utterances."""
    encoder_activation: str
    encoder_eps: float
    convolution_eps: float
    decoder_activation: str
    decoder_eps: float
    decoder_heads: int
    special_tokens: Mapping[str, int]
    # Paths on the machine that trained the model, or "".
    cmvn_path: str
    dictionary_path: str
    bpe_path: str


def read_config(file: Path) -> Config:
    """Read the settings, and refuse those of a model that we cannot run."""
    try:
        settings = yaml.safe_load(file.read_bytes())
    except FileNotFoundError as error:
        raise ModelError(f"{file} is missing: it belongs beside the checkpoint") from error
    except (OSError, yaml.YAMLError) as error:
        raise ModelError(f"cannot read {file}: {error}") from error
    if not isinstance(settings, dict) or "encoder_conf" not in settings:
        raise ModelError(f"{file} is not a WeNet training config: it has no encoder_conf")

    def get(*keys: str, default: Any = None) -> Any:
        return next((value for key in keys if (value := _lookup(settings, key)) is not None), default)

    for key, values in _SUPPORTED.items():
        if (value := get(key, default=values[0])) not in values:
            raise ModelError(f"{file} has an unsupported architecture ({key}: {value}). {_ADVICE}")
    if not get("encoder_conf.causal"):
        raise ModelError(f"{file} describes a non-causal model, which cannot stream. {_ADVICE}")

    new, old = "dataset_conf.fbank_conf", "collate_conf.feature_extraction_conf"
    static_chunk = get("encoder_conf.static_chunk_size") or -1
    try:
        return Config(
            sample_rate=int(get("dataset_conf.resample_conf.resample_rate", f"{old}.resample") or 16000),
            mel_bins=int(get(f"{new}.num_mel_bins", f"{old}.mel_bins", "input_dim", default=80)),
            frame_length_ms=float(get(f"{new}.frame_length", f"{old}.frame_length", default=25)),
            frame_shift_ms=float(get(f"{new}.frame_shift", f"{old}.frame_shift", default=10)),
            chunk_frames=16 if get("encoder_conf.use_dynamic_chunk") else int(static_chunk),
            encoder_activation=get("encoder_conf.activation_type", default="swish"),
            encoder_eps=float(get("encoder_conf.norm_eps", default=1e-5)),
            convolution_eps=float(get("encoder_conf.conv_norm_eps", default=1e-5)),
            decoder_activation=get("decoder_conf.activation_type", default="relu"),
            decoder_eps=float(get("decoder_conf.norm_eps", default=1e-5)),
            decoder_heads=int(get("decoder_conf.attention_heads", default=4)),
            special_tokens=dict(get("tokenizer_conf.special_tokens", default={})),
            cmvn_path=str(get("cmvn_conf.cmvn_file", "cmvn_file", default="")),
            dictionary_path=str(get("tokenizer_conf.symbol_table_path", default="")),
            bpe_path=str(get("tokenizer_conf.bpe_path", default="")),
        )
    except (TypeError, ValueError) as error:
        raise ModelError(f"{file} has a setting of the wrong type: {error}") from error


def _lookup(settings: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
