import io

import numpy as np
import pytest
import soundfile

from draftline import AudioError, OptionError, Recognizer, transcribe
from tests.support import read_audio, shared

OPTIONS = {"precision": "float32", "threads": 1}


@pytest.fixture(scope="module")
def small():
    return Recognizer.load(shared("wenet-fixture/trained"), **OPTIONS)


@pytest.fixture(scope="module")
def path():
    return shared("wenet-fixture/test/audio/000.flac")


def test_a_file_an_array_and_finals_give_one_transcript(small, path):
    samples = read_audio(path)
    session = small.session(chunk_frames=-1)
    expected = transcribe(session.feed(samples) + session.finish())
    assert len(expected.words) > 5
    opposed = np.stack([samples, -samples], 1)
    for transcript in (
        transcribe(path, model=shared("wenet-fixture/trained"), **OPTIONS),
        transcribe(io.BytesIO(path.read_bytes()), small),
        transcribe(samples, small, sample_rate=16000),
        transcribe(opposed, small, sample_rate=16000),
    ):
        assert transcript.render("srt") == expected.render("srt")


def test_channels_are_speakers(small, path):
    samples = read_audio(path)
    silence = np.zeros_like(samples)
    call = np.stack([np.concatenate([silence, samples]), np.concatenate([samples, silence])], 1)
    assert transcribe(call, small, sample_rate=16000, channels=["Ann", "Bo"]).speakers == ("Bo", "Ann")


def test_a_truncated_file_warns_and_gives_what_it_has(small, path, tmp_path):
    cut = tmp_path / "cut.wav"
    soundfile.write(cut, np.tile(read_audio(path), 2), 16000)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    with pytest.warns(UserWarning, match="truncated"):
        transcript = transcribe(cut, small)
    assert transcript.text
    assert "truncated" in transcript.problem


def test_mistakes_are_named(small):
    with pytest.raises(AudioError, match="no such file"):
        transcribe("missing.wav")
    with pytest.raises(AudioError, match="not an audio file"):
        transcribe(io.BytesIO(b"no sound here"), small)
    with pytest.raises(AudioError, match=r"\[samples, channels\]"):
        transcribe(np.zeros((2, 16000)), small, sample_rate=16000)
    with pytest.raises(OptionError, match="sample_rate"):
        transcribe(np.zeros(16000), small)
    with pytest.raises(OptionError, match="NumPy array"):
        transcribe([0.0, 0.1], small)
