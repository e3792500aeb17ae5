"""Tags, scripts, the choice of a language, and the undrafted search's parts. No model is loaded."""

import itertools

import numpy as np
import pytest

from draftline import OptionError, Options
from draftline.streaming.decoders.search import Span
from draftline.streaming.decoders.timing import _align, timed_words
from draftline.streaming.decoders.undrafted.loops import stuck_tokens
from draftline.streaming.decoders.undrafted.partials import Agreement
from draftline.streaming.decoders.undrafted.writing import Text
from draftline.streaming.languages import language_rules
from draftline.streaming.models.loading import MULTILINGUAL_MODEL, _default_model
from draftline.streaming.models.pairing import DEFAULT_VERIFIER
from draftline.streaming.resume import ResumeState, decode_state, encode_state
from draftline.streaming.segments.language_choice import Chooser, Evidence, phrases
from draftline.streaming.text import RUNS_ON, group_pieces, join_words
from draftline.streaming.tuning import DetectionTuning, UndraftedTuning

seeds = pytest.mark.parametrize("seed", range(5))


@pytest.mark.parametrize(
    ("tags", "codes"),
    [
        ("pt-BR", "pt"),
        ("DE_at, en-US,de", "de,en"),
        ("nb-NO", "no"),
        ("zh-CN", "zh"),
        ("zh-TW", "zh-Hant"),
        ("zh-Hans-HK", "zh"),
        ("auto", None),
    ],
)
def test_tags_become_whispers_codes(tags, codes):
    assert Options(language=tags).language == Options(language=codes).language == codes


@pytest.mark.parametrize("tags", ["German", "de,", "de,auto", "<|de|>", ["de"], 3, "de," * 1000 + "en"])
def test_what_is_no_tag_is_refused(tags):
    with pytest.raises(OptionError, match="language must be a tag"):
        Options(language=tags)


@pytest.mark.parametrize(
    ("codes", "translate", "model"),
    [
        ((), False, DEFAULT_VERIFIER),
        (("en",), False, DEFAULT_VERIFIER),
        (("es",), False, MULTILINGUAL_MODEL),
        (("en", "es"), False, MULTILINGUAL_MODEL),
        (("zh",), False, "wenet/wenetspeech"),
        (("zh",), True, MULTILINGUAL_MODEL),
    ],
)
def test_a_named_language_chooses_the_model(codes, translate, model):
    assert _default_model(None, codes, translate) == model


@pytest.mark.parametrize(
    ("code", "ending", "not_ending"),
    [
        ("en", ["done.", 'it?"', "3."], ["Ms.", "Prof.", "so..."]),
        ("hi", ["हूँ।"], ["हूँ"]),
        ("ar", ["حالك؟"], ["حالك،"]),
        ("de", ["fertig.", "1989."], ["3.", "z.B.", "Nr."]),
        ("fr", ["vrai ? »"], ["M."]),
        ("el", ["είσαι;"], ["είσαι,"]),
    ],
)
def test_each_language_has_its_own_sentence_ends(code, ending, not_ending):
    assert list(filter(language_rules(code).ends_sentence, ending + not_ending)) == ending


def test_thai_has_dictionary_words_and_keeps_its_own_spaces():
    text = "สวัสดีครับ อากาศดีมาก ผมใช้ Python เขียนโปรแกรม"
    words = [word for word, _ in group_pieces(list(text))]
    expected = ["สวัสดี", "ครับ", "อากาศ", "ดี", "มาก", "ผม", "ใช้", "Python", "เขียน", "โปรแกรม"]
    assert [word.removesuffix(RUNS_ON) for word in words] == expected
    assert join_words(words) == text
    assert language_rules("th").sounds_finished(words[-1])


def test_a_mark_set_off_by_a_space_stays_with_its_word():
    assert [word for word, _ in group_pieces([" Ça", " va", " ?", " Oui"])] == ["Ça", "va ?", "Oui"]


CODES = ("en", "de", "nl", "zh", "fr", "es")
CHOOSER = Chooser(CODES, "en", DetectionTuning())


def sounds(code, by_nats, seconds=3.0, no_speech=0.0):
    return Evidence(np.array([0 if each == code else -by_nats for each in CODES], "f4"), no_speech, seconds)


def after(*codes):
    recent = ()
    for code in codes:
        recent = CHOOSER.remember(sounds(code, 9), recent, code)
    return recent


def test_only_a_clear_sentence_leaves_the_streams_language():
    assert CHOOSER.choose(sounds("de", 5), ()) == "de"
    assert CHOOSER.choose(sounds("zh", 1.7), ()) == "en"
    assert CHOOSER.choose(sounds("de", 5, seconds=0.5), ()) == "en"
    german = after("de", "de", "de")
    assert CHOOSER.choose(sounds("nl", 3), german) == "de"
    assert CHOOSER.choose(sounds("en", 3, seconds=0.4), german, draft_confidence=1.0) == "de"
    assert CHOOSER.choose(sounds("en", 3), german) == "en"
    assert CHOOSER.choose(sounds("zh", 7), german) == "zh"


def test_the_draft_decides_only_where_whisper_is_unsure():
    unsure = sounds("de", 2)
    assert [CHOOSER.choose(unsure, (), confidence) for confidence in (0.3, 0.9)] == ["de", "en"]
    assert CHOOSER.draft_matters(unsure, ())
    assert not any(CHOOSER.draft_matters(sounds(code, 9), ()) for code in ("en", "de"))


def test_noise_and_english_leave_nothing_to_remember():
    assert after("en", "en") == after("de", *["en"] * 6) == ()
    assert CHOOSER.remember(sounds("zh", 9, no_speech=0.999), (), "zh") == ()


@seeds
def test_any_past_fits_the_resume_state(seed):
    rng, recent = np.random.default_rng(seed), ()
    for code in rng.choice(CODES, 40).tolist():
        recent = CHOOSER.remember(sounds(code, 5, rng.uniform(0, 3), rng.uniform()), recent, code)
        assert decode_state(encode_state(ResumeState(version=1, languages=recent))).languages == recent


def test_a_change_of_language_must_be_clear_on_both_sides():
    assert CHOOSER.first_change([sounds("de", 6), sounds("de", 6), sounds("en", 6)]) == 2
    assert CHOOSER.first_change([sounds("zh", 1), sounds("en", 6)]) is None
    assert CHOOSER.first_change([sounds("en", 6), sounds("zh", 1)]) is None


def test_phrases_part_at_breaths_with_enough_voice_on_each_side():
    voiced = [(5, 10), (14, 30), (60, 90), (94, 99), (120, 150)]
    assert phrases(voiced, 100, least=20, lead_in=4) == [(0, 56), (56, 100)]


@seeds
def test_timing_finds_the_best_of_all_paths(seed):
    gains = np.random.default_rng(seed).normal(size=(3, 6)).astype("f4")

    def gain(a, b, c, d, e):
        return gains[0, a:b].sum() + gains[1, b:c].sum() + gains[2, d:e].sum()

    a, _, c, d, e = max(itertools.combinations_with_replacement(range(7), 5), key=lambda edges: gain(*edges))
    (first, stop), (second, end) = _align([gains[:2], gains[2:]])
    found = max(gain(first, middle, stop, second, end) for middle in range(first, stop + 1))
    assert found == pytest.approx(max(gain(a, b, c, d, e) for b in range(a, c + 1)), abs=1e-5)


def test_a_pause_and_a_mark_belong_to_no_word():
    attention = np.zeros((3, 200), "f4")
    attention[0, 20:30] = attention[1, 80:90] = attention[2, 150:160] = 0.1
    (first, _), (second, _) = timed_words([" Yes", ",", " go"], np.log([0.9, 0.1, 0.5]), attention)
    assert (first.text, first.start, second.start) == ("Yes,", 20, 150)
    assert first.end < 50
    assert first.confidence == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("tokens", "frames_each", "stuck"),
    [
        ((9, *(1, 2) * 4), 0, 6),
        ((9, *(1, 2) * 4), 8, 0),
        ((9, *(1, 2) * 3), 0, 0),
        ((1, 2, 3, 4, 5) * 2, 0, 5),
        ((9, *(1, 0) * 4), 0, 0),
    ],
    ids=["loop", "said again", "too few", "sentence", "a trillion"],
)
def test_only_repeats_that_take_no_time_are_a_loop(tokens, frames_each, stuck):
    def pieces(some):
        return ["a" if token else "000" for token in some]

    assert stuck_tokens(tokens, pieces, lambda last: np.eye(100)[np.arange(last) * frames_each]) == stuck


def one_pass(agreement, texts, frames):
    """A word and a token for each 20 frames of the window."""
    words = [(Span(text, 20 * i, 20 * i + 20, 1.0), slice(i, i + 1)) for i, text in enumerate(texts)]
    agreement.hear(Text(tuple(range(len(texts))), (0.0,) * len(texts), 0.0, None), words, frames)


def test_what_two_passes_agree_on_is_corrected():
    agreement = Agreement(UndraftedTuning(), 0.02)
    one_pass(agreement, ["We", "move", "the."], 60)
    assert (agreement.agreed, [word.text for word in agreement.tentative]) == ([], ["We", "move", "the"])
    one_pass(agreement, ["We,", "moved", "the", "meeting"], 100)
    assert [word.text for word in agreement.agreed] == ["We,"]
    assert agreement.known() == ([0], [0.0], [1, 2, 3])


@pytest.mark.parametrize("steady", [True, False])
def test_a_partials_window_is_bounded_and_loses_no_word(steady):
    agreement = Agreement(UndraftedTuning(window_s=6), 0.02)
    for frames in range(60, 3000, 60):
        agreement.slide(frames)
        assert frames - agreement.start <= 300
        said = range(agreement.start // 20, frames // 20)
        one_pass(agreement, [f"{i} {'x' * (1 if steady else frames)}" for i in said], frames)
        shown = [int(word.text.split()[0]) for word in agreement.agreed + agreement.tentative]
        assert shown == list(range(frames // 20))
