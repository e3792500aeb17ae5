"""Between CTC labels that are code points and the LLM's subwords."""

from collections.abc import Sequence
from typing import Any

from draftline.streaming.models.bridges.spelling import SpellingBridge

CODE_POINTS = 256
"""Labels below this are Latin-1. The rest are Katakana sounds, which are not how Japanese is written."""

_TEXT = {label: chr(label) for label in range(CODE_POINTS) if chr(label).isprintable()}
_SPELLING = {text: label for label, text in _TEXT.items() if text.islower() or text in " '"}


class CodePointBridge(SpellingBridge):
    def __init__(self, tokenizer: Any) -> None:
        backend, control = tokenizer.backend_tokenizer, frozenset(tokenizer.added_tokens_decoder)

        def encode(text: str) -> list[int]:
            # Text that names a control token cannot be written, and must not reach the prompt as a hotword.
            tokens: list[int] = backend.encode(text, add_special_tokens=False).ids
            return tokens if control.isdisjoint(tokens) else []

        super().__init__(_SPELLING, encode, backend.decode, language=None, cased=False)

    def label_pieces(self, labels: Sequence[int]) -> list[str]:
        return [_TEXT.get(label, "") for label in labels]
