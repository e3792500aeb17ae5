import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from draftline import Recognizer
from draftline.frontends.cli import main as cli
from tests.cli.sample import RATE, SAMPLE, save, speech
from tests.speakers import speaker_model
from tests.support import program


@pytest.fixture
def ffmpeg(tmp_path):
    """Convert the sample with the real ffmpeg program."""

    def convert(name, *options, before=()):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        command = [program("ffmpeg"), "-v", "error", *before, "-i", SAMPLE, *options, f"file:{path}"]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        return path

    return convert


@pytest.fixture
def draftline(capsys):
    """Run the command in this process."""

    def run(*arguments):
        try:
            status = cli.main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def loaded(recognizer, monkeypatch):
    """Commands get the model that is already in memory. Options that they load it with still apply."""

    def load(*_, **given):
        for key in ("model", "config", "drafter", "precision", "device"):
            assert given.pop(key, None) is None
        given.pop("threads", None)
        speakers = given.pop("speaker_model", None) and speaker_model()
        configured = Recognizer(recognizer.family, 1, speakers, **given)
        configured.engine = recognizer.engine
        return configured

    monkeypatch.setattr(Recognizer, "load", load)


@pytest.fixture
def call(tmp_path):
    """The left channel speaks first and last, and the right one begins before it has finished."""
    tracks = np.zeros((11 * RATE, 2), np.float32)
    for channel, at_s, number in [(0, 0, 1), (1, 1, 0), (0, 8, 3)]:
        samples = speech(number, number + 1)
        tracks[at_s * RATE : at_s * RATE + len(samples), channel] = samples
    return save(tmp_path / "call.wav", tracks)
