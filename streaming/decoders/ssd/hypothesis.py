"""One text in the speculative search, and the decoder's scores that it still has in hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.alignment import Place
from draftline.streaming.decoders.hotwords.trie import Node
from draftline.streaming.runtime.nn.branches import Path

Row = NDArray[np.float32]


@dataclass(slots=True)
class Hypothesis:
    tokens: tuple[int, ...]
    log_probs: tuple[float, ...]
    """The verifier's, for each token."""
    place: Place
    phrase: Node
    text_score: float = 0.0
    """The verifier's log-probability, with hotword bonuses."""
    score: float = 0.0
    verified: int = 0
    regenerated: int = 0
    ended: bool = False
    path: Path = ()
    """Cache slots of the prompt, the tokens that have been through the decoder, and the guess."""
    guess: Sequence[int] = ()
    rows: Sequence[Row] | Row = ()
    """The next token's distribution, then the one after each token of the guess."""
    candidates: Sequence[int] = ()
    children: dict[int, Hypothesis] = field(default_factory=dict)
    """Those made so far, by token. Looking ahead and the search itself share them, with their scores."""

    def inherit_cache(self, parent: Hypothesis, prompt_tokens: int, *, on_guess: bool) -> None:
        """Along the guess the parent's pass still serves. Off it, only the slots before this token do."""
        if on_guess:
            self.path, self.guess, self.rows = parent.path, parent.guess[1:], parent.rows[1:]
        else:
            self.path = parent.path[: prompt_tokens + len(parent.tokens)]

    def count(self, parent: Hypothesis, *, agrees: bool) -> None:
        """Add the last token to the statistics. An end counts only where it drops a guess."""
        self.verified = parent.verified + (agrees and not self.ended)
        self.regenerated = parent.regenerated + (not agrees and (bool(parent.guess) or not self.ended))
