"""A pair with no networks: drafts are written by hand, and the verifier follows a script."""

import re
import string
from types import SimpleNamespace

import numpy as np
import torch

from draftline import Options
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.registry import new_search
from draftline.streaming.languages import ENGLISH
from draftline.streaming.models.bridges.subwords import SubwordBridge
from draftline.streaming.models.family import Abilities, Family, Frames
from draftline.streaming.runtime.nn.branches import Scores
from draftline.streaming.runtime.tasks import run_alone
from draftline.streaming.segments.wording import with_numbers

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
WORDS = [*DIGITS, "call", "me", "on", "at", "the", "cat", "cap", "sat", "down", "um", "look", "ed", "twenty"]
PIECES = ["<pad>", "▁", *string.ascii_lowercase, *(f"▁{word}" for word in WORDS), "ed"]
TOKENS = ["<end>", *(f" {w}" for word in WORDS for w in (word, word.title())), *string.printable[:95]]
TOKENS += [f"{space}{number}" for number in ("11", "111", "55", "00") for space in ("", " ")]
END, BLANK = 0, 0
_TOKEN = re.compile("|".join(map(re.escape, sorted(TOKENS, key=len, reverse=True))))


def encode(text):
    return [TOKENS.index(token) for token in _TOKEN.findall(text)]


def decode(tokens):
    return "".join(TOKENS[token] for token in tokens)


BRIDGE = SubwordBridge({piece: label for label, piece in enumerate(PIECES)}, encode, decode, "en")
CLOCK = SimpleNamespace(sample_rate=16000, frame_samples=1280, word_margins_s=(0, 0), blank=BLANK)


def draft_of(*words):
    """A peak every four frames. A word is sure, or maps rivals to their probabilities."""
    probs = np.full((4 * len(words) + 3, len(PIECES)), 1e-9, np.float32)
    probs[:, BLANK] = 1
    for index, word in enumerate(words):
        probs[4 * index + 2, BLANK] = 1e-9
        for rival, probability in ({word: 1} if isinstance(word, str) else word).items():
            probs[4 * index + 2, PIECES.index(f"▁{rival}")] = probability
    draft = Draft(BLANK, 0.08)
    draft.append(Frames(torch.from_numpy(np.log(probs)), len(probs)))
    return draft


class Verifier:
    """`predict` maps the tokens so far to log-probabilities. A path is those tokens themselves."""

    end_token, max_tokens = END, 200

    def __init__(self, predict):
        self.predict = predict

    def listen(self, audio):
        return [object() for _ in audio]

    def prompt(self, context):
        return [END]

    def extend(self, extensions):
        return [[self._scores(branch) for branch in each.branches] for each in extensions]

    def _scores(self, branch):
        path = (*branch.path, *branch.tokens)
        ends = range(len(path) - branch.scored + 1, len(path) + 1)
        return Scores(path, np.array([self.predict(path[1:end]) for end in ends], np.float32))


def insisting(text, odds=12.0):
    """A verifier that goes on with `text` from its place in it, whatever came before."""
    script = [*encode(text), END]

    def predict(tokens):
        row = np.full(len(TOKENS), -odds)
        row[script[min(len(tokens), len(script) - 1)]] = 0
        return row

    return predict


def read(draft, predict, **changes):
    """The reading, and its best text with numbers written."""
    family = Family(
        name="scripted",
        language="en",
        clock=CLOCK,
        drafter=CLOCK,
        verifier=Verifier(predict),
        bridge=BRIDGE,
        abilities=Abilities(punctuates=True, drafts_numbers=True),
        decoders={},
        max_segment_s=30,
    )
    defaults = {"beam": 5, "ctc_weight": 0.7, "accept_probability": 1.0, "hold_confidence": 0.9}
    options = family.in_force(Options().updated(defaults | changes))
    reading = run_alone(new_search(family, options, ENGLISH).finish(draft, np.zeros(0, np.float32)))
    words = with_numbers(reading.hypotheses[0], reading.suggested, family, options, ENGLISH)
    return reading, " ".join(word.text for word in words)
