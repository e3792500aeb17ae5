"""A rough English pronunciation, in which the spellings of one sound meet: "Kwilter" and "Quilter"."""

import re
import unicodedata
from functools import lru_cache

# In order. Capitals stand for sounds that have no letter: C as in "chin", S in "shin", and T in "thin".
_RULES = (
    (r"^(?:[gkp](?=n)|p(?=s)|w(?=r))|(?<=m)b$", ""),
    (r"(?<=[aeiou])gh(?=t|$)", ""),
    (r"ph", "f"),
    (r"th", "T"),
    (r"sch|ch(?=[rl])|ck", "k"),
    (r"sh|(?<=.)[tc]i(?=[ao])", "S"),
    (r"t?ch", "C"),
    (r"qu", "kw"),
    (r"^x", "s"),
    (r"x", "ks"),
    (r"s?c(?=[eiy])|z", "s"),
    (r"[cq]", "k"),
    (r"d?g(?=[eiy])", "j"),
    (r"(?<=[^aeiou])h|h(?![aeiouy])", ""),
    (r"(?<=[aeiouy][^aeiouy])e$|(?<=[aeiouy][^aeiouysjSC])e(?=s$)|(?<=[aeiouy][^aeiouy]{2})e$", ""),
    (r"(?<=[^aeiouy])le$", "el"),
    (r"y(?![aeiou])|ee|ea|ie|ey$", "i"),
    (r"oo|ew|ue", "u"),
    (r"a[uw]|oa|o[ew]$", "o"),
    (r"[ae]i", "a"),
    (r"[eiu]r(?![aeiour])", "er"),
)
_COMPILED = [(re.compile(spelling), sound) for spelling, sound in _RULES]
_ALIKE = str.maketrans("bdgvjCm", "ptkfSSn", "aeiou")


@lru_cache(maxsize=16384)
def _word_sound(word: str) -> str:
    sound = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.casefold())))
    for spelling, replacement in _COMPILED:
        sound = spelling.sub(replacement, sound)
    return sound


def sound(text: str) -> str:
    return re.sub(r"(.)\1+", r"\1", "".join(map(_word_sound, re.split(r"[\s-]", text))))


def outline(sound: str) -> str:
    """Its consonants, with those that are easily confused as one. A hearer mistakes vowels most."""
    return sound.translate(_ALIKE)
