import hashlib

import numpy as np
import pytest
from deepgram.errors import BadRequestError

from draftline.frontends.transcripts.formats import transcript_text
from tests.server.harness import alone, pcm, running, silence, spaced, wav
from tests.server.vendors import checked, deepgram_client


def transcribe(server, data, **query):
    media = deepgram_client(server).listen.v1.media
    return checked(media.transcribe_file(request=data, model="nova-3", **query))


def test_words_utterances_and_paragraphs(small_server, small, mandarin):
    audio = spaced(mandarin[:3], gap_s=3)
    finals, data = alone(small, audio, chunk_frames=-1), wav(audio)
    answer = transcribe(small_server, iter([data[:999], data[999:]]), utterances=True, smart_format=True)
    (channel,) = answer.results.channels
    best = channel.alternatives[0]
    assert best.transcript == transcript_text(finals)
    assert [(w.start, w.end) for w in best.words] == [(w.start, w.end) for f in finals for w in f.words]
    assert [(u.transcript, u.start, u.end) for u in answer.results.utterances] == [
        (final.text, final.start, final.end) for final in finals
    ]
    assert best.paragraphs.transcript.split() == [final.text for final in finals]
    metadata = answer.metadata
    assert (metadata.sha256, metadata.channels) == (hashlib.sha256(data).hexdigest(), 1)
    assert metadata.duration == pytest.approx(len(audio) / 16000, abs=0.001)
    assert len(transcribe(small_server, data, utterances=True, utt_split=10).results.utterances) == 1
    small_server.wait_until_empty()


def test_channels_apart_in_a_wav_and_as_raw_audio(small_server, small, mandarin):
    first, second = spaced([mandarin[0]]), spaced([mandarin[1]])
    columns = [np.pad(second, (len(first), 0)), np.pad(first, (0, len(second)))]
    audio, expected = np.stack(columns, 1), [alone(small, each, chunk_frames=-1)[0].text for each in columns]
    results = transcribe(
        small_server, wav(audio), multichannel=True, utterances=True, encoding="linear16"
    ).results
    assert [channel.alternatives[0].transcript for channel in results.channels] == expected
    assert [utterance.channel for utterance in results.utterances] == [1, 0]
    path = "/v1/listen?encoding=linear16&sample_rate=16000&channels=2&multichannel=true"
    raw = small_server.request("POST", path, content=pcm(audio)).json()["results"]
    assert [channel["alternatives"][0]["transcript"] for channel in raw["channels"]] == expected


def test_silence_has_one_empty_alternative(small_server):
    results = transcribe(small_server, wav(silence(1)), utterances=True, paragraphs=True).results
    assert (results.channels[0].alternatives[0].transcript, results.utterances) == ("", [])


def test_a_url_is_refused_and_not_fetched(small_server):
    media, before = deepgram_client(small_server).listen.v1.media, small_server.metric("errors_total")
    with pytest.raises(BadRequestError) as refusal:
        media.transcribe_url(url=f"{small_server.http}/nothing.wav")
    assert "fetches no url" in refusal.value.body["err_msg"]
    # A fetch would have counted as a second error.
    assert small_server.metric("errors_total") == before + 1


def test_a_truncated_file_is_an_error_that_has_the_text(small_server, mandarin):
    with pytest.raises(BadRequestError) as refusal:
        transcribe(small_server, wav(spaced(mandarin[:2]))[:-20_000])
    assert "truncated" in refusal.value.body["err_msg"]
    assert refusal.value.body["results"]["channels"][0]["alternatives"][0]["transcript"]


@pytest.mark.parametrize(
    ("data", "query", "cause"),
    [
        (b"", "", "empty"),
        (b"", "encoding=mulaw&sample_rate=8000", "empty"),
        (b"plain text" * 100, "", "not an audio file"),
        (b"x", "redact=pci", "redact"),
        (b"x", "summarize=v2", "summarize"),
        (b"x", "callback=http://127.0.0.1/", "callback"),
        (b"x", "utterances=true&utt_split=nan", "utt_split"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_cause(small_server, data, query, cause):
    answer = small_server.request("POST", f"/v1/listen?{query}", content=data)
    assert (answer.status_code, answer.json()["err_code"]) == (400, "Bad Request")
    assert cause in answer.json()["err_msg"]


def test_the_limits_hold_and_count_every_channel(small):
    stereo = wav(np.stack([silence(1)] * 2, 1))
    with running(small, max_upload_bytes=100_000, max_upload_s=1.5) as server:
        assert server.request("POST", "/v1/listen", content=stereo).status_code == 200
        assert server.request("POST", "/v1/listen?multichannel=true", content=stereo).status_code == 413
        assert server.request("POST", "/v1/listen", content=iter([stereo, stereo])).status_code == 413
