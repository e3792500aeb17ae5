"""What a Realtime client's `session.update` chooses."""

from dataclasses import dataclass, replace
from typing import Any

from draftline.frontends.server.messages import field
from draftline.frontends.server.pcm import Pcm
from draftline.frontends.server.protocols.choices import strings, turn_options
from draftline.frontends.server.protocols.openai.terms import (
    MAX_TEXT_CHARACTERS,
    language_option,
    prompt_terms,
)
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError

FORMATS = {"audio/pcm": ("s16le", 24_000), "audio/pcmu": ("mulaw", 8000), "audio/pcma": ("alaw", 8000)}
DETECTORS = ("server_vad", "semantic_vad")
COMMITTED_MODELS = ("gpt-live-transcribe", "gpt-realtime-whisper")
"""OpenAI detects no turns with these, so their clients commit without saying that they will."""
EARLY_DELAYS = ("minimal", "low")
PATIENCE = {"low": 2.0, "medium": 1.0, "auto": None, "high": 0.5}
"""For each eagerness. OpenAI's longest waits are in these proportions too."""
LOGPROBS = "item.input_audio_transcription.logprobs"
_TRANSCRIPTION_TEXTS = ("model", "language", "prompt", "delay")

Object = dict[str, Any]


@dataclass(frozen=True, slots=True)
class SessionSettings:
    """The objects are in the protocol's own shape, with only the keys that take effect."""

    format: Object
    transcription: Object
    turn_detection: Object | None
    logprobs: bool = False

    @classmethod
    def initial(cls, model: str) -> SessionSettings:
        return cls(
            _format({}), {"model": model}, None if model.startswith(COMMITTED_MODELS) else _detector({})
        )

    def updated(self, session: Object) -> SessionSettings:
        """What `session` leaves out stays as it is."""
        if field(session, "type", "transcription") != "transcription":
            raise ServerError(
                "bad_option", 'this server only transcribes: session.type must be "transcription"'
            )
        given = field(field(session, "audio", Object()), "input", Object())
        changes = _transcription(field(given, "transcription", Object()))
        kept = self.transcription
        if changes.keys() & {"language", "languages"}:
            kept = {key: value for key, value in kept.items() if key not in ("language", "languages")}
        detector = self.turn_detection
        if given.get("turn_detection") is not None:
            detector = _detector(field(given, "turn_detection", Object()))
        elif "turn_detection" in given or changes.get("model", "").startswith(COMMITTED_MODELS):
            detector = None
        return replace(
            self,
            format=_format(field(given, "format", self.format)),
            transcription=kept | changes,
            turn_detection=detector,
            logprobs=LOGPROBS in strings(session, "include") if "include" in session else self.logprobs,
        )

    @property
    def early(self) -> bool:
        """Deltas need not wait for finals."""
        return self.transcription.get("delay") in EARLY_DELAYS

    @property
    def hints(self) -> list[str]:
        return [*self.transcription.get("keywords", ()), *prompt_terms(self.transcription.get("prompt", ""))]

    def pcm(self) -> Pcm:
        encoding, rate = FORMATS[self.format["type"]]
        return Pcm(encoding, self.format.get("rate", rate))

    def options(self, service: Service) -> Object:
        """A session's options, but for its hotwords."""
        given = self.transcription
        language = language_option(given.get("language", ""), given.get("languages", ()))
        options: Object = {"partials": self.early, "language": language, "turns": False}
        if detector := self.turn_detection:
            options["turn_patience"] = PATIENCE[detector.get("eagerness", "auto")]
            options |= turn_options(service, detector.get("silence_duration_ms", 0))
        return options

    def described(self) -> Object:
        given = {"format": self.format, "transcription": self.transcription, "noise_reduction": None}
        return {
            "type": "transcription",
            "object": "realtime.transcription_session",
            "audio": {"input": {**given, "turn_detection": self.turn_detection}},
            "include": [LOGPROBS] if self.logprobs else None,
        }


def _format(given: Object) -> Object:
    kind = field(given, "type", "audio/pcm")
    if kind not in FORMATS:
        raise ServerError("bad_option", f"format.type must be one of {', '.join(FORMATS)}")
    return (
        {"type": kind, "rate": field(given, "rate", FORMATS[kind][1])}
        if kind == "audio/pcm"
        else {"type": kind}
    )


def _transcription(given: Object) -> Object:
    texts = {key: field(given, key, "") for key in _TRANSCRIPTION_TEXTS if key in given}
    if any(len(text) > MAX_TEXT_CHARACTERS for text in texts.values()):
        raise ServerError("bad_option", f"a setting may have {MAX_TEXT_CHARACTERS} characters at most")
    return texts | {key: strings(given, key) for key in ("keywords", "languages") if key in given}


def _detector(given: Object) -> Object:
    detector: Object = {"type": field(given, "type", "server_vad")}
    if detector["type"] not in DETECTORS:
        raise ServerError("bad_option", f"turn_detection.type must be one of {', '.join(DETECTORS)}")
    if detector["type"] == "semantic_vad":
        detector["eagerness"] = field(given, "eagerness", "auto")
        if detector["eagerness"] not in PATIENCE:
            raise ServerError("bad_option", f"eagerness must be one of {', '.join(PATIENCE)}")
    elif given.get("silence_duration_ms") is not None:
        detector["silence_duration_ms"] = field(given, "silence_duration_ms", 0)
    return detector
