"""A wav2vec2 checkpoint's labels, as its tokenizer understands them."""

from typing import Any, NamedTuple

from draftline.streaming.errors import ModelError
from draftline.streaming.models.hub import model_json, optional_json


class Vocabulary(NamedTuple):
    alphabet: dict[str, int]
    """Each label but the blank, with `|` between words."""
    blank: int


def read_vocabulary(source: str) -> Vocabulary:
    """The blank is the tokenizer's pad token. The model's `pad_token_id` is often left at its default."""
    settings = optional_json(source, "tokenizer_config.json")
    labels = model_json(source, "vocab.json")
    labels = labels.get(settings.get("target_lang") or "", labels)
    if not all(isinstance(label, int) for label in labels.values()):
        raise ModelError(
            f"{source} has a vocabulary for each language: name one as its tokenizer's target_lang"
        )
    added = {
        token["content"]: int(label) for label, token in settings.get("added_tokens_decoder", {}).items()
    }
    labels = added | labels
    if not settings.get("added_tokens_decoder"):
        settings |= optional_json(source, "special_tokens_map.json")
        labels |= optional_json(source, "added_tokens.json")

    pad = _text(settings.get("pad_token") or "<pad>") if settings else None
    blank = labels[pad] if pad in labels else model_json(source, "config.json")["pad_token_id"]
    delimiter = _text(settings.get("word_delimiter_token") or "|")
    alphabet = {text: label for text, label in labels.items() if label != blank}
    if delimiter in alphabet:
        alphabet["|"] = alphabet.pop(delimiter)
    return Vocabulary(alphabet, blank)


def _text(token: Any) -> str:
    """Older versions of `transformers` saved a token with its options."""
    return str(token["content"] if isinstance(token, dict) else token)
