"""What the server and its client agree on, apart from the events themselves."""

import ipaddress
from typing import Literal

from draftline.streaming.errors import DraftlineError

DEFAULT_PORT = 10086
"""WeNet's, so that its clients find the server unchanged."""
STREAM_PATH = "/v1/stream"
TOKEN_VARIABLE = "DRAFTLINE_TOKEN"
HEARTBEAT_S = 5.0
"""Neither side of our protocol stays silent for longer. Pings would wait behind queued audio."""
NO_RESUME_POINT = ("speaker", "end")
"""The reasons of finals that give none. A change of speaker is inside a segment, which must be heard whole to
get the same labels. The end may be a shutdown's, in mid-word."""

Code = Literal[
    "bad_message",
    "bad_option",
    "bad_audio",
    "too_large",
    "unauthorized",
    "forbidden",
    "not_found",
    "busy",
    "idle",
    "shutdown",
    "internal",
    "unreachable",
]


class ServerError(DraftlineError):
    """A refusal or a failed stream. Programs read `code`; people read the message."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code: Code = code


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
