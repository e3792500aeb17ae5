"""Our protocol's messages, exactly as the first release wrote them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from draftline import Alternative, Final, Partial, ServerError, Stats, Word
from draftline.frontends.wire import messages as wire
from draftline.frontends.wire.events import from_wire, to_wire

HI, YOU = Word("Hi,", 0.1, 0.42, 0.875), Word("你", 0.5, 0.7, 1.0)
HI_JSON = '{"word": "Hi,", "start": 0.1, "end": 0.42, "confidence": 0.875}'
YOU_JSON = '{"word": "你", "start": 0.5, "end": 0.7, "confidence": 1.0}'
EVENTS = [
    (
        Partial(3, (HI, YOU), 1, 0.96),
        "Ann",
        '{"type": "partial", "index": 3, "speaker": "Ann", "text": "Hi,你", "corrected": "Hi,", '
        f'"draft": "你", "corrected_words": 1, "audio_end": 0.96, "words": [{HI_JSON}, {YOU_JSON}]}}',
    ),
    (
        Partial(0, (), 0, 2.0),
        None,
        '{"type": "partial", "index": 0, "text": "", "corrected": "", "draft": "", "corrected_words": 0, '
        '"audio_end": 2.0, "words": []}',
    ),
    (
        Final(0, (HI,), 0.1, 0.42, "end", 0),
        None,
        f'{{"type": "final", "index": 0, "start": 0.1, "end": 0.42, "text": "Hi,", "words": [{HI_JSON}], '
        '"reason": "end", "resume_sample": 0, '
        '"stats": {"accepted": 0, "verified": 0, "regenerated": 0, "passes": 0}}',
    ),
    (
        Final(2, (HI,), 0.1, 0.42, "pause", 9600, Stats(1, 2, 3, 4), (Alternative((YOU,)),)),
        "Bo",
        '{"type": "final", "index": 2, "speaker": "Bo", "start": 0.1, "end": 0.42, "text": "Hi,", '
        f'"words": [{HI_JSON}], "alternatives": [{{"text": "你", "words": [{YOU_JSON}]}}], '
        '"reason": "pause", "resume_sample": 9600, '
        '"stats": {"accepted": 1, "verified": 2, "regenerated": 3, "passes": 4}}',
    ),
]
FROM_SERVER = {
    '{"type": "ready", "model": "m", "language": null, "options": {"beam": 1}}': wire.Ready(
        "m", None, {"beam": 1}
    ),
    '{"type": "progress", "resume": [{"speaker": null, "sample": 0, "index": 0}]}': wire.Progress(
        [wire.ResumePoint(None, 0, 0)]
    ),
    '{"type": "flushed"}': wire.Flushed(),
    '{"type": "hotwords", "error": null}': wire.HotwordsAnswer(None),
    '{"type": "hotwords", "error": "too long"}': wire.HotwordsAnswer("too long"),
    '{"type": "done", "duration": 4.92}': wire.Done(4.92),
    '{"type": "error", "code": "busy", "message": "full"}': wire.Failure("busy", "full"),
}
FROM_CLIENT = {
    '{"type": "start"}': wire.Start(),
    '{"type": "start", "sample_rate": 48000, "encoding": "f32le", "channels": ["Ann", ""], '
    '"options": {"silence_ms": 400}, "resume": [{"speaker": "Ann", "sample": 5, "index": 2}]}': wire.Start(
        48000, "f32le", ["Ann", ""], {"silence_ms": 400}, [wire.ResumePoint("Ann", 5, 2)]
    ),
    '{"type": "flush"}': wire.Flush(),
    '{"type": "hotwords", "phrases": ["Thursday"]}': wire.SetHotwords(["Thursday"]),
    '{"type": "keepalive"}': wire.KeepAlive(),
    '{"type": "end"}': wire.End(),
}


@pytest.mark.parametrize(("event", "channel", "text"), EVENTS, ids=range(len(EVENTS)))
def test_events(event, channel, text):
    assert json.loads(wire.encode(to_wire(event, channel))) == json.loads(text)
    assert from_wire(wire.server_message(text)) == (event, channel)


@pytest.mark.parametrize(("text", "message"), FROM_SERVER.items(), ids=range(len(FROM_SERVER)))
def test_the_servers_messages(text, message):
    assert json.loads(wire.encode(message)) == json.loads(text)
    assert wire.server_message(text) == message


@pytest.mark.parametrize(("text", "message"), FROM_CLIENT.items(), ids=range(len(FROM_CLIENT)))
def test_the_clients_messages(text, message):
    assert json.loads(wire.encode(message)) == json.loads(text)
    assert wire.client_message(json.loads(text)) == message


@pytest.mark.parametrize("channel", [None, "Room"])
def test_a_voice_and_a_language_come_back_and_the_resume_state_is_left_to_the_server(channel):
    final = Final(0, (replace(HI, speaker="2"),), 0.1, 0.42, "speaker", 9, language="de", speaker="2")
    text = wire.encode(to_wire(replace(final, resume_state="prints"), channel))
    assert from_wire(wire.server_message(text)) == (final, channel)
    assert (json.loads(text)["speaker"], json.loads(text).get("channel")) == ("2", channel)
    assert "prints" not in text + repr(wire.Start(resume=[wire.ResumePoint(None, 0, 0, "prints")]))


def test_a_client_may_write_null_for_a_default_and_add_keys_after_the_start():
    start = {"type": "start", "sample_rate": None, "options": None, "resume": [{"sample": None, "note": 1}]}
    assert wire.client_message(start) == wire.Start(resume=[wire.ResumePoint(None, 0, 0)])
    assert wire.client_message({"type": "flush", "id": 7}) == wire.Flush()


def test_a_later_server_may_add_types_and_keys():
    assert wire.server_message('{"type": "weather"}') is None
    assert wire.server_message('{"type": "flushed", "id": 7}') == wire.Flushed()


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"type": []}', '{"type": "done"}'])
def test_another_kind_of_server_is_named(text):
    with pytest.raises(ServerError, match="does not speak"):
        wire.server_message(text)


def test_numpys_numbers_are_written_as_plain_ones():
    assert wire.encode({"at": np.float64(0.5), "count": np.int64(2)}) == '{"at":0.5,"count":2}'
