"""Speaker labels in real sessions. Where words do not matter, the tiny WeNet model only times the speech."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import soxr

from draftline import AudioError, Final, OptionError, Partial, Recognizer
from tests.speakers import with_speakers
from tests.support import manifest, read_audio, shared

RATE = 16_000


@pytest.fixture(scope="module")
def small():
    return with_speakers(Recognizer.load(shared("wenet-fixture/trained"), precision="float32"), diarize=True)


@pytest.fixture(scope="module")
def readers():
    """Three clips of each of three people."""
    rows = manifest("read-clean")
    return [
        [read_audio(row["audio"])[: 4 * RATE] for row in rows if row["speaker"] == name]
        for name in ("1272", "1988", "2277")
    ]


@pytest.fixture(scope="module")
def meeting(readers):
    turns = [readers[who][clip] for who, clip in [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1)]]
    return np.concatenate([np.pad(turn, (0, 2 * RATE)) for turn in turns])


@pytest.fixture(scope="module")
def expected(small, meeting):
    return finals(small.session(partials=False), meeting)


def events(session, samples, block=None):
    blocks = np.split(samples, range(block, len(samples), block)) if block else [samples]
    return [event for each in blocks for event in session.feed(each)] + session.finish()


def finals(session, samples):
    return [event for event in events(session, samples) if isinstance(event, Final)]


def turns(finals):
    return [speaker for speaker, _ in groupby(final.speaker for final in finals)]


def with_states(finals):
    return [(final, final.resume_state) for final in finals]


def test_finals_depend_on_neither_blocks_nor_partials_which_carry_a_guess(small, meeting, expected):
    assert [final.speaker for final in expected] == list("12132")
    live = events(small.session(), meeting, 4001)
    assert with_states(e for e in live if isinstance(e, Final)) == with_states(expected)
    guesses = {w.speaker for e in live if isinstance(e, Partial) and e.index == 4 for w in e.words}
    assert guesses - {None} == {"2"}


def test_files_read_in_one_step_are_labelled_in_order_and_apart(small, meeting):
    sessions = [small.session(chunk_frames=-1) for _ in range(2)]
    for session, samples in zip(sessions, (meeting, meeting[18 * RATE :]), strict=True):
        session.push(samples)
        session.push_end()
    step = small.engine.step(sessions)
    assert ["".join(turns(step[session])) for session in sessions] == ["12132", "12"]


def test_a_resumed_stream_keeps_its_labels(small, meeting, expected):
    last = expected[2]
    place = {"start_sample": last.resume_sample, "first_index": 3, "partials": False}
    session = small.session(resume_state=last.resume_state, **place)
    assert with_states(finals(session, meeting[last.resume_sample :])) == with_states(expected[3:])
    assert session.resume_state == expected[-1].resume_state
    assert last.resume_state not in repr(last)
    assert "voice_prints" not in repr(last)


def test_enrolled_voices_are_named_and_others_numbered(small, readers, meeting):
    session = small.session(chunk_frames=-1)
    session.add_voice(" Ann  Lee", soxr.resample(readers[1][2], RATE, 44100), 44100)
    session.add_voice("Absent", read_audio(manifest("read-other")[0]["audio"]))
    live = finals(session, meeting)
    assert turns(live) == ["1", "Ann Lee", "1", "2", "Ann Lee"]
    assert session.relabel(live) == live


def test_mistakes_are_refused(small, readers, expected):
    session = small.session()
    for name in ("", "7", "A\x1b[2J", "x" * 65, None):
        with pytest.raises(OptionError, match="name"):
            session.add_voice(name, readers[0][0])
    for samples in (np.zeros(0), np.random.default_rng(0).normal(0, 0.1, 3 * RATE)):
        with pytest.raises(AudioError, match="of speech"):
            session.add_voice("Ann", samples)
    with pytest.raises(OptionError, match="turn on diarize"):
        small.session(diarize=False).add_voice("Ann", readers[0][0])
    with pytest.raises(OptionError, match="over max_speakers"):
        small.session(min_speakers=3, max_speakers=2)
    with pytest.raises(OptionError, match="only the finals"):
        session.relabel(expected)


@pytest.mark.parametrize("saved_at", [8000, 16000])
def test_two_alike_voices_on_a_telephone_are_parted_and_no_word_changes(recognizer, saved_at):
    call = manifest("bank-calls")[1]
    samples = (read_audio(call["audio"], saved_at)[4 * saved_at : 15 * saved_at] * 32767).astype(np.int16)
    options = {"chunk_frames": -1, "endpointing": False}
    (whole,) = finals(recognizer.session(saved_at, **options), samples)
    agent, caller = finals(with_speakers(recognizer).session(saved_at, diarize=True, **options), samples)
    assert [(final.speaker, final.reason) for final in (agent, caller)] == [("1", "speaker"), ("2", "end")]
    assert agent.end < 6 < caller.start
    assert [replace(word, speaker=None) for word in agent.words + caller.words] == list(whole.words)
    assert {word.speaker for word in caller.words} == {"2"}
