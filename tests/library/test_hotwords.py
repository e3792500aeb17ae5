import pytest

from draftline import OptionError
from draftline.streaming.decoders.hotwords.respelling import respell
from draftline.streaming.decoders.search import Span
from tests.library.speech import SENTENCES, finals, recognise, sentence, text
from tests.support import manifest, read_audio


@pytest.fixture(scope="module")
def rare_names():
    row = next(row for row in manifest("long") if "EBIONITES" in row["text"])
    return read_audio(row["audio"])[6 * 16000 : 11 * 16000]


def test_hotwords_mend_rare_names_and_can_change_mid_stream(recognizer, rare_names):
    session = recognizer.session(partials=False)
    assert "EbioNites" not in text(session.feed(rare_names) + session.flush())
    session.feed(rare_names[:16000])
    session.set_hotwords(["EbioNites", "Nazarenes"])
    words = [
        w.word.strip(",.")
        for f in finals(session.feed(rare_names[16000:]) + session.finish())
        for w in f.words
    ]
    assert {"EbioNites", "Nazarenes"} <= set(words)


def test_unspoken_hotwords_do_not_crowd_out_what_was_said(recognizer):
    unspoken = ["Kubernetes", "launch pad", "lattice", "Numberwang", "Sandy", "Goodyear"]
    assert text(recognise(recognizer, sentence(2), hotwords=unspoken)) == SENTENCES[2]


def test_unusable_hotwords_are_reported(recognizer):
    with pytest.raises(OptionError, match="'北京', '!!'"):
        recognizer.session(hotwords=["Ada", "北京", "!!"])


@pytest.mark.parametrize(
    ("heard", "phrases", "written"),
    [
        ("Ask draftline's team, ok?", ("DraftLine",), "Ask DraftLine's team, ok?"),
        ('"new york." is new', ("New York", "York"), '"New York." is new'),
        ("Will will join us.", ("Will", "US"), "Will will join us."),
        ("we use asp.net daily", ("ASP.NET",), "we use ASP.NET daily"),
    ],
)
def test_hotwords_come_out_as_given_without_taking_over_common_words(recognizer, heard, phrases, written):
    words = [Span(word, 0, 1, 1.0) for word in heard.split()]
    assert " ".join(word.text for word in respell(words, phrases, recognizer.family.bridge)) == written
