"""The speculative search, the lattice and held words, with no model."""

import itertools
import re
import zlib

import numpy as np
import pytest
import torch

from draftline import Options
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.lattice import LatticeAligner
from draftline.streaming.decoders.ssd.holding import Holding
from draftline.streaming.languages import ENGLISH
from draftline.streaming.models.bridges.subwords import SubwordBridge
from draftline.streaming.models.family import Frames, sounds
from draftline.streaming.tuning import AlignmentTuning
from tests.library.scripted import BRIDGE, DIGITS, TOKENS, WORDS, draft_of, insisting, read

seeds = pytest.mark.parametrize("seed", range(20))


def arbitrary(seed, sharpness=6):
    """A verifier whose every distribution is random, and fixed by the tokens before it."""

    def predict(tokens):
        rng = np.random.default_rng([seed, zlib.crc32(bytes(tokens))])
        logits = rng.normal(0, sharpness, len(TOKENS))
        return logits - np.logaddexp.reduce(logits)

    return predict


@pytest.mark.parametrize("seed", range(5))
def test_the_lattice_finds_the_best_of_all_paths(seed):
    pieces = ["", " a", " ab", "a", "b", " "]
    bridge = SubwordBridge(
        {piece.replace(" ", "▁") or "<b>": i for i, piece in enumerate(pieces)}, None, None, "en"
    )
    logits = torch.randn(5, len(pieces), generator=torch.Generator().manual_seed(seed))
    draft = Draft(0, 0.08)
    draft.append(Frames(logits.log_softmax(1), 5))
    aligner = LatticeAligner(draft, bridge, AlignmentTuning())
    regrets = [np.diff(aligner.sums(label)) for label in range(len(pieces))]

    def spell(path):
        return "".join(pieces[label] for label, _ in itertools.groupby(path))

    best = {}
    for path in itertools.product(range(len(pieces)), repeat=5):
        if re.fullmatch("( [ab]+)+", text := spell(path)):
            best[text] = max(best.get(text, -np.inf), sum(regrets[label][t] for t, label in enumerate(path)))
    assert len(best) > 100
    for text, expected in best.items():
        labels = bridge.spell(text)
        place = aligner.extend(aligner.start, labels)
        assert place.final_regret == pytest.approx(expected, abs=1e-5)
        assert aligner.extend(aligner.start, labels[:-1]).regret >= expected - 1e-5
        assert len(aligner.steps(place)) == len(sounds(labels))


@seeds
def test_strict_speculation_writes_the_verifiers_own_greedy_text(seed):
    rng = np.random.default_rng(seed)
    said = rng.choice(WORDS[10:19], 8).tolist()
    drafted = [word if rng.random() < 0.8 else "look" for word in said]
    predict = insisting("".join(f" {word}" for word in [said[0].title(), *said[1:]]))
    strict = {"beam": 1, "ctc_weight": 0, "hold_confidence": 1}
    plain, text = read(draft_of(*drafted), predict, decoder="attention", **strict)
    quick, _ = read(draft_of(*drafted), predict, **strict)
    assert text.lower().split() == said
    assert [word.text for word in quick.suggested] == text.split()
    assert quick.stats.passes < plain.stats.passes


def test_a_right_draft_takes_one_pass():
    reading, text = read(draft_of("the", "cat", "sat"), insisting(" The cat sat"))
    assert (text, reading.stats.passes, reading.stats.regenerated) == ("The cat sat", 1, 0)


def test_a_doubtful_word_is_corrected_and_a_confident_one_is_held():
    verifier = insisting(" The cat sat down.", odds=40)
    assert read(draft_of("the", {"cap": 0.6, "cat": 0.4}, "sat", "down"), verifier)[1] == "The cat sat down."
    assert read(draft_of("the", "cap", "sat", "down"), verifier)[1] == "The cap sat down."


def test_a_verifier_that_stops_early_loses_no_confident_word():
    assert (
        read(draft_of("the", "cat", "sat", "down"), insisting(" The cat", odds=90))[1] == "The cat sat down"
    )


def test_the_verifier_may_restore_a_word_and_drop_a_filler():
    assert (
        read(draft_of("the", "um", "cat", "down"), insisting(" The cat sat down", 40))[1]
        == "The cat sat down"
    )


def test_a_word_is_not_had_by_spelling_it():
    doubtful = draft_of("the", {"look": 0.6, "cat": 0.4}, "down")
    assert read(doubtful, insisting(" The l-o-o-k down", odds=3))[1].split()[1] == "look"


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_verifier_proposes_a_confident_run_of_digits_comes_out_whole(seed):
    rng = np.random.default_rng(seed)
    digits = rng.choice([1, 1, 1, 5, 0, *range(10)], rng.integers(4, 17)).tolist()
    number = "".join(map(str, digits))
    hostile = [
        arbitrary(seed),
        insisting(f" Call {number[:-1]}", odds=60),
        insisting(f" Call {number}{number[-1] * 5}", odds=60),
        insisting(" Call" + "".join(f" {DIGITS[d]}" for d in [*digits[:2], 7, *digits[2:], 7]), odds=60),
        insisting(f" Call {number[::-1]} {number}.", odds=60),
    ][seed % 5]
    _, text = read(draft_of("call", *(DIGITS[digit] for digit in digits)), hostile)
    if re.search(r"[.?!] \w", text):
        # A sentence may end between two digits, and the few beyond it may then stay words.
        text = re.sub("|".join(DIGITS), lambda word: str(DIGITS.index(word[0])), text.lower())
    assert re.search(rf"(?<![\d-]){'[ ,.?!()-]*'.join(number)}(?![ ,-]*\d)", text), text


def test_a_numeral_cannot_loop_past_the_sounds_that_were_drafted():
    def looping(tokens):
        row = np.full(len(TOKENS), -8.0)
        row[TOKENS.index(" 11")] = 0
        return row

    reading, _ = read(draft_of("one", "one", "one"), looping, hold_confidence=1)
    assert 1 <= len(reading.suggested) <= 3


@pytest.mark.parametrize(
    ("written", "expected"), [(["20,", "4."], "Twenty, four."), (["65,", "60,", "65."], "Twenty four.")]
)
def test_only_a_verifier_that_heard_the_same_words_may_part_a_number(written, expected):
    holding = Holding(draft_of("twenty", "four"), BRIDGE, Options(hold_confidence=0.9), ENGLISH)
    first, second = holding.drafted
    words = [first._replace(text=text) for text in written[:-1]] + [second._replace(text=written[-1])]
    assert " ".join(word.text for word in holding.mend(words)) == expected
