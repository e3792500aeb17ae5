"""Turn events from real models and speech."""

import re

import numpy as np
import pytest

from draftline import Final, OptionError, Partial, Recognizer, SpeechStart, TurnEnd
from draftline.streaming.text import join_words
from tests.library.speech import RATE, finals, sentence, silence, stream
from tests.support import manifest, read_audio, shared


@pytest.fixture(scope="module")
def small():
    return Recognizer.load(shared("wenet-fixture/trained"), threads=1, precision="float32", config="agent")


def mandarin(number):
    return read_audio(shared(f"wenet-fixture/test/audio/{number:03}.flac"))


def failing(name):
    return np.concatenate([read_audio(shared(f"failing-inputs/{name}")), silence(3)])


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def lasting(events):
    return [event for event in events if not isinstance(event, Partial)]


def turns(recognizer, samples, expect=None, count=None, **options):
    """The events that come before the stream is ended."""
    session = recognizer.session(turns=True, partials=False, **options)
    session.expect(expect, count=count)
    events = session.feed(samples)
    check_order(events)
    return events


def check_order(events):
    assert re.fullmatch("(SF*T)*", "".join(type(event).__name__[0] for event in lasting(events)))
    texts, times = [], [event.audio_end for event in of(SpeechStart | TurnEnd, events)]
    assert times == sorted(times)
    for event in lasting(events):
        if isinstance(event, Final):
            texts.append(event.text)
        elif isinstance(event, TurnEnd):
            assert event.text == join_words(texts)
            texts = []


@pytest.mark.parametrize("seed", range(4))
def test_blocks_partials_and_other_streams_change_nothing(small, seed):
    random = np.random.default_rng(seed)
    pieces = [
        each for n in random.integers(6, size=4) for each in (mandarin(n), silence(random.uniform(0, 1.5)))
    ]
    samples = np.concatenate(pieces)
    options = {"max_segment_s": [3, 15][seed % 2], "turn_patience": [0.25, 1, 1, 3][seed]}
    alone = stream(small, samples, partials=False, **options)
    check_order(alone)
    assert of(TurnEnd, alone)

    session, other, together = small.session(**options), small.session(), []
    for block in np.split(samples, np.sort(random.integers(len(samples), size=60))):
        session.push(block)
        other.push(block[::-1])
        together += small.engine.step([other, session]).get(session, [])
    assert lasting(together + session.finish()) == alone


def test_each_event_is_given_with_the_block_that_decides_it(small):
    session, samples = small.session(), np.concatenate([silence(1), mandarin(0), silence(2)])
    late = [
        (start + 160) / RATE - event.audio_end
        for start in range(0, len(samples), 160)
        for event in of(SpeechStart | TurnEnd, session.feed(samples[start : start + 160]))
    ]
    assert len(late) == 2 and max(late) <= 0.045


def test_a_turn_outlasts_its_finals_and_patience_sets_how_long(small):
    samples = np.concatenate([mandarin(0), silence(1.2), mandarin(2), silence(4)])
    brisk, patient = (turns(small, samples, turn_patience=patience) for patience in (1, 3))
    assert [len(of(TurnEnd, each)) for each in (brisk, patient)] == [2, 1]
    assert len(finals(patient)) == 2


def test_a_flush_ends_the_turn_and_times_count_from_where_a_stream_resumed(small):
    session = small.session(start_sample=10 * RATE)
    events = session.feed(mandarin(2)) + session.flush()
    check_order(events)
    assert 10 <= events[0].start < events[0].audio_end < 10.6
    assert of(TurnEnd, events)[0].audio_end == pytest.approx(10 + len(mandarin(2)) / RATE, abs=0.001)
    assert session.flush() == session.finish() == []


def test_an_expectation_lasts_for_one_turn(small):
    samples = np.concatenate([mandarin(2), silence(2)] * 2)
    plain, expected = (of(TurnEnd, turns(small, samples, what)) for what in (None, ["方向"]))
    assert expected[0].audio_end < plain[0].audio_end - 0.2
    assert expected[1].audio_end == pytest.approx(plain[1].audio_end, abs=0.1)


def test_without_the_option_there_are_no_turns(small):
    assert {type(event) for event in stream(small, mandarin(0), 1600, turns=False)} == {Partial, Final}
    with pytest.raises(OptionError, match="turns"):
        small.session(turns=False).expect("digits")
    with pytest.raises(OptionError, match="endpointing"):
        small.session(endpointing=False)
    with pytest.raises(OptionError, match="cannot spell"):
        small.session().expect(["Ωμέγα"])


def test_one_word_starts_and_ends_at_once(recognizer):
    start, _, end = turns(recognizer, failing("eight.wav"))
    # The word sounds from 0.32 s to 0.62 s.
    assert start.audio_end <= 0.62 and end.audio_end <= 1.12
    assert end.text.strip(".") in ("8", "Eight")


@pytest.mark.parametrize(("name", "last"), [("hesitation.wav", "account"), ("phone-with-pauses.wav", "0132")])
def test_a_hesitation_and_a_half_read_number_are_waited_out(recognizer, name, last):
    (end,) = of(TurnEnd, turns(recognizer, failing(name)))
    assert last in end.text


def test_partials_do_not_move_the_default_models_events(recognizer):
    samples = np.concatenate([sentence(2), silence(1)])
    assert lasting(stream(recognizer, samples, 8000, turns=True)) == turns(recognizer, samples)


def test_with_no_drafter(recognizer):
    alone = Recognizer(recognizer.family.undrafted, threads=1)
    start, final, end = turns(alone, np.concatenate([sentence(2), silence(1)]))
    assert start.audio_end < final.start + 0.4 and end.audio_end < final.end + 0.8
    assert end.text.endswith("lunch?")


def test_expecting_a_word_helps_to_hear_it(recognizer):
    (row,) = (row for row in manifest("short-answers") if row["id"] == "up-85d2ac4b")
    samples = np.concatenate([silence(0.5), read_audio(row["audio"]), silence(3)])
    (end,) = of(TurnEnd, turns(recognizer, samples, ["up", "down"]))
    assert end.text.lower().strip(".!") == "up"


def test_few_noises_start_speech(recognizer):
    noises = [read_audio(row["audio"]) for row in manifest("non-speech") if row["seconds"] < 6]
    started = [of(SpeechStart, stream(recognizer, each, turns=True, partials=False)) for each in noises]
    assert sum(map(bool, started)) <= len(noises) / 10
