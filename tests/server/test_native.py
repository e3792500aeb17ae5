import io

import numpy as np
import pytest
import soundfile
import soxr

from draftline import ServerError
from draftline.frontends.server.client_options import check_options
from tests.server.harness import (
    alone,
    finals,
    finish,
    pcm,
    receive,
    receive_all,
    receive_until,
    send,
    send_bytes,
    silence,
    spaced,
    text,
)


def test_speech_gives_partials_then_a_final_with_its_last_word(server, clips):
    with server.stream() as socket:
        audio = pcm(clips["nodded"])
        send_bytes(socket, audio[:80_000])
        partial = receive_until(socket, "partial")[-1]
        send_bytes(socket, audio[80_000:])
        messages = finish(socket)
    assert partial["text"].lower().startswith("he")
    assert "made for the door" in text(messages)
    assert text(messages).rstrip(".").endswith("as he went")
    assert messages[-1]["duration"] == pytest.approx(4.92)
    assert socket.close_code == 1000


@pytest.mark.parametrize("size", [333, 3200, 10**7])
def test_finals_are_the_librarys_however_the_bytes_are_cut(small_server, small, mandarin, size):
    audio = spaced(mandarin[:3])
    expected = alone(small, audio)
    with small_server.stream() as socket:
        send_bytes(socket, pcm(audio), size)
        found = finals(finish(socket))
    assert len(expected) >= 3
    keys = ("index", "text", "start", "end", "reason", "resume_sample")
    assert [[m[key] for key in keys] for m in found] == [[getattr(e, key) for key in keys] for e in expected]


@pytest.mark.parametrize(
    ("encoding", "subtype", "rate"),
    [("mulaw", "ULAW", 8000), ("alaw", "ALAW", 8000), ("f32le", "FLOAT", 44100), ("s16le", "PCM_16", 48000)],
)
def test_encodings_and_rates(server, clips, encoding, subtype, rate):
    raw = io.BytesIO()
    audio = soxr.resample(clips["nodded"][:44_000], 16000, rate)
    soundfile.write(raw, audio, rate, subtype, "LITTLE", "RAW")
    with server.stream(encoding=encoding, sample_rate=rate, options={"partials": False}) as socket:
        send_bytes(socket, raw.getvalue(), 1001)
        messages = finish(socket)
    assert "he nodded" in text(messages).lower()
    assert "partial" not in {message["type"] for message in messages}


def test_every_flush_is_answered_after_its_final_and_the_stream_goes_on(small_server, mandarin):
    with small_server.stream() as socket:
        send(socket, type="flush")
        assert not finals(receive_until(socket, "flushed"))
        for number in range(2):
            send_bytes(socket, pcm(mandarin[number]))
            send(socket, type="flush")
            last = finals(receive_until(socket, "flushed"))[-1]
            assert (last["reason"], last["index"]) == ("flush", number)
        assert not finals(finish(socket))


def test_the_end_is_answered_even_without_audio(small_server):
    with small_server.stream() as socket:
        assert finish(socket) == [{"type": "done", "duration": 0}]


def test_named_channels_are_recognised_apart(small_server, small, mandarin):
    length = max(map(len, mandarin[:3]))
    columns = [np.pad(spaced([each]), (0, length - len(each))) for each in mandarin[:3]]
    with small_server.stream(channels=["王芳", "", "Bob"]) as socket:
        assert small_server.metric("streams") == 2
        send_bytes(socket, pcm(np.stack(columns, 1)), 1001)
        found = finals(finish(socket))
    assert {final["speaker"] for final in found} == {"王芳", "Bob"}
    for name, column in (("王芳", 0), ("Bob", 2)):
        expected = [final.text for final in alone(small, columns[column])]
        assert [final["text"] for final in found if final["speaker"] == name] == expected


def test_unnamed_channels_are_mixed(small_server, small, mandarin):
    audio = spaced(mandarin[:1])
    with small_server.stream(channels=2) as socket:
        send_bytes(socket, pcm(np.stack([audio, audio], 1)))
        assert text(finish(socket)) == " ".join(final.text for final in alone(small, audio))


def test_hotwords_change_in_mid_stream_and_a_bad_list_is_not_fatal(small_server, small, mandarin):
    audio, options = spaced(mandarin[:1]), {"nbest": 2, "hotword_boost": 10}
    (plain,) = alone(small, audio, **options)
    runner_up = plain.alternatives[0].text

    def say():
        send_bytes(socket, pcm(audio))
        send(socket, type="flush")
        return text(receive_until(socket, "flushed"))

    with small_server.stream(options=options) as socket:
        assert say() == plain.text != runner_up
        send(socket, type="hotwords", phrases=[runner_up])
        assert receive_until(socket, "hotwords")[-1]["error"] is None
        send(socket, type="hotwords", phrases="not a list")
        assert "list" in receive_until(socket, "hotwords")[-1]["error"]
        assert say() == runner_up


def test_progress_moves_the_resume_point_through_silence(small_server):
    with small_server.stream() as socket:
        send_bytes(socket, pcm(silence(20)))
        messages = finish(socket)
    assert {message["type"] for message in messages} == {"progress", "done"}
    assert 12 * 16000 < messages[-2]["resume"][0]["sample"] <= 20 * 16000


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ({"options": {"silence": 300}}, "did you mean 'silence_ms'"),
        ({"options": {"model": "openai/whisper-small"}}, "unknown option 'model'"),
        ({"options": {"start_sample": 5}}, "unknown option"),
        ({"options": {"beam": 32}}, "beam may be at most 10"),
        ({"options": {"chunk_frames": 1}}, "chunk_frames must be at least 8"),
        ({"options": {"hotwords": ["x"] * 5001}}, "limit of 5000"),
        ({"samplerate": 8000}, "did you mean 'sample_rate'"),
        ({"sample_rate": 1}, "sample_rate must be from"),
        ({"encoding": "opus"}, "encoding must be one of"),
        ({"channels": ["a", "a"]}, "no name twice"),
        ({"channels": list("abcdefghijklmnopq")}, "17 channels exceed the server's capacity"),
        ({"resume": [{"sample": -1}]}, ">= 0 - at `$.resume[0].sample`"),
    ],
)
def test_a_bad_start_names_its_cause(small_server, start, cause):
    with small_server.connect() as socket:
        send(socket, type="start", **start)
        assert cause in receive(socket)["message"]
        assert receive_all(socket) == []
    small_server.wait_until_empty()


def test_a_client_may_turn_previews_off_but_not_have_them_all_the_time(recognizer):
    assert check_options(recognizer, {"preview_interval_ms": 0}).preview_interval_ms == 0
    with pytest.raises(ServerError, match="preview_interval_ms must be at least"):
        check_options(recognizer, {"preview_interval_ms": 1})
    with pytest.raises(ServerError, match="block_frames must be at least"):
        check_options(recognizer, {"block_frames": 1})
