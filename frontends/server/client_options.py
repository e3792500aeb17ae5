"""The options that a client may choose. None makes a stream cost many times what its slot allows for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import OptionError
from draftline.streaming.options import OPTION_NAMES, WHOLE_SEGMENT, Options, reject_unknown

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

MAX_BEAM = 10
AT_MOST = {"beam": MAX_BEAM, "nbest": MAX_BEAM, "max_segment_s": 30, "lookahead_frames": 32}
AT_LEAST = {"chunk_frames": 8, "block_frames": 16, "correction_interval_ms": 500, "preview_interval_ms": 320}
OFF = {"chunk_frames": WHOLE_SEGMENT, "block_frames": 0, "preview_interval_ms": 0}
"""Below the limit, and yet cheap."""


def with_defaults(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The operator's `diarize` only offers it: a client that has not asked takes `speaker` for a channel."""
    return {**asked, "diarize": False} if asked.get("diarize") is None else dict(asked)


def check_options(recognizer: Recognizer, asked: Mapping[str, Any]) -> Options:
    """A stream's options. The operator's own values are always allowed."""
    reject_unknown(asked, OPTION_NAMES)
    options, own = recognizer.resolve(**with_defaults(asked)), recognizer.resolve()
    if options.diarize and not recognizer.speaker_model.loaded:
        raise ServerError(
            "bad_option", "this server does not tell speakers apart: start it with --diarize to allow that"
        )
    for name in AT_MOST.keys() & asked.keys():
        if getattr(options, name) > (limit := max(AT_MOST[name], getattr(own, name))):
            raise ServerError("bad_option", f"{name} may be at most {limit} on this server")
    for name in AT_LEAST.keys() & asked.keys():
        limit = min(value for value in (AT_LEAST[name], getattr(own, name)) if value != OFF.get(name))
        if OFF.get(name) != getattr(options, name) < limit:
            raise ServerError("bad_option", f"{name} must be at least {limit} on this server")
    return options


def features(recognizer: Recognizer) -> list[str]:
    """The options that not every server lets a client turn on, where this one does."""
    # A model that knows only English accepts `translate`, and does nothing.
    names = ("diarize", "translate", "turns") if recognizer.family.languages[1:] else ("diarize", "turns")
    return [name for name in names if _allows(recognizer, name)]


def _allows(recognizer: Recognizer, name: str) -> bool:
    try:
        check_options(recognizer, {name: True})
    except OptionError, ServerError:
        return False
    return True
