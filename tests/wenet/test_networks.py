"""Our networks against outputs that WeNet itself computed."""

import numpy as np
import pytest
import torch

from draftline.streaming.models.family import Audio, Chunk
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.tasks import run_alone, run_together
from tests.support import shared
from tests.wenet.helpers import MODELS, encode, family, joined, utterances


@pytest.fixture(params=MODELS)
def model(request):
    return family(request.param), np.load(shared(f"wenet-fixture/{request.param}/expected.npz"))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3)


def test_features_match(model):
    loaded, expected = model
    features = loaded.drafter.filter_bank(torch.from_numpy(utterances()[0]["samples"]))
    # In a spectrum's nulls, float32 leaves WeNet's own values 0.002 from the exact ones.
    np.testing.assert_allclose(features, expected["fbank"], rtol=0, atol=4e-3)


@pytest.mark.parametrize(
    ("key", "chunk", "left"),
    [("encoder_full", -1, -1), ("encoder_chunk16", 16, -1), ("encoder_chunk4_left2", 4, 8)],
)
def test_encoder_and_ctc_match(model, key, chunk, left):
    loaded, expected = model
    options = Options(chunk_frames=chunk, left_frames=left)
    states, log_probs = joined(run_alone(encode(loaded.drafter, utterances()[0]["samples"], options)))
    assert_close(states, expected[key])
    if chunk == 16:
        assert_close(log_probs, expected["ctc_chunk16"])


def test_decoders_match(model):
    loaded, expected = model
    start, *tokens = expected["decoder_input"].tolist()
    assert start == loaded.verifier.end_token
    directions = [(loaded.verifier, tokens, "decoder_left")]
    if "old-unified" not in loaded.name:
        directions.append((loaded.verifier.backward, tokens[::-1], "decoder_right"))
    states = torch.from_numpy(expected["encoder_chunk16"])
    for verifier, order, key in directions:
        (context,) = verifier.listen([Audio(None, states[:16])])
        (context,) = verifier.listen([Audio(None, states, context)])
        [[scores]] = verifier.extend([Extension(context, [Branch((), [start, *order], len(order) + 1)])])
        assert_close(scores.log_probs[:, 1:], expected[key][:, 1:])
        assert (scores.log_probs[:, 0] == -np.inf).all()


def test_a_stream_is_bit_identical_in_any_batch():
    drafter = family("trained", "int8").drafter

    def tasks():
        for row, chunk in zip(utterances(), [16, 4, -1, 1, 16, 7] * 2, strict=False):
            yield encode(drafter, row["samples"], Options(chunk_frames=chunk))

    for together, task in zip(run_together(list(tasks())), tasks(), strict=True):
        for ours, alone in zip(joined(together), joined(run_alone(task)), strict=True):
            assert torch.equal(ours, alone)


@pytest.mark.parametrize(
    ("samples", "frames"), [(0, 0), (399, 0), (1359, 0), (1360, 1), (1999, 1), (2000, 2)]
)
def test_a_last_chunk_of_any_length_is_encoded(samples, frames):
    drafter = family().drafter
    (result,) = drafter.encode([Chunk(drafter.start(Options()), np.zeros(samples, np.float32), last=True)])
    assert result.settled == len(result.log_probs) == len(result.states) == frames
