"""Connections and temporary files are bounded, and the operator is told."""

import errno
import socket
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from typing import get_args

import pytest
from starlette.responses import Response
from starlette.routing import Route

from draftline.frontends.server import page_files
from draftline.frontends.server.stream import MAX_BACKLOG_S
from draftline.frontends.wire.terms import Code
from tests.server.harness import (
    PATIENCE_S,
    finish,
    pcm,
    receive_all,
    running,
    send,
    send_bytes,
    silence,
    wait_until,
    wav,
)

UPLOAD = "/v1/audio/transcriptions"


def dial(server, first_bytes=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE_S)
    connection.sendall(first_bytes)
    return connection


def read_to_end(connection):
    data = b""
    with suppress(ConnectionResetError):
        while more := connection.recv(2**20):
            data += more
    return data


def begin_upload(server, size):
    client = HTTPConnection(server.address, timeout=PATIENCE_S)
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(size)}
    client.request("POST", UPLOAD, b'--b\r\nContent-Disposition: form-data; name="x"\r\n\r\n', headers)
    return closing(client)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost: local",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nan unfinished body",
    ],
)
def test_a_connection_without_a_whole_request_is_closed_and_a_stream_is_not(small, sent):
    with running(small, request_s=0.5, idle_s=1) as server, server.stream() as stream:
        with dial(server, sent) as connection:
            wait_until(lambda: send(stream, type="keepalive") or server.metric("dismissed_connections_total"))
            read_to_end(connection)
        finish(stream)


def test_a_tls_handshake_has_the_deadline_too(small, tls):
    with running(small, tls, request_s=0.2) as server, dial(server, b"\x16\x03\x01") as connection:
        assert read_to_end(connection) == b""
        assert server.service.metrics.registry.get_sample_value("draftline_dismissed_connections_total") == 1


def test_idle_connections_give_way_to_real_clients_with_one_line_of_log(small, caplog):
    with running(small, max_connections=20, request_s=600) as server, ExitStack() as stack:
        stream = stack.enter_context(server.stream())
        idle = [stack.enter_context(dial(server, b"GET /")) for _ in range(50)]
        assert server.request("GET", "/healthz").status_code == 200
        assert server.metric("dismissed_connections_total") >= 31
        assert all(read_to_end(connection) == b"" for connection in idle[:31])
        finish(stream)
    assert caplog.messages == ["at the limit of 20 connections: see --max-connections"]


def test_a_lack_of_descriptors_is_named_once_and_passes(small, caplog, monkeypatch):
    accept, failures = socket.socket.accept, [OSError(errno.EMFILE, "Too many open files")] * 3

    def failing(listener):
        if failures:
            raise failures.pop()
        return accept(listener)

    with running(small) as server:
        monkeypatch.setattr(socket.socket, "accept", failing)
        assert server.request("GET", "/healthz").status_code == 200
    assert caplog.messages == ["cannot accept a connection: Too many open files"]


def test_an_upload_that_drips_loses_its_slot(small):
    with running(small, idle_s=0.5) as server, begin_upload(server, 10_000) as client:
        for _ in range(200):
            if server.metric("errors_total", code="idle"):
                break
            client.send(b"x")
            time.sleep(0.05)
        assert server.metric("errors_total", code="idle") == 1
        assert client.getresponse().status == 408
        server.wait_until_empty()


def test_a_long_answer_comes_whole_but_is_not_kept_for_a_client_that_never_reads(small):
    body = bytes(range(256)) * 100_001
    with running(small, idle_s=1) as server:
        server.app.routes.append(Route("/long", lambda _: Response(body)))
        assert server.request("GET", "/long").content == body
        with dial(server, b"GET /long HTTP/1.1\r\nHost: localhost\r\n\r\n") as connection:
            wait_until(lambda: server.metric("errors_total", code="idle"))
            assert len(read_to_end(connection)) < len(body)


def test_uploads_share_the_room_for_temporary_files(small, caplog):
    form = {"files": {"file": wav(silence(2))}}
    with running(small, max_upload_bytes=100_000, max_temporary_bytes=150_000) as server:
        with begin_upload(server, 100_000):
            wait_until(lambda: server.metric("temporary_bytes") == 100_000)
            refusal = server.request("POST", UPLOAD, **form)
        wait_until(lambda: server.metric("temporary_bytes") == 0)
        assert server.request("POST", UPLOAD, **form).status_code == 200
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "busy")
    assert "--max-temporary-mib" in caplog.text


@pytest.mark.parametrize("backpressure", [True, False])
def test_a_fast_sender_without_room_waits_or_is_told(small, gate, monkeypatch, backpressure):
    monkeypatch.setattr("draftline.frontends.server.inbox.PAGE_BYTES", 1000)
    with running(small, backpressure=backpressure) as server, server.stream() as stream:
        server.service.disk.hold("others", server.service.disk.capacity_bytes)
        stream.send(pcm(silence(2 * MAX_BACKLOG_S)))
        wait_until(lambda: server.metric("backlog_seconds") > MAX_BACKLOG_S)
        send_bytes(stream, pcm(silence(1)))
        send(stream, type="end")
        if not backpressure:
            wait_until(lambda: server.metric("errors_total", code="busy"))
        assert server.metric("temporary_bytes") == server.service.disk.capacity_bytes
        gate.set()
        last = receive_all(stream)[-1]
    assert last.get("duration", last.get("code")) == (2 * MAX_BACKLOG_S + 1 if backpressure else "busy")


def test_a_full_disk_is_named_in_the_log_and_to_the_client(small, gate, monkeypatch, caplog):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("draftline.frontends.server.inbox._store", full)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with running(small) as server, server.stream() as stream:
        refusal = server.request("POST", UPLOAD, files={"file": wav(silence(60))})
        send_bytes(stream, pcm(silence(4 * MAX_BACKLOG_S)), 32_000)
        wait_until(lambda: server.metric("errors_total", code="busy") == 2)
        gate.set()
        last = receive_all(stream)[-1]
    assert last["message"] == refusal.json()["error"]["message"] == "the server's disk is full"
    assert caplog.messages == [f"the disk that holds {tempfile.gettempdir()} is full: free it, or set TMPDIR"]


def test_counters_exist_before_their_first_count(small):
    with running(small) as server:
        lines = server.request("GET", "/metrics").text.splitlines()
    for code in set(get_args(Code)) - {"unreachable"}:
        assert f'draftline_errors_total{{code="{code}"}} 0.0' in lines
    for protocol in ("native", "wenet", "deepgram", "openai"):
        assert f'draftline_admitted_total{{protocol="{protocol}"}} 0.0' in lines
    assert 'draftline_tokens_total{outcome="verified"} 0.0' in lines


def test_the_pages_media_types_are_not_the_machines(small_server, monkeypatch):
    monkeypatch.setattr("starlette.responses.guess_type", lambda _: ("text/plain", None))
    files = [path for path in page_files.FOLDER.rglob("*") if path.is_file()]
    for path in files:
        response = small_server.request("GET", f"/page/{path.relative_to(page_files.FOLDER).as_posix()}")
        assert response.headers["Content-Type"] == page_files.MEDIA_TYPES[path.suffix]
    assert page_files.MEDIA_TYPES[".js"].startswith("text/javascript")
    assert small_server.request("GET", "/").headers.get_list("Content-Type") == ["text/html; charset=utf-8"]
