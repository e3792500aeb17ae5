"""sasd on the default pair, where its unit is the word."""

import re

import pytest

from draftline import Final, Partial
from draftline.streaming.decoders.sasd import SasdSearch
from draftline.streaming.languages import Language
from draftline.streaming.runtime.tasks import run_alone
from tests.support import manifest, read_audio
from tests.wenet.helpers import encode, search_chunks


@pytest.fixture(scope="module")
def samples():
    (row,) = [
        row for row in manifest("read-other") if row["text"].lower().startswith("as i approached the city")
    ]
    return read_audio(row["audio"])[: 7 * 16000]


def events(recognizer, samples, **options):
    session = recognizer.session(endpointing=False, **options)
    packets = [samples[start : start + 16000] for start in range(0, len(samples), 16000)]
    return [event for packet in packets for event in session.feed(packet)] + session.finish()


def letters(word):
    return re.sub("[^a-z']", "", word.word.lower())


def test_words_keep_their_places_and_gain_case_and_punctuation(recognizer, samples):
    (draft,) = events(recognizer, samples, decoder="greedy", chunk_frames=-1)
    (final,) = events(recognizer, samples, decoder="sasd", chunk_frames=-1, nbest=3)
    assert final.text.startswith("As I approached the city, I heard")
    assert len(final.alternatives) == 2
    for reading in (final, *final.alternatives):
        assert [word.start for word in reading.words] == [word.start for word in draft.words]
        for word, drafted in zip(reading.words, draft.words, strict=True):
            assert drafted.confidence <= 0.99 or letters(word) == letters(drafted)


def test_the_final_does_not_depend_on_partials(recognizer, samples):
    live, quiet = (events(recognizer, samples[:64000], decoder="sasd", partials=on) for on in (True, False))
    assert any(isinstance(event, Partial) and event.corrected.startswith("As I") for event in live)
    assert [event for event in live if isinstance(event, Final)] == quiet


def test_the_verifier_can_say_that_there_was_no_speech(recognizer, samples):
    """The draft is of speech, so that there are words to search."""
    family, options = recognizer.family, recognizer.resolve(decoder="sasd", chunk_frames=-1)
    ((frames, speech),) = run_alone(encode(family.drafter, samples[:32000], options))
    heard, silent = (
        run_alone(search_chunks(SasdSearch(family, options, Language()), [(frames, audio)]))[0].no_speech
        for audio in (speech, speech * 0)
    )
    assert heard < 0.2 < silent
