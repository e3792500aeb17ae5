"""The small model's words are nonsense in English, but the voices are real and so is the speaker model."""

import asyncio
import base64
import logging
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from draftline import Final, OptionError, RemoteStream, ServerError
from tests.server.clients import collect, run
from tests.server.harness import (
    alone,
    finals,
    finish,
    pcm,
    receive,
    receive_until,
    running,
    send,
    silence,
    spaced,
)
from tests.speakers import speaker_weights, with_speakers
from tests.support import manifest, read_audio, shared


@pytest.fixture(scope="module")
def readers():
    rows = manifest("read-clean")
    return [
        [read_audio(row["audio"])[:64_000] for row in rows if row["speaker"] == n] for n in ("1272", "1988")
    ]


@pytest.fixture(scope="module")
def meeting(readers):
    """The second part begins with the second voice, which a server that had forgotten would call 1."""
    him, her = readers
    return spaced([him[0], her[0], silence(0)]), spaced([her[1], him[1]])


@pytest.fixture(scope="module")
def diarizing(small):
    return with_speakers(small, diarize=True)


@pytest.fixture(scope="module")
def offering(diarizing):
    with running(diarizing, stall_s=600) as server:
        yield server


def labels(events):
    return [(final.index, final.speaker, final.reason, final.text) for final in events]


def test_a_server_without_the_model_refuses_and_does_not_fetch_it(small_server, small, monkeypatch):
    monkeypatch.setattr(type(small.speaker_model), "load", None)
    with pytest.raises(ServerError, match="start it with --diarize"):
        run(RemoteStream(small_server.address, diarize=True).__aenter__())
    assert "diarize" not in small_server.request("GET", "/v1/info").json()["features"]


def test_a_stream_that_does_not_ask_gets_no_labels(offering, mandarin):
    assert "diarize" in offering.request("GET", "/v1/info").json()["features"]
    with offering.stream() as socket:
        socket.send(pcm(mandarin[0]))
        (final,) = finals(finish(socket))
    assert not {"speaker", "resume_state"} & {*final, *final["words"][0]}


@pytest.mark.slow
def test_a_killed_server_resumes_with_the_same_labels(diarizing, readers, meeting):
    @contextmanager
    def process(port):
        command = [sys.executable, "-m", "draftline", "serve", "--model", shared("wenet-fixture/trained")]
        command += ["--port", str(port), "--precision", "float32", "--threads", "1", "--max-streams", "1"]
        command += ["--stall-s", "600", "--speaker-model", speaker_weights()]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            finally:
                server.kill()
            assert server.stderr.read() == ""

    async def talk(servers, port):
        async with RemoteStream(f"127.0.0.1:{port}", diarize=True) as stream:
            await stream.send(meeting[0])
            await stream.flush()
            await stream.send(meeting[1][:24_000])
            await asyncio.to_thread(servers.close)
            await stream.send(meeting[1][24_000:])
            await stream.end()
            await asyncio.to_thread(servers.enter_context, running(diarizing, stall_s=600, port=port))
            return [spoken.event for spoken in await collect(stream)], stream.reconnects

    with ExitStack() as servers:
        found, reconnects = run(talk(servers, servers.enter_context(process(0))))
    assert reconnects == 1
    assert [final.speaker for final in found] == ["1", "2", "2", "1"]
    assert labels(found) == labels(alone(diarizing, np.concatenate(meeting)))


def test_a_shutdown_inside_a_split_segment_repeats_nothing_and_keeps_an_enrolled_name(recognizer, readers):
    """With real words, since a segment is parted between phrases."""
    diarizing = with_speakers(recognizer, diarize=True, partials=False, silence_ms=1500)
    him, her = readers
    audio, voice = spaced([her[1], him[1]], 0.2), spaced([him[2]])

    async def talk(servers):
        first = await asyncio.to_thread(servers.enter_context, running(diarizing, stall_s=600))
        async with RemoteStream(first.address, diarize=True, voices={"Bo": (voice, 16_000)}) as stream:
            await stream.send(audio[:-16_000])
            await stream.set_hotwords([])
            await asyncio.to_thread(servers.close)
            await stream.send(audio[-16_000:])
            await stream.end()
            await asyncio.to_thread(servers.enter_context, running(diarizing, stall_s=600, port=first.port))
            return [spoken.event for spoken in await collect(stream)]

    with ExitStack() as servers:
        found = run(talk(servers))
    session = diarizing.session()
    session.add_voice("Bo", voice)
    assert [(final.speaker, final.reason) for final in found] == [("1", "speaker"), ("Bo", "end")]
    assert labels(found) == labels(e for e in session.feed(audio) + session.finish() if isinstance(e, Final))


def test_a_voice_is_enrolled_on_every_channel_and_a_bad_one_is_not_fatal(offering, readers, caplog):
    def enrol(name, samples):
        send(socket, type="voice", name=name, audio=base64.b64encode(pcm(samples)).decode())
        return receive_until(socket, "voice")

    caplog.set_level(logging.DEBUG, "draftline")
    him, her = readers
    with offering.stream(channels=["near", "far"], options={"diarize": True}) as socket:
        assert "at least 1 s" in enrol("Ann", silence(30))[-1]["error"]
        assert "cannot be named 7" in enrol("7", her[2])[-1]["error"]
        progress, answer = enrol("Ann", her[2])[-2:]
        socket.send(pcm(np.stack([him[0], her[0]], 1)))
        found = finals(finish(socket))
    assert answer == {"type": "voice", "error": None}
    assert all(point["state"] for point in progress["resume"])
    assert {(final["channel"], final["speaker"]) for final in found} == {("near", "1"), ("far", "Ann")}
    assert caplog.text == ""


def test_a_damaged_state_is_refused_without_being_quoted(offering):
    with offering.connect() as socket:
        send(socket, type="start", options={"diarize": True}, resume=[{"state": "c2VjcmV0"}])
        refusal = receive(socket)
    assert (refusal["code"], "damaged" in refusal["message"]) == ("bad_option", True)
    assert "c2VjcmV0" not in refusal["message"]


def test_voices_without_diarize_are_refused_and_the_slot_is_freed(offering, readers):
    with pytest.raises(OptionError, match="turn on diarize"):
        run(RemoteStream(offering.address, voices={"Ann": (readers[1][2], 16_000)}).__aenter__())
    offering.wait_until_empty()
