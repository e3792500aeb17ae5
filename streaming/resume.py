"""What a stream remembers from one segment to the next, as a string that a client can carry."""

import base64
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from draftline.streaming.errors import OptionError
from draftline.streaming.options import MAX_NAME_CHARACTERS, MAX_SPEAKERS

PRINT_BYTES = 384
MAX_VOICE_S = 120.0
MAX_CANDIDATES = 3
MAX_RESUME_CHARACTERS = 32_768
MAX_RECENT = 4

Recent = tuple[tuple[Annotated[str, Meta(max_length=8)], Annotated[int, Meta(ge=1, le=100)]], ...]
"""The languages heard lately, each with its share in percent, largest first. It is empty at the start."""


class SavedVoice(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS)]
    print: Annotated[bytes, Meta(min_length=PRINT_BYTES, max_length=PRINT_BYTES)]
    """Little-endian float16."""
    seconds: Annotated[float, Meta(ge=0.01, le=MAX_VOICE_S)]
    """How much speech the print stands for."""
    spoke: bool
    """False for someone who is enrolled and has not been heard yet."""
    number: Annotated[int, Meta(ge=0, le=MAX_SPEAKERS)]
    telephone: bool

    def __repr__(self) -> str:
        return f"SavedVoice({self.name!r})"


class ResumeState(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every field has a bound, and a default that means nothing is remembered."""

    version: Literal[1]
    languages: Annotated[Recent, Meta(max_length=MAX_RECENT)] = ()
    voices: Annotated[tuple[SavedVoice, ...], Meta(max_length=MAX_SPEAKERS + MAX_CANDIDATES)] = ()


FRESH = ResumeState(version=1)


def encode_state(state: ResumeState) -> str:
    return "" if state == FRESH else base64.urlsafe_b64encode(msgspec.msgpack.encode(state)).decode()


def decode_state(text: str) -> ResumeState:
    if not isinstance(text, str) or len(text) > MAX_RESUME_CHARACTERS:
        raise OptionError(f"resume_state must be a string of at most {MAX_RESUME_CHARACTERS} characters")
    if not text:
        return FRESH
    try:
        return msgspec.msgpack.decode(base64.b64decode(text, b"-_", validate=True), type=ResumeState)
    except ValueError, msgspec.MsgspecError:
        # The cause could quote the state, which is personal.
        raise damaged_state() from None


def damaged_state() -> OptionError:
    return OptionError("resume_state is damaged, or from another version: pass a final's, unchanged")
