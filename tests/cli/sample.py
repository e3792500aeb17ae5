"""The bundled recording, and what it says."""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

from draftline import Final, Word
from draftline.frontends.audio.files import AudioFile
from draftline.frontends.evaluation.scoring import count_errors

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "demo" / "sample.flac"
COMMAND = [sys.executable, "-m", "draftline"]
RATE = 16_000
SENTENCES = [
    "It was a quiet morning at the office.",
    "We moved the meeting to Thursday, because the report is not ready yet.",
    "Could you send me the latest numbers before lunch?",
    "I would like to read them on the train.",
]
PAUSES_S = [0, 2.9, 8.1, 12.0, 15]


def speech(first=0, stop=4):
    """The samples of a run of sentences."""
    samples, _ = soundfile.read(SAMPLE, dtype="float32")
    return samples[round(PAUSES_S[first] * RATE) : round(PAUSES_S[stop] * RATE)]


def save(path, samples, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE, subtype)
    return path


def final(text, start=0.0):
    """Three words a second."""
    words = [Word(word, start + at / 3, start + at / 3 + 0.3, 1.0) for at, word in enumerate(text.split())]
    return Final(0, tuple(words), start, words[-1].end, "pause", 0)


def heard(source):
    with AudioFile(source) as audio:
        samples = np.concatenate(list(audio.blocks()))
    return soxr.resample(samples, audio.sample_rate, RATE), audio.damage


def likeness(samples, reference=None):
    """The correlation with the original, which is near 1 only if the timing is right too."""
    reference = speech() if reference is None else reference
    length = min(len(samples), len(reference))
    return abs(np.corrcoef(samples[:length], reference[:length])[0, 1])


def assert_says(text, *numbers):
    """Word for word in a short sentence. A long one may have an error: "moved the" sounds like "move the"."""
    errors = count_errors(" ".join(SENTENCES[number] for number in numbers), text)
    assert errors.percent < 10, text
