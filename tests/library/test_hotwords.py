import gc
import weakref

import numpy as np
import pytest
import torch

from draftline import OptionError, Recognizer
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.entries import parse_hotwords
from draftline.streaming.decoders.hotwords.prompting import resembled_phrases
from draftline.streaming.decoders.hotwords.respelling import respell
from draftline.streaming.decoders.hotwords.spotting import spot
from draftline.streaming.decoders.search import Span
from draftline.streaming.models.family import Frames
from draftline.streaming.options import Options
from tests.library.speech import SENTENCES, finals, recognise, sentence, text
from tests.support import manifest, read_audio, shared

SIOBHAN = "Siobhan (sounds like shivawn / shavon)"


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
        recognizer.session(hotwords=["Ada", "北京", "!!"], language="en")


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


@pytest.mark.parametrize("chunk_frames", [16, -1])
def test_a_hotword_takes_the_place_of_a_confident_word_that_sounds_the_same(recognizer, chunk_frames):
    row = next(row for row in manifest("read-clean") if "BY HARRY QUILTER" in row["text"])
    hotwords = ["Harry Kwilter", "Larry Filter"]
    heard = recognise(recognizer, read_audio(row["audio"]), hotwords=hotwords, chunk_frames=chunk_frames)
    assert "Harry Kwilter" in text(heard)


@pytest.mark.parametrize("chunk_frames", [16, -1])
def test_a_hint_finds_a_name_that_is_not_said_as_it_is_spelled(recognizer, chunk_frames):
    row = next(row for row in manifest("crowd") if "Ogilvy and Henderson" in row["text"])
    hotwords = ["Oghilbheigh (sounds like ogilvee)", SIOBHAN]
    heard = recognise(recognizer, read_audio(row["audio"]), hotwords=hotwords, chunk_frames=chunk_frames)
    assert "Oghilbheigh and Henderson" in text(heard)


def test_the_drafters_frames_choose_between_near_misses(recognizer):
    labels = {piece: label for label, piece in enumerate(recognizer.family.bridge.label_pieces(range(1024)))}
    probabilities = np.full((3, recognizer.family.drafter.blank + 1), 1e-9, np.float32)
    for frame, heard in enumerate([{" m": 1}, {"ar": 0.6, "er": 0.4}, {"l": 1}]):
        probabilities[frame, [labels[piece] for piece in heard]] = list(heard.values())
    draft = Draft(recognizer.family.drafter.blank, 0.08)
    draft.append(Frames(torch.from_numpy(np.log(probabilities)), 3))
    for hotword, written in (("Merl", "Merl"), ("Morl", "marl")):
        words = spot([Span("marl", 0, 3, 0.6)], draft, recognizer.family.bridge, Options(hotwords=(hotword,)))
        assert [word.text for word in words] == [written]


@pytest.mark.parametrize(
    ("heard", "confidence", "hotword", "written"),
    [
        ("Ask Shavon's team.", 1.0, SIOBHAN, "Ask Siobhan's team."),
        ('"Shiv awn," he said', 1.0, SIOBHAN, '"Siobhan," he said'),
        ("Ask Shivaan.", 0.3, SIOBHAN, "Ask Siobhan."),
        ("A shiv. Awn is next", 1.0, SIOBHAN, "A shiv. Awn is next"),
        ("We run engine X.", 1.0, "nginx (sounds like engine x)", "We run nginx."),
        ("Call Kathrine now", 1.0, "Cathryne", "Call Cathryne now"),
        ("the ladies left", 1.0, "Laddies", "the ladies left"),
        ("both Rostovs left", 0.3, "Rostov", "both Rostovs left"),
        ("form ten ninety-nine, or 10 99.", 1.0, "1099", "form 1099, or 1099."),
        ("form 1098 or ten ninety eight", 0.1, "1099", "form 1098 or ten ninety eight"),
        ("5 10 99 and 10.99", 0.1, "1099", "5 10 99 and 10.99"),
        ("in q three", 1.0, "Q3", "in Q3"),
    ],
)
def test_what_is_spotted_from_spelling_alone(recognizer, heard, confidence, hotword, written):
    words = [Span(word, 10 * i, 10 * i + 10, confidence) for i, word in enumerate(heard.split())]
    found = spot(words, Draft(0, 0.08), recognizer.family.bridge, Options(hotwords=(hotword,)))
    assert " ".join(word.text for word in found) == written
    assert [frame for word in found for frame in range(word.start, word.end)] == list(range(10 * len(words)))


def test_only_the_words_sounds_like_make_a_hint():
    plain = ("E=mc2", "A|B test", "Acme (UK)", "sounds like rain", "(sounds like rain)", "x: y")
    assert parse_hotwords(plain) == tuple((entry, ()) for entry in plain)
    assert parse_hotwords((SIOBHAN,)) == (("Siobhan", ("shivawn", "shavon")),)


def test_a_hint_brings_its_hotword_into_the_prompt():
    options = Options(hotwords=("Kubernetes", SIOBHAN))
    assert resembled_phrases(options, ["Ask", "Shivon", "shavon."]) == ("Siobhan",)


def test_numbers_serve_as_hotwords(recognizer):
    samples = read_audio(shared("failing-inputs/pin.wav"))
    hotwords = ["Q3", "2024", "1099", "$5", "007", "00007"]
    assert text(recognise(recognizer, samples, hotwords=hotwords, language="en")).strip(".") == "0007"


@pytest.mark.slow
def test_a_dropped_recognizer_is_freed():
    recognizer = Recognizer.load(drafter="none", precision="float32")
    assert recognise(recognizer, sentence(0), hotwords=["Kubernetes", SIOBHAN], language="en", beam=1)
    verifier = weakref.ref(recognizer.family.verifier)
    del recognizer
    gc.collect()
    assert verifier() is None
