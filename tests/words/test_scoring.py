"""A number's written form is no error against its speech, and a wrong digit is."""

import pytest
from whisper_normalizer.english import EnglishTextNormalizer

from draftline.frontends.evaluation.scoring import choose_metric, count_errors, units

PHONE = "four one five five five five zero one three two"
SAME_EITHER_WAY = [
    (PHONE, "415-555-0132"),
    (PHONE, "(415) 555-0132"),
    (PHONE, "415.555.0132"),
    (PHONE, "415, 555, 0132"),
    ("five five five oh one three two", "555-0132"),
    ("plus four four seven seven zero zero nine one two", "+447700912"),
    ("four one one one " * 4, "4111 4111 4111 4111"),
    ("oh double seven double oh nine double oh triple four", "07700 900444"),
    ("zero zero zero seven", "0007"),
    ("ninety six thirty four ninety twenty two", "96, 34, 90, 22"),
    ("eighteen seventy two eighteen thirty nine", "1872 1839"),
    ("one thousand two hundred and fifty dollars and seventy five cents", "$1,250.75"),
    ("three oh five", "3:05"),
    ("five o'clock", "5:00"),
    ("jo dot smith two at example dot com", "jo.smith2@example.com"),
]
ONE_WAY_TO_SAY = [
    ("a hundred and thirty five dollars", "$135"),
    ("a million euros", "€1 million"),
    ("ten pounds and fifty pence", "£10.50"),
    ("twelve fifty", "$12.50"),
    ("twenty to thirty", "20-30"),
    ("twenty thirty", "20-30"),
    ("five pm", "5:00 p.m."),
    ("three thirty p m", "3:30 PM"),
    ("eighteen seventy two eighteen thirty nine", "1872, 1839"),
    ("two twenty dollar bills", "two $20 bills"),
    ("example dot com slash two", "example.com slash 2"),
]


@pytest.mark.parametrize(("said", "written"), SAME_EITHER_WAY + ONE_WAY_TO_SAY)
def test_a_written_form_is_right_only_with_the_right_digits(said, written):
    reference = f"IT IS {said.upper()} THEN"
    assert count_errors(reference, f"It is {written}, then.").total == 0
    for position in (i for i, character in enumerate(written) if character.isdigit()):
        digit = written[position]
        for wrong in (str((int(digit) + 1) % 10), 2 * digit, ""):
            mistaken = written[:position] + wrong + written[position + 1 :]
            if mistaken not in ("$12.500", "£10.500", "£10.5", "$12.5", "5:0 p.m."):  # The same value.
                assert count_errors(reference, f"It is {mistaken}, then.").total > 0, mistaken


@pytest.mark.parametrize(("said", "written"), SAME_EITHER_WAY)
def test_the_reference_may_be_the_written_one(said, written):
    assert units(f"It is {written}.") == units(f"it is {said}")


def test_codes_are_compared_whole_whatever_their_marks():
    assert count_errors("(415) 555-0132", "415-555-0132").total == 0
    assert count_errors("0007", "007").total == 1
    assert count_errors(PHONE, "415-555-0133").total == 1


def test_ordinary_text_is_normalised_as_whisper_does():
    text = "On March 3, 2024, a hundred of Mr. Li's 1,200 men (or so) took 20-30 minutes, 0.05 or 3/4 of it."
    assert units(text) == EnglishTextNormalizer(compat="whisper")(text).split()


def test_thai_is_scored_by_character_without_its_word_breaks():
    assert choose_metric(["สวัสดีครับ"]) == "cer"
    assert count_errors("สวัสดีครับ", "สวัสดี\u200bครับ", "cer", "th").total == 0
