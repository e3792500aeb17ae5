"""Spoken numbers in writing, with no model."""

import random
import re
from pathlib import Path

import pytest

from draftline.streaming.decoders.numbers import is_number_word, number_word_like, spoken, write_numbers
from draftline.streaming.decoders.search import Span
from draftline.streaming.models.bridges.number_words import COUNTING, DIGITS

FRAMES = 600


def timed(text, confidence=1.0):
    """Words spread evenly over the same frames, however many they are."""
    words = text.split()
    step = FRAMES / max(len(words), 1)
    return [Span(word, round(i * step), round((i + 1) * step), confidence) for i, word in enumerate(words)]


def written(said, suggested="", confidence=1.0):
    # The suggestion's words are given the whole length, so that only their text decides.
    hints = [word._replace(start=min(word.start, 1), end=FRAMES) for word in timed(suggested)]
    return " ".join(word.text for word in write_numbers(timed(said, confidence), hints))


def digits(text):
    return " ".join(DIGITS[int(digit)] for digit in text)


def table(text):
    return [tuple(cell.strip() for cell in row.split("|")) for row in text.strip().splitlines()]


UNAIDED = table(f"""
    My card is {digits("4111111111111111")}. | My card is 4111 1111 1111 1111.
    {digits("4111")}, {digits("1111")}. {digits("1111")}, {digits("1234")}? | 4111 1111 1111 1234?
    The PIN is zero zero zero seven. | The PIN is 0007.
    oh double seven double oh nine double oh triple four | 07700 900444
    Call four one five, five five five. Zero one three two. | Call 415-555-0132.
    one eight hundred five five five one two one two | 1-800-555-1212
    call five five five twelve thirty four | call 555-1234
    account {digits("4155550132")} | account 4155550132
    plus {digits("447700900444")} | +447700900444
    double oh seven | 007
    one thousand two hundred and fifty dollars and seventy five cents. | $1,250.75.
    a hundred and thirty five dollars | $135
    five dollars and five cents | $5.05
    It's five dollars fifty. | It's $5.50.
    five dollars twenty times | $5 20 times
    two point five million dollars | $2.5 million
    a million euros | €1 million
    two thousand dollars | $2,000
    ten pounds and fifty pence | £10.50
    I lost twelve pounds | I lost 12 pounds
    two twenty dollar bills | two $20 bills
    eighteen seventy two eighteen thirty nine eighteen sixty five | 1872 1839 1865
    in nineteen oh five, two thousand and nine and twenty twenty-four | in 1905, 2009 and 2024
    the nineteen nineties, in her twenties | the 1990s, in her twenties
    ninety six thirty four sixty one twenty four ninety twenty two | 96 34 61 24 90 22
    fifty nineteen twenty two seven sixty | 50 19 22 7 60
    between one hundred and two hundred | between 100 and 200
    twenty thirty minutes | 20 30 minutes
    March third twenty twenty four | March 3rd, 2024
    June five nineteen ninety | June 5, 1990
    the first of May | the 1st of May
    you may first ask | you may first ask
    the twenty-first and the one hundred and twelfth | the 21st and the 112th
    a thirty second delay | a 30 second delay
    at three oh five p m | at 3:05 p.m.
    by ten twenty, or seven PM. | by 10:20, or 7 PM.
    room three fifteen | room 315
    three point one four one | 3.141
    zero point oh five percent | 0.05%
    five per cent | 5%
    version one point two point three | version 1.2.3
    one million two hundred thousand and six | 1,200,006
    One of them left two days ago, first. | One of them left two days ago, first.
    Oh, one, two, three, and a thousand times oh | Oh, one, two, three, and a thousand times oh
    I have twenty. Four are red. | I have 20. Four are red.
    a double room at that point | a double room at that point
    It's john dot smith at example dot com. | It's john.smith@example.com.
    email j doe ninety two at g mail dot co dot uk | email jdoe92@gmail.co.uk
    write to support at example dot org | write to support@example.org
    look at example dot com | look at example.com
    the dot com boom | the dot com boom
    It's Don, dot, smith, at, example, dot, com. | It's don.smith@example.com.
    It's don.smith at Example.com, or see Example.org | It's don.smith@example.com, or see Example.org
    five, five, zero, zero, zero, zero, four. | 5500004.
    pages one, four, seven, nine | pages 1, 4, 7, 9
    seven, six, five, four, three, two, one | seven, six, five, four, three, two, one
    seven nineteen. Twenty three forty, forty one | 7 19. 23 40, 41
""")

AIDED = table(f"""
    two days | 2 days | 2 days
    twenty-five days | twenty five days | twenty-five days
    a hundred and five men | a hundred and five men | a hundred and five men
    at one point two men came | at one point two men came | at one point two men came
    five dollars and five cents | five dollars and five cents | $5.05
    two thousand men in nineteen ten | two thousand men in nineteen ten | two thousand men in 1910
    two days | 3 days | two days
    twenty four | 20 4 | 24
    twenty four | 204 | 24
    two and five | 25 | two and five
    two hundred | $200 | 200
    two hundred dollars | 200 dollars | 200 dollars
    ten pounds | £10 | £10
    twelve fifty | $12.50 | $12.50
    five million pounds. | £5 million. | £5 million.
    one thousand two hundred fifty dollars and seventy five cents | $1.250.75 | $1,250.75
    a hundred and five dollars and two cents | $105.02 | $105.02
    Q three of COVID nineteen | Q3 of COVID-19 | Q3 of COVID-19
    a twenty five year old. | a 25-year-old. | a 25-year-old.
    twenty to thirty minutes | 20-30 minutes | 20-30 minutes
    the twenty second timer | the 20 second timer | the 20 second timer
    form ten forty five | form 1045 | form 1045
    it's four twenty | it's 4:20 | it's 4:20
    at three thirty p m | at 3.30 p.m. | at 3:30 p.m.
    ninety six thirty four sixty one | 9634 61 | 96 34 61
    ninety six thirty four sixty one | 96 34 34 34 34 61 61 | 96 34 61
    zero zero zero seven | 007 | 0007
    zero zero zero seven | 0 0 0 7 | 0007
    zero zero zero seven | zero zero zero seven | 0007
    {digits("4155550132")}. | (415) 555-0132. | (415) 555-0132.
    {digits("4111111111111111")} | 4111-1111-1111-1111 | 4111-1111-1111-1111
    {digits("4111111111111111")} | 41111-111-1111-1111 | 4111 1111 1111 1111
    oh double seven double oh nine double oh triple four | 07700-900-4 | 07700 900444
    mary jane at example dot com | maryjane@example.com | maryjane@example.com
    john dot smith at example dot com | john.smith at example.com | john.smith@example.com
""")


@pytest.mark.parametrize(("said", "expected"), UNAIDED)
def test_numbers_are_written_without_a_suggestion(said, expected):
    assert written(said) == expected


def test_the_manuals_examples_are_true():
    page = (Path(__file__).parents[2] / "docs/words.md").read_text("utf-8")
    rows = table(page.partition("| Said | Written |\n|---|---|\n")[2].partition("\n\n")[0])
    assert rows and [written(row[1]) for row in rows] == [row[2] for row in rows]


@pytest.mark.parametrize(("said", "suggested", "expected"), AIDED)
def test_a_suggestion_chooses_only_the_form(said, suggested, expected):
    assert written(said, suggested) == expected


def test_a_numeral_has_the_times_and_the_weakest_confidence_of_its_words():
    words = [Span("Pay", 0, 2, 0.9), Span("twenty", 3, 5, 0.8), Span("dollars.", 7, 9, 0.6)]
    for suggested in ([], [Span("$20", 0, 40, 0.1)]):
        assert write_numbers(words, suggested) == [words[0], Span("$20.", 3, 9, 0.6)]


def test_a_suggestion_counts_only_where_it_was_said():
    words = write_numbers(timed("one of them is number one"), timed("one of them is number 1"))
    assert [word.text for word in words] == ["one", "of", "them", "is", "number", "1"]


def dictate(code, rng):
    words = []
    for run in re.findall(r"((\d)\2{0,2})", code):
        said = [rng.choice(["zero", "oh"]) if run[1] == "0" and words else DIGITS[int(run[1])]] * len(run[0])
        if len(said) > 1 and rng.random() < 0.5:
            said = ["double" if len(said) == 2 else "triple", said[0]]
        words += said
    return " ".join(words)


def garble(code, rng):
    """What a verifier may make of a code: it loses, gains, loops, changes and divides digits."""
    cut = rng.randrange(len(code))
    text = rng.choice(
        [code, code[:cut] + code[cut + 1 :], code[: cut + 1] + code[cut:], code * 3, code[::-1]]
    )
    marks = ["", "", "", "", "-", " ", ", ", ".", ",", ":", "/", " $", "% ", "th ", "0"]
    return "".join(digit + rng.choice(marks[: rng.choice([4, 6, len(marks)])]) for digit in text)


def test_whatever_is_suggested_a_run_of_spoken_digits_comes_out_whole():
    rng = random.Random(0)
    for _ in range(800):
        code = "".join(rng.choices(rng.choice(["0123456789", "01", "07", "5"]), k=rng.randint(3, 20)))
        said, suggested = f"It is {dictate(code, rng)}, thanks.", f"It is {garble(code, rng)} thanks."
        result = written(said, suggested, rng.choice([0.3, 1.0]))
        match = re.fullmatch(r"It is ([\d :,-]+), thanks\.", result)
        assert match and re.sub(r"\D", "", match[1]) == code, (said, suggested, result)


def test_any_words_are_covered_once_and_in_order():
    rng = random.Random(1)
    others = (
        "a and oh double point dollars cents percent p m May of at dot com plus trillion twenty-one ... x"
    )
    vocabulary = sorted(COUNTING) + 3 * [*DIGITS, *others.split(), "hundred", "million"]
    for _ in range(1000):
        said = [word + rng.choice(["", "", "", "", "", ",", "."]) for word in rng.choices(vocabulary, k=8)]
        words = [Span(word, i, i + 1, 1.0) for i, word in enumerate(said)]
        unaided = write_numbers(words, [])
        for result in (unaided, write_numbers(words, unaided), write_numbers(words, words)):
            covered = [frame for word in result for frame in range(word.start, word.end)]
            assert covered == list(range(len(words))), (said, result)


def test_every_way_to_say_an_amount_is_written_back_as_that_amount():
    rng = random.Random(2)
    for _ in range(300):
        amount = f"${rng.randrange(2, 10 ** rng.randint(1, 9)) * 10 + 1:,}.{rng.randrange(1, 100):02}"
        assert written(spoken(amount)[0]) == amount
        assert written(rng.choice(spoken(amount)), amount) == amount


@pytest.mark.parametrize(
    ("text", "way"),
    table("""
        Q3 | q three
        2024 | twenty twenty four
        2005 | two thousand five
        $5 | five dollars
        1099 | ten ninety nine
        3.5% | three point five percent
        21st | twenty first
        1990s | nineteen nineties
        9:05 | nine oh five
        AT&T | at and t
        Boeing 747 | boeing seven hundred forty seven
        007 | zero zero seven
        O’Neil | o'neil
    """),
)
def test_the_likeliest_way_to_say_a_written_form(text, way):
    assert spoken(text)[0] == way


def test_the_ways_to_say_something_are_bounded():
    assert "seven forty seven" in spoken("747")
    assert spoken("?!") == []
    assert len(spoken("1234-" * 200 + "9" * 5000)) <= 48


def test_number_words():
    assert all(
        map(is_number_word, ["Oh,", "double", "point", "dollars.", "percent", "twenty-first", " nine"])
    )
    assert not any(map(is_number_word, ["", "and", "tone", "one-way", "7"]))


def test_a_garbled_word_becomes_a_number_only_if_one_is_near():
    assert [*map(number_word_like, ["thousandou", "twelv"])] == ["thousand", "twelve"]
    for word in ("eighte", "kyiv", "sixteenth", "thousands", "twenties"):
        assert number_word_like(word) == word
