"""Whatever a client sends, it gets a typed answer, and the server neither fails nor keeps anything."""

import json
from contextlib import suppress
from urllib.parse import urlencode

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus

from draftline.streaming.options import OPTION_NAMES
from tests.server.harness import receive_all, silence, wav

seeded = settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))
scalars = st.none() | st.booleans() | st.integers() | st.integers(-2, 40) | st.floats() | st.text(max_size=5)
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(max_size=3), scalars, max_size=2)
strings = st.text(max_size=8) | st.sampled_from(
    ["true", "false", "0", "2", "8000", "-1", "9" * 30, "mulaw", "٣"]
)
RAW = "/v1/listen?encoding=linear16&sample_rate=16000"


def objects(key, kinds, **optional):
    return st.fixed_dictionaries({key: st.sampled_from(kinds)}, optional=optional).map(json.dumps)


def conversations(first, *later):
    noise = st.binary(max_size=40) | st.text(max_size=20) | values.map(json.dumps)
    rest = st.lists(st.one_of(*later, first, noise), max_size=4)
    return st.tuples(first | noise, rest).map(lambda parts: [parts[0], *parts[1]])


def converse(server, path, messages, end):
    failures = server.metric("errors_total", code="internal")
    with server.connect(path) as socket:
        with suppress(ConnectionClosed):
            for message in [*messages, json.dumps(end)]:
                socket.send(message)
        replies = receive_all(socket)
    assert socket.close_code in (1000, 1008, 1013)
    assert server.metric("errors_total", code="internal") == failures
    return replies


@pytest.fixture(autouse=True)
def nothing_is_kept(small_server):
    yield
    small_server.wait_until_empty()


resume_points = st.lists(
    st.dictionaries(st.sampled_from(["speaker", "sample", "index", "state"]), values), max_size=2
)
options = st.dictionaries(st.sampled_from(OPTION_NAMES), values, max_size=2)


@seeded
@given(
    conversations(
        objects("type", ["start"], options=options)
        | objects("type", ["start"], channels=values, resume=resume_points | values)
        | objects("type", ["start"], sample_rate=values, encoding=values | st.just("f32le")),
        objects("type", ["flush", "hotwords", "keepalive", "end", 1], phrases=values)
        | objects("type", ["expect"], what=values | st.just("digits"), count=values)
        | objects("type", ["voice"], name=strings, audio=st.just("AAAA") | values, sample_rate=scalars),
    )
)
@example(["[" * 100_000])
@example(['{"type": "start", "options": {"hotwords": ["\\ud800"]}}'])
@example(['{"type": "start", "sample_rate": ' + "9" * 5000 + "}"])
def test_our_protocol(small_server, messages):
    assert converse(small_server, "/v1/stream", messages, {"type": "end"})[-1]["type"] in ("done", "error")


@seeded
@given(
    conversations(
        objects("signal", ["start", "start", "end", None], nbest=values, continuous_decoding=values)
    )
)
def test_wenets(small_server, messages):
    last = converse(small_server, "/", messages, {"signal": "end"})[-1]
    assert last["status"] == "failed" or last["type"] == "speech_end"


@seeded
@given(
    st.sampled_from([RAW, "/v1/listen"]),
    conversations(
        objects("type", ["Finalize", "Configure", "KeepAlive", []], channel=values, keyterms=values)
    ),
)
def test_deepgrams_messages(small_server, path, messages):
    converse(small_server, path, messages, {"type": "CloseStream"})


NAMES = "encoding sample_rate channels multichannel endpointing utterance_end_ms keywords keyterm vad_events"


@seeded
@given(st.dictionaries(st.sampled_from(NAMES.split()), strings, max_size=3))
def test_deepgrams_query(small_server, query):
    try:
        converse(small_server, f"{RAW}&{urlencode(query)}", [bytes(64)], {"type": "CloseStream"})
    except InvalidStatus as refusal:
        assert refusal.response.status_code in (400, 503)


FIELDS = [
    "response_format",
    "language",
    "prompt",
    "keywords[]",
    "stream",
    "timestamp_granularities[]",
    "file",
]


@seeded
@given(
    st.dictionaries(st.sampled_from(FIELDS), strings, max_size=2), st.integers(0, 400), st.binary(max_size=4)
)
def test_openais(small_server, fields, place, damage):
    parts = [f'name="{name}"\r\n\r\n{value}'.encode() for name, value in fields.items()]
    parts.append(b'name="file"; filename="a.wav"\r\n\r\n' + wav(silence(0.01)))
    body = b"".join(b"--b\r\nContent-Disposition: form-data; " + part + b"\r\n" for part in parts) + b"--b--"
    body = body[:place] + damage + body[place + len(damage) :]
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    response = small_server.request("POST", "/v1/audio/transcriptions", content=body, headers=headers)
    assert response.status_code == 200 or response.json()["error"]["type"] == "invalid_request_error"
