"""Sessions on real speech: events, equivalences and the engine."""

import gc
import subprocess
import sys
import weakref
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from draftline import AudioError, Engine, ModelError, OptionError, Partial, Recognizer
from draftline.streaming.decoders.ssd.search import SsdSearch
from draftline.streaming.decoders.ssd.speculation import Speculation
from tests.library.speech import (
    RATE,
    SAMPLE,
    SENTENCES,
    errors,
    finals,
    recognise,
    sentence,
    short_clips,
    silence,
    stream,
    text,
)
from tests.support import WAV2VEC2, read_audio

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exact_letter_pair():
    return Recognizer.load(drafter=WAV2VEC2, precision="float32")


@pytest.fixture(scope="module")
def live(recognizer):
    return stream(recognizer, read_audio(SAMPLE), block=1600)


def test_each_sentence_becomes_one_numbered_punctuated_final(live):
    assert [final.index for final in finals(live)] == [0, 1, 2, 3]
    assert [final.text for final in finals(live)][2:] == SENTENCES[2:]
    assert errors(" ".join(SENTENCES), live) <= 1
    words = [word for final in finals(live) for word in final.words]
    assert all(word.start < word.end and 0 < word.confidence <= 1 for word in words)
    assert all(before.end <= after.start for before, after in pairwise(words))
    assert all(final.stats.verified and final.stats.passes for final in finals(live))


def test_partials_are_corrected_while_the_speaker_is_talking(live):
    mixed = [event for event in live if isinstance(event, Partial) and event.corrected and event.draft]
    assert any(partial.audio_end < finals(live)[partial.index].end for partial in mixed)
    assert all(partial.text == f"{partial.corrected} {partial.draft}" for partial in mixed)


def test_finals_depend_on_neither_blocks_nor_partials(recognizer, live):
    assert recognise(recognizer, read_audio(SAMPLE)) == finals(live)
    assert recognise(recognizer, read_audio(SAMPLE), block=331) == finals(live)


def test_a_stream_resumes_exactly_at_a_final(recognizer, live):
    last = finals(live)[1]
    rest = read_audio(SAMPLE)[last.resume_sample :]
    assert recognise(recognizer, rest, start_sample=last.resume_sample, first_index=2) == finals(live)[2:]


@pytest.mark.parametrize(("threads", "chunk_frames"), [(1, 16), (2, 16), (2, -1)])
def test_batched_equals_alone(recognizer, threads, chunk_frames):
    clips = [samples for _, samples in short_clips("crowd", 5, longest_s=4)]
    sessions = {recognizer.session(chunk_frames=chunk_frames): [] for _ in clips}
    for session, samples in zip(sessions, clips, strict=True):
        session.push(samples)
        session.push_end()
    engine = Engine(threads)
    while step := engine.step(sessions):
        for session, events in step.items():
            sessions[session] += finals(events)
    assert all(sessions.values())
    assert list(sessions.values()) == [
        recognise(recognizer, clip, chunk_frames=chunk_frames) for clip in clips
    ]


def test_a_failure_ends_only_its_own_session(recognizer):
    bridge = recognizer.family.bridge

    class Broken:
        def __getattr__(self, name):
            return 1 / 0 if name == "tokens" else getattr(bridge, name)

    sessions = [Recognizer(replace(recognizer.family, bridge=Broken())).session(), recognizer.session()]
    events = []
    for session in sessions:
        session.push(sentence(2))
        session.push_end()
    while step := recognizer.engine.step(sessions):
        events += step.get(sessions[1], [])
    assert isinstance(sessions[0].error, ZeroDivisionError)
    assert text(events) == SENTENCES[2]


@pytest.mark.parametrize("call", ["feed", "finish"])
def test_a_failure_loses_no_final_that_was_finished_before_it(recognizer, live, monkeypatch, call):
    finish, samples = SsdSearch.finish, read_audio(SAMPLE)

    def fail_on_the_third_sentence(self, draft, heard):
        reading = yield from finish(self, draft, heard)
        return 1 / 0 if reading.hypotheses[0][0].text == "Could" else reading

    session, handed = recognizer.session(partials=False), []
    with monkeypatch.context() as patch:
        patch.setattr(SsdSearch, "finish", fail_on_the_third_sentence)
        if call == "feed":
            handed = session.feed(samples)
            assert handed == finals(live)[:2]
        else:
            session.push(samples)
        with pytest.raises(ZeroDivisionError):
            session.finish()
    point = {"start_sample": session.resume_sample, "resume_state": session.resume_state}
    rest = recognise(recognizer, samples[session.resume_sample :], first_index=len(handed), **point)
    assert text(handed + rest) == text(live)


def test_strict_speculation_returns_the_decoders_own_greedy_text(exact_letter_pair):
    reference = exact_letter_pair
    strict = {"gate_entropy": 0, "accept_probability": 1, "ctc_weight": 0, "beam": 1, "chunk_frames": -1}
    passes = {"attention": 0, "ssd": 0}
    for _, samples in short_clips("read-other", 2, longest_s=4):
        plain = recognise(reference, samples, decoder="attention", chunk_frames=-1)
        redrafted = recognise(reference, samples, decoder="ssd", **strict)
        assert text(redrafted) == text(plain) == text(recognise(reference, samples, redraft=False, **strict))
        passes["attention"] += plain[0].stats.passes
        passes["ssd"] += redrafted[0].stats.passes
    assert passes["ssd"] < passes["attention"]


def test_looking_ahead_saves_passes_and_changes_no_text(exact_letter_pair, monkeypatch):
    def read():
        clips = short_clips("read-other", 3, longest_s=5)
        said = [f for _, samples in clips for f in recognise(exact_letter_pair, samples, chunk_frames=-1)]
        return text(said), sum(final.stats.passes for final in said)

    def in_step(self, beam):
        return ((h, h is beam.live[0]) for h in beam.live if not len(h.rows))

    ahead = read()
    monkeypatch.setattr(Speculation, "_unscored", in_step)
    plain = read()
    assert ahead[0] == plain[0]
    assert ahead[1] < plain[1]


def test_relaxed_acceptance_keeps_case_and_punctuation(recognizer):
    assert text(recognise(recognizer, sentence(2), accept_probability=0.001, chunk_frames=-1)) == SENTENCES[2]


def test_the_verifier_mends_a_weak_draft_on_real_microphones(letter_pair):
    clips = short_clips("crowd", 12)
    greedy, verified = (
        sum(
            errors(said, recognise(letter_pair, samples, decoder=name, chunk_frames=-1))
            for said, samples in clips
        )
        for name in ("greedy", "ssd")
    )
    assert verified < 0.7 * greedy


def test_alternatives_differ_from_the_best_reading(recognizer):
    (final,) = recognise(recognizer, sentence(0), nbest=3)
    assert len({final.text, *(alternative.text for alternative in final.alternatives)}) == 3


def test_flush_finalises_at_once_and_the_stream_goes_on(recognizer):
    session = recognizer.session()
    assert not finals(session.feed(sentence(0)[: round(2.3 * RATE)]))
    (first,) = finals(session.flush())
    assert (first.text, first.reason, session.flush()) == (SENTENCES[0], "flush", [])
    (second,) = finals(session.feed(sentence(2)) + session.finish())
    assert (second.text, second.index) == (SENTENCES[2], 1)
    with pytest.raises(AudioError, match="has ended"):
        session.feed(silence(1))


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_any_common_rate_as_int16(recognizer, rate):
    samples = (sentence(2, rate) * 32000).astype(np.int16)
    (final,) = recognise(recognizer, samples, block=rate // 50, sample_rate=rate)
    assert final.text == SENTENCES[2]
    assert final.end == pytest.approx(recognise(recognizer, sentence(2))[0].end, abs=0.1)


@pytest.mark.parametrize(("gain", "offset"), [(0.002, 0), (30000, 0), (0.1, 0.5)])
def test_level_and_offset_change_nothing(recognizer, gain, offset):
    assert text(recognise(recognizer, sentence(2) * gain + offset)) == SENTENCES[2]


def test_a_dropped_session_is_freed(recognizer):
    session = recognizer.session()
    session.feed(sentence(0)[:RATE])
    alive = weakref.ref(session)
    del session
    gc.collect()
    assert alive() is None


def test_a_cached_model_loads_with_no_network_and_no_transformers(recognizer):
    program = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)
sys.addaudithook(refuse)
from draftline import Recognizer
Recognizer.load()
assert "transformers" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_another_whisper_size_loads_by_name():
    assert errors(SENTENCES[2], recognise(Recognizer.load("openai/whisper-tiny"), sentence(2))) == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"language": "de", "drafter": "facebook/wav2vec2-base-960h"}, ModelError, "cannot spell"),
        ({"model": "facebook/wav2vec2-base-960h"}, ModelError, "as the drafter"),
        ({"model": "./no-such-folder"}, ModelError, "no-such-folder"),
        ({"decoder": "rescore"}, OptionError, "does not work with"),
        ({"max_segment_s": 60}, OptionError, "at most 29"),
    ],
)
def test_what_cannot_work_is_refused_with_the_remedy(arguments, error, message):
    with pytest.raises(error, match=message):
        Recognizer.load(**arguments)
