"""Names and times as people read them."""

import re

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_NOT_TEXT = re.compile("[\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """Without line breaks, which would begin a new record, or characters that XML or UTF-8 cannot hold."""
    return _NOT_TEXT.sub("\ufffd", _BREAKS.sub(" ", text)).strip()


def speaker_name(speaker: str) -> str:
    return f"Speaker {speaker}" if speaker.isdecimal() else one_line(speaker)


def speaker_label(speaker: str | None) -> str:
    return "" if speaker is None else f"{speaker_name(speaker)}: "


def clock(seconds: float) -> str:
    minutes, second = divmod(int(max(seconds, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"
