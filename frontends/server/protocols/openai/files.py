"""OpenAI's file API, at `/v1/audio/transcriptions`."""

import asyncio
import json
import statistics
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from draftline.frontends.server.client_options import check_language
from draftline.frontends.server.messages import error_body, flag
from draftline.frontends.server.protocols.hints import sort_hints
from draftline.frontends.server.protocols.openai.terms import (
    continuation,
    logprob,
    logprobs,
    prompt_terms,
    usage,
)
from draftline.frontends.server.protocols.posted import Posted
from draftline.frontends.server.racing import race
from draftline.frontends.server.upload import Heard, Upload
from draftline.frontends.transcripts.formats import transcript_text
from draftline.frontends.transcripts.writers import render
from draftline.frontends.wire.events import WireSegment, wire_words
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.events import Final
from draftline.streaming.options import MAX_HOTWORDS

FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
MAX_FIELD_BYTES = 16_384


@dataclass(frozen=True, slots=True)
class _Wanted:
    form: str
    words: bool
    logprobs: bool
    language: str


class Transcriptions(Posted[FormData]):
    protocol = "openai"

    async def receive(self, request: Request, held: AsyncExitStack) -> FormData:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise ServerError("bad_message", "the request must be multipart/form-data, with a file")
        limits = {"max_files": 1, "max_fields": MAX_HOTWORDS + 100, "max_part_size": MAX_FIELD_BYTES}
        try:
            return await held.enter_async_context(request.form(**limits))
        except HTTPException as error:
            raise ServerError("bad_message", error.detail) from None

    async def respond(self, form: FormData, held: AsyncExitStack) -> Response:
        file, recognizer = form.get("file"), self.service.recognizer
        if not isinstance(file, UploadFile):
            raise ServerError("bad_message", "the request needs a file, under the name file")
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        wanted = _Wanted(
            form=fields.get("response_format", "json"),
            words="word" in _listed(form, "timestamp_granularities"),
            logprobs="logprobs" in _listed(form, "include"),
            language=recognizer.family.language or fields.get("language", ""),
        )
        if wanted.form not in FORMATS:
            raise ServerError("bad_option", f"response_format must be one of {', '.join(FORMATS)}")
        check_language(recognizer, fields.get("language"))
        check_language(recognizer, *_listed(form, "languages"))
        options: dict[str, Any] = {}
        phrases = [*_listed(form, "keywords"), *prompt_terms(fields.get("prompt", ""))]
        hints = await asyncio.to_thread(sort_hints, self.service, options, phrases)
        options["hotwords"] = hints.usable or None
        upload = Upload(self.service, file.file, file.filename or "the file", options)
        held.callback(upload.close)
        if flag(fields, "stream"):
            # Waiting for the first final lets a bad file fail with a status of its own.
            events = self._events(wanted, upload, await anext(upload, None))
            return StreamingResponse(events, 200, hints.headers, "text/event-stream")
        finals = [heard.final async for heard in upload]
        response = await asyncio.to_thread(_answer, wanted, upload, finals)
        response.headers.update(hints.headers)
        if upload.damage:
            response.headers["Draftline-Warning"] = quote(upload.damage, safe=" :,")
        return response

    async def _events(self, wanted: _Wanted, upload: Upload, heard: Heard | None) -> AsyncIterator[str]:
        finals: list[Final] = []
        try:
            while heard:
                final, before = heard.final, finals[-1].text if finals else ""
                # `segment` is our addition: the page shows a file's timed words as they come.
                delta = {"delta": continuation(before, final.text), "segment": WireSegment.of(final)}
                scores = {"logprobs": logprobs(final.words, before)} if wanted.logprobs else {}
                yield _event({"type": "transcript.text.delta", **delta, **scores})
                finals.append(final)
                heard = await race(anext(upload, None), self.service.cut_off())
            yield _event({"type": "transcript.text.done", **_summary(wanted, upload, finals)})
        except Exception as cause:
            yield _event(error_body(self.service.explain(cause)))


def _listed(form: FormData, name: str) -> list[str]:
    return [value for value in (*form.getlist(name), *form.getlist(f"{name}[]")) if isinstance(value, str)]


def _answer(wanted: _Wanted, upload: Upload, finals: Sequence[Final]) -> Response:
    if wanted.form in ("srt", "vtt"):
        return PlainTextResponse(render(wanted.form, None, finals))
    if wanted.form == "text":
        return PlainTextResponse(transcript_text(finals) + "\n")
    body = _summary(wanted, upload, finals) | {"usage": usage(upload.duration_s)}
    if wanted.form == "verbose_json":
        body |= {"task": "transcribe", "language": wanted.language, "duration": round(upload.duration_s, 3)}
        body["segments"] = [_segment(number, final) for number, final in enumerate(finals)]
        if wanted.words:
            body["words"] = wire_words(word for final in finals for word in final.words)
    return Response(msgspec.json.encode(body), media_type="application/json")


def _summary(wanted: _Wanted, upload: Upload, finals: Sequence[Final]) -> dict[str, Any]:
    body: dict[str, Any] = {"text": transcript_text(finals)}
    if wanted.logprobs:
        body["logprobs"] = logprobs(word for final in finals for word in final.words)
    if upload.damage:
        body["warning"] = upload.damage
    return body


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(msgspec.to_builtins(data))}\n\n"


def _segment(number: int, final: Final) -> dict[str, Any]:
    encoded = final.text.encode()
    return {
        "id": number,
        "seek": 0,
        "start": round(final.start, 3),
        "end": round(final.end, 3),
        "text": final.text,
        "tokens": [],
        "temperature": 0.0,
        "avg_logprob": statistics.fmean(map(logprob, final.words)),
        "compression_ratio": len(encoded) / len(zlib.compress(encoded)),
        "no_speech_prob": 0.0,
    }
