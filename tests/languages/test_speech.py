"""Whisper with no drafter, and the choice of a language in the default pair, on real speech."""

import numpy as np
import pytest

from draftline import OptionError, Partial, Recognizer
from draftline.frontends.evaluation.scoring import count_errors
from draftline.streaming.decoders.undrafted.writing import Writing
from draftline.streaming.models.family import Audio
from draftline.streaming.presets import load_config
from draftline.streaming.runtime.tasks import run_alone
from tests.library.speech import RATE, SENTENCES, errors, finals, recognise, sentence, silence, stream, text
from tests.support import manifest, read_audio


@pytest.fixture(scope="module")
def fast(recognizer):
    """What the preset loads, on the weights that are loaded already."""
    assert load_config("fast") == {"model": "openai/whisper-base", "drafter": "none"}
    return Recognizer(recognizer.family.undrafted)


def clip(code, index):
    """Its text, and its speech with little silence around it."""
    row = manifest(f"languages/{code}")[index]
    return row["text"], trimmed(read_audio(row["audio"]))


def trimmed(samples):
    loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 10)
    return samples[max(0, loud[0] - 1600) : loud[-1] + 1600] / np.abs(samples).max() / 2


def joined(*parts, gap_s):
    return np.concatenate([piece for part in parts for piece in (silence(gap_s), part)] + [silence(gap_s)])


def test_partials_grow_into_the_final_and_do_not_change_it(fast):
    events = stream(fast, sentence(1), block=1600)
    partials = [event for event in events if isinstance(event, Partial)]
    assert len(partials) >= 3
    assert not partials[0].corrected
    assert "the meeting to Thursday" in partials[-1].corrected
    assert errors(SENTENCES[1], events) <= 1
    assert finals(events) == recognise(fast, sentence(1))
    assert finals(events)[0].language == "en"


def test_a_guess_saves_passes_and_changes_no_token(fast):
    family, options, samples = fast.family, fast.resolve(), sentence(2)
    (heard,) = family.verifier.listen([Audio(samples, None)])

    def follow(guess):
        (context,) = family.verifier.listen([Audio(samples, None, heard, timed=True)])
        writing = Writing(family, options, context, 50)
        return run_alone(writing.follow([], [], guess)).tokens, writing.passes

    tokens, passes = follow([])
    assert passes == len(tokens) + 1 > 8
    assert follow(tokens) == (tokens, 1)
    assert follow([*tokens[:3], 1000, *tokens[4:]])[0] == tokens


def test_words_are_timed_as_in_the_meetings_annotation(fast):
    row = manifest("meetings")[0]
    words = [w for final in recognise(fast, read_audio(row["audio"])[: 15 * RATE]) for w in final.words]
    misses = []
    for word in words:
        same = [(a, b) for a, b, _, said in row["words"] if said.lower() == word.word.lower().strip(".,?")]
        misses += sorted((abs(a - word.start), abs(b - word.end)) for a, b in same)[:1]
    assert len(misses) >= 8
    assert np.median(misses, 0).max() <= 0.08


def test_unbroken_speech_is_cut_between_words(fast):
    samples = np.concatenate([trimmed(sentence(index)) for index in (2, 3, 0)])
    samples += np.random.default_rng(0).normal(0, 0.01, len(samples)).astype("f4")
    found = recognise(fast, samples, max_segment_s=3, endpointing=False, language="en")
    assert sum(final.reason == "length" for final in found) >= 2
    assert errors(" ".join(SENTENCES[index] for index in (2, 3, 0)), found) <= 1


def test_speech_after_an_early_end_is_read_again(fast, monkeypatch):
    monkeypatch.setattr(fast.family.verifier, "positions", 12)
    (final,) = recognise(fast, sentence(1), chunk_frames=-1)
    assert errors(SENTENCES[1], [final]) <= 2


def test_a_hotword_in_another_script_is_written(fast):
    _, samples = clip("ja", 1)
    assert "遺書" not in text(recognise(fast, samples, language="ja"))
    assert "遺書" in text(recognise(fast, samples, language="ja", hotwords=["遺書"], hotword_boost=4))


def test_noise_gives_no_words(fast):
    noise = np.concatenate([read_audio(row["audio"])[: 3 * RATE] for row in manifest("non-speech")[::8]])
    assert not recognise(fast, noise)


def test_the_example_that_keeps_mandarin_in_one_script_is_not_written_on_noise(fast):
    speech = read_audio(manifest("mandarin")[1]["audio"])
    assert "发" in text(recognise(fast, speech, language="zh-CN"))
    assert "發" in text(recognise(fast, speech, language="zh-TW"))
    noises = [read_audio(row["audio"])[: 2 * RATE] for row in manifest("non-speech")[:12:3]]
    heard = [text(recognise(fast, noise, language="zh", endpointing=False)) for noise in noises]
    assert not any("中文" in each for each in heard)


@pytest.fixture(scope="module")
def mixed():
    """English, two German sentences and Spanish, with pauses too short to end a segment."""
    return joined(trimmed(sentence(0)), clip("de", 2)[1], clip("de", 0)[1], clip("es", 2)[1], gap_s=0.3)


def test_each_sentence_is_in_its_own_language_however_the_stream_is_fed_or_resumed(recognizer, mixed):
    found = recognise(recognizer, mixed, chunk_frames=-1)
    assert [final.language for final in found] == ["en", "de", "es"]
    assert errors(SENTENCES[0], found[:1]) == 0
    assert "mit euch" in found[1].text.lower()
    assert count_errors(clip("es", 2)[0], found[2].text, language="es").percent < 25
    assert found[1].end < found[2].start < found[2].end - 2

    assert [bool(final.resume_state) for final in found] == [False, True, True]
    point = {"start_sample": found[1].resume_sample, "first_index": 2, "resume_state": found[1].resume_state}
    resumed = finals(stream(recognizer, mixed[found[1].resume_sample :], 999, chunk_frames=-1, **point))
    assert resumed == found[2:]
    assert resumed[0].resume_state == found[2].resume_state


def test_a_foreign_stream_shows_whispers_partials_and_encodes_each_final_once(recognizer, monkeypatch):
    samples = joined(clip("es", 2)[1], clip("es", 1)[1], gap_s=1.6)
    events = stream(recognizer, samples, block=3200)
    second = [event.text for event in events if isinstance(event, Partial) and event.index == 1]
    assert any("enferma" in partial for partial in second)

    whisper, encoded = recognizer.family.verifier, []
    encoder = whisper.encoder
    monkeypatch.setattr(whisper, "encoder", lambda audio: encoded.extend(audio) or encoder(audio))
    assert recognise(recognizer, samples) == finals(events)
    assert len(encoded) == len(finals(events)) == 2


def test_a_list_limits_the_guess_and_translate_gives_english(recognizer):
    _, samples = clip("es", 1)
    assert [final.language for final in recognise(recognizer, samples, language="pt-BR,de")] == ["pt"]
    (final,) = recognise(recognizer, clip("de", 2)[1], language="de", translate=True)
    assert final.language == "en"
    assert "the same" in final.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "de,xx"}, "unknown language 'xx'"),
        ({"language": "de", "decoder": "greedy"}, "recognises 'en', not 'de'"),
        ({"translate": True, "decoder": "greedy"}, "cannot translate"),
    ],
)
def test_a_language_that_cannot_be_written_is_refused(recognizer, options, message):
    with pytest.raises(OptionError, match=message):
        recognizer.session(**options)
