"""Whisper with no drafter."""

from draftline.streaming.models.bridges.spelling import SpellingBridge
from draftline.streaming.models.family import Abilities, Family
from draftline.streaming.models.whisper.features import FRAME_SAMPLES, SAMPLE_RATE
from draftline.streaming.models.whisper.verifier import Whisper
from draftline.streaming.text import is_unspaced


class _Clock:
    sample_rate = SAMPLE_RATE
    frame_samples = FRAME_SAMPLES
    # The decoder listens a frame ahead of a word's first sound.
    word_margins_s = (-0.02, 0.02)


class _Tokens(SpellingBridge):
    """With no drafter's alphabet to keep to, any phrase can be written."""

    def __init__(self, whisper: Whisper) -> None:
        super().__init__({}, whisper.text_tokens, whisper.tokenizer.decode, None)

    def phrase_tokens(self, phrase: str) -> list[int]:
        if not any(map(str.isalnum, phrase)):
            return []
        return self._encode(phrase if is_unspaced(phrase[0]) else f" {phrase}")


def alone(whisper: Whisper) -> Family:
    return Family(
        name="whisper",
        language=None if whisper.languages[1:] else whisper.languages[0],
        clock=_Clock(),
        drafter=None,
        verifier=whisper,
        writer=whisper,
        bridge=_Tokens(whisper),
        abilities=Abilities(takes_prompt=True, punctuates=True),
        decoders={"attention": {"beam": 5, "max_segment_s": 20.0, "hotword_boost": 1.5}},
        max_segment_s=29.0,
        no_speech=whisper.no_speech,
    )
