"""How each language is named and written."""

import re
from dataclasses import dataclass
from functools import lru_cache

from draftline.streaming.errors import OptionError

DETECT = "auto"
"""As a `language`, it undoes one that a config or a server has set."""

_CLOSING = "\"'”’“»«)」』 "
_SENTENCE_MARKS = ".?!。？！｡؟۔।॥։።፧။។།"


@dataclass(frozen=True, slots=True)
class Language:
    code: str | None = None
    """Whisper's name for it, or `zh-Hant`. None is a language that is not known."""
    sentence_marks: str = _SENTENCE_MARKS
    abbreviations: frozenset[str] = frozenset()
    """In lower case. Their full stop ends no sentence."""
    dotted_ordinals: bool = False
    """A short number with a full stop is an ordinal, as in "am 3. Mai"."""
    dangling: frozenset[str] = frozenset()
    """Words that a speaker goes on from, whatever mark the verifier puts after them."""
    spaced: bool = True
    """Spaces part its words."""
    marks_sentences: bool = True
    """False where a sentence ends with nothing but a space."""
    tokens_per_s: float = 14.0
    """The fastest speech, in Whisper's tokens."""
    example: str = ""
    """Text to go on from, where Whisper would otherwise wander between scripts."""

    def ends_sentence(self, word: str) -> bool:
        word = word.rstrip(_CLOSING)
        stem = word.lower().removesuffix(".")
        ordinal = self.dotted_ordinals and stem.isdecimal() and len(stem) <= 2
        if word.endswith("..") or stem in self.abbreviations or ordinal:
            return False
        return word.endswith(tuple(self.sentence_marks))

    def sounds_finished(self, word: str) -> bool:
        """A speaker who pauses after this word has probably finished."""
        ended = self.ends_sentence(word) or not self.marks_sentences
        return ended and word.rstrip(_CLOSING).lower().removesuffix(".") not in self.dangling


_ABBREVIATIONS = {
    "en": "mr mrs ms dr prof",
    "de": "dr prof hr fr nr st bzw ca z.b d.h u.a",
    "es": "sr sra srta dr dra prof",
    "fr": "m mm dr pr",
    "it": "sig dott dr prof avv ing",
    "nl": "dhr mevr dr prof bijv",
    "pl": "dr prof np tzw ul",
    "pt": "sr sra dr dra prof",
    "ru": "ул проф т.е т.к",
}
_DANGLING = {
    "en": """a an the and or but because if of to for with from at by as than my your our their its uh um er
        i i'm i'll i've i'd we're we'll they're it's that's there's very into which whose""",
    "de": "und oder aber weil dass wenn der die den dem des eine einen einem von für äh ähm",
    "es": "y o pero porque que el la los las un una de del con para por en",
    "fr": "et ou mais que le la les une des de du pour dans euh",
    "it": "e o ma che il la le gli un una di del con per",
    "pt": "e ou mas porque que o a os as uma de do da com para em",
    "ru": "и а но или если в на с к для",
}
_DOTTED_ORDINALS = "bs cs da de et fi fo hr hu is lb lv nn no pl sk sl sr tr"
_UNSPACED = "bo ja km lo my th yue zh"
_UNMARKED = "lo th"
# The rarer a script was in Whisper's training, the more tokens it takes: up to one for each byte.
_TOKENS_PER_S = {
    6.0: "en",
    20.0: "ar ba be bg el fa he ja kk ko mk mn ps sd sr tg tt uk ur vi yo yue zh",
    40.0: "hi hy mr ne sa ta th yi",
    60.0: "am as bn bo gu ka km kn lo ml my pa si te",
}
_EXAMPLES = {"zh": "这是简体中文，我们开始说话。", "zh-Hant": "這是繁體中文，我們開始說話。"}


@lru_cache(maxsize=256)
def language_rules(code: str | None) -> Language:
    if code is None:
        return Language()
    spoken = spoken_code(code)
    return Language(
        code,
        # Greek asks its questions with a semicolon.
        sentence_marks=_SENTENCE_MARKS + ";\u037e" * (spoken == "el"),
        abbreviations=frozenset(_ABBREVIATIONS.get(spoken, "dr prof").split()),
        dotted_ordinals=spoken in _DOTTED_ORDINALS.split(),
        dangling=frozenset(_DANGLING.get(spoken, "").split()),
        spaced=spoken not in _UNSPACED.split(),
        marks_sentences=spoken not in _UNMARKED.split(),
        tokens_per_s=next(
            (rate for rate, codes in _TOKENS_PER_S.items() if spoken in codes.split()),
            Language().tokens_per_s,
        ),
        example=_EXAMPLES.get(code, ""),
    )


def spoken_code(code: str) -> str:
    """Without the script, which cannot be heard."""
    return code.partition("-")[0]


ENGLISH = language_rules("en")

_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8}){0,4}")
_WHISPERS_NAME = {"cmn": "zh", "fil": "tl", "in": "id", "iw": "he", "ji": "yi", "jv": "jw", "nb": "no"}
_MAX_CHARACTERS = 1000


def language_codes(tags: str | None) -> tuple[str, ...]:
    """The codes of tags parted by commas, such as `pt-BR, en`. There are none where any may be detected."""
    if tags is None:
        return ()
    if isinstance(tags, str) and len(tags) <= _MAX_CHARACTERS:
        parts = [tag.strip().lower().replace("_", "-") for tag in tags.split(",")]
        if parts in ([DETECT], [""]):
            return ()
        if all(map(_TAG.fullmatch, parts)):
            return tuple(dict.fromkeys(map(_code, parts)))
    raise OptionError(
        f"language must be a tag such as de or pt-BR, several parted by commas, or {DETECT}, "
        f"not {tags!r:.100}"
    )


def _code(tag: str) -> str:
    language, *rest = tag.split("-")
    language = _WHISPERS_NAME.get(language, language)
    traditional = language == "zh" and "hans" not in rest and {"hant", "tw", "hk", "mo"} & set(rest)
    return "zh-Hant" if traditional else language
