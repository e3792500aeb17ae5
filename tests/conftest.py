import pytest

from draftline import Recognizer
from tests.support import WAV2VEC2


@pytest.fixture(scope="session")
def recognizer():
    """The default model on the tuned path."""
    return Recognizer.load()


@pytest.fixture(scope="session")
def letter_pair():
    """wav2vec2 and Whisper."""
    return Recognizer.load(drafter=WAV2VEC2)


@pytest.fixture(scope="session")
def reference():
    """The default model in float32."""
    return Recognizer.load(precision="float32")
