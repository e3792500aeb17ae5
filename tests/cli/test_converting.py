"""Saved transcripts to other formats, and the flags that shape them. No model may be loaded."""

import csv
import json
import zipfile

import pysubs2
import pytest

from draftline import Recognizer
from draftline.frontends.transcripts.writers import render
from tests.cli.sample import SAMPLE, SENTENCES, final


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.delattr(Recognizer, "load")
    for name, sentence in zip("ab", SENTENCES[1:3], strict=True):
        (tmp_path / f"{name}.json").write_text(render("json", f"{name}.wav", [final(sentence)]))
    return [tmp_path / "a.json", tmp_path / "b.json"]


def test_subtitles_take_the_shape_that_is_asked_for(draftline, saved):
    flags = ["--format", "srt", "--subtitle-width", "20", "--subtitle-lines", "1", "--reading-speed", "2"]
    cues = pysubs2.SSAFile.from_string(draftline("transcribe", saved[0], *flags).out)
    assert " ".join(cue.text for cue in cues) == SENTENCES[1]
    assert max(len(cue.text) for cue in cues) <= 20
    assert cues[-1].duration > 2000
    assert "width" in draftline("transcribe", saved[0], "--subtitle-width", "3").err


def test_several_recordings_make_one_document(draftline, saved, tmp_path):
    for name in ("all.csv", "all.docx", "all.json"):
        assert draftline("transcribe", *saved, "-o", tmp_path / name).status == 0
    _, *rows = csv.reader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines())
    assert [row[-1] for row in rows] == SENTENCES[1:3]
    document = zipfile.ZipFile(tmp_path / "all.docx").read("word/document.xml").decode()
    assert all(sentence in document for sentence in SENTENCES[1:3])
    text = draftline("transcribe", tmp_path / "all.json").out
    assert text == f"==> a.wav <==\n{SENTENCES[1]}\n\n==> b.wav <==\n{SENTENCES[2]}\n"
    assert "holds 2 recordings" in draftline("transcribe", tmp_path / "all.json", "--format", "vtt").err


def test_a_bad_transcript_stops_no_other(draftline, saved, tmp_path):
    saved[0].write_text(json.dumps({"hello": 1}))
    result = draftline("transcribe", *saved, "-o", tmp_path / "out", "--format", "docx")
    assert (result.status, "a.json: not a Draftline transcript" in result.err) == (1, True)
    assert [path.name for path in (tmp_path / "out").glob("[ab]*")] == ["b.docx"]


def test_recordings_and_transcripts_do_not_mix(draftline, saved):
    assert "not both" in draftline("transcribe", saved[0], SAMPLE).err
