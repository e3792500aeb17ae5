"""Numbers from speech, through the default model."""

import io
import re
import subprocess

import pytest

from tests.library.speech import recognise, text
from tests.support import program, read_audio, shared

TWENTY = "96 34 61 24 23 24 90 22 69 48 75 24 88 49 77 84 91 50 65 50"


def synthesised(text):
    command = [program("espeak-ng"), "-v", "en-us", "-s", "150", "--stdout", text]
    return read_audio(io.BytesIO(subprocess.run(command, check=True, capture_output=True).stdout))


@pytest.mark.parametrize(
    ("name", "chunk_frames", "expected"),
    [
        ("card.wav", -1, "4111 1111 1111 1111"),
        ("pin.wav", -1, "0007"),
        ("double-triple.wav", -1, "07700 900444"),
        ("money.wav", -1, r"\$1,250\.75"),
        ("phone-with-pauses.wav", 16, r"415\W*555\W*0132"),
        ("years.flac", -1, "1872[,.]? 1839[,.]? 1865[,.]? 1845[,.]? 1849"),
        (
            "twenty-numbers.flac",
            -1,
            TWENTY.replace(" ", ",? "),
        ),
    ],
)
def test_the_digits_written_are_those_said(recognizer, name, chunk_frames, expected):
    samples = read_audio(shared(f"failing-inputs/{name}"))
    assert re.fullmatch(rf"\D*{expected}\D*", text(recognise(recognizer, samples, chunk_frames=chunk_frames)))


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("You can reach us at one eight hundred, five five five, oh one nine nine.", "1-800-555-0199"),
        (
            "The total comes to twelve thousand three hundred and forty dollars and five cents.",
            r"\$12,340\.05",
        ),
        (
            "The meeting is on March twenty first, twenty twenty five, at three forty five P M.",
            "21.* 2025.* 3:45",
        ),
        ("It was minus five degrees, and rates fell by zero point two five percent.", r" 0\.25%"),
    ],
)
def test_synthetic_speech_is_written_as_people_write(recognizer, said, expected):
    assert re.search(expected, text(recognise(recognizer, synthesised(said), chunk_frames=-1)))


def test_an_option_keeps_the_spoken_words(recognizer):
    samples = read_audio(shared("failing-inputs/pin.wav"))
    heard = text(recognise(recognizer, samples, numerals=False))
    assert re.findall(r"\w+", heard.lower()) == ["zero", "zero", "zero", "seven"]
