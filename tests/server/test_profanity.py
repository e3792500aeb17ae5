import re

import pytest

from draftline.frontends.server.protocols.deepgram import profanity
from draftline.frontends.server.protocols.deepgram.profanity import masked
from tests.server.harness import alone, pcm, receive_all, send, send_bytes, wav
from tests.support import manifest


@pytest.mark.parametrize(
    ("language", "said", "shown"),
    [
        (
            "en",
            'Shit, that\'s "bullshit". FUCKING piece-of-shit!',
            '****, that\'s "****". **** piece-of-****!',
        ),
        ("en", "f***ing sh*t bitch's", "**** **** ****'s"),
        ("de", "So eine Scheiße!", "So eine ****!"),
        ("fr", "C'est d'la merde.", "C'est d'la ****."),
        ("ja", "fuck", "****"),
        (None, "mierda shit", "**** ****"),
    ],
)
def test_swearwords_are_masked_and_punctuation_stays(language, said, shown):
    assert " ".join(masked(word, language) for word in said.split()) == shown


@pytest.mark.parametrize(
    ("language", "said"),
    [
        ("en", "Dick assessed Scunthorpe's shiitake, cocktail, arsenal, Niger, escort, class, dam and 2*3"),
        ("sv", "Jag fick slut på kaffe"),
        ("es", "la computadora disputa un cono"),
        ("ru", "хлеба рубля требовать страхуй себя небо"),
    ],
)
def test_ordinary_words_stay(language, said):
    assert " ".join(masked(word, language) for word in said.split()) == said


def test_polite_callers_lose_no_word():
    words = {word for row in manifest("bank-calls") for word in row["text"].split()}
    assert len(words) > 100
    assert [word for word in words if masked(word, "en") != word] == []


def test_no_answer_holds_a_listed_word(small_server, small, mandarin, monkeypatch):
    word = alone(small, mandarin[0])[0].words[0].word
    monkeypatch.setattr(profanity, "_PROFANE", {"en": re.compile(word)})
    query = "/v1/listen?interim_results=true&utterances=true&paragraphs=true&profanity_filter="
    assert word in small_server.request("POST", query + "false", content=wav(mandarin[0])).text
    uploaded = small_server.request("POST", query + "true", content=wav(mandarin[0])).text
    with small_server.connect(query + "true&encoding=linear16&sample_rate=16000") as socket:
        send_bytes(socket, pcm(mandarin[0]))
        send(socket, type="CloseStream")
        live = str(receive_all(socket))
    assert word not in uploaded + live and "****" in uploaded and "****" in live
