"""The files in released/ are what version 0.1.0's `transcribe` wrote for parts of demo/sample.flac."""

import json
import random
from pathlib import Path

import pytest

from draftline import OptionError, transcribe
from draftline.frontends.transcripts.saved import parse_transcripts, read_transcripts
from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.transcripts.transcript import to_bytes
from draftline.frontends.transcripts.writers import WRITERS, render
from tests.transcripts.made_up import final, random_finals, written

RELEASED = Path(__file__).with_name("released")
OFFICE = "It was a quiet morning at the office."


@pytest.mark.parametrize("name", ["call.json", "two.json"])
def test_released_json_opens_whole(name):
    assert to_bytes(read_transcripts(RELEASED / name), "json").decode() == (RELEASED / name).read_text(
        "utf-8"
    )


def test_released_json_converts_to_every_format():
    call = transcribe(RELEASED / "call.json")
    assert call.render().splitlines()[0] == f"Agent: {OFFICE}"
    for form in WRITERS.keys() - {"docx"}:
        assert "Caller" in call.render(form)
    with pytest.raises(OptionError, match="holds 2 recordings"):
        transcribe(RELEASED / "two.json")


def test_json_lines_give_their_finals_and_each_appended_run_apart():
    lines = (RELEASED / "events.jsonl").read_text("utf-8")
    assert [(each.name, each.text) for each in parse_transcripts(2 * lines, "")] == 2 * [
        ("office.wav", OFFICE)
    ]


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_what_is_saved_opens_the_same(form):
    rng = random.Random(0)
    text = written(form, [(each, rng.choice("AB")) for each in random_finals(rng, 9)])
    assert parse_transcripts(text, "")[0].render(form) == text


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_voices_and_languages_are_saved_but_no_voice_print(form):
    heard = final(["วัน\u200b", "นี้"], step=1, speaker="2", language="th", resume_state="secret")
    text = render(form, None, [Spoken(heard, "Room")])
    assert "secret" not in text
    (transcript,) = parse_transcripts(text, "")
    assert transcript == transcribe([(heard, "Room")])
    assert transcript.renamed({"Room 2": "Bo"}).words[0].speaker == "Bo"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_that_an_editor_has_saved_opens_the_same(tmp_path, encoding):
    both = [json.loads(line) for line in (RELEASED / "two.json").read_text("utf-8").splitlines()]
    (tmp_path / "a.json").write_text(json.dumps(both, indent=2, sort_keys=True), encoding, newline="\r\n")
    assert read_transcripts(tmp_path / "a.json") == read_transcripts(RELEASED / "two.json")


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("Ask Kwilter now.", [0, 1, 2]),
        ("Ask Harry Kwilter now.", [0, 1, 1.45, 2]),
        ("Ask now.", [0, 2]),
        ("Do Ask quilter right now. Please", [0, 0, 1, 1.9, 2, 2.9]),
    ],
)
def test_an_edit_to_a_segments_text_is_kept_with_the_times(text, starts):
    saved = json.loads(written("json", [final("Ask quilter now.", step=1)]))
    saved["segments"][0]["text"] = text
    (transcript,) = parse_transcripts(json.dumps(saved), "")
    assert transcript.text == text
    assert [word.start for word in transcript.words] == pytest.approx(starts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no transcript"),
        ('\n{"file": "a", "segments": [', "line 2: not JSON, or cut short"),
        ('{"audio": "a.wav", "text": "Hi."}', "missing required field `segments`"),
        ('{"segments": [{"start": NaN, "end": 1, "text": "a"}]}', r"segments\[0\].start"),
        ('{"version": 2, "parts": []}', "later version"),
        pytest.param("[" * 100_000, "not a Draftline transcript", id="nested"),
    ],
)
def test_what_is_no_transcript_is_refused_with_the_cause(text, cause):
    with pytest.raises(OptionError, match=f"^a.json.*{cause}"):
        parse_transcripts(text, "a.json")
