"""Each network against the same weights in `transformers`' own code."""

import random

import numpy as np
import pytest
import torch

from draftline import Recognizer
from draftline.streaming.models.family import WILDCARD, Audio, Chunk
from draftline.streaming.models.granite.features import StackedLogMel
from draftline.streaming.runtime.nn.branches import Branch, Extension
from tests.granite.tiny import CLIPS, INSTRUCTION, SPEECH, reference_features


@pytest.fixture(autouse=True)
def _inference():
    with torch.inference_mode():
        yield


def encode(recognizer, samples):
    drafter = recognizer.family.drafter
    return drafter.encode([Chunk(drafter.start(recognizer.resolve()), samples, last=True)])[0]


def listen(recognizer, clips, phrases=()):
    audio = [Audio(clip, encode(recognizer, clip).states, phrases=phrases) for clip in clips]
    return recognizer.family.verifier.listen(audio)


@pytest.mark.parametrize("length", [257, 479, 480, 16000, 24208])
def test_features(length):
    samples = SPEECH[9000:][:length]
    features = StackedLogMel(160, torch.device("cpu"))(torch.from_numpy(samples))
    assert len(features) == (length // 160 + 1) // 2
    torch.testing.assert_close(features, reference_features(samples), atol=1e-3, rtol=0)


@pytest.mark.parametrize("frames", [1, 39, 40, 41, 130])
def test_ctc_frames_around_the_edges_of_blocks(granite, reference, frames):
    samples = SPEECH[9000:][: 320 * frames]
    torch.testing.assert_close(encode(granite, samples).log_probs, reference.ctc(samples), atol=2e-3, rtol=0)


def test_the_prompt_is_the_chat_template_around_the_audio(granite, reference):
    verifier = granite.family.verifier
    for clip, context in zip(CLIPS, listen(granite, CLIPS), strict=True):
        assert verifier.prompt(context) == reference.inputs(clip)["input_ids"][0].tolist()
    (context,) = listen(granite, CLIPS[:1], ("Irene", "east stone"))
    expected = reference.inputs(CLIPS[0], instruction=f"{INSTRUCTION} Keywords: Irene, east stone")
    assert verifier.prompt(context) == expected["input_ids"][0].tolist()


def test_any_tree_of_paths_scores_as_the_plain_model_does(granite, reference):
    verifier, rng, clips = granite.family.verifier, random.Random(0), CLIPS[:3]
    contexts = listen(granite, clips)
    known = [[((), [])] for _ in clips]
    for _ in range(4):
        extensions, texts = [], []
        for context, paths in zip(contexts, known, strict=True):
            prompt, branches = verifier.prompt(context), []
            texts.append([])
            for path, tokens in rng.choices(paths, k=rng.randint(1, 2)):
                kept = tokens[: rng.randint(0, len(tokens))]
                new = [rng.randrange(250) for _ in range(rng.randint(1, 4))]
                path = path[: len(prompt) + len(kept)]
                branches.append(Branch(path, [*prompt[len(path) :], *new], len(new)))
                texts[-1].append(kept + new)
            extensions.append(Extension(context, branches))
        for clip, paths, own, results in zip(clips, known, texts, verifier.extend(extensions), strict=True):
            for tokens, scores in zip(own, results, strict=True):
                expected = reference.log_probs(clip, tokens)[-len(scores.log_probs) :].numpy().copy()
                expected[:, reference.tokenizer.convert_tokens_to_ids(["<|pad|>", "<|audio|>"])] = -np.inf
                np.testing.assert_allclose(scores.log_probs, expected, atol=2e-3, rtol=1e-4)
                paths.append((scores.path, tokens))


def test_the_default_precision_stays_near_float32(folder, granite):
    def first_token(recognizer):
        verifier, (context,) = recognizer.family.verifier, listen(recognizer, CLIPS[:1])
        ((scores,),) = verifier.extend([Extension(context, [Branch((), verifier.prompt(context), 1)])])
        return np.exp(scores.log_probs)

    tuned = Recognizer.load(folder, threads=1)
    assert granite.family.verifier.llm.dtype == torch.float32
    ctc = [encode(recognizer, CLIPS[0]).log_probs.exp() for recognizer in (tuned, granite)]
    torch.testing.assert_close(*ctc, atol=0.1, rtol=0)
    np.testing.assert_allclose(first_token(tuned), first_token(granite), atol=0.05)


def test_labels_are_code_points(granite, reference):
    bridge, text = granite.family.bridge, "It's 5 | é"
    assert "".join(bridge.label_pieces([*map(ord, text), 10, 300])) == text
    assert bridge.tokens([*map(ord, " the  rain ")], ()) == reference.tokens("the rain")
    spelled = [label for token in reference.tokens("Rain, 5") for label in bridge.labels(token)]
    assert spelled == [*map(ord, "rain"), *[WILDCARD] * bridge.labels_per_digit]
