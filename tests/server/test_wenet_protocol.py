import json

import pytest

from tests.server.harness import alone, pcm, receive, receive_all, send, send_bytes, spaced


def converse(server, audio, **start):
    with server.connect("/") as socket:
        send(socket, signal="start", **start)
        assert receive(socket) == {"status": "ok", "type": "server_ready"}
        socket.send(pcm(audio))
        if start.get("continuous_decoding") is not False:
            send(socket, signal="end")
        return receive_all(socket)


def results(messages, kind="final_result"):
    return [json.loads(message["nbest"]) for message in messages if message.get("type") == kind]


def test_one_utterance_as_one_message(small_server, small, mandarin):
    audio = spaced(mandarin[:1])
    messages = converse(small_server, audio)
    (expected,) = alone(small, audio)
    ((best,),) = results(messages)
    assert best["sentence"] == expected.text
    assert best["word_pieces"][0] == {
        "word": expected.words[0].word,
        "start": round(1000 * expected.words[0].start),
        "end": round(1000 * expected.words[0].end),
    }
    assert list(results(messages, "partial_result")[0][0]) == ["sentence"]
    assert messages[-1] == {"status": "ok", "type": "speech_end"}


def test_continuous_decoding_with_nbest(small_server, small, mandarin):
    audio = spaced(mandarin[:3])
    found = results(converse(small_server, audio, continuous_decoding=True, nbest=3, unknown="ignored"))
    expected = alone(small, audio, nbest=3)
    assert [[entry["sentence"] for entry in nbest] for nbest in found] == [
        [final.text, *(other.text for other in final.alternatives)] for final in expected
    ]
    assert max(map(len, found)) == 3


def test_without_continuous_decoding_the_first_pause_ends_the_stream(small_server, small, mandarin):
    messages = converse(small_server, spaced(mandarin[:2]), continuous_decoding=False)
    ((best,),) = results(messages)
    assert best["sentence"] == alone(small, spaced(mandarin[:1]))[0].text
    assert messages[-1]["type"] == "speech_end"
    small_server.wait_until_empty()


def test_a_sentence_longer_than_a_segment_is_still_one_whole_result(small_server, mandarin):
    audio = spaced(mandarin * 2, gap_s=0)
    assert len(audio) > 25 * 16000
    ((best,),) = results(converse(small_server, audio))
    assert best["word_pieces"][0]["start"] < 1000
    assert best["word_pieces"][-1]["end"] > len(audio) / 16 - 1000


def test_the_end_gives_a_final_even_when_it_is_empty(small_server):
    with small_server.connect("/") as socket:
        send(socket, signal="start")
        send_bytes(socket, bytes(6401), 333)
        send(socket, signal="end")
        assert results(receive_all(socket)) == [[{"sentence": "", "word_pieces": []}]]


def test_the_default_model_speaks_it_too(server, clips):
    (nbest,) = results(converse(server, clips["nodded"][:44_000], nbest=2))
    assert "he nodded" in nbest[0]["sentence"].lower()


@pytest.mark.parametrize(
    "message", ["[]", "{}", '{"signal": "go"}', '{"signal": "start", "nbest": "2"}', "not json", b"audio"]
)
def test_errors_have_wenets_shape(small_server, message):
    with small_server.connect("/") as socket:
        socket.send(message)
        (reply,) = receive_all(socket)
    assert (sorted(reply), reply["status"], socket.close_code) == (["message", "status"], "failed", 1000)
