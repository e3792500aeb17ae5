import hashlib
import subprocess
import threading
from contextlib import suppress
from urllib.parse import quote, unquote

import numpy as np
import pytest
from deepgram.listen.v1 import types
from websockets.exceptions import ConnectionClosed, InvalidStatus

from draftline.frontends.server import containers
from draftline.streaming.events import SpeechStart, TurnEnd
from tests.server.harness import (
    alone,
    pcm,
    receive,
    receive_all,
    receive_until,
    running,
    send,
    send_bytes,
    silence,
    spaced,
    wait_until,
    wav,
)
from tests.server.vendors import checked, deepgram_client
from tests.support import program, shared

RAW = "/v1/listen?encoding=linear16&sample_rate=16000"
LIVEKIT = (
    "&model=nova-3&language=en-US&channels=1&interim_results=true&punctuate=true&smart_format=false&no_delay=true"
    "&vad_events=true&endpointing=25&filler_words=true&profanity_filter=false&numerals=false&mip_opt_out=false"
)


def sdk(server, **query):
    return deepgram_client(server).listen.v1.connect(model="nova-3", **query)


def final_results(messages):
    return [m for m in messages if m["type"] == "Results" and m["is_final"]]


def transcript(result):
    return result["channel"]["alternatives"][0]["transcript"]


def test_the_sdk_streams_finalizes_and_closes(server, clips):
    def until_finalized():
        connection.send_finalize()
        messages = [checked(connection.recv())]
        while not getattr(messages[-1], "from_finalize", False):
            messages.append(checked(connection.recv()))
        return messages

    audio = pcm(clips["nodded"][:44_000])
    query = {"encoding": "linear16", "sample_rate": 16000, "interim_results": True, "profanity_filter": True}
    with sdk(server, language="en", diarize=False, **query) as connection:
        connection.send_keep_alive()
        (nothing,) = until_finalized()
        connection.send_media(audio)
        interim = checked(connection.recv())
        *_, final = until_finalized()
        connection.send_close_stream()
        (metadata,) = map(checked, connection)
    assert nothing.is_final and nothing.channel.alternatives[0].transcript == ""
    assert not interim.is_final
    best = final.channel.alternatives[0]
    assert best.transcript.startswith("He nodded") and 0.3 < best.confidence <= 1
    assert (best.words[0].word, best.words[0].punctuated_word) == ("he", "He")
    assert final.start <= best.words[0].start < best.words[-1].end <= final.start + final.duration + 1e-6
    assert metadata.request_id == final.metadata.request_id
    assert (metadata.duration, metadata.sha256) == (2.75, hashlib.sha256(audio).hexdigest())


def test_keyterms_in_the_query_and_in_mid_stream(server, clips):
    def say():
        connection.send_media(pcm(clips["quilter"]))
        connection.send_finalize()
        return connection.recv().channel.alternatives[0].transcript

    with sdk(server, encoding="linear16", sample_rate=16000, keywords=["Harry QuilTer:2"]) as connection:
        assert "Harry QuilTer" in say()
        connection.send_configure(types.ListenV1Configure(keyterms=[]))
        assert isinstance(checked(connection.recv()), types.ListenV1ConfigureSuccess)
        assert "QuilTer" not in say()


def test_a_turn_as_livekit_asks_for_it(server, clips):
    with server.connect(RAW + LIVEKIT + "&utterance_end_ms=1000", subprotocols=["token", "key"]) as socket:
        assert (socket.subprotocol, len(socket.response.headers["dg-request-id"])) == ("token", 36)
        send_bytes(socket, pcm(np.concatenate([clips["nodded"], silence(3)])), 1600)
        messages = receive_until(socket, "UtteranceEnd")
    results = final_results(messages)
    assert messages[0]["type"] == "SpeechStarted"
    assert "made for the door" in " ".join(map(transcript, results))
    assert results[-1]["speech_final"] and not results[-1]["from_finalize"]
    words = [word for result in results for word in result["channel"]["alternatives"][0]["words"]]
    assert messages[-1]["last_word_end"] == words[-1]["end"]


def test_turns_are_the_librarys(small_server, small, mandarin):
    audio = spaced([*mandarin[:3], silence(1)], gap_s=3)
    session = small.session(turns=True, turn_patience=2, silence_ms=1000)
    events = session.feed(audio) + session.finish()
    with small_server.connect(RAW + "&vad_events=true&endpointing=1000&utterance_end_ms=1000") as socket:
        send_bytes(socket, pcm(audio))
        send(socket, type="CloseStream")
        messages = receive_all(socket)
    starts = [message["timestamp"] for message in messages if message["type"] == "SpeechStarted"]
    assert starts == [event.start for event in events if isinstance(event, SpeechStart)]
    told = "".join(transcript(result) + "|" * result["speech_final"] for result in final_results(messages))
    assert told == "".join(f"{event.text}|" for event in events if isinstance(event, TurnEnd))
    assert len(starts) == 3 and messages[-2]["type"] == "UtteranceEnd"


def test_multichannel_with_a_finalize_for_one_channel(small_server, small, mandarin):
    length = max(map(len, mandarin[:2]))
    columns = [np.pad(spaced([each]), (length - len(each), 0)) for each in mandarin[:2]]
    with small_server.connect(RAW + "&channels=2&multichannel=true") as socket:
        send_bytes(socket, pcm(np.stack(columns, 1)))
        send(socket, type="Finalize", channel=1)
        socket.send(b"")
        messages = receive_all(socket)
    results = sorted(final_results(messages), key=lambda result: result["channel_index"])
    assert [(r["channel_index"], r["from_finalize"]) for r in results] == [([0, 2], False), ([1, 2], True)]
    assert list(map(transcript, results)) == [alone(small, column)[0].text for column in columns]
    assert (messages[-1]["channels"], socket.close_code) == (2, 1000)


@pytest.mark.parametrize(
    "codec", [["-f", "wav"], ["-c:a", "libopus", "-f", "webm", "-cluster_time_limit", "250"]]
)
def test_a_container_is_recognised_while_it_arrives(server, clips, codec):
    command = [program("ffmpeg"), "-v", "error", "-i", "-", *codec, "-"]
    source = wav(clips["nodded"][:44_000])
    data = subprocess.run(command, input=source, capture_output=True, check=True).stdout
    with server.connect("/v1/listen?interim_results=true") as socket:
        send_bytes(socket, data)
        assert not receive_until(socket, "Results")[-1]["is_final"]
        send(socket, type="CloseStream")
        messages = receive_all(socket)
    assert transcript(final_results(messages)[0]).startswith("He nodded")
    assert messages[-1]["duration"] == pytest.approx(2.75, abs=0.05)


def test_a_container_that_is_abandoned_or_is_not_one_frees_its_thread(small_server, mandarin):
    with small_server.connect("/v1/listen") as socket:
        socket.send(b"this is no audio" * 100)
        send(socket, type="CloseStream")
        assert receive_all(socket) == []
    assert (socket.close_code, socket.close_reason[:9]) == (1008, "DATA-0000")
    assert "raw audio needs encoding" in socket.close_reason
    with small_server.connect("/v1/listen?interim_results=true") as socket:
        socket.send(wav(spaced(mandarin))[:-1000])
        receive_until(socket, "Results")
    small_server.wait_until_empty()
    wait_until(lambda: not any("container" in thread.name for thread in threading.enumerate()))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (RAW + "&redact=pci", "redact"),
        (RAW + "&redact=ssn&redact=false", "redact"),
        (RAW + "&diarize=true", "diarize"),
        ("/v1/listen?diarize_model=latest", "diarize"),
        (RAW + "&language=fr", "not 'fr'"),
        (RAW + "&language=multi", "cannot detect"),
        (RAW + "&endpointing=soon", "whole number"),
        ("/v1/listen?encoding=speex", "encoding"),
        ("/v1/listen?encoding=mulaw", "sample_rate"),
    ],
)
def test_what_would_be_lost_silently_fails_the_handshake(small_server, query, cause, caplog):
    with pytest.raises(InvalidStatus) as refusal:
        small_server.connect(query).__enter__()
    assert refusal.value.response.status_code == 400
    assert cause in refusal.value.response.body.decode()
    assert cause in caplog.text
    small_server.wait_until_empty()


def test_a_key_term_that_cannot_be_spelled_is_left_out_and_kept_from_the_log(small, caplog):
    unspellable = "Ωμέγα"
    path = f"{RAW}&keyterm={quote(unspellable)}&keywords={'x' * 101}:2"
    with running(small) as server, server.connect(path) as socket:
        assert unquote(socket.response.headers["draftline-unused-hints"]) == f"{unspellable}, {'x' * 40}"
    assert "left out" in caplog.text and unspellable not in caplog.text


@pytest.mark.parametrize("path", [RAW, "/v1/listen"])
def test_configure_claims_only_what_it_applies(small_server, small, mandarin, path):
    def configure(**fields):
        send(socket, type="Configure", **fields)
        return receive(socket)

    term = alone(small, mandarin[0])[0].text[:2]
    with small_server.connect(path) as socket:
        assert configure(keyterms=["Ωμέγα", term])["keyterms"] == [term]
        assert configure(features={"profanity_filter": True, "numerals": True})["type"] == "ConfigureSuccess"
        refused = configure(keyterms=[], features={"dictation": True})
        assert (refused["type"], "keyterms" in refused) == ("ConfigureFailure", False)
        assert configure(features={"numerals": False})["type"] == "ConfigureFailure"
        assert "dictation" in refused["description"]
        assert (
            configure(features=["numerals"])["type"] == configure(keyterms=[1])["type"] == "ConfigureFailure"
        )


def test_a_truncated_container_gives_its_text_and_does_not_close_as_a_success(small_server, mandarin):
    with small_server.connect("/v1/listen") as socket:
        socket.send(wav(spaced(mandarin[:2]))[:-20_000])
        send(socket, type="CloseStream")
        messages = receive_all(socket)
    assert transcript(final_results(messages)[0]) and messages[-1]["type"] != "Metadata"
    assert (socket.close_code, socket.close_reason[:9]) == (1008, "DATA-0000")
    assert "truncated" in socket.close_reason


def test_joined_wavs_are_all_heard_though_the_second_is_in_stereo(small_server, small, mandarin):
    first, second = spaced([mandarin[0], silence(0)]), spaced([mandarin[1]])
    with small_server.connect("/v1/listen") as socket:
        socket.send(wav(first))
        socket.send(wav(np.stack([second, second], 1)))
        send(socket, type="CloseStream")
        messages = receive_all(socket)
    expected = [final.text for final in alone(small, np.concatenate([first, second]))]
    assert list(filter(None, map(transcript, final_results(messages)))) == expected
    assert (len(expected), socket.close_code) == (2, 1000)


@pytest.mark.parametrize("first", [0, 1], ids=["alone", "after another"])
def test_a_container_that_gives_no_audio_is_not_stored_without_end(small_server, first, monkeypatch):
    monkeypatch.setattr(containers, "MAX_UNDECODED_BYTES", 2**20)
    with small_server.connect("/v1/listen") as socket:
        socket.send(
            shared("wenet-fixture/test/audio/000.flac").read_bytes() * first
            + b"\0\0\0\x10ftypisom\0\0\0\0"
            + b"\x7f\0\0\0mdat"
        )
        with suppress(ConnectionClosed):
            send_bytes(socket, bytes(2**23), 2**17)
            send(socket, type="CloseStream")
        receive_all(socket)
    assert "cannot be decoded while it arrives" in socket.close_reason


def test_its_other_apis_are_refused_with_directions(small_server):
    with pytest.raises(InvalidStatus, match="404") as refusal:
        small_server.connect("/v2/listen").__enter__()
    assert "/v1/listen" in refusal.value.response.body.decode()


def test_an_idle_client_is_closed_as_deepgram_does(small):
    with running(small, idle_s=0.3) as server, server.connect(RAW) as socket:
        assert receive_all(socket) == []
    assert (socket.close_code, socket.close_reason[:8]) == (1011, "NET-0001")
