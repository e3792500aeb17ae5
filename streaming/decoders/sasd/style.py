"""The verifier's capitals and punctuation, put on words that are already chosen."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.hotwords.entries import hotword_words
from draftline.streaming.decoders.sasd.beam import Beam, Choice
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Path
from draftline.streaming.runtime.tasks import Task

_MARKS = re.compile("[,.?!;:，。？！、]+")


def restyle(choices: Sequence[Choice], bridge: Bridge, beam: Beam, options: Options) -> Task[list[Choice]]:
    """The verifier reads the words as they stand, and again from each place where it would differ."""
    prompt = yield from beam.prompt()
    fixed = hotword_words(options.hotwords)
    written: list[Choice] = []
    path: Path = ()
    while True:
        before = (*prompt, *(token for choice in written for token in choice.tokens))
        ahead = choices[len(written) :][: options.sasd.styled_words]
        guess = [token for choice in ahead for token in choice.tokens]
        path = path[: len(before) - 1]
        (scores,) = yield from beam.extend([Branch(path, [*before[len(path) :], *guess], len(guess) + 1)])
        read = 0
        for choice in [*ahead, None]:
            row = scores.log_probs[read]
            if written and (mark := _mark(row, written[-1], bridge)) is not None:
                written[-1] = written[-1]._replace(tokens=(*written[-1].tokens, mark))
                break
            if choice is None:
                if len(written) == len(choices):
                    return written
                break
            written.append(choice._replace(tokens=_cased(choice.tokens, row, bridge, fixed)))
            if written[-1] != choice:
                break
            read += len(choice.tokens)
        path = scores.path[: len(before) + read]


def _mark(row: NDArray[np.float32], word: Choice, bridge: Bridge) -> int | None:
    """The punctuation that the verifier would put after a word that has none."""
    best = int(row.argmax())
    last, following = (bridge.token_pieces([token])[0] for token in (word.tokens[-1], best))
    return best if _MARKS.fullmatch(following) and not _MARKS.fullmatch(last) else None


def _cased(
    tokens: tuple[int, ...], row: NDArray[np.float32], bridge: Bridge, fixed: frozenset[str]
) -> tuple[int, ...]:
    """The word with its first letter in the case that the verifier prefers."""
    text = "".join(bridge.token_pieces(tokens)).strip()
    if text in fixed or text[1:] != text[1:].lower():
        return tokens
    other = tuple(bridge.phrase_tokens(text[:1].swapcase() + text[1:]))
    return other if other and row[other[0]] > row[tokens[0]] else tokens
