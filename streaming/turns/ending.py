"""How long a pause must last to end a turn."""

from typing import NamedTuple

from draftline.streaming.languages import Language
from draftline.streaming.turns.expectation import Expectation

SHORTEST_S, UNSURE_S, LONGEST_S = 0.25, 0.8, 2.0
_FINISHED_S = 0.5
_SHORT_ANSWER_WORDS = 2


class Evidence(NamedTuple):
    """What is known at a pause."""

    text: str
    """All of the turn so far."""
    language: Language


def wait_s(evidence: Evidence, expected: Expectation | None) -> float:
    """At a `turn_patience` of 1."""
    text, language = evidence
    if not text:
        return UNSURE_S
    if expected and (met := expected.is_met(text, language)) is not None:
        return SHORTEST_S if met else LONGEST_S
    words = text.split()
    if words[-1].lower().strip(".,") in language.dangling:
        return LONGEST_S
    if len(words) <= _SHORT_ANSWER_WORDS:
        return SHORTEST_S
    return _FINISHED_S if language.sounds_finished(words[-1]) else UNSURE_S
