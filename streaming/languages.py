"""How each language is written."""

from dataclasses import dataclass

_CLOSING = "\"'”’)」"


@dataclass(frozen=True, slots=True)
class Language:
    code: str | None = None
    """Whisper's name for it. None is a language that is not known."""
    sentence_marks: str = ".?!。？！؟।"
    abbreviations: frozenset[str] = frozenset()
    """In lower case. Their full stop ends no sentence."""
    dangling: frozenset[str] = frozenset()
    """Words that a speaker goes on from, whatever mark the verifier puts after them."""
    spaced: bool = True
    """Spaces part its words."""
    tokens_per_s: float = 6.0
    """The fastest speech, in Whisper's tokens."""

    def ends_sentence(self, word: str) -> bool:
        word = word.rstrip(_CLOSING)
        if word.endswith("..") or word.lower().removesuffix(".") in self.abbreviations:
            return False
        return word.endswith(tuple(self.sentence_marks))

    def sounds_finished(self, word: str) -> bool:
        """A speaker who pauses after this word has probably finished."""
        return (
            self.ends_sentence(word) and word.rstrip(_CLOSING).lower().removesuffix(".") not in self.dangling
        )


_ENGLISH_DANGLING = """
    a an the and or but because if of to for with from at by as than my your our their its uh um er
    i i'm i'll i've i'd we're we'll they're it's that's there's very into which whose
"""
ENGLISH = Language(
    "en",
    abbreviations=frozenset(["mr", "mrs", "ms", "dr", "prof"]),
    dangling=frozenset(_ENGLISH_DANGLING.split()),
)
_KNOWN = {each.code: each for each in (ENGLISH, Language("zh", spaced=False), Language("ja", spaced=False))}


def language_rules(code: str | None) -> Language:
    return _KNOWN.get(code) or Language(code)
