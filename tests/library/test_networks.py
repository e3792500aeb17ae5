"""Our networks against `transformers`, and chunked encoding against an uncached reference."""

import json

import numpy as np
import pytest
import torch
import transformers
from rapidfuzz.distance import Levenshtein

from draftline import ModelError, Options, Recognizer
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.models.family import Audio, Chunk
from draftline.streaming.models.loading import load_family
from draftline.streaming.models.pairing import DEFAULT_VERIFIER
from draftline.streaming.models.wav2vec2.drafter import Wav2Vec2
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.nn.runtime import Runtime
from tests.library.small import save_wav2vec2, whole
from tests.library.speech import SENTENCES, errors, recognise, sentence, text
from tests.support import WAV2VEC2, manifest, read_audio

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


@pytest.fixture(scope="module")
def wav2vec2():
    return transformers.Wav2Vec2ForCTC.from_pretrained(WAV2VEC2).eval()


@pytest.fixture(scope="module")
def reference():
    return Recognizer.load(drafter=WAV2VEC2, precision="float32")


@pytest.fixture(scope="module")
def whisper():
    return transformers.WhisperForConditionalGeneration.from_pretrained(DEFAULT_VERIFIER).eval()


def normalised(samples):
    return torch.from_numpy((samples - samples.mean()) / samples.std())[None]


def test_wav2vec2_matches_transformers(reference, wav2vec2):
    expected = wav2vec2(normalised(sentence(0))).logits[0].softmax(-1)
    torch.testing.assert_close(
        whole(reference.family.drafter, sentence(0)).exp(), expected, atol=2e-3, rtol=0
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("int8", 0.05)])
def test_the_layer_norm_variant_matches_transformers(tmp_path, monkeypatch, precision, tolerance):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    model = save_wav2vec2(tmp_path)
    drafter = Wav2Vec2(str(tmp_path), Runtime.choose(precision))
    expected = model(normalised(sentence(0))).logits[0].log_softmax(-1)
    assert expected.std() > 5 * tolerance
    assert (whole(drafter, sentence(0)) - expected).abs().mean() < tolerance


def test_another_drafter_lets_whisper_write_its_language(tmp_path):
    save_wav2vec2(tmp_path)
    letters = ["<pad>", "|", *"абвгдежзийклмнопрстуфхцчшщыьюя"]
    (tmp_path / "vocab.json").write_text(json.dumps({letter: index for index, letter in enumerate(letters)}))
    with pytest.raises(ModelError, match="cannot spell the language 'el'"):
        Recognizer.load(drafter=tmp_path, language="el")
    russian = Recognizer.load(drafter=tmp_path, language="ru", precision="float32")
    verifier = russian.family.verifier
    (context,) = verifier.listen([Audio(sentence(0), None, language="ru")])
    assert "<|ru|>" in verifier.tokenizer.decode(list(verifier.prompt(context)), skip_special_tokens=False)
    tokens = russian.family.bridge.phrase_tokens("Привет")
    assert "".join(letters[label] for t in tokens for label in russian.family.bridge.labels(t)) == "привет"
    # The drafter's weights are random, so the words are Whisper's own.
    spoken = read_audio(manifest("languages/ru")[0]["audio"])
    written = text(recognise(russian, spoken, ctc_weight=0)).lower()
    assert sum(letter in letters for letter in written) > 0.6 * len(written) > 6


def uncached(model, samples, ends, lookahead, left):
    """Every chunk's window in one sequence, with a mask that shows each the settled rows of those before."""
    net, features = model.wav2vec2, torch.empty(1, 0, 768)
    windows, owners, frames, kept, starts = [], [], [], [], []
    settled = 0
    for index, end in enumerate(ends):
        so_far = net.feature_projection(net.feature_extractor(normalised(samples[:end])).mT)[0]
        features = torch.cat([features, so_far[:, features.shape[1] :]], 1)
        total = features.shape[1]
        windows.append(net.encoder.layer_norm(features + net.encoder.pos_conv_embed(features))[:, settled:])
        now_settled = total if end == ends[-1] else max(settled, total - lookahead)
        for frame in range(settled, total):
            owners.append(index)
            frames.append(frame)
            kept.append(frame < now_settled)
            starts.append(settled - left if left >= 0 else 0)
        settled = now_settled
    owners, frames, kept, starts = map(torch.tensor, (owners, frames, kept, starts))
    earlier = (owners[None] < owners[:, None]) & kept[None] & (frames[None] >= starts[:, None])
    mask = torch.where((owners[None] == owners[:, None]) | earlier, 0.0, -torch.inf)[None, None]
    x = torch.cat(windows, 1)
    for layer in net.encoder.layers:
        x = layer(x, attention_mask=mask)
        x = x[0] if isinstance(x, tuple) else x
    return model.lm_head(x)[0, kept].softmax(-1)


@pytest.mark.parametrize(("chunk", "lookahead", "left"), [(16, 16, -1), (24, 7, 40)])
def test_chunked_equals_an_uncached_reference(reference, wav2vec2, chunk, lookahead, left):
    drafter, samples = reference.family.drafter, sentence(0)[:43000]
    options = Options(chunk_frames=chunk, lookahead_frames=lookahead, left_frames=left)
    ends = [end for n in range(1, 20) if (end := drafter.samples_needed(n, options)) < len(samples)]
    ends.append(len(samples))
    state, draft = drafter.start(options), Draft(drafter.blank, 0.02)
    for start, end in zip([0, *ends], ends, strict=False):
        draft.append(drafter.encode([Chunk(state, samples[start:end], end == len(samples))])[0])
    expected = uncached(wav2vec2, samples, ends, lookahead, left)
    np.testing.assert_allclose(np.exp(draft.log_probs), expected, atol=5e-3)


def test_whisper_matches_transformers(reference, whisper):
    verifier, samples = reference.family.verifier, sentence(1)
    mel = verifier.encoder.log_mel(torch.from_numpy(samples), 1500)
    extractor = transformers.WhisperFeatureExtractor()
    theirs = extractor(samples - samples.mean(), sampling_rate=16000, return_tensors="pt").input_features[0].T
    # Ours differs only by a gain.
    torch.testing.assert_close(mel - mel.max(), theirs - theirs.max(), atol=1e-3, rtol=0)

    def attend(layer, queries, keys, values):
        memory = KVCache(8, torch.float32)
        memory.write(0, keys, values)
        return memory.attend(queries, len(keys))

    states = verifier.encoder.transform([mel], attend)
    expected = whisper.model.encoder(mel.T[None])
    torch.testing.assert_close(states, expected.last_hidden_state[0], atol=5e-3, rtol=0)

    (context,) = verifier.listen([Audio(samples, None)])
    prompt = list(verifier.prompt(context))
    full = verifier.decoder.new_context()
    verifier.decoder.add_audio([full], [states])
    tokens = prompt + verifier.text_tokens(" We moved the meeting")
    ((root,),) = verifier.decoder.extend([Extension(full, [Branch((), [*prompt, 100, 200], 1)])])
    rolled_back = root.path[: len(prompt)]
    branches = [Branch(rolled_back, [300], 1), Branch(rolled_back, tokens[len(prompt) :], 4)]
    ours = verifier.decoder.extend([Extension(full, branches)])[0][1].log_probs
    logits = whisper(encoder_outputs=expected, decoder_input_ids=torch.tensor([tokens])).logits[0, -4:]
    allowed = np.flatnonzero(np.isfinite(ours[0]))
    assert len(allowed) > 50_000
    np.testing.assert_allclose(ours[:, allowed], logits[:, allowed].log_softmax(-1), atol=5e-3)


def letters(log_probs):
    return [label for label in log_probs.argmax(1).unique_consecutive().tolist() if label]


def test_the_tuned_drafter_spells_nearly_as_float32_does(letter_pair, reference):
    tuned, exact = (whole(each.family.drafter, sentence(1)) for each in (letter_pair, reference))
    assert Levenshtein.distance(letters(tuned), letters(exact)) <= 2


def test_the_path_without_bfloat16_or_vnni_spells_nearly_as_float32_does(reference):
    plain = Wav2Vec2(WAV2VEC2, Runtime(torch.device("cpu"), torch.float32, torch.float32, 63))
    tuned, exact = (whole(drafter, sentence(1)) for drafter in (plain, reference.family.drafter))
    assert Levenshtein.distance(letters(tuned), letters(exact)) <= 2


def test_half_precision_gives_the_same_text():
    """The types that CUDA uses, on the CPU."""
    half = Runtime(torch.device("cpu"), torch.float16, torch.float16, 0)
    recognizer = Recognizer(load_family("openai/whisper-tiny", None, None, half))
    assert errors(SENTENCES[0], recognise(recognizer, sentence(0))) == 0


def test_a_gpu_that_only_emulates_bfloat16_gets_its_range_from_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    half = Runtime(torch.device("cuda"), torch.float16, torch.float16, 0)
    assert half.with_full_range().dtype == torch.float32
