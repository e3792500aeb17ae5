import pytest
import torch

from draftline import Recognizer
from tests.support import WAV2VEC2

LARGE_MODELS = {"recognizer", "letter_pair", "reference"}

# Tests run on every core at once, where torch's threads would spin while they wait for each other.
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out slow tests, and those of large models")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        slow = {i for i in items if i.get_closest_marker("slow") or LARGE_MODELS.intersection(i.fixturenames)}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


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
