import pytest

from draftline import Recognizer


@pytest.fixture(scope="session")
def recognizer():
    """The default model on the tuned path."""
    return Recognizer.load()


@pytest.fixture(scope="session")
def reference():
    """The default model in float32."""
    return Recognizer.load(precision="float32")
