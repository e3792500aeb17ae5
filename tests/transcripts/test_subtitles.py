import html
import itertools
import json
import random

import pysubs2
import pytest

from draftline import OptionError
from draftline.frontends.transcripts.cues import MAX_CUE_S
from tests.transcripts.made_up import final, random_finals, written


def parse(form, events, **style):
    return pysubs2.SSAFile.from_string(written(form, events, **style), format_=form)


def lines_in(language, texts, **style):
    cues = parse("srt", [final(texts, step=0.15, language=language)], **style)
    return [line for cue in cues for line in cue.plaintext.split("\n")]


@pytest.mark.parametrize("seed", range(30))
def test_cues_keep_to_the_style_and_hold_every_word_on_time(seed):
    rng = random.Random(seed)
    width, most_lines, speed = rng.choice([16, 42, 60]), rng.randint(1, 3), rng.choice([12, 17, 25])
    finals = list(random_finals(rng, 6))
    cues = parse(rng.choice(["srt", "vtt"]), finals, width=width, lines=most_lines, reading_speed=speed)
    words = iter(word for segment in finals for word in segment.words)
    for cue, after in itertools.zip_longest(cues, cues[1:]):
        lines = cue.plaintext.split("\n")
        assert len(lines) <= most_lines
        assert max(map(len, lines)) <= width
        assert 0 < cue.duration <= 1000 * MAX_CUE_S + 1
        spoken = list(itertools.islice(words, len(cue.plaintext.split())))
        assert cue.plaintext.replace(".", "").split() == [word.word.rstrip(".") for word in spoken]
        assert abs(cue.start - 1000 * spoken[0].start) <= 1
        assert cue.end >= 1000 * spoken[-1].end - 1
        readable = cue.duration + 1 >= 1000 * min(len(cue.plaintext) / speed, MAX_CUE_S)
        assert readable or cue.end == after.start
        assert after is None or cue.end <= after.start
    assert next(words, None) is None


def test_cues_and_lines_break_at_punctuation():
    text = (
        "It was a quiet morning for Dr. Lee. We moved the meeting to Thursday, because it is not ready yet."
    )
    assert [cue.plaintext for cue in parse("srt", [final(text)])] == [
        "It was a quiet morning for Dr. Lee.",
        "We moved the meeting to Thursday,\nbecause it is not ready yet.",
    ]


def test_a_short_cue_stays_up_until_the_next():
    cues = parse("srt", [final("Yes.", 0), final("No.", 0.6), final("Maybe.", 5)])
    assert [(cue.start, cue.end) for cue in cues] == [(0, 600), (600, 1600), (5000, 6000)]


def test_fast_speech_stays_up_in_the_silence_after_it():
    (cue, _) = parse(
        "srt",
        [final("Nobody could read forty characters here.", step=0.1), final("No.", 9)],
        reading_speed=10,
    )
    assert cue.end == 4000


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([final("In my heart."), final("and hold him.", 1.5)], ["In my heart and hold him."]),
        ([final("In my heart."), final("And hold him.", 1.5)], ["In my heart.", "And hold him."]),
        ([final("In my heart."), final("and hold him.", 20)], ["In my heart.", "and hold him."]),
        ([final("It is here."), final("iPhones are.", 1.5)], ["It is here.", "iPhones are."]),
        ([final("At 9 a.m."), final("or so.", 1.5)], ["At 9 a.m.", "or so."]),
        ([final("Is it so?"), final("he asked.", 1.5)], ["Is it so?", "he asked."]),
        ([(final("It is so."), "A"), (final("and so.", 1.5), "B")], ["A: It is so.", "B: and so."]),
    ],
)
def test_a_full_stop_goes_where_the_sentence_goes_on(events, expected):
    assert [cue.plaintext for cue in parse("srt", events)] == expected


def test_chinese_has_no_spaces_and_half_as_many_characters_a_line():
    text = "今天下午的会议改到星期四举行因为报告还没有准备好请大家提前看一下最新的数字然后再来讨论"
    finals = [final(list(text)), final(list("谢谢"), 13.5)]
    lines = [line for cue in parse("srt", finals) for line in cue.plaintext.split("\n")]
    assert "".join(lines) == text + "谢谢" == json.loads(written("json", finals))["text"]
    assert max(map(len, lines)) <= 21
    assert lines[-1] == "谢谢"


def test_japanese_breaks_between_phrases():
    phrases = ["新しい", "コンピューターを", "会議室に", "運んでから", "資料を", "印刷します"]
    lines = lines_in("ja", list("".join(phrases)), width=20)
    assert len(lines) > 2
    assert set(itertools.accumulate(lines)) <= set(itertools.accumulate(phrases))


def test_thai_breaks_at_its_spaces_and_its_combining_marks_take_no_room():
    words = [
        "วัน\u200b",
        "นี้\u200b",
        "อากาศ\u200b",
        "ดี",
        "เรา\u200b",
        "จะ\u200b",
        "ไป\u200b",
        "เที่ยว\u200b",
        "ทะเล",
    ]
    assert lines_in("th", words, width=15) == ["วันนี้อากาศดี", "เราจะไปเที่ยวทะเล"]


def test_a_sentence_ends_by_the_rules_of_its_language():
    words = "Wir treffen uns am 3. Mai wieder im Büro."
    assert lines_in("en", words, width=30)[0].endswith("3.")
    assert not lines_in("de", words, width=30)[0].endswith("3.")


def test_text_is_never_markup():
    events = [(final(r"<i>R&D --> {\an8}x"), "A<b>\n\n")]
    (cue,) = parse("srt", events)
    assert cue.plaintext == "A‹b›: ‹i›R&D --› (∖an8)x"
    payload = written("vtt", events).splitlines()[3]
    assert payload.count("<") == payload.count(">") == 1
    assert html.unescape(payload) == r"<v A<b>><i>R&D --> {\an8}x"


def test_cues_of_overlapping_speakers_are_in_time_order():
    cues = parse("srt", [(final("word " * 45), "Agent"), (final("Yes.", 1), "2")])
    assert [cue.start for cue in cues] == sorted(cue.start for cue in cues)
    assert cues[1].plaintext == "Speaker 2: Yes."


@pytest.mark.parametrize("style", [{"width": 0}, {"lines": 1.5}, {"reading_speed": float("nan")}])
def test_a_style_out_of_range_is_refused(style):
    with pytest.raises(OptionError, match=next(iter(style))):
        written("srt", [], **style)
