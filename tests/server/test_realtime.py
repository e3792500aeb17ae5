import base64
import math
from contextlib import contextmanager

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from draftline import Final, Partial, Word
from draftline.frontends.server.protocols.openai.items import Items
from draftline.frontends.transcripts.formats import transcript_text
from tests.server.harness import (
    alone,
    pcm,
    receive,
    receive_all,
    receive_until,
    running,
    send,
    silence,
    spaced,
)
from tests.server.vendors import checked, openai_client

PATH = "/v1/realtime?intent=transcription"
DELTA = "conversation.item.input_audio_transcription.delta"
COMPLETED = "conversation.item.input_audio_transcription.completed"
NATIVE = {"type": "audio/pcm", "rate": 16000}


class Talk:
    """A session through OpenAI's SDK."""

    def __init__(self, connection):
        self.connection = connection
        self.buffer = connection.input_audio_buffer

    def until(self, kind):
        events = [self.connection.recv()]
        while events[-1].type != kind:
            assert events[-1].type != "error", events[-1]
            events.append(self.connection.recv())
        return events

    def update(self, include=None, **given):
        session = {"type": "transcription", "audio": {"input": given}, "include": include}
        self.connection.session.update(session=session)
        return self.until("session.updated")[-1].session.audio.input

    def say(self, samples, size=4801):
        data = pcm(samples)
        for first in range(0, len(data), size):
            self.buffer.append(audio=base64.b64encode(data[first : first + size]).decode())

    def commit(self):
        self.buffer.commit()
        return self.until("conversation.item.done")


@contextmanager
def talking(server):
    options = {"extra_query": {"intent": "transcription"}, "websocket_connection_options": {"proxy": None}}
    with openai_client(server) as client, client.realtime.connect(**options) as connection:
        assert checked(connection.recv()).session.type == "transcription"
        yield Talk(connection)
    server.wait_until_empty()


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def transcript(events):
    (completed,) = of_type(events, COMPLETED)
    return completed.transcript


def test_the_server_detects_turns_at_the_default_rate(server, clips):
    with talking(server) as talk:
        talk.say(soxr.resample(np.concatenate([silence(1), clips["nodded"], silence(3)]), 16000, 24000))
        events = list(map(checked, talk.until("conversation.item.done")))
    started, *deltas, stopped, committed, added, completed, done = events
    assert [event.type.rpartition(".")[2] for event in (started, stopped, committed, added)] == [
        "speech_started",
        "speech_stopped",
        "committed",
        "added",
    ]
    assert "".join(event.delta for event in deltas) == completed.transcript == done.item.content[0].transcript
    assert completed.transcript.startswith("He nodded")
    assert {event.item_id for event in (started, *deltas, stopped, committed, completed)} == {added.item.id}
    assert 700 < started.audio_start_ms < 2000 < stopped.audio_end_ms < 8000


def test_a_commit_or_a_clear_in_mid_turn_ends_it_once(server, clips):
    with talking(server) as talk:
        talk.update(format=NATIVE)
        talk.say(clips["quilter"][:30_000])
        talk.buffer.clear()
        cleared = talk.until("input_audio_buffer.cleared")
        talk.say(clips["nodded"][:44_000])
        committed = talk.commit()
        talk.connection.session.update(session={"type": "transcription"})
        assert talk.connection.recv().type == "session.updated"
    assert [event.type.rpartition(".")[2] for event in cleared] == [
        "speech_started",
        "speech_stopped",
        "cleared",
    ]
    assert transcript(committed).startswith("He nodded") and committed[0].audio_start_ms >= 30_000 / 16


def test_each_commit_is_one_item_whatever_its_pauses(small_server, small, mandarin):
    audio = spaced(mandarin[:2])
    with talking(small_server) as talk:
        include = ["item.input_audio_transcription.logprobs"]
        assert talk.update(include, format=NATIVE, turn_detection=None).turn_detection is None
        talk.say(audio)
        first = list(map(checked, talk.commit()))
        talk.say(silence(0.5))
        second = talk.commit()
        talk.buffer.commit(event_id="again")
        error = checked(talk.connection.recv()).error
    finals = alone(small, audio)
    assert [event.delta for event in of_type(first, DELTA)] == [final.text for final in finals]
    (completed,) = of_type(first, COMPLETED)
    assert completed.transcript == transcript_text(finals) == "".join(e.token for e in completed.logprobs)
    assert math.exp(completed.logprobs[0].logprob) == pytest.approx(finals[0].words[0].confidence)
    assert completed.usage.seconds == pytest.approx(len(audio) / 16000, abs=0.001)
    assert (transcript(second), second[0].previous_item_id) == ("", completed.item_id)
    assert (error.code, error.event_id) == ("input_audio_buffer_commit_empty", "again")


def test_clear_discards_what_was_not_committed(small_server, small, mandarin):
    with talking(small_server) as talk:
        talk.update(format=NATIVE, turn_detection=None)
        talk.say(mandarin[0])
        talk.buffer.clear()
        assert not of_type(talk.until("input_audio_buffer.cleared"), COMPLETED)
        talk.say(mandarin[1])
        assert transcript(talk.commit()) == transcript_text(alone(small, mandarin[1]))


def test_an_update_in_mid_item_loses_nothing(small_server, small, mandarin):
    expected = [transcript_text(alone(small, each)) for each in mandarin[:2]]
    with talking(small_server) as talk:
        # As at OpenAI, this model turns detection off. LiveKit relies on that.
        assert (
            talk.update(format=NATIVE, transcription={"model": "gpt-live-transcribe"}).turn_detection is None
        )
        talk.say(mandarin[0])
        in_force = talk.update(transcription={"keywords": ["Ωμέγα", expected[0][:2]]})
        assert (in_force.transcription.keywords, in_force.format.rate) == ([expected[0][:2]], 16000)
        talk.update(format={"type": "audio/pcm", "rate": 48000})
        talk.say(soxr.resample(mandarin[1], 16000, 48000))
        (completed,) = of_type(talk.commit(), COMPLETED)
    assert completed.transcript == "".join(expected)
    assert completed.usage.seconds == pytest.approx(sum(map(len, mandarin[:2])) / 16000, abs=0.002)


def test_a_low_delay_gives_words_before_the_commit(server, clips):
    with talking(server) as talk:
        talk.update(format=NATIVE, turn_detection=None, transcription={"delay": "low"})
        talk.say(clips["nodded"])
        assert talk.until(DELTA)[-1].delta.lower().startswith("he")
        assert transcript(talk.commit()).startswith("He nodded")


@pytest.mark.parametrize(("kind", "quiet"), [("audio/pcmu", b"\xff"), ("audio/pcma", b"\xd5")])
def test_telephone_audio_has_a_byte_a_sample(small_server, kind, quiet):
    with talking(small_server) as talk:
        talk.update(format={"type": kind})
        talk.buffer.append(audio=base64.b64encode(quiet * 8000).decode())
        (completed,) = of_type(talk.commit(), COMPLETED)
    assert (completed.transcript, completed.usage.seconds) == ("", 1)


@pytest.mark.parametrize(
    ("partials", "deltas"),
    [
        (
            {
                "We mead on fir": 1.0,
                "We mead on Thursday": 1.1,
                "We meet on Thursday at": 1.3,
                "We meet on Thursday at tea": 1.5,
            },
            ["We mead on", " Thursday at", " ten."],
        ),
        ({"We meet on Thursday at tea": 1.6}, ["We meet", " on Thursday at ten."]),
    ],
    ids=["frequent partials", "a busy server's only partial"],
)
def test_early_deltas_come_before_the_final_and_repeat_nothing(partials, deltas):
    def words(text):
        return tuple(Word(word, place / 4, (place + 1) / 4, 1.0) for place, word in enumerate(text.split()))

    sent = []
    items = Items(lambda kind, **fields: sent.append(fields.get("delta", fields.get("transcript"))))
    for text, audio_end in partials.items():
        items.hear_partial(Partial(0, words(text), 0, audio_end))
    items.hear_final(Final(0, words("We meet on Thursday at ten."), 0, 1.5, "pause", 0))
    items.complete(2)
    assert list(filter(None, sent)) == [*deltas, "We meet on Thursday at ten."]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"type": "response.create"}, "only transcribes"),
        ({"type": "session.update", "session": {"type": "realtime"}}, "only transcribes"),
        (
            {"type": "session.update", "session": {"audio": {"input": {"format": {"type": "mp3"}}}}},
            "audio/pcmu",
        ),
        ({"type": "session.update", "session": {"audio": {"input": {"format": {"rate": 1}}}}}, "sample_rate"),
        ({"type": "input_audio_buffer.append", "audio": "é!"}, "base64"),
    ],
)
def test_a_bad_event_is_refused_and_the_session_goes_on(small_server, event, cause):
    with small_server.connect(PATH) as socket:
        created = receive(socket)
        send(socket, **event, event_id="mine")
        error = receive(socket)["error"]
        send(socket, type="session.update", session={})
        assert receive(socket)["session"] == created["session"]
    assert cause in error["message"] and error["event_id"] == "mine"


values = st.sampled_from(
    [None, True, -1, 2**70, 1.5, "", "server_vad", "audio/pcma", "zh", [], [1], ["a"], {}]
)
keys = st.sampled_from(
    [
        "type",
        "rate",
        "model",
        "language",
        "languages",
        "keywords",
        "prompt",
        "delay",
        "silence_duration_ms",
        "eagerness",
    ]
)
inputs = st.dictionaries(
    st.sampled_from(["format", "transcription", "turn_detection"]),
    values | st.dictionaries(keys, values, max_size=2),
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(inputs)
def test_no_update_is_an_internal_error(small_server, given):
    with small_server.connect(PATH) as socket:
        send(socket, type="session.update", session={"audio": {"input": given}})
        send(socket, type="input_audio_buffer.append", audio="AAAA")
        send(socket, type="input_audio_buffer.commit")
        events = receive_until(socket, COMPLETED)
    assert all(event["error"]["type"] == "invalid_request_error" for event in events if "error" in event)


def test_a_browsers_key_and_one_long_append(small):
    offers = ["realtime", "openai-insecure-api-key.secret"]
    with running(small, token="secret") as server, server.connect(PATH, subprotocols=offers) as socket:
        assert socket.subprotocol == "realtime"
        send(socket, type="input_audio_buffer.append", audio=base64.b64encode(bytes(48_000 * 20)).decode())
        send(socket, type="input_audio_buffer.commit")
        assert receive_until(socket, COMPLETED)[-1]["usage"]["seconds"] == 20


def test_a_shutdown_completes_the_open_item_and_lets_the_client_reconnect(small, mandarin):
    with running(small) as server, server.connect(f"{PATH}&model=gpt-live-transcribe") as socket:
        update = {"type": "session.update", "session": {"audio": {"input": {"format": NATIVE}}}}
        send(socket, **update)
        receive_until(socket, "session.updated")
        send(socket, type="input_audio_buffer.append", audio=base64.b64encode(pcm(mandarin[0])).decode())
        send(socket, **update)
        receive_until(socket, "session.updated")
        server.stop()
        events = {event["type"]: event for event in receive_all(socket)}
    assert events[COMPLETED]["transcript"] == transcript_text(alone(small, mandarin[0]))
    assert "error" not in events and socket.close_code == 1012
