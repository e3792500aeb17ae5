"""The server on a real loopback socket, in a thread of the test's process."""

import io
import json
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
import soundfile
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from draftline import Final
from draftline.frontends.server.app import create_app
from draftline.frontends.server.host import Host, listen
from draftline.frontends.server.settings import Settings

PATIENCE_S = 60
_HTTP = httpx.Client(trust_env=False, timeout=PATIENCE_S, limits=httpx.Limits(max_keepalive_connections=0))


class Running:
    def __init__(self, host, port, app=None):
        self.app = app
        self._host = host
        self.service = host.service
        self.port = port
        self.address = f"127.0.0.1:{port}"
        self.http = f"http://{self.address}"

    def stop(self):
        self._host.should_exit = True

    def connect(self, path="/v1/stream", **keywords):
        return connect(f"ws://{self.address}{path}", proxy=None, close_timeout=1, **keywords)

    @contextmanager
    def stream(self, **start):
        """A stream of our own protocol that the server has declared ready."""
        with self.connect() as socket:
            send(socket, type="start", **start)
            ready = receive(socket)
            assert ready["type"] == "ready", ready
            yield socket

    def request(self, method, path, **keywords):
        return _HTTP.request(method, self.http + path, **keywords)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == f"draftline_{name}" and labels.items() <= s.labels.items()
        )

    def wait_until_empty(self):
        service = self.service
        wait_until(lambda: not (service.streams.used or service.uploads.used or len(service.sessions)))


@contextmanager
def running(recognizer, tls=(), **settings):
    settings = Settings(**{"port": 0, "max_streams": 16, **settings})
    ready = threading.Event()
    with listen(settings) as listener:
        host = Host(app := create_app(recognizer, settings), ready.set, *tls)
        server = Running(host, listener.getsockname()[1], app)
        thread = threading.Thread(target=host.run, args=([listener],), daemon=True)
        thread.start()
        try:
            assert ready.wait(PATIENCE_S)
            yield server
        finally:
            server.stop()
            thread.join(PATIENCE_S)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


def send(socket, **message):
    socket.send(json.dumps(message))


def receive(socket):
    return json.loads(socket.recv(PATIENCE_S))


def receive_until(socket, kind):
    """Every message up to and including the first of this type."""
    deadline = time.monotonic() + PATIENCE_S
    messages = [receive(socket)]
    while messages[-1].get("type") != kind:
        assert time.monotonic() < deadline, f"no {kind} came"
        messages.append(receive(socket))
    return messages


def receive_all(socket):
    deadline = time.monotonic() + PATIENCE_S
    messages = []
    try:
        while time.monotonic() < deadline:
            messages.append(receive(socket))
    except ConnectionClosed:
        return messages
    raise AssertionError("the server did not close the stream")


def finish(socket):
    send(socket, type="end")
    messages = receive_all(socket)
    assert messages[-1]["type"] == "done", messages[-1]
    return messages


def finals(messages):
    return [message for message in messages if message["type"] == "final"]


def text(messages):
    return " ".join(final["text"] for final in finals(messages))


def pcm(samples):
    return (np.clip(samples, -1, 32767 / 32768) * 32768).round().astype("<i2").tobytes()


def send_bytes(socket, data, size=3200):
    for first in range(0, len(data), size):
        socket.send(data[first : first + size])


def silence(seconds):
    return np.zeros(round(16000 * seconds), np.float32)


def spaced(utterances, gap_s=2.0):
    """Utterances with pauses between them, rounded to 16 bits so that every route hears the same."""
    joined = np.concatenate([part for each in utterances for part in (silence(gap_s), each)][1:])
    return np.frombuffer(pcm(joined), "<i2") / np.float32(32768)


def alone(recognizer, samples, **options):
    """The finals that the library gives without a server."""
    session = recognizer.session(**options)
    return [event for event in session.feed(samples) + session.finish() if isinstance(event, Final)]


def wav(samples, rate=16000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="WAV")
    return file.getvalue()
