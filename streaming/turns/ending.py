"""How long a pause must last to end a turn, at a `turn_patience` of 1."""

import re
from typing import NamedTuple

import numpy as np

from draftline.streaming.languages import Language
from draftline.streaming.text import join_words
from draftline.streaming.turns.expectation import Expectation, count_digits, parts

ANSWER_S = 0.3
"""After one word, or what was expected. Nothing ends sooner."""
QUESTION_S = 0.48
"""After a question, which hands the turn over, or a brief reply."""
STATEMENT_S = 0.75
"""Another sentence often follows one."""
OPEN_S = 1.2
"""After a greeting or a group of digits."""
HESITATION_S = 2.5

_BRIEF_WORDS = 3
# A last word sounds on after the frames that spell it, and one said alone is drawn out.
_SOUNDING_S, _DRAWN_OUT_S, _FILLER_S = 0.33, 0.4, 0.6
_SAME_PACE = 1.2
# Phone numbers have 10 or 11 digits, and cards 15 or 16. They are read in groups of three or more.
_PARTLY_READ = (*range(3, 10), 12)
_YEAR = re.compile(r"(19|20)\d\d")
_DIGIT_GROUP = re.compile(r"[\d-]+[.,]?")

# These take the turn far more often than they give it back. "I'm okay" is an answer.
_LEAD_IN = re.compile(
    r"so|well|oh|alright|all right|(?!.*\b(s|m|re|am|is|are|was|be|feels?|sounds?|seems?) ok)(.* )?ok(ay)?"
)
_GREETINGS = frozenset(["hi", "hello", "hey"])


class Evidence(NamedTuple):
    """What is known at a pause."""

    words: tuple[str, ...] = ()
    """All of the turn so far."""
    language: Language = Language()
    unwritten_s: float = 0.0
    """Voice after the last word. Verifiers leave out an "um"."""
    unfinished: bool = False
    """The words stop in mid-sentence."""
    hesitated_s: float = 0.0
    """The longest pause that this turn has made in mid-sentence."""


def wait_s(evidence: Evidence, expected: Expectation | None = None) -> float:
    words, language = evidence.words, evidence.language
    if not words:
        return HESITATION_S
    met = expected.is_met(join_words(words), language) if expected else None
    if met is not None:
        return ANSWER_S if met else HESITATION_S
    digits = _last_digits(words, language)
    if expected and expected.kind == "digits" and digits:
        return OPEN_S
    unwritten_s = evidence.unwritten_s - _DRAWN_OUT_S * (len(words) == 1)
    filler = np.interp(unwritten_s, (_SOUNDING_S, _FILLER_S), (STATEMENT_S, HESITATION_S), left=0)
    return max(_after_words(evidence, digits), float(filler))


def is_question(word: str) -> bool:
    return word.rstrip("\"'”’»」 ").endswith(("?", "？", "؟"))


def _after_words(evidence: Evidence, digits: str) -> float:
    words, language = evidence.words, evidence.language
    if is_question(words[-1]):
        return QUESTION_S
    clause = _last_clause(words) if language.code == "en" else ""
    if evidence.unfinished or _LEAD_IN.fullmatch(clause):
        return HESITATION_S
    if clause in _GREETINGS or (len(digits) in _PARTLY_READ and not _YEAR.fullmatch(digits)):
        return OPEN_S
    # Where words are characters, it takes about two to make one.
    length = len(words) if language.spaced else len(words) / 2
    plain = ANSWER_S if length <= 1 else QUESTION_S if length <= _BRIEF_WORDS else STATEMENT_S
    return max(plain, min(evidence.hesitated_s * _SAME_PACE, OPEN_S))


def _last_clause(words: tuple[str, ...]) -> str:
    return " ".join(parts(re.split(r"[.,?!] ", " ".join(words[-_BRIEF_WORDS:]))[-1]))


def _last_digits(words: tuple[str, ...], language: Language) -> str:
    """The digits that the words end with, if they are not an amount or a time. A spoken one is an x."""
    digits = ""
    for word in reversed(words):
        if _DIGIT_GROUP.fullmatch(word):
            digits = "".join(parts(word)) + digits
        elif word[:1].isalpha() and count_digits(parts(word), language) == len(parts(word)):
            digits = "x" * len(parts(word)) + digits
        else:
            break
    return digits
