"""Put back into words the English forms that Whisper's normaliser would not equate with their speech.

It runs spoken digits together into one word, but splits written ones at their marks and drops leading zeros.
"""

import re

from draftline.streaming.models.bridges.saying import one_by_one, spoken

_CODE = re.compile(
    r"""(?<![\w$€£¥.:/-])(?<!\d,)(?:
        (?:\+?\d{1,3}[ -])? \(\d+\)\ ?\d+(?:[ -]\d+)*  # (415) 555-0132
        | \+\d{7,} | \+?\d+(?:(?:,?\ |-)\d+){2,}       # 96, 34, 61 and 415-555-0132
        | \d{3}[ -]\d{4} | \d{3,}\ \d{3,}              # 555-0132 and 07700 900444
        | \d{3}\.\d{3}\.\d{4} | 0\d+
    )(?![\w%]|[.,:/]\d)""",
    re.VERBOSE | re.ASCII,
)
_TIME_OR_ADDRESS = re.compile(r"\b\d{1,2}:[0-5]\d\b|(?<![\w.-])[\w.-]+@[\w-]+(?:\.[\w-]+)+")
_FORM = re.compile(
    r"(?<!\S)(?:[^\s\d]*\d\S*?(?: [mb]illion)?|[\w-]+(?:\.\w\w+)+|[ap]\.m\.|[AP]M)(?=[.,!?;\"]*(?:\s|$))"
)


def in_words(text: str) -> str:
    """Codes, lists of numbers, times and e-mail addresses as they are usually said."""
    return _TIME_OR_ADDRESS.sub(lambda match: spoken(match[0])[0], _CODE.sub(_dictated, text))


def as_said_in(reference: str, hypothesis: str) -> str:
    """The hypothesis with each form in the reference's words, if those are one of the ways to say it.

    "20-30" is right for both "twenty thirty" and "twenty to thirty", so no fixed rule can serve.
    """
    written = set(_FORM.findall(reference))
    said = " " + " ".join(re.findall(r"[\w']+", reference.lower().replace("’", "'"))) + " "

    def reword(match: re.Match[str]) -> str:
        ways = [] if match[0] in written else spoken(match[0])
        ways += [re.sub(r"^one(?= (hundred|thousand|[mb]illion|dollar))", "a", way) for way in ways]
        ways += [{"a m": "am", "p m": "pm", "am": "a m", "pm": "p m"}.get(way, way) for way in ways]
        return max((way for way in ways if f" {way} " in said), key=len, default=match[0])

    return _FORM.sub(reword, _CODE.sub(_dictated, hypothesis))


def _dictated(match: re.Match[str]) -> str:
    return "plus " * match[0].startswith("+") + one_by_one(re.sub(r"\D", "", match[0]))[0]
