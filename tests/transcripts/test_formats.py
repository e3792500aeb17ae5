import csv
import io
import json
import random
import re
from dataclasses import replace
from datetime import datetime

import docx
import pytest
from markdown_it import MarkdownIt

from draftline import OptionError, transcribe
from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.transcripts.transcript import to_bytes
from draftline.frontends.transcripts.writers import WRITERS
from tests.transcripts.made_up import final, random_finals, written

MEETING = [
    (final("We moved it."), "Ann"),
    (final("to Thursday.", 3.5), "Ann"),
    (final("It is late.", 4.5), "Ann"),
    (final("Any questions?", 9), "Ann"),
    (final("No.", 3725), "2"),
]
MINUTES = [
    "Ann (0:00) We moved it to Thursday. It is late.",
    "Ann (0:09) Any questions?",
    "Speaker 2 (1:02:05) No.",
]
MARKUP = "# *a* _b_ [c](d) ![e](f) <b>g</b> &amp; `h` ~~i~~ \\* | $j$ =1+1"


def markdown_blocks(text):
    """Each block's text as a reader sees it, and every kind of inline markup."""
    blocks = [token.children for token in MarkdownIt().enable("strikethrough").parse(text) if token.children]
    kinds = {part.type for block in blocks for part in block}
    return ["".join(part.content for part in block) for block in blocks], kinds


def word_paragraphs(*transcripts):
    return docx.Document(io.BytesIO(to_bytes(transcripts, "docx"))).paragraphs


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_minutes_have_paragraphs_by_speaker_and_pause():
    meeting = replace(transcribe(MEETING), name="a.wav", problem="cut", started=datetime(2026, 5, 4, 9, 30))
    expected = ["a.wav, 2026-05-04 09:30", *MINUTES, "This transcript is incomplete: cut"]
    assert markdown_blocks(meeting.render("md"))[0] == expected
    assert [paragraph.text for paragraph in word_paragraphs(meeting)] == expected
    assert [list(row.values()) for row in csv_rows(meeting.render("csv"))] == [
        ["a.wav", "0.000", "5.370", "Ann", "", "We moved it to Thursday. It is late."],
        ["a.wav", "9.000", "9.570", "Ann", "", "Any questions?"],
        ["a.wav", "3725.000", "3725.270", "Speaker 2", "", "No."],
    ]


@pytest.mark.parametrize("seed", range(10))
def test_minutes_hold_every_word_in_paragraphs_of_bounded_length(seed):
    finals = list(random_finals(random.Random(seed), 40))
    paragraphs = [row["text"] for row in csv_rows(written("csv", finals))]
    assert " ".join(paragraphs).replace(".", "") == transcribe(finals).text.replace(".", "")
    assert max(map(len, paragraphs)) < 2000
    assert [block.partition(") ")[2] for block in markdown_blocks(written("md", finals))[0][1:]] == paragraphs


def test_unmarked_chinese_segments_stay_apart_in_a_paragraph():
    assert csv_rows(written("csv", [final(list("你好")), final(list("谢谢"), 1)]))[0]["text"] == "你好 谢谢"


def test_text_is_never_markup_in_markdown_or_word():
    transcript = replace(transcribe([(final(MARKUP), "*A*\n# B\x00")]), name=f"{MARKUP}\udcff #")
    expected = [f"{MARKUP}\ufffd #", f"*A* # B (0:00) {MARKUP}"]
    assert markdown_blocks(transcript.render("md")) == (expected, {"text", "strong_open", "strong_close"})
    assert [paragraph.text for paragraph in word_paragraphs(transcript)] == expected


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "＝1", "a;=1"])
def test_text_is_never_a_formula(text):
    (row,) = csv_rows(replace(transcribe([(final([text]), text)]), name=text).render("csv"))
    guarded = "a;'=1" if ";" in text else f"'{text.strip()}"
    assert row["file"] == row["speaker"] == row["text"] == guarded


def test_word_sets_arabic_from_the_right():
    _, arabic, english = word_paragraphs(transcribe([final("مرحبا بكم"), final("Hello.", 9)]))
    assert arabic.runs[-1].font.rtl
    assert not english.runs[-1].font.rtl


def test_one_document_holds_several_recordings():
    both = [replace(transcribe([final(f"In {name}.")]), name=name) for name in "ab"]
    expected = ["a", "(0:00) In a.", "b", "(0:00) In b."]
    assert [paragraph.text for paragraph in word_paragraphs(*both)] == expected
    assert markdown_blocks(to_bytes(both, "md").decode())[0] == expected
    assert [row["file"] for row in csv_rows(to_bytes(both, "csv").decode())] == ["a", "b"]


@pytest.mark.parametrize("form", ["text", "srt", "vtt", "md", "csv", "rttm"])
def test_the_voices_of_two_channels_are_told_apart(form):
    text = written(form, [(final("Hi.", speaker="1"), "Room"), (final("Hi.", 2, speaker="1"), "Phone")])
    assert re.search("Room.1.*Phone.1", text, re.DOTALL)


def test_rttm_has_a_line_for_each_stretch_of_speech():
    halting = final("Well then", 2)
    halting = replace(halting, words=(halting.words[0], replace(halting.words[1], start=4, end=4.5)), end=4.5)
    transcript = replace(transcribe([(final("Hi all.", 1), "Ann Lee"), (halting, "2")]), name="in/a call.wav")
    assert transcript.render("rttm").splitlines() == [
        "SPEAKER a_call 1 1.000 0.570 <NA> <NA> Ann_Lee <NA> <NA>",
        "SPEAKER a_call 1 2.000 0.270 <NA> <NA> 2 <NA> <NA>",
        "SPEAKER a_call 1 4.000 0.500 <NA> <NA> 2 <NA> <NA>",
    ]


@pytest.mark.parametrize("form", ["text", "json", "jsonl", "md", "srt", "vtt"])
def test_words_are_written_before_the_transcript_ends(form):
    parts = []
    writer = WRITERS[form](parts.append, "a.wav")
    writer.write(Spoken(final("One two three four five.")))
    if form in ("srt", "vtt"):
        writer.write(Spoken(final("Six.", 5)))
    assert "One two three four five" in "".join(parts)


def test_json_has_the_documented_shape_even_when_incomplete():
    transcript = replace(transcribe([final("Hi.", 1)]), name='a "b"\x9b.wav', problem="cut")
    assert transcript.render("json").isascii()
    words = [{"word": "Hi.", "start": 1, "end": 1.27, "confidence": 0.5}]
    assert json.loads(transcript.render("json")) == {
        "file": 'a "b"\x9b.wav',
        "text": "Hi.",
        "segments": [{"start": 1, "end": 1.27, "text": "Hi.", "words": words}],
        "error": "cut",
    }


def test_saving_goes_by_the_extension(tmp_path):
    transcript = transcribe(MEETING).renamed({"2": "Bo"})
    assert transcript.speakers == ("Ann", "Bo")
    transcript.save(tmp_path / "notes.DOCX")
    assert docx.Document(tmp_path / "notes.DOCX").paragraphs[-1].text == "Bo (1:02:05) No."
    with pytest.raises(OptionError, match="pdf cannot be written"):
        transcript.save(tmp_path / "notes.pdf")
    with pytest.raises(OptionError, match="save"):
        transcript.render("docx")
    with pytest.raises(OptionError, match="did you mean 'srt'"):
        transcript.render("str")
