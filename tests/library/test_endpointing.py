"""Where segments start and end, and the faults that users of other recognizers have reported there."""

import re

import numpy as np
import pytest

from draftline import Recognizer
from draftline.streaming.models.parakeet.drafter import Parakeet
from draftline.streaming.models.whisper.verifier import Whisper
from tests.library.speech import RATE, SENTENCES, errors, finals, recognise, sentence, silence, stream, text
from tests.support import manifest, read_audio, shared

pytestmark = pytest.mark.slow


def test_silence_and_a_quiet_room_run_neither_network(recognizer, monkeypatch):
    monkeypatch.delattr(Parakeet, "encode")
    monkeypatch.delattr(Whisper, "listen")
    room = np.random.default_rng(0).normal(0, 0.002, 30 * RATE).astype(np.float32)
    assert stream(recognizer, silence(30), block=1600) == stream(recognizer, room, block=1600) == []


def test_noises_and_music_give_at_most_a_word_in_two_minutes(recognizer):
    rows = manifest("non-speech")
    invented = sum(len(text(recognise(recognizer, read_audio(row["audio"]))).split()) for row in rows)
    assert invented <= sum(row["seconds"] for row in rows) / 120


@pytest.mark.parametrize("extra", range(0, 5120, 1280))
def test_the_last_word_survives_at_any_length_modulo_the_chunk(recognizer, extra):
    samples = np.concatenate([silence(extra / RATE), sentence(0)[round(0.25 * RATE) : round(2.25 * RATE)]])
    assert errors(SENTENCES[0], recognise(recognizer, samples)) == 0


def test_a_one_word_answer_gets_through_each_time_it_is_said(recognizer):
    word = read_audio(next(row for row in manifest("short-answers") if row["text"] == "seven")["audio"])
    said = recognise(recognizer, np.concatenate([silence(1), word, silence(2), word * 0.05, silence(2)]))
    assert [errors("seven", [each]) for each in said] == [0, 0]


def test_a_hesitation_does_not_split_a_sentence(recognizer):
    (whole,) = recognise(recognizer, sentence(2))
    after_the = round(next(word.end for word in whole.words if word.word == "the") * RATE)
    samples = np.concatenate([sentence(2)[:after_the], silence(1.1), sentence(2)[after_the:], silence(1)])
    (final,) = recognise(recognizer, samples)
    assert errors(SENTENCES[2], [final]) == 0
    assert not any("." in word.word or "?" in word.word for word in final.words[:-1])


def test_an_unfinished_sentence_still_ends_in_bounded_audio(recognizer):
    session = recognizer.session()
    (final,) = finals(session.feed(np.concatenate([sentence(2)[: round(1.45 * RATE)], silence(2)])))
    assert final.reason == "pause"


@pytest.mark.parametrize(("chunk_frames", "noise"), [(16, 0), (-1, 0), (-1, 0.015)])
def test_unbroken_speech_is_cut_with_no_word_lost_or_doubled(recognizer, chunk_frames, noise):
    trimmed = [
        sentence(2)[round(0.38 * RATE) : round(3.2 * RATE)],
        sentence(3)[round(0.42 * RATE) : round(2.25 * RATE)],
    ]
    samples = np.concatenate(trimmed * 3)
    samples += np.random.default_rng(0).normal(0, noise, len(samples))
    said = recognise(recognizer, samples, max_segment_s=4, chunk_frames=chunk_frames)
    assert sum(final.reason == "length" for final in said) >= 2
    assert errors(" ".join(SENTENCES[2:] * 3), said) <= 1
    assert all(f.text.endswith(("lunch.", "train.")) for f in said if f.text.endswith("."))
    assert sum(len(final.words) for final in said) == 54


def test_times_do_not_drift_in_half_an_hour_and_silence_is_not_kept(recognizer):
    # One window at 44.1 kHz is not a whole number of samples, which is how other clocks have drifted.
    session, minute = Recognizer(recognizer.family).session(44100, chunk_frames=-1), silence(60, 44100)
    for _ in range(30):
        assert session.feed(minute) == []
    assert session.resume_sample > 1799 * 44100
    (late,) = finals(session.feed(sentence(2, 44100)) + session.finish())
    (early,) = recognise(recognizer, sentence(2), chunk_frames=-1)
    assert [word.start - 1800 for word in late.words] == pytest.approx(
        [w.start for w in early.words], abs=0.045
    )


@pytest.mark.parametrize("pair", ["recognizer", "letter_pair"])
def test_clear_speech_is_kept_however_doubtful(request, pair):
    said = recognise(request.getfixturevalue(pair), read_audio(shared("failing-inputs/no-eight-times.flac")))
    assert errors("no " * 8, said) <= (pair == "letter_pair")


def test_a_clear_word_that_whisper_alone_doubts_is_kept(recognizer):
    name = read_audio(shared("speech/read-other/audio/1686-142278-0008.flac"))
    (final,) = recognise(Recognizer(recognizer.family.undrafted), np.concatenate([name, silence(2)]))
    assert len(final.words) == 1


def test_a_draft_alone_waits_through_a_pause_in_a_file_but_not_live(recognizer):
    samples = np.concatenate([sentence(2), sentence(3)])
    said = [recognise(recognizer, samples, decoder="greedy", chunk_frames=frames) for frames in (16, -1)]
    assert [len(each) for each in said] == [2, 1]


def test_a_weak_drafter_does_not_let_numerals_loop(letter_pair):
    years = recognise(letter_pair, read_audio(shared("failing-inputs/years.flac")))
    assert re.findall(r"\d+", text(years)) == ["1872", "1839", "1865", "1845", "1849"]


def test_a_word_that_only_the_verifier_heard_is_timed_where_it_was_said(recognizer):
    said = recognise(recognizer, read_audio(shared("failing-inputs/late-okay.flac")))
    (okay,) = [word for final in said for word in final.words if word.word.startswith("Okay")]
    assert okay.start == pytest.approx(5.96, abs=0.1)


@pytest.fixture(scope="module")
def meeting():
    return read_audio(next(row for row in manifest("meetings") if "EN2004a" in row["id"])["audio"])


def test_a_long_final_is_not_a_run_on(recognizer, meeting):
    assert re.search(r"transcriptions[.,] [Ss]o,? this is", text(recognise(recognizer, meeting)))


@pytest.mark.parametrize("chunk_frames", [16, -1])
def test_a_cut_in_a_meeting_keeps_each_word_once(recognizer, meeting, chunk_frames):
    said = text(recognise(recognizer, meeting, max_segment_s=8, chunk_frames=chunk_frames))
    assert re.search(r"transcriptions\W+so\W+this is the second", said, re.IGNORECASE)


def test_a_distant_voice_is_not_lost_beside_a_near_one(recognizer):
    near, far = sentence(2)[: round(3.3 * RATE)], sentence(3)[round(0.3 * RATE) :] * 0.01
    assert (
        errors(" ".join(SENTENCES[2:]), recognise(recognizer, np.concatenate([near, far]), chunk_frames=-1))
        == 0
    )
