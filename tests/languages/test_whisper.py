"""Whisper's cached padding, and its checkpoints as `transformers` saves them, against `transformers`."""

import json

import numpy as np
import pytest
import torch
import transformers

from draftline import ModelError
from draftline.streaming.models.family import Audio
from draftline.streaming.models.hub import model_file, model_json
from draftline.streaming.models.loading import load_family
from draftline.streaming.models.whisper.verifier import Whisper
from draftline.streaming.models.writer import Stretches
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.nn.runtime import Runtime
from tests.support import manifest, read_audio

TINY = "openai/whisper-tiny"
EXACT = Runtime.choose("float32")

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


def scores(whisper, audio, tokens):
    """The prompt, and the log-probabilities after it and after each of the tokens."""
    (context,) = whisper.listen([audio])
    branch = Branch((), [*whisper.prompt(context), *tokens], len(tokens) + 1)
    return list(whisper.prompt(context)), whisper.extend([Extension(context, [branch])])[0][0].log_probs


def test_cached_padding_is_close_to_the_padded_encoder():
    """On a voice and a language that the padding was not recorded with."""
    row = manifest("languages/es")[0]
    samples, whisper = read_audio(row["audio"]), Whisper(TINY, EXACT)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(TINY).eval()
    padded = model.model.encoder(whisper.encoder.log_mel(torch.from_numpy(samples), 1500).T[None])
    frames = len(samples) // 320
    ours = whisper.encoder([torch.from_numpy(samples)])[0].states[:frames]
    likeness = torch.cosine_similarity(ours, padded.last_hidden_state[0, :frames])
    assert likeness.mean() > 0.995

    tokens = whisper.text_tokens(f" {row['text']}")
    prompt, log_probs = scores(whisper, Audio(samples, None, language="es"), tokens)
    logits = model(encoder_outputs=padded, decoder_input_ids=torch.tensor([prompt + tokens])).logits[0]
    allowed = np.flatnonzero(np.isfinite(log_probs[0]))
    expected = logits[len(prompt) - 1 :, allowed].log_softmax(-1).numpy()
    divergence = (np.exp(expected) * (expected - log_probs[:, allowed])).sum(1)
    assert divergence.mean() < 0.03

    (context,) = whisper.listen([Audio(samples, None)])
    ((identity,),) = whisper.identify([Stretches(context, [(0, frames + 1)])])
    theirs = logits[0, prompt[0] + 1 : prompt[0] + 100].softmax(-1)
    np.testing.assert_allclose(np.exp(identity.log_probs), theirs, atol=0.05)


def save_random(folder, vocabulary, **generation):
    torch.manual_seed(0)
    sizes = {"d_model": 16, "vocab_size": vocabulary, "decoder_start_token_id": 50258, "eos_token_id": 50257}
    for part in ("encoder", "decoder"):
        sizes |= {f"{part}_layers": 2, f"{part}_attention_heads": 2, f"{part}_ffn_dim": 16}
    with torch.inference_mode(False):
        transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes)).save_pretrained(
            folder
        )
    kept = ("lang_to_id", "task_to_id", "no_timestamps_token_id", "decoder_start_token_id", "eos_token_id")
    published = model_json(TINY, "generation_config.json")
    (folder / "generation_config.json").write_text(json.dumps({k: published[k] for k in kept} | generation))
    (folder / "tokenizer.json").symlink_to(model_file(TINY, "tokenizer.json"))
    return str(folder)


def test_a_checkpoint_with_no_is_multilingual_or_suppress_tokens(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    folder = save_random(tmp_path, 51865)
    samples = np.random.default_rng(0).normal(0, 0.1, 16000).astype("f4")
    whisper = Whisper(folder, EXACT)
    prompt, log_probs = scores(whisper, Audio(samples, None, language="de"), [])

    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder).eval()
    mel = whisper.encoder.log_mel(torch.from_numpy(samples), 1500).T[None]
    asked = {"language": "de", "task": "transcribe", "max_new_tokens": 1, "output_scores": True}
    theirs = model.generate(mel, return_dict_in_generate=True, **asked)
    assert prompt == theirs.sequences[0, :-1].tolist()
    expected = theirs.scores[0][0, : whisper.end_token + 1].log_softmax(-1)
    assert expected.isfinite().all()
    np.testing.assert_allclose(log_probs[0], expected, atol=5e-3)


def test_an_english_checkpoint_is_told_no_language_and_refuses_another(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    folder = save_random(tmp_path, 51864)
    family = load_family(folder, "none", None, EXACT)
    (context,) = family.verifier.listen([Audio(np.ones(1600, "f4"), None, language="en")])
    assert (family.language, len(family.verifier.prompt(context))) == ("en", 2)
    with pytest.raises(ModelError, match="knows only English"):
        load_family(folder, None, "de", EXACT)
