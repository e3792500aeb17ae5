"""Languages, speakers and awkward files, on every route by which a vendor's client sends a recording."""

import base64

import openai
import pytest
from starlette.datastructures import QueryParams

from draftline.frontends.server.protocols.deepgram.query import parse_query
from tests.server.harness import pcm, receive_all, receive_until, running, send, spaced, wav
from tests.server.vendors import checked, deepgram_client, openai_client
from tests.speakers import with_speakers
from tests.support import manifest, read_audio, shared


def live(server, data, query=""):
    with server.connect(f"/v1/listen?{query}") as socket:
        socket.send(data)
        send(socket, type="CloseStream")
        return receive_all(socket), socket


def worded(messages):
    channels = (message["channel"] for message in messages if message["type"] == "Results")
    return [channel for channel in channels if channel["alternatives"][0]["words"]]


def prerecorded(server, data, **query):
    return checked(deepgram_client(server).listen.v1.media.transcribe_file(request=data, **query))


def upload(server, data, **fields):
    with openai_client(server) as client:
        answer = client.audio.transcriptions.create(file=("talk", data), model="any", **fields)
        return list(answer) if fields.get("stream") else answer


@pytest.fixture(scope="module")
def german():
    return read_audio(min(manifest("languages/de")[:10], key=lambda row: abs(row["seconds"] - 3))["audio"])


@pytest.fixture(scope="module")
def readers():
    rows = manifest("read-clean")
    return [
        [read_audio(row["audio"])[:64_000] for row in rows if row["speaker"] == n][:2]
        for n in ("1272", "1988")
    ]


@pytest.fixture(scope="module")
def meeting(readers):
    him, her = readers
    return wav(spaced([him[0], her[0]]))


@pytest.fixture(scope="module")
def diarizing(recognizer):
    with running(with_speakers(recognizer), stall_s=600) as server:
        yield server


def changes(labels):
    labels = list(labels)
    return [label for label, before in zip(labels, [None, *labels], strict=False) if label != before]


def test_deepgram_detects_a_language_and_reports_it(server, german):
    (multi,) = worded(live(server, wav(german), "language=multi")[0])
    best = multi["alternatives"][0]
    assert best["languages"] == ["de"] and {word["language"] for word in best["words"]} == {"de"}
    (channel,) = prerecorded(server, wav(german), detect_language=True).results.channels
    assert channel.detected_language == "de"
    query = QueryParams("detect_language=nl&detect_language=sv&language=en")
    assert parse_query(query, server.service, live=False).options["language"] == "nl,sv"


def test_openai_takes_a_language_reports_it_and_translates(server, german):
    detected = checked(upload(server, wav(german), response_format="verbose_json"))
    assert detected.language == "de"
    assert [each.code for each in checked(upload(server, wav(german), language="nl-BE")).languages] == ["nl"]
    with openai_client(server) as client:
        fields = {"file": ("talk", wav(german)), "model": "any", "response_format": "verbose_json"}
        english = checked(client.audio.translations.create(**fields))
    assert english.language == "en" and english.text != detected.text


def test_realtime_changes_language_in_mid_session(server, german):
    def hear(language):
        given = {"format": {"rate": 16000}, "turn_detection": None, "transcription": {"language": language}}
        send(socket, type="session.update", session={"audio": {"input": given}})
        send(socket, type="input_audio_buffer.append", audio=base64.b64encode(pcm(german)).decode())
        send(socket, type="input_audio_buffer.commit")
        return receive_until(socket, "conversation.item.done")[-2]["languages"]

    with server.connect("/v1/realtime") as socket:
        assert [hear("de"), hear("nl")] == [[{"code": "de"}], [{"code": "nl"}]]


def test_deepgrams_speakers(diarizing, meeting):
    words = [
        word
        for each in worded(live(diarizing, meeting, "diarize=true")[0])
        for word in each["alternatives"][0]["words"]
    ]
    assert changes(word["speaker"] for word in words) == [0, 1]
    results = prerecorded(
        diarizing, meeting, diarize_model="latest", utterances=True, utt_split=9, paragraphs=True
    ).results
    assert [utterance.speaker for utterance in results.utterances] == [0, 1]
    assert "\n\nSpeaker 1: " in results.channels[0].alternatives[0].paragraphs.transcript


def test_openais_speakers_with_a_known_one_whose_name_is_a_letter(diarizing, readers, meeting):
    answer = checked(upload(diarizing, meeting, response_format="diarized_json"))
    assert changes(segment.speaker for segment in answer.segments) == ["A", "B"]
    reference = "data:audio/wav;base64," + base64.b64encode(wav(readers[1][1])).decode()
    known = {"known_speaker_names": ["A"], "known_speaker_references": [reference]}
    events = list(
        map(checked, upload(diarizing, meeting, response_format="diarized_json", stream=True, **known))
    )
    deltas, segments = events[:-1:2], events[1::2]
    assert changes(segment.speaker for segment in segments) == ["B", "A"]
    assert [delta.segment_id for delta in deltas] == [segment.id for segment in segments]


@pytest.mark.parametrize(
    ("references", "cause"),
    [
        ([], "for each name"),
        (["http://127.0.0.1/ann.wav"], "data URL"),
        (["data:audio/wav;base64,AAAAAAAA"], "the reference for Ann"),
    ],
)
def test_a_bad_reference_is_named(diarizing, meeting, references, cause):
    known = {"known_speaker_names": ["Ann"], "known_speaker_references": references}
    with pytest.raises(openai.BadRequestError, match=cause):
        upload(diarizing, meeting, response_format="diarized_json", **known)


def test_every_sound_track_is_heard_and_the_choice_is_told(server):
    data = shared("failing-inputs/silent-first-track.mp4").read_bytes()
    answer, (messages, socket) = upload(server, data), live(server, data)
    assert len(answer.text.split()) > 3 and worded(messages) and socket.close_code == 1000
    assert "track" in answer.tracks and "track" in messages[-1]["tracks"]


@pytest.mark.parametrize("name", ["hole.flac", "hole.mp3"])
def test_a_hole_in_the_middle_is_reported(small_server, name):
    data = shared(f"failing-inputs/{name}").read_bytes()
    socket = live(small_server, data)[1]
    assert (socket.close_code, socket.close_reason[:9]) == (1008, "DATA-0000")
    posted = small_server.request("POST", "/v1/listen", content=data)
    assert posted.status_code == 400
    assert all(
        "damaged" in each for each in (socket.close_reason, posted.text, upload(small_server, data).warning)
    )
