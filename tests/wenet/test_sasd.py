"""Properties of length-preserving correction, on seeded random drafts and a real decoder."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.sasd import SasdSearch
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Audio, Frames
from draftline.streaming.runtime.nn.branches import Branch, Extension, Scores
from draftline.streaming.runtime.tasks import run_alone, run_together
from tests.wenet.helpers import encoded_utterances, family, options_for, search_chunks, text

BLANK, UNKNOWN, END = 0, 1, 2
VOCABULARY, WIDTH = 598, 96
seeds = pytest.mark.parametrize("seed", range(12))


def chunked(peaks, seed=0):
    """Chunks with a token every four frames. Each peak maps labels to their probabilities."""
    probs = np.full((4 * len(peaks) + 4, VOCABULARY), 1e-12, np.float32)
    probs[:, BLANK] = 1
    for index, peak in enumerate(peaks):
        probs[4 * index + 1, BLANK] = 1e-12
        probs[4 * index + 1, list(peak)] = list(peak.values())
    states = torch.randn(len(probs), WIDTH, generator=torch.Generator().manual_seed(seed))
    parts = zip(torch.from_numpy(np.log(probs)).split(16), states.split(16), strict=True)
    return [(Frames(log_probs, len(log_probs), part), None) for log_probs, part in parts]


def random_peaks(seed, doubtful=0.4, count=None):
    """The rivals of a doubtful token include the blank, the unknown and the end token."""
    random = np.random.default_rng(seed)
    peaks = []
    for _ in range(count or random.integers(1, 30)):
        first, second = (random.choice(VOCABULARY - 3, 2, replace=False) + 3).tolist()
        unsure = {first: 0.25, second: 0.15, BLANK: 0.2, END: 0.2, UNKNOWN: 0.2}
        peaks.append(unsure if random.random() < doubtful else {first: 0.995, second: 0.005})
    return peaks


def search(chunks, model=None, **changes):
    model = model or family()
    return run_alone(search_chunks(SasdSearch(model, options_for(model, **changes), Language()), chunks))


def written(tokens):
    return "".join(family().bridge.token_pieces(tokens))


@seeds
@pytest.mark.parametrize("changes", [{}, {"nbest": 4}, {"ctc_weight": 1.0}, {"ctc_weight": 0.0, "beam": 1}])
def test_the_length_and_the_confident_tokens_are_the_drafts(seed, changes):
    reading, draft = search(chunked(random_peaks(seed), seed), **changes)
    for words in reading.hypotheses:
        assert [(word.start, len(word.text)) for word in words] == [(t.start, 1) for t in draft.tokens]
        for word, token in zip(words, draft.tokens, strict=True):
            assert token.confidence < 0.99 or word.text == written([token.label])
    stats = reading.stats
    assert stats.accepted == sum(token.confidence >= 0.99 for token in draft.tokens)
    assert stats.accepted + stats.verified + stats.regenerated == len(draft.tokens)


@seeds
def test_with_nothing_doubtful_the_verifier_is_never_called(seed):
    chunks = chunked(random_peaks(seed, doubtful=0), seed)
    reading, draft = search(chunks, replace(family(), verifier=object()))
    assert text(reading.hypotheses[0]) == written([token.label for token in draft.tokens])
    assert reading.stats.passes == 0


class Uncached:
    """Runs each hypothesis whole in a new context. A path holds each token and the frames that it heard."""

    def __init__(self, verifier):
        self.verifier, self.end_token, self.prompt = verifier, verifier.end_token, verifier.prompt

    def listen(self, audio):
        return [item.states for item in audio]

    def extend(self, extensions):
        return [[self.scores(e.context, branch) for branch in e.branches] for e in extensions]

    def scores(self, states, branch):
        path = (*branch.path, *((token, len(states)) for token in branch.tokens))
        tokens, heard = zip(*path, strict=True)
        (context,) = self.verifier.listen([Audio(None, states)])
        context.audio_bias = torch.where(torch.arange(len(states)) < torch.tensor(heard)[:, None], 0, -np.inf)
        [[scores]] = self.verifier.extend([Extension(context, [Branch((), tokens, branch.scored)])])
        return Scores(path, scores.log_probs)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("nbest", [1, 3])
def test_the_cached_beam_equals_an_uncached_one(seed, nbest):
    uncached = replace(family(), verifier=Uncached(family().verifier))
    for chunks in (chunked(random_peaks(seed), seed), encoded_utterances("float32", 16, 6)[seed]):
        ours, theirs = (search(chunks, model, nbest=nbest)[0].hypotheses for model in (family(), uncached))
        assert list(map(text, ours)) == list(map(text, theirs))
        for a, b in zip(ours, theirs, strict=True):
            assert [w.confidence for w in a] == pytest.approx([w.confidence for w in b], rel=1e-3)


@seeds
def test_a_beam_that_holds_everything_ranks_texts_by_the_papers_score(seed):
    peaks = [
        {a: 0.6, b: 0.4} if len(peak) > 2 else {a: 1}
        for peak in random_peaks(seed, 0.6, 3)
        for a, b, *_ in [peak]
    ]
    ((frames, _),) = chunks = chunked(peaks, seed)
    verifier = family().verifier

    def score(tokens):
        (context,) = verifier.listen([Audio(None, frames.states)])
        [[scores]] = verifier.extend([Extension(context, [Branch((), [END, *tokens], 4)])])
        ctc = sum(np.log(peak[token]) for peak, token in zip(peaks, tokens, strict=True))
        return 0.8 * scores.log_probs[range(4), [*tokens, END]].sum() + 0.2 * ctc

    expected = [written(tokens) for tokens in sorted(itertools.product(*peaks), key=score, reverse=True)]
    assert list(map(text, search(chunks, nbest=2)[0].hypotheses))[: len(expected)] == expected[:2]


class Counting:
    def __init__(self, verifier):
        self.verifier, self.calls = verifier, []

    def __getattr__(self, name):
        return getattr(self.verifier, name)

    def extend(self, extensions):
        self.calls.append(extensions)
        return self.verifier.extend(extensions)


def test_a_confident_run_shares_a_pass_and_finishing_does_not_grow_with_it():
    doubt, sure = random_peaks(0, doubtful=1, count=1), random_peaks(1, doubtful=0, count=40)
    counting = Counting(family().verifier)
    reading, _ = search(chunked(sure + doubt + sure), replace(family(), verifier=counting), ctc_weight=0.9)
    first, last = ([len(branch.tokens) for branch in call[0].branches] for call in counting.calls)
    assert first == [41]
    assert last == [4, 4]
    assert reading.stats.passes == 2


def test_streams_share_passes_and_keep_their_results():
    counting = Counting(family("trained", "int8").verifier)
    model = replace(family("trained", "int8"), verifier=counting)
    streams = encoded_utterances("int8", 16, 8)
    together = run_together(
        [search_chunks(SasdSearch(model, options_for(model), Language()), chunks) for chunks in streams]
    )
    readings = [reading for reading, _ in together]
    assert len(counting.calls) < sum(reading.stats.passes for reading in readings) / 2
    assert readings == [search(chunks, model)[0] for chunks in streams]


@seeds
def test_a_cut_leaves_the_tokens_before_it(seed):
    sasd, draft = SasdSearch(family(), options_for(family()), Language()), Draft(BLANK, 0.04)
    for frames, _ in chunked(random_peaks(seed, count=20), seed):
        draft.append(frames)
        run_alone(sasd.advance(draft, None))
    assert len(sasd.corrected()[0]) == 20
    draft.truncate(4 * seed)
    (words,) = run_alone(sasd.finish(draft, None)).hypotheses
    assert [word.start for word in words] == [token.start for token in draft.tokens]
