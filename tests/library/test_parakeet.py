"""Parakeet against `transformers`, and its live chunks against an uncached reference."""

import numpy as np
import pytest
import torch
import transformers
from rapidfuzz.distance import Levenshtein

from draftline import ModelError, Options, Partial
from draftline.streaming.models.pairing import DEFAULT_DRAFTER
from draftline.streaming.models.parakeet.drafter import Parakeet, seam
from draftline.streaming.models.parakeet.encoder import FastConformer
from draftline.streaming.models.parakeet.features import PEAK, LogMel
from draftline.streaming.runtime.nn.runtime import Runtime
from tests.library.small import live, save_parakeet, whole
from tests.library.speech import RATE, SAMPLE, SENTENCES, errors, finals, sentence, short_clips
from tests.support import read_audio


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


def theirs(model, samples):
    samples = samples - samples.mean()
    features = transformers.ParakeetFeatureExtractor()(
        samples * (PEAK / np.abs(samples).max()), sampling_rate=RATE, return_tensors="pt"
    )
    return model(**features).logits[0, : -(-(len(samples) // 160) // 8)].log_softmax(-1)


def labels(log_probs):
    return [label for label in log_probs.argmax(1).unique_consecutive().tolist() if label != 1024]


@pytest.fixture(autouse=True)
def own_cache_for_own_models(request, monkeypatch):
    if "tmp_path" in request.fixturenames:
        monkeypatch.setenv("DRAFTLINE_CACHE", str(request.getfixturevalue("tmp_path") / "cache"))


def test_the_published_weights_match_transformers(reference):
    model = transformers.ParakeetForCTC.from_pretrained(DEFAULT_DRAFTER, dtype=torch.float32).eval()
    ours = whole(reference.family.drafter, sentence(0))
    torch.testing.assert_close(ours.exp(), theirs(model, sentence(0)).exp(), atol=2e-3, rtol=0)


@pytest.mark.parametrize("samples", [400, 1281, 12_000, 13_439, 100_001])
@pytest.mark.parametrize("biases", [True, False])
def test_another_checkpoint_matches_transformers_at_any_length(tmp_path, samples, biases):
    model = save_parakeet(tmp_path, attention_bias=biases, convolution_bias=biases, scale_input=biases)
    speech = read_audio(SAMPLE)[8000:][:samples]
    expected = theirs(model, speech)
    assert expected.std() > 0.1
    ours = whole(Parakeet(str(tmp_path), Runtime.choose("float32")), speech)
    torch.testing.assert_close(ours, expected, atol=2e-3, rtol=0)


def test_an_architecture_that_would_be_misread_is_refused(tmp_path):
    save_parakeet(tmp_path, hidden_act="gelu")
    with pytest.raises(ModelError, match="hidden_act must be silu"):
        Parakeet(str(tmp_path), Runtime.choose("float32"))


def test_cached_state_equals_encoding_it_again(tmp_path, monkeypatch):
    """One layer's keys depend on no other frame, so under fixed features the last pass equals the whole."""
    save_parakeet(tmp_path, num_hidden_layers=1, conv_kernel_size=1)
    drafter, samples = Parakeet(str(tmp_path), Runtime.choose("float32")), read_audio(SAMPLE)[: 7 * RATE]
    features = drafter._log_mel(torch.from_numpy(samples))
    monkeypatch.setattr(LogMel, "__call__", lambda _, heard: features[: len(heard) // 160])
    chunked, expected = live(drafter, samples, Options(lookahead_frames=4)), whole(drafter, samples)
    torch.testing.assert_close(chunked[-8:], expected[-8:], atol=1e-4, rtol=0)
    assert (chunked[:8] - expected[:8]).abs().max() > 1e-2


def test_the_convolution_remembers_settled_frames(tmp_path, monkeypatch):
    """With attention silenced, a frame depends only on those that its look-ahead covers."""
    model = save_parakeet(tmp_path)
    for layer in model.encoder.layers:
        layer.self_attn.o_proj.weight.data.zero_()
    model.save_pretrained(tmp_path)
    drafter, samples = Parakeet(str(tmp_path), Runtime.choose("float32")), read_audio(SAMPLE)[: 7 * RATE]
    features = drafter._log_mel(torch.from_numpy(samples))
    monkeypatch.setattr(LogMel, "__call__", lambda _, heard: features[: len(heard) // 160])
    torch.testing.assert_close(live(drafter, samples, step=3), whole(drafter, samples), atol=1e-4, rtol=0)


def test_a_seam_falls_between_two_blanks():
    blank = torch.tensor([1, 1, 1, 0.01, 1, 1, 0.01, 0.6, 1, 1]).log()
    assert [seam(blank, latest, 4) for latest in (9, 8, 7, 4)] == [9, 5, 5, 2]


def test_no_token_is_doubled_or_lost_at_a_seam(recognizer):
    drafter, samples = recognizer.family.drafter, read_audio(SAMPLE)
    clips = [samples[shift : 9 * RATE] for shift in (0, 2500)]
    clips += [clip for _, clip in short_clips("read-clean", 2, longest_s=8)]
    expected = [labels(whole(drafter, clip)) for clip in clips]
    wrong = sum(
        Levenshtein.distance(labels(live(drafter, c)), e) for c, e in zip(clips, expected, strict=True)
    )
    assert wrong <= 0.03 * sum(map(len, expected))


def test_the_tuned_paths_draft_nearly_as_float32_does(recognizer, reference):
    plain = Parakeet(DEFAULT_DRAFTER, Runtime(torch.device("cpu"), torch.float32, torch.float32, 63))
    exact = labels(whole(reference.family.drafter, sentence(1)))
    for drafter in (recognizer.family.drafter, plain):
        assert Levenshtein.distance(labels(whole(drafter, sentence(1))), exact) <= 1


def test_previews_are_shed_under_load_and_change_no_final(recognizer):
    def run(**work):
        session, events = recognizer.session(), []
        for block in np.array_split(sentence(1), 60):
            session.push(block)
            events += recognizer.engine.step([session], **work).get(session, [])
        return events + session.finish()

    prompt, shed = run(), run(correct_partials=False)
    counts = [sum(isinstance(event, Partial) for event in events) for events in (prompt, shed)]
    assert counts[0] >= 2 * counts[1] >= 4
    assert finals(prompt) == finals(shed)
    assert errors(SENTENCES[1], shed) == 0


def test_a_long_final_builds_on_its_blocks_whatever_partials_were_shown(recognizer, monkeypatch):
    samples, passes, encode = read_audio(SAMPLE), [], FastConformer.__call__

    def run(blocks, **options):
        passes.clear()
        session = recognizer.session(endpointing=False, **options)
        events = [event for block in np.array_split(samples, blocks) for event in session.feed(block)]
        return finals(events + session.finish())

    def counted(encoder, x, *rest):
        passes.append(len(x))
        return encode(encoder, x, *rest)

    monkeypatch.setattr(FastConformer, "__call__", counted)
    (unwatched,) = run(1, partials=False)
    assert max(passes) <= 48 + 16 + 1
    assert sum(passes) < 1.4 * len(samples) / recognizer.family.clock.frame_samples
    assert run(9) == [unwatched]
    assert run(1, partials=False, block_frames=0)[0].text == unwatched.text
    assert len(passes) == 1
