"""OpenAI's file API, at `/v1/audio/transcriptions`."""

import asyncio
import json
import math
import re
import statistics
import zlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from typing import Any, NoReturn
from urllib.parse import quote

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from draftline.frontends.server.client_options import check_language
from draftline.frontends.server.messages import error_body, flag, refusal
from draftline.frontends.server.racing import race
from draftline.frontends.server.service import Service
from draftline.frontends.server.upload import Upload
from draftline.frontends.transcripts.formats import segment_to_dict, transcript_text, words_to_dicts
from draftline.frontends.transcripts.writers import render
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.events import Final
from draftline.streaming.options import MAX_HOTWORD_CHARACTERS, MAX_HOTWORDS
from draftline.streaming.text import join_words

FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
MAX_FIELD_BYTES = 16_384
MAX_TERM_WORDS = 3
_SEPARATOR = re.compile(r"^[^:.\n]*:\s|[,;\n，、]|(?<![^,;.\n])[^,;.\n]*:\s")
"""Punctuation between terms, or a label such as "Speakers: "."""


class Transcriptions:
    """An ASGI application, because the slot and the file must last until a streamed answer has ended."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service = self._service
        request = Request(scope, _Body(receive, service).receive)
        limits = {"max_files": 1, "max_fields": MAX_HOTWORDS + 100, "max_part_size": MAX_FIELD_BYTES}
        async with AsyncExitStack() as held:
            try:
                held.enter_context(service.admit(object(), "openai", service.uploads))
                self._check_headers(request)
                form = await race(held.enter_async_context(request.form(**limits)), service.cut_off())
                response = await race(self._respond(form, held), _leaving(receive), service.cut_off())
            except ClientDisconnect:
                return
            except HTTPException as error:
                response = refusal(service.explain(ServerError("bad_message", error.detail)))
            except Exception as cause:
                response = refusal(service.explain(cause))
            if not isinstance(response, StreamingResponse):
                # The slot is free before the client has its answer, so that it can come straight back.
                await held.aclose()
            with suppress(ClientDisconnect):
                await response(scope, receive, send)

    def _check_headers(self, request: Request) -> None:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise ServerError("bad_message", "the request must be multipart/form-data, with a file")
        _check_size(int(request.headers.get("content-length", 0)), self._service)

    async def _respond(self, form: FormData, held: AsyncExitStack) -> Response:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise ServerError("bad_message", "the request needs a file, under the name file")
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        form_name = fields.get("response_format", "json")
        if form_name not in FORMATS:
            raise ServerError("bad_option", f"response_format must be one of {', '.join(FORMATS)}")
        check_language(self._service.recognizer, fields.get("language"))
        check_language(self._service.recognizer, *_listed(form, "languages"))
        hotwords = [*_listed(form, "keywords"), *_terms(fields.get("prompt", ""))]
        upload = Upload(self._service, file.file, file.filename or "the file", hotwords)
        held.callback(upload.close)
        if flag(fields, "stream"):
            # Waiting for the first final lets a bad file fail with a status of its own.
            events = self._events(upload, await anext(upload, None))
            return StreamingResponse(events, media_type="text/event-stream")
        finals = [final async for final in upload]
        headers = {"Draftline-Warning": quote(upload.damage, safe=" :,")} if upload.damage else None
        if form_name in ("srt", "vtt"):
            return PlainTextResponse(await asyncio.to_thread(render, form_name, None, finals), 200, headers)
        text = transcript_text(finals)
        if form_name == "text":
            return PlainTextResponse(text + "\n", 200, headers)
        body: dict[str, Any] = {"text": text, **_warning(upload)}
        if form_name == "verbose_json":
            language = self._service.recognizer.family.language or fields.get("language", "")
            body |= {"task": "transcribe", "language": language, "duration": round(upload.duration_s, 3)}
            body["segments"] = [_segment(number, final) for number, final in enumerate(finals)]
            if "word" in _listed(form, "timestamp_granularities"):
                body["words"] = words_to_dicts(word for final in finals for word in final.words)
        return JSONResponse(body, 200, headers)

    async def _events(self, upload: Upload, final: Final | None) -> AsyncIterator[str]:
        text = ""
        try:
            while final:
                delta = join_words([text[-1:], final.text])[len(text[-1:]) :]
                text += delta
                # `segment` is our addition: the page shows a file's timed words as they come.
                yield _event(
                    {"type": "transcript.text.delta", "delta": delta, "segment": segment_to_dict(final)}
                )
                final = await race(anext(upload, None), self._service.cut_off())
            yield _event({"type": "transcript.text.done", "text": text, **_warning(upload)})
        except Exception as cause:
            yield _event(error_body(self._service.explain(cause)))


class _Body:
    """A request's body, which may neither stall nor outgrow the limit."""

    def __init__(self, receive: Receive, service: Service) -> None:
        self._receive = receive
        self._service = service
        self._size = 0

    async def receive(self) -> Message:
        idle_s = self._service.settings.idle_s
        try:
            async with asyncio.timeout(idle_s):
                message = await self._receive()
        except TimeoutError:
            raise ServerError("idle", f"the upload stalled for {idle_s:g} s") from None
        self._size += len(message.get("body", b""))
        _check_size(self._size, self._service)
        return message


def _check_size(size: int, service: Service) -> None:
    if size > (limit := service.settings.max_upload_bytes):
        raise ServerError("too_large", f"an upload may have {limit} bytes at most")


async def _leaving(receive: Receive) -> NoReturn:
    while (await receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect


def _listed(form: FormData, name: str) -> list[str]:
    return [value for value in (*form.getlist(name), *form.getlist(f"{name}[]")) if isinstance(value, str)]


def _terms(prompt: str) -> list[str]:
    """The terms of a prompt that is a list of names. Prose gives none: it would boost its common words."""
    terms = [term.strip().rstrip(".") for term in _SEPARATOR.split(prompt)]
    is_list = all(
        len(term.split()) <= MAX_TERM_WORDS and len(term) <= MAX_HOTWORD_CHARACTERS for term in terms
    )
    return [term for term in terms if term] if is_list else []


def _warning(upload: Upload) -> dict[str, str]:
    return {"warning": upload.damage} if upload.damage else {}


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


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
        "avg_logprob": statistics.fmean(math.log(max(word.confidence, 1e-6)) for word in final.words),
        "compression_ratio": len(encoded) / len(zlib.compress(encoded)),
        "no_speech_prob": 0.0,
    }
