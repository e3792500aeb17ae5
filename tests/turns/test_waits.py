"""How long each kind of pause is waited out, with no model."""

import pytest

from draftline import OptionError
from draftline.streaming.languages import ENGLISH, language_rules
from draftline.streaming.turns.ending import (
    ANSWER_S,
    HESITATION_S,
    OPEN_S,
    QUESTION_S,
    STATEMENT_S,
    Evidence,
    wait_s,
)
from draftline.streaming.turns.expectation import expectation
from draftline.streaming.turns.onset import Onset


def said(text, language=ENGLISH, **more):
    return Evidence(tuple(text.split()), language, **more)


@pytest.mark.parametrize(
    ("text", "wait"),
    [
        ("Eight", ANSWER_S),
        ("1985.", ANSWER_S),
        ("My checking account.", QUESTION_S),
        ("I'm okay.", QUESTION_S),
        ("Is there anything else I can help you with?", QUESTION_S),
        ("Okay?", QUESTION_S),
        ("I don't think so.", STATEMENT_S),
        ("It comes to about $1,250.", STATEMENT_S),
        ("My number is 415-555-0132.", STATEMENT_S),
        ("My number is 415 555", OPEN_S),
        ("My number is four one five.", OPEN_S),
        ("4111 1111 1111", OPEN_S),
        ("Hello.", OPEN_S),
        ("Three weeks. Okay.", HESITATION_S),
        ("Well,", HESITATION_S),
        ("", HESITATION_S),
    ],
)
def test_the_words_set_the_wait(text, wait):
    assert wait_s(said(text)) == wait


def test_other_languages_have_their_own_marks_and_lengths():
    chinese = language_rules("zh")
    assert [wait_s(said(text, chinese)) for text in ("好 的。", "你 明 天 有 没 有 时 间？")] == [
        ANSWER_S,
        QUESTION_S,
    ]
    assert wait_s(said("So.", language_rules("de"))) == ANSWER_S


def test_an_unwritten_filler_holds_the_turn_but_a_drawn_out_answer_does_not():
    assert wait_s(said("Does it hurt?", unwritten_s=0.2)) == QUESTION_S
    assert wait_s(said("Does it hurt?", unwritten_s=0.7)) == HESITATION_S
    assert wait_s(said("No.", unwritten_s=0.7)) == ANSWER_S


def test_a_speaker_who_has_hesitated_is_given_as_long_again():
    assert wait_s(said("I would like to transfer.", unfinished=True)) == HESITATION_S
    assert 0.9 < wait_s(said("I would like to transfer $200.", hesitated_s=0.9)) <= OPEN_S


@pytest.mark.parametrize(
    ("what", "count", "text", "wait"),
    [
        ("digits", 4, "It's 0007.", ANSWER_S),
        ("digits", 4, "four oh one five", ANSWER_S),
        ("digits", 4, "Oh, it's 415.", HESITATION_S),
        ("digits", 4, "I do not have it here.", STATEMENT_S),
        ("digits", None, "Eight.", OPEN_S),
        ("yes_no", None, "Okay.", ANSWER_S),
        ("yes_no", None, "Um, well, no thank you.", ANSWER_S),
        ("yes_no", None, "No, I said the other one.", STATEMENT_S),
        (["joint savings", "checking"], None, "It should come from checking, please.", ANSWER_S),
        (["joint savings", "checking"], None, "Joint.", HESITATION_S),
        (["checking", "checking account"], None, "It should come from checking.", STATEMENT_S),
    ],
)
def test_an_expected_answer_ends_at_once_and_half_of_one_waits(what, count, text, wait):
    assert wait_s(said(text), expectation(what, count)) == wait


@pytest.mark.parametrize(
    ("what", "count"),
    [
        ("digit", None),
        ("digits", 0),
        ("digits", True),
        ("yes_no", 1),
        ([], None),
        (["?"], None),
        ([3], None),
        (["a" * 101], None),
        (["a"] * 101, None),
        (7, None),
    ],
)
def test_an_unusable_expectation_is_refused(what, count):
    with pytest.raises(OptionError):
        expectation(what, count)


def test_an_onset_survives_a_dip_and_is_drafted_once():
    onset, drafted = Onset(), []
    for window, probability in enumerate([0.6, 0, 0, 0, 0.7, 0.1, *[0.7] * 20]):
        onset.hear(probability, window)
        drafted += [window] * onset.needs_a_draft
    assert (onset.start, drafted, onset.is_sure(wary=False)) == (4, [10], False)
