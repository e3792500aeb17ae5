import subprocess
import threading

import pytest

from draftline import Engine, Recognizer
from tests.server.harness import PATIENCE_S, running
from tests.support import manifest, program, read_audio, shared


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


@pytest.fixture
def gate(monkeypatch):
    """While it is cleared, every step that takes audio blocks."""
    gate, step = threading.Event(), Engine.hear

    def gated(*arguments, **keywords):
        assert gate.wait(PATIENCE_S)
        return step(*arguments, **keywords)

    monkeypatch.setattr(Engine, "hear", gated)
    yield gate
    gate.set()


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """The files of a certificate for 127.0.0.1, and of its key."""
    certificate, key = (tmp_path_factory.mktemp("tls") / name for name in ("cert.pem", "key.pem"))
    request = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    return certificate, key
