"""Gate, verify and fall back, against `generate` and the method as published."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from draftline import Recognizer
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Partial, Stats
from draftline.streaming.presets import load_config
from tests.granite.tiny import BLOCK_FRAMES, CLIPS, SPEECH, STRICT, WHOLE, clip, finals, transcribe


def published(reference, samples, gate, threshold):
    """The three stages with nothing shared or cached: the text, and the stage that gave it."""
    text, entropy = reference.draft(samples)
    if entropy <= gate:
        return text, "gate"
    tokens = reference.tokens(text)
    rejected = [k for k, p in enumerate(reference.probabilities(samples, tokens)) if p < threshold]
    if not rejected:
        return text, "verify"
    kept = tokens[: rejected[0]]
    return reference.text(kept + reference.generate(samples, kept)), "fallback"


@pytest.fixture
def drafting(granite, monkeypatch):
    """Choose the draft. The LLM still gets the encoder's real states."""
    drafter = granite.family.drafter
    encode = drafter.encode

    def script(text):
        def scripted(chunks):
            (frames,) = encode(chunks)
            labels = torch.zeros(len(frames.log_probs), dtype=torch.long)
            labels[: 2 * len(text) : 2] = torch.tensor([*map(ord, text)], dtype=torch.long)
            return [replace(frames, log_probs=(20.0 * torch.eye(348)[labels]).log_softmax(1))]

        monkeypatch.setattr(drafter, "encode", scripted)

    return script


@pytest.mark.parametrize("options", [STRICT, {**STRICT, "redraft": True}, {"decoder": "attention"}])
def test_strict_verification_writes_what_generate_does(granite, reference, options):
    expected = [reference.text(reference.generate(samples)) for samples in CLIPS]
    assert len(set(expected)) == len(CLIPS)
    assert [transcribe(granite, samples, **options)[0].text for samples in CLIPS] == expected


def test_a_draft_that_passes_the_gate_runs_only_the_encoder(granite, reference, calls):
    text, entropy = reference.draft(CLIPS[2])
    (final,) = transcribe(granite, CLIPS[2], gate_entropy=entropy + 0.01)
    assert (final.text, final.stats.stage) == (text, "gate")
    assert (len(calls.encoder), calls.projector, calls.llm) == (1, [], [])


def test_a_verified_draft_takes_one_pass_of_each_network(granite, reference, calls):
    text, entropy = reference.draft(CLIPS[2])
    tokens = reference.tokens(text)
    threshold = min(reference.probabilities(CLIPS[2], tokens)) * 0.95
    (final,) = transcribe(granite, CLIPS[2], gate_entropy=entropy - 0.01, accept_probability=threshold)
    assert (final.text, final.stats) == (text, Stats(verified=len(tokens), passes=1))
    assert (len(calls.encoder), len(calls.projector), len(calls.llm)) == (1, 1, 1)


def test_a_rejection_resumes_where_it_happened(granite, reference, calls):
    places = Counter()
    for samples in CLIPS:
        tokens = reference.tokens(reference.draft(samples)[0])
        probabilities = reference.probabilities(samples, tokens)
        prompt = reference.inputs(samples)["input_ids"].shape[1]
        for k, probability in enumerate(probabilities):
            threshold = probability * 1.05
            if min(probabilities[:k], default=1) < threshold * 1.05:
                continue
            calls.llm.clear()
            (final,) = transcribe(granite, samples, gate_entropy=0, accept_probability=threshold)
            text, stage = published(reference, samples, 0, threshold)
            assert final.stats.stage == stage == "fallback"
            # A random model may ramble past the bound on length.
            assert text.startswith(final.text)
            whole, *steps = (call["position_ids"][0].tolist() for call in calls.llm)
            assert whole == list(range(prompt + len(tokens)))
            assert steps == [[prompt + k + i] for i in range(len(steps))]
            places[k] += bool(steps) and final.text == text
    assert len(+places) >= 4


def test_a_rejected_token_ends_verification_even_if_the_llm_writes_it_too(granite, reference, drafting):
    samples = CLIPS[2]
    written = reference.generate(samples)
    drafting(reference.text(written[:1]))
    threshold = reference.probabilities(samples, written[:1])[0] * 1.05
    assert threshold < 1
    (final,) = transcribe(granite, samples, gate_entropy=0, accept_probability=threshold)
    assert (final.text, final.stats.verified) == (reference.text(written), 0)


def test_a_draft_that_lacks_its_last_words_is_finished(granite, reference, drafting):
    samples = CLIPS[2]
    written = reference.generate(samples)
    first, end = reference.probabilities(samples, written[:1])
    drafting(reference.text(written[:1]))
    (final,) = transcribe(granite, samples, gate_entropy=0, accept_probability=(first + end) / 2)
    assert (final.text, final.stats.stage, final.stats.verified) == (reference.text(written), "fallback", 1)


@pytest.mark.parametrize("draft", ["", "  "])
def test_an_empty_draft_is_not_left_to_the_llm(granite, drafting, calls, draft):
    drafting(draft)
    assert (transcribe(granite, CLIPS[0], **STRICT), calls.llm) == ([], [])


def test_katakana_never_passes_the_gate(folder):
    recognizer = Recognizer.load(folder, precision="float32", threads=1)
    recognizer.family.drafter.encoder.out.bias[300] = 100
    (final,) = transcribe(recognizer, CLIPS[2], gate_entropy=3.0)
    assert final.stats.stage == "fallback"


@pytest.mark.parametrize(("preset", "gate", "threshold"), [("accuracy", 0.7, 0.2), ("speed", 3.0, 0.1)])
def test_presets_are_the_published_method(folder, reference, preset, gate, threshold):
    assert load_config(f"ssd-{preset}")["model"] == "ibm-granite/granite-4.0-1b-speech"
    recognizer = Recognizer.load(folder, config=f"ssd-{preset}", precision="float32", threads=1)
    options = recognizer.resolve()
    assert (options.gate_entropy, options.accept_probability) == (gate, threshold)
    for samples in CLIPS:
        (final,) = transcribe(recognizer, samples)
        expected = published(reference, samples, gate, threshold)
        assert (final.text, final.stats.stage) == expected


def test_a_batch_shares_its_passes_and_changes_nothing(granite, calls):
    settings = [{"gate_entropy": 0, "accept_probability": p} for p in (1, 1e-4, 1e-12, 5e-4, 0.2)]
    settings.append({"gate_entropy": 20})
    alone = [transcribe(granite, c, **options)[0] for c, options in zip(CLIPS, settings, strict=True)]
    assert {final.stats.stage for final in alone} == {"gate", "verify", "fallback"}

    sessions = [granite.session(**WHOLE, **options) for options in settings]
    for session, samples in zip(sessions, CLIPS, strict=True):
        session.push(samples)
        session.push_end()
    calls.llm.clear()
    together = [events[0] for events in granite.engine.step(sessions).values()]
    assert [(f.text, f.stats, f.start, f.end) for f in together] == [
        (f.text, f.stats, f.start, f.end) for f in alone
    ]
    assert len(calls.llm) == max(final.stats.passes for final in alone)


@pytest.mark.parametrize(
    "options", [{"endpointing": False}, {"endpointing": False, "max_segment_s": 3}, {"silence_ms": 300}]
)
def test_live_finals_are_the_whole_segment_results(granite, options):
    samples, rng = SPEECH[: 7 * 16000], np.random.default_rng(0)
    session = granite.session(chunk_frames=7, **options)
    events = [
        e
        for block in np.split(samples, np.sort(rng.integers(len(samples), size=40)))
        for e in session.feed(block)
    ]
    events += session.finish()
    assert any(isinstance(event, Partial) and event.words for event in events)
    assert finals(events) == transcribe(granite, samples, **{"endpointing": True, **options}) != []


def test_previews_cost_a_block_at_most_and_never_run_the_llm(granite, reference, calls):
    session, samples = granite.session(endpointing=False, chunk_frames=20), clip(0, 8)
    partials = [event for block in np.split(samples, 20) for event in session.feed(block)]
    assert [len(features[0]) for features in calls.encoder] == [20, BLOCK_FRAMES] * 10
    assert partials[1].text == reference.draft(samples[: BLOCK_FRAMES * 320])[0]
    assert partials[-1].words[-1].end > 7
    assert (calls.projector, calls.llm) == ([], [])


@pytest.mark.parametrize("length", [1, 256, 257, 600])
def test_a_scrap_of_audio_is_no_error(granite, length):
    assert all(final.end <= 0.04 for final in transcribe(granite, SPEECH[9000:][:length]))


def test_hotwords_steer_the_llm(granite):
    assert "stone" not in transcribe(granite, CLIPS[2], **STRICT)[0].text
    assert "stone" in transcribe(granite, CLIPS[2], **STRICT, hotwords=["stone"], hotword_boost=20)[0].text
    with pytest.raises(OptionError, match="cannot spell"):
        granite.session(hotwords=["a <|audio|>"])
