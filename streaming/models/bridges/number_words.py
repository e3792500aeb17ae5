"""The words that English numbers are said with."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen")
BELOW_TWENTY = (*DIGITS, *TEENS, "nineteen")
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SCALES = {"billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
CARDINALS = frozenset((*BELOW_TWENTY, *TENS, *SCALES))
ZEROS = word_set("oh o nought")
REPEATS = {"double": 2, "triple": 3, "treble": 3, "quadruple": 4}
CURRENCIES = {"$": ("dollar", "cent"), "€": ("euro", "cent"), "£": ("pound", "pence"), "¥": ("yen", "sen")}
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_IRREGULAR |= {"nine": "ninth", "twelve": "twelfth"}
_EDGES = re.compile(r"(\W*)(.*?)(\W*)", re.DOTALL)


def ordinal(cardinal: str) -> str:
    return _IRREGULAR.get(cardinal) or re.sub("y$", "ie", cardinal) + "th"


def plural(cardinal: str) -> str:
    return re.sub("y$", "ie", cardinal) + ("es" if cardinal == "six" else "s")


ORDINALS = {ordinal(word): word for word in CARDINALS - {"zero"}}
DECADES = {plural(word): word for word in TENS}
COUNTING = CARDINALS.union(ORDINALS, DECADES)
_COMPANIONS = word_set(
    "point percent dollar dollars cent cents euro euros pound pounds pence o'clock trillion"
)
_NUMBER_WORDS = COUNTING.union(ZEROS, REPEATS, _COMPANIONS)


def edges(text: str) -> tuple[str, str, str]:
    """The punctuation before a word, the word, and the punctuation after it."""
    match = _EDGES.fullmatch(text)
    return (match[1], match[2], match[3]) if match else ("", text, "")


def is_number_word(text: str) -> bool:
    """Whether a word, in any case and with any punctuation, can be part of a number that is said aloud."""
    return _NUMBER_WORDS.issuperset(edges(text.strip())[1].lower().replace("’", "'").split("-"))
