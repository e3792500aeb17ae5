"""The multipart form of OpenAI's file API."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from draftline.frontends.audio.files import read_audio
from draftline.frontends.server.messages import flag
from draftline.frontends.server.protocols.openai.terms import (
    MAX_TEXT_CHARACTERS,
    language_option,
    prompt_terms,
)
from draftline.frontends.server.settings import MIB
from draftline.frontends.server.upload import Voice
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.options import MAX_HOTWORDS, MAX_SPEAKERS, voice_name

FORMATS = ("json", "text", "srt", "vtt", "verbose_json", "diarized_json")
REFERENCES = "known_speaker_references"
MAX_FIELDS_BYTES = 16 * MIB
"""All fields but the file, which stay in memory. OpenAI allows four references of 10 s."""
REFERENCE_S = 10.0


@dataclass(frozen=True, slots=True)
class Order:
    """What a form asks for."""

    file: UploadFile
    format: str
    stream: bool
    words: bool
    logprobs: bool
    options: dict[str, Any]
    hints: list[str]
    voices: list[Voice]


class _Parser(MultiPartParser):
    _fields_bytes = 0

    def on_part_end(self) -> None:
        super().on_part_end()
        name, value = self.items[-1]
        if isinstance(value, str):
            self._fields_bytes += len(value)
            if self._fields_bytes > MAX_FIELDS_BYTES:
                raise MultiPartException(f"the fields may have {MAX_FIELDS_BYTES} bytes in all")
            if len(value) > MAX_TEXT_CHARACTERS and not name.startswith(REFERENCES):
                raise MultiPartException(f"a field may have {MAX_TEXT_CHARACTERS} characters at most")


async def read_form(request: Request) -> FormData:
    """Close it when its file has been read."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise ServerError("bad_message", "the request must be multipart/form-data, with a file")
    limits = {"max_files": 1, "max_fields": MAX_HOTWORDS + 100, "max_part_size": MAX_FIELDS_BYTES}
    try:
        return await _Parser(request.headers, request.stream(), **limits).parse()
    except MultiPartException as error:
        raise ServerError("bad_message", error.message) from None


def read_order(form: FormData) -> Order:
    """It blocks while it decodes the known speakers' recordings."""
    file = form.get("file")
    if not isinstance(file, UploadFile):
        raise ServerError("bad_message", "the request needs a file, under the name file")
    fields = {name: value for name, value in form.items() if isinstance(value, str)}
    if (name := fields.get("response_format", "json")) not in FORMATS:
        raise ServerError("bad_option", f"response_format must be one of {', '.join(FORMATS)}")
    diarize = name == "diarized_json"
    language = language_option(fields.get("language", ""), _listed(form, "languages"))
    return Order(
        file=file,
        format=name,
        stream=flag(fields, "stream"),
        words="word" in _listed(form, "timestamp_granularities"),
        logprobs="logprobs" in _listed(form, "include"),
        options={"language": language, "diarize": diarize},
        hints=[*_listed(form, "keywords"), *prompt_terms(fields.get("prompt", ""))],
        voices=_voices(form) if diarize else [],
    )


def _listed(form: FormData, name: str) -> list[str]:
    return [value for value in (*form.getlist(name), *form.getlist(f"{name}[]")) if isinstance(value, str)]


def _voices(form: FormData) -> list[Voice]:
    names, references = _listed(form, "known_speaker_names"), _listed(form, REFERENCES)
    if not len(names) == len(references) <= MAX_SPEAKERS:
        raise ServerError("bad_option", f"give one of {REFERENCES} for each name, and {MAX_SPEAKERS} at most")
    return list(map(_voice, map(voice_name, names), references, strict=True))


def _voice(name: str, url: str) -> Voice:
    head, _, data = url.partition(";base64,")
    try:
        if not head.startswith("data:"):
            raise ValueError
        file = io.BytesIO(base64.b64decode(data))
    except ValueError:
        raise ServerError("bad_option", f"each of {REFERENCES} must be a data URL in base64") from None
    file.name = f"the reference for {name}"
    return Voice(name, *read_audio(file, (0.0, REFERENCE_S)))
