import html
import itertools
import json
import random

import pysubs2
import pytest

from draftline import Alternative, Final, Partial, Stats, Word
from draftline.frontends.transcripts.formats import event_from_dict, event_to_dict
from draftline.frontends.transcripts.speakers import Spoken, TimeOrder
from draftline.frontends.transcripts.subtitles import LINE_COLUMNS, MAX_CUE_S, columns
from draftline.frontends.transcripts.writers import WRITERS, render


def final(texts, start=0.0, step=0.3, index=0):
    texts = texts.split() if isinstance(texts, str) else texts
    words = tuple(Word(t, start + i * step, start + (i + 0.9) * step, 0.5) for i, t in enumerate(texts))
    return Final(index, words, start, words[-1].end, "pause", 0)


def random_finals(rng, count):
    start = rng.choice([0, 3599, 36_000])
    for index in range(count):
        texts = [
            "x" * rng.randint(1, 14) + rng.choice(["", "", "", ",", "."]) for _ in range(rng.randint(1, 45))
        ]
        segment = final(texts, start, rng.uniform(0.1, 0.9), index)
        start = segment.end + rng.choice([0, 0.2, 5])
        yield segment


def parse(form, events):
    return pysubs2.SSAFile.from_string(render(form, "a.wav", events), format_=form)


@pytest.mark.parametrize("form", ["srt", "vtt"])
@pytest.mark.parametrize("seed", range(10))
def test_cues_are_readable_and_hold_every_word_on_time(form, seed):
    finals = list(random_finals(random.Random(seed), 6))
    cues = parse(form, finals)
    words = iter(word for segment in finals for word in segment.words)
    for cue in cues:
        lines = cue.plaintext.split("\n")
        assert len(lines) <= 2
        assert max(map(len, lines)) <= LINE_COLUMNS
        assert 0 < cue.duration <= 1000 * MAX_CUE_S + 1
        spoken = list(itertools.islice(words, len(cue.plaintext.split())))
        assert cue.plaintext.split() == [word.word for word in spoken]
        assert abs(cue.start - 1000 * spoken[0].start) <= 1
        assert cue.end >= 1000 * spoken[-1].end - 1
    assert next(words, None) is None
    assert all(a.end <= b.start for a, b in itertools.pairwise(cues))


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


def test_chinese_has_no_spaces_and_half_as_many_characters_a_line():
    text = "今天下午的会议改到星期四举行因为报告还没有准备好请大家提前看一下最新的数字然后再来讨论"
    finals = [final(list(text)), final(list("谢谢"), 20)]
    lines = [line for cue in parse("srt", finals) for line in cue.plaintext.split("\n")]
    assert "".join(lines) == text + "谢谢" == json.loads(render("json", "a", finals))["text"]
    assert max(map(len, lines)) <= LINE_COLUMNS / 2
    assert columns("会议ab") == 6


def test_text_is_never_markup():
    events = [Spoken(final(r"<i>R&D --> {\an8}x"), "A<b>")]
    (cue,) = parse("srt", events)
    assert cue.plaintext == "A‹b›: ‹i›R&D --› (∖an8)x"
    payload = render("vtt", "a", events).splitlines()[3]
    assert payload.count("<") == payload.count(">") == 1
    assert html.unescape(payload) == r"<v A<b>><i>R&D --> {\an8}x"


def test_cues_of_overlapping_speakers_are_in_time_order():
    events = [Spoken(final("word " * 45), "Agent"), Spoken(final("Yes.", 1), "Caller")]
    cues = parse("srt", events)
    assert [cue.start for cue in cues] == sorted(cue.start for cue in cues)
    assert cues[1].plaintext == "Caller: Yes."


@pytest.mark.parametrize("form", WRITERS)
def test_a_final_is_written_before_the_transcript_ends(form):
    parts = []
    WRITERS[form](parts.append, "a.wav").write(Spoken(final("one two three four five")))
    assert "one two three four five" in "".join(parts)


def test_json_has_the_documented_shape_even_when_incomplete():
    assert json.loads(render("json", 'a "b".wav', [final("Hi.", 1)], "cut")) == {
        "file": 'a "b".wav',
        "text": "Hi.",
        "segments": [
            {
                "start": 1,
                "end": 1.27,
                "text": "Hi.",
                "words": [{"word": "Hi.", "start": 1, "end": 1.27, "confidence": 0.5}],
            }
        ],
        "error": "cut",
    }


def test_events_survive_json():
    words = (Word("你", 0.5, 0.75, 0.25), Word("there", 1.0, 1.5, 1.0))
    full = Final(3, words, 0.5, 1.5, "stall", 999, Stats(1, 2, 3, 4), (Alternative(words[:1]),))
    for event in (Partial(3, words, 1, 2.0), full):
        assert event_from_dict(json.loads(json.dumps(event_to_dict(event, "Agent")))) == event


@pytest.mark.parametrize("seed", range(10))
def test_finals_come_out_in_time_order_however_they_arrive(seed):
    rng = random.Random(seed)
    waiting = {name: list(random_finals(rng, 8)) for name in "ABC"}
    order, released = TimeOrder(waiting), []
    while waiting:
        name = rng.choice(list(waiting))
        order.add(waiting[name].pop(0), name)
        if not waiting[name]:
            order.clear(name)
            del waiting[name]
        released += order.release()
    assert len(released) == 24
    assert all(a.event.start <= b.event.start for a, b in itertools.pairwise(released))


def test_a_silent_speaker_holds_back_nothing_that_is_past():
    order = TimeOrder(["A", "B"])
    order.add(final("Hello.", 5), "A")
    assert order.release() == []
    order.clear("B", 6)
    assert [spoken.event.text for spoken in order.release()] == ["Hello."]
