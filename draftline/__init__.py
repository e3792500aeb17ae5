"""Streaming speech recognition. Every public name is here.

Each is imported on first use, so that a network client or `--help` does not wait for torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from draftline.frontends.audio.files import read_audio as read_audio
    from draftline.frontends.cli.ray_config import build_ray_app as build_ray_app
    from draftline.frontends.client.stream import RemoteStream as RemoteStream
    from draftline.frontends.recognition.transcription import transcribe as transcribe
    from draftline.frontends.server.app import create_app as create_app
    from draftline.frontends.server.settings import Settings as Settings
    from draftline.frontends.transcripts.saved import read_transcripts as read_transcripts
    from draftline.frontends.transcripts.segments import Segment as Segment
    from draftline.frontends.transcripts.transcript import Transcript as Transcript
    from draftline.frontends.wire.terms import ServerError as ServerError
    from draftline.streaming.engine import Engine as Engine
    from draftline.streaming.errors import AudioError as AudioError
    from draftline.streaming.errors import DraftlineError as DraftlineError
    from draftline.streaming.errors import ModelError as ModelError
    from draftline.streaming.errors import OptionError as OptionError
    from draftline.streaming.events import Alternative as Alternative
    from draftline.streaming.events import Event as Event
    from draftline.streaming.events import Final as Final
    from draftline.streaming.events import Partial as Partial
    from draftline.streaming.events import SpeechStart as SpeechStart
    from draftline.streaming.events import Stats as Stats
    from draftline.streaming.events import TurnEnd as TurnEnd
    from draftline.streaming.events import Word as Word
    from draftline.streaming.options import Options as Options
    from draftline.streaming.recognizer import Recognizer as Recognizer
    from draftline.streaming.session import Session as Session

# ONNX Runtime reports usage to its maker unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_NAMES = {
    "frontends.audio.files": ["read_audio"],
    "frontends.cli.ray_config": ["build_ray_app"],
    "frontends.client.stream": ["RemoteStream"],
    "frontends.recognition.transcription": ["transcribe"],
    "frontends.server.app": ["create_app"],
    "frontends.server.settings": ["Settings"],
    "frontends.transcripts.saved": ["read_transcripts"],
    "frontends.transcripts.segments": ["Segment"],
    "frontends.transcripts.transcript": ["Transcript"],
    "frontends.wire.terms": ["ServerError"],
    "streaming.engine": ["Engine"],
    "streaming.errors": ["AudioError", "DraftlineError", "ModelError", "OptionError"],
    "streaming.events": [
        "Alternative",
        "Event",
        "Final",
        "Partial",
        "SpeechStart",
        "Stats",
        "TurnEnd",
        "Word",
    ],
    "streaming.options": ["Options"],
    "streaming.recognizer": ["Recognizer"],
    "streaming.session": ["Session"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:
    # Hidden from type checkers, which would otherwise accept any misspelled name.
    __all__ = [*_MODULES]

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'draftline' has no attribute {name!r}")
        return getattr(import_module(f"draftline.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
