"""Whether a drafter can spell a language."""

import unicodedata
from collections.abc import Mapping

from draftline.streaming.errors import ModelError

# Whisper's languages that are not written in Latin letters, by the start of their letters' Unicode names.
_SCRIPTS = {
    "ARABIC": "ar fa ps sd ur",
    "ARMENIAN": "hy",
    "BENGALI": "as bn",
    "CJK": "yue zh",
    "CYRILLIC": "ba be bg kk mk mn ru tg tt uk",
    "DEVANAGARI": "hi mr ne sa",
    "ETHIOPIC": "am",
    "GEORGIAN": "ka",
    "GREEK": "el",
    "GUJARATI": "gu",
    "GURMUKHI": "pa",
    "HANGUL": "ko",
    "HEBREW": "he yi",
    "HIRAGANA": "ja",
    "KANNADA": "kn",
    "KHMER": "km",
    "LAO": "lo",
    "MALAYALAM": "ml",
    "MYANMAR": "my",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
    "TIBETAN": "bo",
}
_FEWEST_LETTERS = 12
_COMMONEST_IN_ENGLISH = "etaoinshr"
_ENGLISH_WORDS = ("▁the", "▁and", "▁that", "▁with")


def check_alphabet(drafter: str, alphabet: Mapping[str, int], language: str) -> None:
    scripts = tuple(name for name, languages in _SCRIPTS.items() if language in languages.split())
    scripts = ("CYRILLIC", "LATIN") if language == "sr" else scripts or ("LATIN",)
    letters = sum(len(text) == 1 and unicodedata.name(text, "").startswith(scripts) for text in alphabet)
    if letters < _FEWEST_LETTERS or (language != "en" and _is_english(alphabet)):
        raise ModelError(
            f"the drafter {drafter} cannot spell the language {language!r}: "
            "name a wav2vec2 CTC model trained on it with --drafter, and its two-letter code with --language"
        )


def _is_english(alphabet: Mapping[str, int]) -> bool:
    """A checkpoint does not name its language, but its vocabulary was counted from its training text.

    English subwords include English words, and letters that are not in alphabetical order are by frequency.
    """
    labels = [text.lower() for text in sorted(alphabet, key=alphabet.__getitem__)]
    letters = [text for text in labels if len(text) == 1 and text.isalpha()]
    commonest = letters[: len(_COMMONEST_IN_ENGLISH)]
    is_like_english = set(commonest) == set(_COMMONEST_IN_ENGLISH) or set(labels).issuperset(_ENGLISH_WORDS)
    return is_like_english and "".join(letters).isascii()
