"""Recordings and shorthands for the library's tests."""

from pathlib import Path

import numpy as np

from draftline import Final
from draftline.frontends.evaluation.scoring import count_errors
from tests.support import manifest, read_audio

RATE = 16000
SAMPLE = Path(__file__).resolve().parents[2] / "demo" / "sample.flac"
SENTENCES = [
    "It was a quiet morning at the office.",
    "We moved the meeting to Thursday, because the report is not ready yet.",
    "Could you send me the latest numbers before lunch?",
    "I would like to read them on the train.",
]
_BOUNDS = [(0, 2.7), (2.9, 7.9), (8.1, 11.8), (12.0, 14.6)]


def sentence(index, rate=RATE):
    start, end = _BOUNDS[index]
    return read_audio(SAMPLE, rate)[round(start * rate) : round(end * rate)]


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def short_clips(name, count, longest_s=5):
    rows = [row for row in manifest(name) if row["seconds"] <= longest_s][:count]
    return [(row["text"], read_audio(row["audio"])) for row in rows]


def finals(events):
    return [event for event in events if isinstance(event, Final)]


def stream(recognizer, samples, block=None, **options):
    """Every event of one whole stream."""
    session = recognizer.session(**options)
    block = block or max(1, len(samples))
    events = [
        e for start in range(0, len(samples), block) for e in session.feed(samples[start : start + block])
    ]
    return events + session.finish()


def recognise(recognizer, samples, **options):
    return finals(stream(recognizer, samples, partials=False, **options))


def text(events):
    return " ".join(final.text for final in finals(events))


def errors(expected, events):
    return count_errors(expected, text(events)).total
