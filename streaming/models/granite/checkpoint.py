"""A Granite Speech checkpoint, as `transformers` loads it."""

from typing import Any

from transformers import AutoTokenizer, GraniteSpeechConfig, GraniteSpeechForConditionalGeneration
from transformers.utils import logging

from draftline.streaming.errors import ModelError
from draftline.streaming.models.granite.verifier import SLOT_ATTENTION
from draftline.streaming.models.hub import model_file, optional_file, weight_files
from draftline.streaming.runtime.nn.runtime import Runtime

_SUPPORTED = "ibm-granite/granite-4.0-1b-speech"
_ASCII = 128
_TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"),
    *("vocab.json", "merges.txt", "special_tokens_map.json", "added_tokens.json"),
)


def read_checkpoint(source: str, runtime: Runtime) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    # Given a name and not a folder, `transformers` would ask the hub for its newest commit at every load.
    folder = model_file(source, "config.json").parent
    for name in _TOKENIZER_FILES:
        optional_file(source, name)
    # A bar belongs on a terminal, and not in a server's log.
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": None}))
    try:
        config = GraniteSpeechConfig.from_pretrained(folder)
        _check_config(source, config)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        if not tokenizer.chat_template or tokenizer.added_tokens_decoder.get(config.audio_token_id) is None:
            raise ModelError(f"{source} lacks its tokenizer's files or its chat template: fetch it again")
        weight_files(source)
        loaded: Any = GraniteSpeechForConditionalGeneration.from_pretrained(
            folder,
            # The weights were trained in bfloat16, so their activations may pass float16's range.
            dtype=runtime.with_full_range().bulk_dtype,
            attn_implementation={"text_config": SLOT_ATTENTION},
            output_loading_info=True,
        )
    except ModelError:
        raise
    except Exception as error:
        # transformers, the hub and safetensors share no narrower class.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"cannot load {source} ({cause}): fetch it again") from error
    finally:
        logging.set_tqdm_hook(hook)
    model, report = loaded
    # transformers would fill them with random numbers.
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{source} lacks tensors that its config names: {', '.join(missing[:3])}")
    return model.to(runtime.device).requires_grad_(False), tokenizer


def _check_config(source: str, config: Any) -> None:
    if config.has_lora_adapter:
        raise ModelError(f"{source} needs a LoRA adapter, which Draftline does not apply: use {_SUPPORTED}")
    if config.encoder_config.output_dim < _ASCII:
        raise ModelError(f"the CTC labels of {source} are not code points: use {_SUPPORTED}")
