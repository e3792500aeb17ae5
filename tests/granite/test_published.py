"""The published weights: a 4.6 GB download, and about 20 GB of memory for two copies in float32."""

import os

import pytest

from draftline import Recognizer
from draftline.frontends.evaluation.scoring import count_errors
from tests.cli.sample import SENTENCES
from tests.granite.tiny import SPEECH, STRICT, Reference, transcribe

MODEL = os.environ.get("DRAFTLINE_TEST_GRANITE")


@pytest.mark.skipif(not MODEL, reason="set DRAFTLINE_TEST_GRANITE to ibm-granite/granite-4.0-1b-speech")
def test_the_published_model():
    recognizer, reference = Recognizer.load(MODEL, precision="float32"), Reference(MODEL)
    (strict,) = transcribe(recognizer, SPEECH, **STRICT)
    assert strict.text == reference.text(reference.generate(SPEECH))
    del recognizer, reference

    recognizer = Recognizer.load(MODEL)
    for options in ({"decoder": "greedy"}, {"gate_entropy": 0}, {"chunk_frames": 100, "endpointing": True}):
        text = " ".join(final.text for final in transcribe(recognizer, SPEECH, **options))
        assert count_errors(" ".join(SENTENCES), text).percent < 10, options
