"""Random models beside WeNet's own code, where that is installed."""

import numpy as np
import pytest
import torch

from benchmarks.wenet_peer import save_random_model, settings
from draftline.streaming.models import wenet
from draftline.streaming.models.family import Audio
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.tasks import run_alone
from tests.support import read_audio, shared
from tests.wenet.helpers import encode, joined

pytest.importorskip("wenet.utils.init_model")

UNUSUAL = {
    "input_layer": "conv2d8",
    "cnn_module_norm": "batch_norm",
    "activation_type": "relu",
    "num_blocks": 2,
}


@pytest.mark.parametrize(("rate", "changes"), [(16000, {}), (8000, UNUSUAL)])
@torch.no_grad()
def test_a_full_size_model_matches(tmp_path, rate, changes):
    from torchaudio.compliance.kaldi import fbank

    config = settings("aishell") | {"dataset_conf": {"resample_conf": {"resample_rate": rate}}}
    config["encoder_conf"] |= changes
    theirs = save_random_model(config, tmp_path)
    # Norms start as the identity, which would hide a mix-up between them.
    for name, tensor in theirs.state_dict().items():
        if "norm" in name and tensor.is_floating_point():
            tensor += torch.rand_like(tensor) / 4
    torch.save(theirs.state_dict(), tmp_path / "final.pt")
    ours = wenet.load(str(tmp_path), Runtime.choose("float32"))

    samples = read_audio(shared("wenet-fixture/test/audio/000.flac"), rate)
    features = fbank(torch.from_numpy(samples)[None] * 32768, num_mel_bins=80, sample_frequency=rate)
    expected, _ = theirs.encoder.forward_chunk_by_chunk(features[None], 16)
    states, log_probs = joined(run_alone(encode(ours.drafter, samples, Options())))
    np.testing.assert_allclose(states, expected[0], atol=1e-3)
    np.testing.assert_allclose(log_probs, theirs.ctc.log_softmax(expected)[0], atol=1e-3)

    tokens = [50, 4000, 7, 7, 900]
    both = theirs.forward_attention_decoder(torch.tensor([[2, *tokens]]), torch.tensor([6]), expected, 0.5)
    for verifier, text, wanted in zip(
        (ours.verifier, ours.verifier.backward), (tokens, tokens[::-1]), both, strict=True
    ):
        (context,) = verifier.listen([Audio(samples, states)])
        [[scores]] = verifier.extend([Extension(context, [Branch((), [2, *text], 6)])])
        np.testing.assert_allclose(scores.log_probs[:, 1:], wanted[0, :, 1:], atol=1e-3)
