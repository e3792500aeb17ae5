"""Whether a token keeps to the draft."""

import math
from typing import NamedTuple

from draftline.streaming.decoders.ssd.hypothesis import Hypothesis
from draftline.streaming.options import Options


class Verdict(NamedTuple):
    agrees: bool
    """The token is not a rejection of the draft."""
    on_guess: bool
    """The rest of the guess still stands."""


def by_spelling(options: Options, parent: Hypothesis, token: int, log_prob: float, regret: float) -> Verdict:
    """Case, punctuation and another split into tokens do not reject what the draft spelled."""
    on_guess = token in parent.guess[:1]
    return Verdict(options.decoder == "ssd" and (on_guess or regret > parent.place.regret - 1e-6), on_guess)


def by_threshold(options: Options, parent: Hypothesis, token: int, log_prob: float, regret: float) -> Verdict:
    """The paper's rule: a first rejection ends verification, even if the verifier then writes that token."""
    accepted = token in parent.guess[:1] and not math.exp(log_prob) < options.accept_probability < 1
    return Verdict(accepted, accepted)
