"""Reading what clients send, and refusing a request."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse

from draftline.frontends.server.settings import MIB
from draftline.frontends.wire.terms import Code, ServerError

MAX_TEXT_CHARACTERS = MIB
_STATUS: dict[Code, int] = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "idle": 408,
    "too_large": 413,
    "internal": 500,
    "busy": 503,
    "shutdown": 503,
}
_KINDS = {int: "a whole number", bool: "true or false", str: "a string", list: "a list", dict: "an object"}


def parse_object(text: str, max_characters: int) -> dict[str, Any]:
    if len(text) > max_characters:
        raise ServerError("too_large", f"a text message may have {max_characters} characters at most")
    try:
        message = json.loads(text)
        # JSON's escapes can spell half of a surrogate pair, which is not text.
        json.dumps(message, ensure_ascii=False).encode()
    except ValueError, RecursionError:
        message = None
    if not isinstance(message, dict):
        raise ServerError("bad_message", "a text message must be a JSON object")
    return message


def field[T](message: Mapping[str, Any], name: str, default: T) -> T:
    """A value of the same type as its default, which stands in for null."""
    value = message.get(name)
    if value is None:
        return default
    if type(value) is not type(default):
        raise ServerError("bad_message", f"{name} must be {_KINDS[type(default)]}")
    return value


def whole_number(query: Mapping[str, str], name: str, default: int) -> int:
    text = query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 10):
        raise ServerError("bad_option", f"{name} must be a whole number")
    return int(text)


def flag(query: Mapping[str, str], name: str) -> bool:
    text = query.get(name, "false").lower()
    if text not in ("true", "false"):
        raise ServerError("bad_option", f"{name} must be true or false")
    return text == "true"


def error_body(error: ServerError) -> dict[str, Any]:
    """OpenAI's shape, which serves every other client as well."""
    kind = "server_error" if _STATUS.get(error.code, 400) >= 500 else "invalid_request_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def refusal(error: ServerError) -> JSONResponse:
    status = _STATUS.get(error.code, 400)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    return JSONResponse(error_body(error), status, headers)
