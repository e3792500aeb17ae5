"""Load, and clients or models that fail."""

import io
import json
import socket as sockets
import struct
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest
import soundfile
from websockets.exceptions import InvalidStatus

from draftline import Session
from draftline.frontends.server.stream import MAX_BACKLOG_S
from tests.server.harness import (
    PATIENCE_S,
    alone,
    finals,
    finish,
    pcm,
    receive_all,
    receive_until,
    running,
    send,
    send_bytes,
    silence,
    spaced,
    text,
    wait_until,
    wav,
)

STARTS = {
    "/v1/stream": {"type": "start"},
    "/": {"signal": "start", "continuous_decoding": True},
    "/v1/listen?encoding=linear16&sample_rate=16000": {"type": "KeepAlive"},
}


def test_a_full_server_refuses_with_503_and_its_streams_get_their_own_text(small, mandarin):
    audio = [spaced([mandarin[number % 6], mandarin[number // 6]]) for number in range(12)]
    with running(small, max_streams=12, stall_s=600) as server, ExitStack() as stack:
        streams = [stack.enter_context(server.stream()) for _ in audio]
        for path in STARTS:
            with pytest.raises(InvalidStatus, match="503"):
                server.connect(path).__enter__()
        for first in range(0, max(map(len, audio)), 8000):
            for stream, samples in zip(streams, audio, strict=True):
                stream.send(pcm(samples[first : first + 8000]))
        found = [text(finish(stream)) for stream in streams]
        stack.enter_context(server.stream())
        assert server.metric("errors_total", code="busy") == 3
        assert server.metric("batch_size_sum") > server.metric("batch_size_count")
        assert server.metric("lag_seconds_count") > 0
        assert 0.5 < server.metric("acceptance_rate") <= 1
    assert found == [" ".join(final.text for final in alone(small, samples)) for samples in audio]


def test_a_blocked_model_leaves_the_loop_free_and_a_fast_senders_pings_answered(small_server, mandarin, gate):
    audio = pcm(np.concatenate([silence(4 * MAX_BACKLOG_S), mandarin[0]]))
    with small_server.stream() as stream:
        send_bytes(stream, audio, 8192)
        assert stream.ping().wait(PATIENCE_S)
        wait_until(lambda: small_server.metric("backlog_seconds") > MAX_BACKLOG_S)
        assert small_server.request("GET", "/healthz").json()["status"] == "ok"
        assert small_server.metric("backlog_seconds") <= MAX_BACKLOG_S + 1
        gate.set()
        messages = finish(stream)
    assert messages[-1]["duration"] == pytest.approx(len(audio) / 32000, abs=0.001)
    assert finals(messages)[0]["start"] >= 4 * MAX_BACKLOG_S


@pytest.mark.parametrize(("backpressure", "code"), [(True, 1000), (False, 1009)])
def test_a_sender_that_is_too_far_ahead_waits_or_fails(small, gate, monkeypatch, backpressure, code):
    monkeypatch.setattr("draftline.frontends.server.inbox.PAGE_BYTES", 1000)
    with (
        running(small, max_upload_bytes=1000, max_temporary_bytes=10**6, backpressure=backpressure) as server,
        server.stream() as stream,
    ):
        stream.send(pcm(silence(2 * MAX_BACKLOG_S)))
        wait_until(lambda: server.metric("backlog_seconds") > MAX_BACKLOG_S)
        send_bytes(stream, pcm(silence(1)))
        send(stream, type="end")
        if not backpressure:
            wait_until(lambda: server.metric("errors_total", code="too_large"))
        gate.set()
        last = receive_all(stream)[-1]
    assert stream.close_code == code
    assert last.get("duration") == (2 * MAX_BACKLOG_S + 1 if backpressure else None)


def test_a_drain_leaves_each_channels_resume_point_at_its_last_whole_final(small, mandarin, gate):
    audio = spaced(mandarin[:2])[:-8000]
    start = {"channels": ["a", "b"], "options": {"chunk_frames": -1}}
    with running(small, stall_s=600) as server, server.stream(**start) as stream:
        stream.send(pcm(np.stack([audio, audio], 1)))
        send(stream, type="hotwords", phrases=[])
        receive_until(stream, "hotwords")
        server.stop()
        wait_until(lambda: server.request("GET", "/healthz").status_code == 503)
        gate.set()
        messages = receive_all(stream)
    first, cut = (final for final in finals(messages) if final["speaker"] == "a")
    points = [message for message in messages if message["type"] == "progress"][-1]["resume"]
    assert (cut["reason"], messages[-1]["code"]) == ("end", "shutdown")
    assert [point["index"] for point in points] == [1, 1]
    assert first["resume_sample"] <= points[0]["sample"] <= cut["start"] * 16000


@pytest.mark.parametrize("stream", ["false", "true"])
def test_an_abandoned_upload_stops_and_is_freed(small_server, mandarin, gate, stream):
    form = {"files": {"file": wav(spaced(mandarin))}, "data": {"stream": stream}}
    request = httpx.Request("POST", f"{small_server.http}/v1/audio/transcriptions", **form)
    client = HTTPConnection(small_server.address)
    client.request("POST", request.url.path, request.read(), dict(request.headers))
    wait_until(lambda: small_server.metric("sessions") == 1)
    client.close()
    wait_until(lambda: small_server.metric("uploads") == 0)
    gate.set()
    small_server.wait_until_empty()


@pytest.mark.parametrize("finals_first", [False, True])
def test_an_upload_that_outlasts_the_drain_is_told_so(small, mandarin, gate, monkeypatch, finals_first):
    form = {"files": {"file": wav(spaced(mandarin * 3))}, "data": {"stream": str(finals_first)}}
    if finals_first:
        finals = Session.finals
        monkeypatch.setattr(Session, "finals", lambda *arguments: gate.clear() or finals(*arguments))
        gate.set()
    with running(small, drain_s=0.1) as server:
        request = httpx.Request("POST", f"{server.http}/v1/audio/transcriptions", **form)
        with closing(HTTPConnection(server.address, timeout=PATIENCE_S)) as client:
            client.request("POST", request.url.path, request.read(), dict(request.headers))
            wait_until(lambda: server.metric("tokens_total" if finals_first else "sessions"))
            server.stop()
            response = client.getresponse()
            last = response.read().split(b"data: ")[-1]
        gate.set()
    assert response.status == (200 if finals_first else 503)
    assert json.loads(last)["error"]["code"] == "shutdown"


def test_idle_and_silent_streams_never_reach_the_model(small_server, small, monkeypatch):
    monkeypatch.setattr(type(small.family.drafter), "encode", None)
    steps = small_server.metric("batch_size_count")
    with small_server.stream() as stream:
        assert small_server.metric("batch_size_count") == steps
        send_bytes(stream, pcm(np.random.default_rng(0).normal(0, 0.001, 80_000)))
        assert not finals(finish(stream))


def test_audio_that_stops_in_mid_sentence_is_flushed(small, mandarin):
    with running(small, stall_s=0.2) as server, server.stream() as stream:
        stream.send(pcm(mandarin[0][:24_000]))
        first = receive_until(stream, "final")[-1]
        stream.send(pcm(mandarin[1]))
        rest = finish(stream)
        assert server.metric("final_latency_seconds_count") >= 1
    assert first["reason"] == "stall"
    assert finals(rest)[0]["start"] >= 1.5
    assert "flushed" not in {message["type"] for message in rest}


@pytest.mark.parametrize("path", STARTS)
def test_a_reset_in_mid_sentence_frees_the_session(small_server, mandarin, path):
    with small_server.connect(path) as stream:
        send(stream, **STARTS[path])
        send_bytes(stream, pcm(mandarin[0]))
        wait_until(lambda: small_server.metric("sessions") == 1)
        stream.socket.setsockopt(sockets.SOL_SOCKET, sockets.SO_LINGER, struct.pack("ii", 1, 0))
        stream.close_socket()
    small_server.wait_until_empty()


@pytest.mark.parametrize(
    ("message", "code"),
    [(np.full(8, np.nan, "<f4").tobytes(), "bad_audio"), ("{", "bad_message"), (" " * 2**21, "too_large")],
    ids=["nan", "json", "long"],
)
def test_a_bad_message_ends_only_its_stream_after_the_pending_final(small_server, mandarin, message, code):
    with small_server.stream(encoding="f32le") as bad, small_server.stream() as good:
        send_bytes(good, pcm(mandarin[0]))
        send_bytes(bad, mandarin[0].tobytes())
        bad.send(message)
        messages = receive_all(bad)
        assert text(messages) == text(finish(good)) != ""
    assert (messages[-1]["type"], messages[-1]["code"]) == ("error", code)
    small_server.wait_until_empty()


def test_an_exception_ends_only_its_stream_and_logs_no_text(small_server, mandarin, monkeypatch, caplog):
    draft, words = Session.draft, "what somebody said"

    def failing(session, max_audio_s):
        if session.sample_rate == 8000:
            raise KeyError(words)
        return (yield from draft(session, max_audio_s))

    monkeypatch.setattr(Session, "draft", failing)
    with small_server.stream(sample_rate=8000) as bad, small_server.stream() as good:
        for stream in (good, bad):
            stream.send(pcm(mandarin[0]))
        assert receive_all(bad)[-1]["code"] == "internal"
        assert text(finish(good))
    assert bad.close_code == 1011
    assert "KeyError" in caplog.text and words not in caplog.text
    small_server.wait_until_empty()


def test_idle_clients_and_oversized_messages_are_dropped(small):
    with running(small, idle_s=0.3) as server, server.connect() as stream:
        assert receive_all(stream)[-1]["code"] == "idle"
        server.wait_until_empty()
    with running(small, max_message_bytes=1000) as server, server.stream() as stream:
        stream.send(bytes(1002))
        receive_all(stream)
        assert stream.close_code == 1009
        server.wait_until_empty()


def test_a_client_that_waits_for_its_container_to_be_decoded_is_not_idle(small, mandarin, gate):
    audio, flac = np.concatenate([silence(2 * MAX_BACKLOG_S), mandarin[0][:16_000]]), io.BytesIO()
    soundfile.write(flac, audio, 16000, format="FLAC")
    with running(small, idle_s=0.5) as server, server.connect("/v1/listen") as stream:
        stream.send(flac.getvalue())
        send(stream, type="CloseStream")
        wait_until(lambda: server.metric("backlog_seconds") > MAX_BACKLOG_S)
        with server.connect() as idle:
            receive_all(idle)
        gate.set()
        messages = receive_all(stream)
    assert stream.close_code == 1000
    assert messages[-1]["duration"] == len(audio) / 16000


def test_the_default_capacity_is_measured(small):
    with running(small, max_streams=None) as server:
        assert server.metric("capacity") >= 1
        server.wait_until_empty()
