"""The text messages of our protocol. Each has its tag under the key `type`."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct

from draftline.frontends.wire.events import WireEvent
from draftline.frontends.wire.terms import Code, ServerError
from draftline.streaming.options import reject_unknown

Count = Annotated[int, Meta(ge=0, lt=2**48)]


class ResumePoint(Struct, omit_defaults=True):
    """Where one channel's recognition can be taken up again."""

    speaker: str | None
    """The channel's name."""
    sample: Count
    index: Count
    state: str = ""

    def __repr__(self) -> str:
        """Without the state, which can hold voice prints."""
        return f"ResumePoint({self.speaker!r}, {self.sample}, {self.index})"


class Start(Struct, tag="start", omit_defaults=True):
    sample_rate: int = 16_000
    encoding: str = "s16le"
    channels: int | list[str] = 1
    options: dict[str, Any] = {}
    """Changes to the server's `Options`, which check them."""
    resume: list[ResumePoint] = []


class Flush(Struct, tag="flush"):
    pass


class SetHotwords(Struct, tag="hotwords"):
    phrases: Any = None
    """Any value is let through, so that a bad list gets an answer and does not end the stream."""


class AddVoice(Struct, tag="voice"):
    name: str
    audio: bytes
    """Mono s16le, which JSON has as base64."""
    sample_rate: int = 16_000


class Expect(Struct, tag="expect", omit_defaults=True):
    """The arguments of `Session.expect`, which checks them."""

    what: Any = None
    count: Any = None


class KeepAlive(Struct, tag="keepalive"):
    pass


class End(Struct, tag="end"):
    pass


class Ready(Struct, tag="ready"):
    model: str
    language: str | None
    options: dict[str, Any]


class Progress(Struct, tag="progress"):
    resume: list[ResumePoint]


class Flushed(Struct, tag="flushed"):
    pass


class Answer(Struct):
    error: str | None
    """Why the request was refused. The stream goes on."""


class HotwordsAnswer(Answer, tag="hotwords"):
    pass


class VoiceAnswer(Answer, tag="voice"):
    pass


class ExpectAnswer(Answer, tag="expect"):
    pass


class Done(Struct, tag="done"):
    duration: float


class Failure(Struct, tag="error"):
    code: Code
    message: str


Request = SetHotwords | AddVoice | Expect
"""Each gets an `Answer`, in their order."""
ClientMessage = Start | Flush | Request | KeepAlive | End
ServerMessage = (
    Ready | WireEvent | Progress | Flushed | HotwordsAnswer | VoiceAnswer | ExpectAnswer | Done | Failure
)

_FROM_CLIENT = {kind.__struct_config__.tag: kind for kind in get_args(ClientMessage)}
_FROM_SERVER = {kind.__struct_config__.tag: kind for kind in get_args(ServerMessage)}
_ORIGIN = {"speaker": None, "sample": 0, "index": 0}


def encode(message: Struct | Mapping[str, Any]) -> str:
    return msgspec.json.encode(message, enc_hook=_plain).decode()


def client_message(fields: Mapping[str, Any]) -> ClientMessage:
    """What a client's JSON object says. A null stands for the default."""
    if not (kind := _FROM_CLIENT.get(str(fields.get("type")))):
        raise ServerError("bad_message", f"type must be one of {', '.join(_FROM_CLIENT)}")
    given = _given(fields)
    if kind is Start:
        reject_unknown(fields, ("type", *Start.__struct_fields__), "key")
        if isinstance(points := given.get("resume"), list):
            given["resume"] = [_ORIGIN | _given(each) if isinstance(each, dict) else each for each in points]
    try:
        message: ClientMessage = msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise ServerError("bad_message", f"{fields['type']}: {error}") from None
    return message


def server_message(text: str | bytes) -> ServerMessage | None:
    """None for a type that only a later server knows."""
    try:
        fields = msgspec.json.decode(text, type=dict[str, Any])
        kind = _FROM_SERVER.get(fields["type"])
        return msgspec.convert(fields, kind) if kind else None
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise ServerError("bad_message", f"the server does not speak Draftline's protocol: {error}") from None


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
    return value.item()


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
