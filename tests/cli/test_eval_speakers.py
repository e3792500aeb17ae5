import json
from pathlib import Path

import pytest

from draftline import DraftlineError, Recognizer, Word
from draftline.frontends.evaluation.manifests import Utterance
from draftline.frontends.evaluation.speakers import score_speakers
from draftline.frontends.evaluation.turns import Turn, read_rttm, reference_turns
from tests.cli.sample import RATE, save
from tests.speakers import with_speakers
from tests.support import manifest, read_audio

TURNS = [Turn(0, 4, "Ann"), Turn(4, 10, "Bob")]
RTTM = "SPEAKER my_talk 1 0 4 <NA> <NA> Ann <NA> <NA>\nSPEAKER my_talk 1 4.0 6.0 <NA> <NA> Bob <NA> <NA>\n"


def words(labels):
    """One a second."""
    return [Word("word", at, at + 1, 1.0, label) for at, label in enumerate(labels) if label != " "]


@pytest.mark.parametrize(
    ("labels", "wrong", "counted_right", "der_s"),
    [
        ("2222111111", 0, 1, 0),
        ("1111221222", 1, 1, 1),
        ("1111111111", 4, 0, 3.5),
        ("1111222233", 2, 0, 1.75),
        ("1111 22222", 0, 1, 0.75),
        ("", 0, 0, 9),
    ],
)
def test_labels_are_matched_to_people_one_to_one(labels, wrong, counted_right, der_s):
    errors = score_speakers(TURNS, words(labels))
    assert (errors.wrong_words, errors.counted_right) == (wrong, counted_right)
    assert errors.der_percent == pytest.approx(100 * der_s / 9)


@pytest.mark.parametrize("labels", ["111222", "112122"])
def test_in_cross_talk_either_voice_is_right(labels):
    assert score_speakers([Turn(0, 4, "Ann"), Turn(2, 6, "Bob")], words(labels)).wrong_words == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rttm_is_read_as_editors_save_it(tmp_path, encoding):
    path = tmp_path / "talk.rttm"
    text = ";; a comment\nSPKR-INFO my_talk 1 <NA> <NA> <NA> unknown Ann <NA>\n\n" + RTTM.replace(" ", "\t")
    path.write_text(text, encoding, newline="\r\n")
    part = Utterance("u1", Path("my talk.wav"), "", 3.0, 6.0)
    assert reference_turns(part, read_rttm([path])) == [Turn(0, 1, "Ann"), Turn(1, 3, "Bob")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", "no SPEAKER lines"),
        (RTTM + "SPEAKER a 1 0,5 2 <NA> <NA> Ann", "line 3"),
        ("SPEAKER a 1 0 -1 x x A", "line 1"),
    ],
)
def test_bad_rttm_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "bad.rttm").write_text(text)
    with pytest.raises(DraftlineError, match=message):
        read_rttm([tmp_path / "bad.rttm"])


def test_a_manifest_gives_turns_or_words():
    def listed(**row):
        return reference_turns(Utterance("u1", Path("a.wav"), "", row=row), {})

    assert listed(turns=[{"start": 0, "end": 4, "speaker": 7}]) == [Turn(0, 4, "7")]
    assert listed(words=[[1, 2, "Ann", "hi"]]) == [Turn(1, 2, "Ann", is_word=True)]
    assert listed(words=[[1, 2, "hi"]]) == []
    with pytest.raises(DraftlineError, match="u1"):
        listed(turns=[{"start": 0, "speaker": "Ann"}])


def test_eval_reports_the_speakers_of_a_call(draftline, recognizer, monkeypatch, tmp_path):
    monkeypatch.setattr(Recognizer, "load", lambda *_, **__: with_speakers(recognizer))
    call = manifest("bank-calls")[2]
    save(tmp_path / "call.wav", read_audio(call["audio"])[: 17 * RATE])
    turns = [turn for turn in call["turns"] if turn["end"] < 17]
    listing, rttm = tmp_path / "calls.jsonl", tmp_path / "one.rttm"
    listing.write_text(json.dumps({"audio": "call.wav", "text": "hello", "turns": turns}))
    common = ["eval", listing, "--json", "--chunk-frames", -1]
    labelled, plain = json.loads(draftline(*common, "--sweep", "diarize=true").out)["results"]
    figures = labelled["speakers"]
    assert (figures["people"], figures["labels"], figures["wrong_percent"]) == (2, 2, 0)
    assert figures["der_percent"] < 20
    assert figures["speech_s"] > 5
    assert "speakers" not in plain
    assert (labelled["errors"], labelled["stats"]) == (plain["errors"], plain["stats"])

    rttm.write_text(RTTM)
    assert "add --diarize" in draftline(*common, "--rttm", rttm).err
    assert "no recording" in draftline(*common, "--rttm", rttm, "--sweep", "diarize=true").err
