import io
import math
import socket

import openai
import pysubs2
import pytest
import soundfile

from draftline import Word
from draftline.frontends.server.protocols.openai.terms import logprobs
from draftline.frontends.transcripts.formats import transcript_text
from tests.server.harness import alone, running, silence, spaced, wait_until, wav
from tests.server.vendors import checked, openai_client

PATH = "/v1/audio/transcriptions"


def transcribe(server, data, name="talk.wav", **fields):
    with openai_client(server) as client:
        answer = client.audio.transcriptions.create(file=(name, data), model="whisper-1", **fields)
        return list(answer) if fields.get("stream") else answer


def test_verbose_json_with_words(server, clips):
    fields = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}
    result = transcribe(server, wav(clips["nodded"]), language="en", temperature=0, **fields)
    checked(result)
    assert "made for the door" in result.text
    assert result.duration == pytest.approx(4.92)
    assert " ".join(word.word for word in result.words) == result.text == result.segments[0].text


@pytest.mark.parametrize(
    ("fields", "boosted"),
    [
        ({"keywords": ["Harry QuilTer"]}, True),
        ({"prompt": "Names: Alexander, Harry QuilTer. Topics: art, 王芳, Q3, 2024"}, True),
        ({"prompt": "Siobhan (sounds like shivawn), Harry QuilTer"}, True),
        ({"prompt": "This is a talk that was given by the critic"}, False),
    ],
)
def test_hotwords(server, clips, fields, boosted):
    assert ("Harry QuilTer" in transcribe(server, wav(clips["quilter"]), **fields).text) == boosted


def test_every_format_has_the_librarys_text(small_server, small, mandarin):
    audio = spaced(mandarin[:3])
    expected, data = transcript_text(alone(small, audio, chunk_frames=-1)), wav(audio)
    assert transcribe(small_server, data).text == expected
    assert transcribe(small_server, data, response_format="text").strip() == expected
    for form in ("srt", "vtt"):
        cues = pysubs2.SSAFile.from_string(transcribe(small_server, data, response_format=form), format_=form)
        assert "".join(cue.plaintext.replace("\n", "") for cue in cues) == expected
    *deltas, done = transcribe(small_server, data, stream=True)
    assert len(deltas) >= 3
    assert "".join(event.delta for event in deltas) == done.text == expected
    small_server.wait_until_empty()


def test_logprobs_are_the_words_confidences_and_spell_the_text(small_server, small, mandarin):
    audio = spaced(mandarin[:2])
    words = [word for final in alone(small, audio, chunk_frames=-1) for word in final.words]
    result = checked(transcribe(small_server, wav(audio), include=["logprobs"]))
    assert [math.exp(each.logprob) for each in result.logprobs] == pytest.approx(
        [w.confidence for w in words]
    )
    assert bytes(int(byte) for each in result.logprobs for byte in each.bytes).decode() == result.text
    *deltas, done = map(checked, transcribe(small_server, wav(audio), include=["logprobs"], stream=True))
    assert [each for delta in deltas for each in delta.logprobs] and len(done.logprobs) == len(words)
    assert all("".join(each.token for each in delta.logprobs) == delta.delta for delta in deltas)
    assert transcribe(small_server, wav(audio)).logprobs is None


def test_tokens_carry_the_spaces_between_words():
    words = [Word(text, 0, 1, 0.5) for text in ("Hello,", "你", "好", "there", "now.")]
    assert [each["token"] for each in logprobs(words, "So.")] == [" Hello,", "你", "好", "there", " now."]


def test_the_list_of_models(small_server, small):
    with openai_client(small_server) as client:
        (model,) = map(checked, client.models.list())
        assert model.id == small.family.name == client.models.retrieve(model.id).id
        assert client.models.retrieve("whisper-1").id == "whisper-1"


def test_silence_has_no_text(small_server):
    assert transcribe(small_server, wav(silence(2))).text == ""


def test_a_truncated_file_gives_its_text_and_says_so(small_server, mandarin):
    result = transcribe(small_server, wav(spaced(mandarin[:2]))[:-20_000], "会议.wav")
    assert result.text and "会议.wav: the file is truncated" in result.warning


@pytest.mark.parametrize(
    ("data", "fields", "cause"),
    [
        (b"", {}, "talk.wav: the file is empty"),
        (b"plain text" * 100, {}, "talk.wav: it is not an audio file"),
        (b"x", {"response_format": "xml"}, "response_format"),
        (b"x", {"response_format": "diarized_json"}, "--diarize"),
        (b"x", {"prompt": "x" * 20_000}, "16384"),
        (b"x", {"language": "xx"}, "'xx'"),
        (b"x", {"languages": ["de", "English"]}, "a tag such as"),
    ],
    ids=["empty", "text", "format", "speakers", "prompt", "language", "languages"],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_request_is_a_400_that_names_its_cause(server, data, fields, cause, stream):
    with pytest.raises(openai.BadRequestError, match=cause):
        transcribe(server, data, stream=stream, **fields)


def test_limits_on_size_and_duration(small):
    long = io.BytesIO()
    soundfile.write(long, silence(61), 16000, format="FLAC")
    with running(small, max_upload_bytes=100_000, max_upload_s=60) as server:
        for data, cause in ((bytes(100_001), "100000 bytes"), (long.getvalue(), "60 s")):
            with pytest.raises(openai.APIStatusError, match=cause) as refusal:
                transcribe(server, data)
            assert refusal.value.status_code == 413
        part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        chunked = server.request("POST", PATH, content=iter([part, bytes(100_001)]), headers=headers)
        assert chunked.status_code == 413


def test_an_upload_holds_its_slot_until_its_client_leaves(small, mandarin):
    with running(small, max_uploads=1) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as slow:
            head = f"POST {PATH} HTTP/1.1\r\nHost: {server.address}\r\nContent-Length: 1000\r\n"
            slow.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode())
            wait_until(lambda: server.metric("uploads") == 1)
            with pytest.raises(openai.InternalServerError, match="capacity") as refusal:
                transcribe(server, b"x")
            assert refusal.value.status_code == 503
        server.wait_until_empty()
        assert transcribe(server, wav(mandarin[0])).text
