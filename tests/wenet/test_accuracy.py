"""The trained fixture model, on its 300 utterances."""

import gc
import tracemalloc

import jiwer
import numpy as np
import pytest

from draftline import Final, Partial, Recognizer
from draftline.streaming.decoders.registry import new_search
from draftline.streaming.languages import Language
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.tasks import run_alone
from tests.wenet.helpers import encoded_utterances, family, options_for, search_chunks, text, utterances

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tuned():
    return Recognizer(family("trained", "int8"))


def finals(recognizer, samples, **options):
    session = recognizer.session(**options)
    return [event for event in session.feed(samples) + session.finish() if isinstance(event, Final)]


def transcribe(recognizer, rows, **options):
    return ["".join(final.text for final in finals(recognizer, row["samples"], **options)) for row in rows]


def error_rate(rows, texts):
    return 100 * jiwer.cer([row["text"] for row in rows], texts)


@pytest.mark.parametrize(("key", "chunk_frames"), [("chunk16", 16), ("full", -1)])
@pytest.mark.parametrize(
    ("decoder", "mode"), [("greedy", "ctc_greedy_search"), ("rescore", "attention_rescoring")]
)
def test_baselines_give_wenets_text(decoder, mode, key, chunk_frames):
    options, same = options_for(family(), decoder), 0
    for row, chunks in zip(utterances(), encoded_utterances("float32", chunk_frames), strict=True):
        reading, _ = run_alone(search_chunks(new_search(family(), options, Language()), chunks))
        same += text(reading.hypotheses[0]) == row["wenet"][key][mode]
    assert same >= 297


def test_the_default_is_sasd_on_every_chunk_and_beats_rescoring(tuned):
    assert (tuned.resolve().decoder, tuned.resolve().chunk_frames) == ("sasd", 16)
    sasd, rescore = (
        error_rate(utterances(), transcribe(tuned, utterances(), decoder=d)) for d in ("sasd", "rescore")
    )
    assert sasd <= 2.0
    assert sasd < rescore


def test_ssd_improves_on_the_draft(tuned):
    rows = utterances()[:100]
    ssd, greedy = (error_rate(rows, transcribe(tuned, rows, decoder=name)) for name in ("ssd", "greedy"))
    assert ssd < greedy


def test_partials_are_corrected_while_the_speaker_talks(tuned):
    row, session = utterances()[1], tuned.session()
    assert row["wenet"]["chunk16"]["ctc_greedy_search"].startswith("直辖实事")
    partials = [event for event in session.feed(row["samples"]) if isinstance(event, Partial)]
    assert partials[-1].corrected.startswith("直辖市")


@pytest.mark.parametrize("decoder", ["sasd", "rescore", "attention"])
def test_nbest_gives_distinct_timed_alternatives(tuned, decoder):
    (final,) = finals(tuned, utterances()[1]["samples"], decoder=decoder, nbest=4)
    readings = [final, *final.alternatives]
    assert len({reading.text for reading in readings}) == 4
    assert all(0 <= word.start < word.end < 1.7 for reading in readings for word in reading.words)


@pytest.mark.parametrize("decoder", ["sasd", "rescore"])
def test_hotwords_mend_their_phrases_and_leave_the_rest(tuned, decoder):
    hard = [row for row in utterances() if row["wenet"]["chunk16"]["attention_rescoring"] != row["text"]]
    plain = transcribe(tuned, hard, decoder=decoder)
    missed = [
        row["text"][max(0, i - 1) : i + 2]
        for row, ours in zip(hard, plain, strict=True)
        for i, (a, b) in enumerate(zip(row["text"], ours, strict=False))
        if a != b
    ]
    biased = transcribe(tuned, hard, decoder=decoder, hotwords=missed)
    assert error_rate(hard, biased) < 0.6 * error_rate(hard, plain)

    rows, unspoken = utterances()[:50], [row["text"][1:5] for row in utterances()[200:]]
    without, with_them = (transcribe(tuned, rows, decoder=decoder, hotwords=h) for h in ([], unspoken))
    assert error_rate(rows, with_them) <= error_rate(rows, without) + 0.25


def test_unbroken_speech_is_cut_between_words_and_leaves_nothing_behind(tuned):
    """Longer than WeNet's position table. benchmarks/long_stream.py does the same for hours."""
    rows = utterances()[:90]
    samples = np.concatenate([row["samples"] for row in rows])
    assert len(samples) > 200 * 16000
    session, texts, held = tuned.session(endpointing=False, max_segment_s=4), [], []
    tracemalloc.start()
    try:
        for part in np.array_split(samples, 3):
            for packet in np.array_split(part, 80):
                texts += [event.text for event in session.feed(packet) if isinstance(event, Final)]
            caches = sum(type(thing) is KVCache for thing in gc.get_objects())
            held.append((tracemalloc.get_traced_memory()[0], caches))
    finally:
        tracemalloc.stop()
    texts += [event.text for event in session.finish() if isinstance(event, Final)]
    assert held[-1][0] < held[0][0] + 1_000_000
    assert held[-1][1] <= held[0][1] + 8
    assert len("".join(texts)) == pytest.approx(sum(len(row["text"]) for row in rows), rel=0.03)
