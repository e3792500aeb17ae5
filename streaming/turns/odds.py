"""Whether words stop in mid-sentence, by the verifier's own odds of going on."""

from collections.abc import Sequence

import numpy as np

from draftline.streaming.languages import Language
from draftline.streaming.models.family import Audio, Family
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.tasks import Task, ask
from draftline.streaming.turns.ending import is_question

_SILENCE_S = 0.3
_WORDS = 25
_GOING_ON_ODDS = 30


def is_unfinished(words: Sequence[str], language: Language, family: Family | None) -> Task[bool]:
    """`family` is None where no verifier that punctuates is in use.

    Having heard the audio stop, a verifier writes a full stop after nearly anything. So it reads the words
    over silence, as a language model. That is calibrated for English, and elsewhere a list of words serves.
    """
    if not words or is_question(words[-1]):
        return False
    text = " ".join(words[-_WORDS:]).rstrip(".,!…-")
    tokens = family.bridge.phrase_tokens(text) if family and language.code == "en" and words[1:] else []
    if not (family and tokens):
        return words[-1].lower().rstrip(".,…") in language.dangling
    verifier = family.verifier
    silence = np.zeros(round(_SILENCE_S * family.clock.sample_rate), np.float32)
    context = yield from ask(verifier.listen, Audio(silence, None, language=language.code))
    branch = Branch((), [*verifier.prompt(context), *tokens[-verifier.max_tokens :]], 1)
    (scores,) = yield from ask(verifier.extend, Extension(context, [branch]))
    following = np.exp(scores.log_probs[0])
    ends = sum(following[family.bridge.phrase_tokens(f"it{mark}")[-1]] for mark in ".?!")
    return bool(1 - ends - following[verifier.end_token] > _GOING_ON_ODDS * ends)
