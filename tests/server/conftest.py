import pytest

from draftline import Recognizer
from tests.server.harness import running
from tests.support import manifest, read_audio, shared


@pytest.fixture(scope="session")
def server(recognizer):
    """The default model. It never takes a slow test for a stalled client."""
    with running(recognizer, stall_s=600) as server:
        yield server


@pytest.fixture(scope="session")
def small():
    """A WeNet model that costs next to nothing, for tests of the server's own logic."""
    return Recognizer.load(shared("wenet-fixture/trained"), threads=2, precision="float32")


@pytest.fixture(scope="session")
def small_server(small):
    with running(small, stall_s=600) as server:
        yield server


@pytest.fixture(scope="session")
def mandarin():
    """Utterances that the small model can transcribe."""
    return [read_audio(shared(f"wenet-fixture/test/audio/{number:03}.flac")) for number in range(6)]


@pytest.fixture(scope="session")
def clips():
    rows = {row["id"]: row for row in manifest("read-clean")}
    ids = {"nodded": "1462-170138-0014", "applause": "1462-170138-0007", "quilter": "1272-128104-0014"}
    return {name: read_audio(rows[key]["audio"]) for name, key in ids.items()}
