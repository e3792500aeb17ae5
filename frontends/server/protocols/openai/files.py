"""OpenAI's file API, at `/v1/audio/transcriptions` and `/v1/audio/translations`."""

import asyncio
import itertools
import json
import statistics
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from string import ascii_uppercase
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from draftline.frontends.server.messages import error_body
from draftline.frontends.server.protocols.hints import sort_hints
from draftline.frontends.server.protocols.openai.form import Order, read_form, read_order
from draftline.frontends.server.protocols.openai.terms import (
    continuation,
    heard_languages,
    logprob,
    logprobs,
    usage,
)
from draftline.frontends.server.protocols.posted import Posted
from draftline.frontends.server.racing import race
from draftline.frontends.server.upload import Heard, Upload
from draftline.frontends.transcripts.formats import transcript_text
from draftline.frontends.transcripts.writers import render
from draftline.frontends.wire.events import WireSegment, wire_words
from draftline.streaming.events import Final

MAX_NOTE_CHARACTERS = 500
"""In a header. A note quotes names from the file, and clients refuse a long header."""


class Transcriptions(Posted[FormData]):
    protocol = "openai"
    options: ClassVar[dict[str, Any]] = {}

    async def receive(self, request: Request, held: AsyncExitStack) -> FormData:
        form = await read_form(request)
        held.push_async_callback(form.close)
        return form

    async def respond(self, form: FormData, held: AsyncExitStack) -> Response:
        order = await asyncio.to_thread(read_order, form)
        options = order.options | self.options
        hints = await asyncio.to_thread(sort_hints, self.service, options, order.hints)
        options["hotwords"] = hints.usable or None
        name = order.file.filename or "the file"
        upload = Upload(self.service, order.file.file, name, options, voices=order.voices)
        held.callback(upload.close)
        answer = _Answer(order, upload, options)
        if order.stream:
            # Waiting for the first final lets a bad file fail with a status of its own.
            events = self._events(answer, upload, await anext(upload, None))
            return StreamingResponse(events, 200, hints.headers, "text/event-stream")
        (finals,) = await upload.whole()
        response = await asyncio.to_thread(answer.whole, finals, self.service.recognizer.family.language)
        response.headers.update(hints.headers)
        for key, sentence in answer.notes.items():
            response.headers[f"Draftline-{key.title()}"] = quote(
                sentence[:MAX_NOTE_CHARACTERS], safe=" :,"
            ).strip()
        return response

    async def _events(self, answer: _Answer, upload: Upload, heard: Heard | None) -> AsyncIterator[str]:
        finals: list[Final] = []
        try:
            while heard:
                for event in answer.events(heard.final, finals):
                    yield _event(event)
                finals.append(heard.final)
                heard = await race(anext(upload, None), self.service.cut_off())
            yield _event({"type": "transcript.text.done", **answer.summary(finals)})
        except Exception as cause:
            yield _event(error_body(self.service.explain(cause)))


class Translations(Transcriptions):
    options: ClassVar[dict[str, Any]] = {"translate": True}


class _Answer:
    """An upload's finals, in the shape that was ordered."""

    def __init__(self, order: Order, upload: Upload, options: dict[str, Any]) -> None:
        self._order = order
        self._upload = upload
        self._options = options
        self._speakers: dict[str | None, str] = {voice.name: voice.name for voice in order.voices}

    @property
    def notes(self) -> dict[str, str]:
        notes = {"warning": self._upload.damage, "tracks": self._upload.choice}
        return {key: sentence for key, sentence in notes.items() if sentence}

    def whole(self, finals: Sequence[Final], own_language: str | None) -> Response:
        order, duration_s = self._order, self._upload.duration_s
        if order.format in ("srt", "vtt"):
            return PlainTextResponse(render(order.format, None, finals))
        if order.format == "text":
            return PlainTextResponse(transcript_text(finals) + "\n")
        body = self.summary(finals) | {"usage": usage(duration_s)}
        if order.format != "json":
            body["task"] = "translate" if self._options.get("translate") else "transcribe"
            body["duration"] = round(duration_s, 3)
            shape = self._diarized if order.format == "diarized_json" else _segment
            body["segments"] = list(itertools.starmap(shape, enumerate(finals)))
        if order.format == "verbose_json":
            expected = (self._options["language"] or own_language or "").partition(",")[0]
            body["language"] = next((each["code"] for each in heard_languages(finals)), expected)
            if order.words:
                body["words"] = wire_words(word for final in finals for word in final.words)
        return Response(msgspec.json.encode(body), media_type="application/json")

    def events(self, final: Final, earlier: Sequence[Final]) -> list[dict[str, Any]]:
        after = earlier[-1].text[-1:] if earlier else ""
        delta: dict[str, Any] = {"type": "transcript.text.delta", "delta": continuation(final.words, after)}
        # Our additions: the page shows a file's timed words as they come, and how far they have got.
        delta |= {"segment": WireSegment.of(final), "duration": self._upload.stated_s}
        if self._order.logprobs:
            delta["logprobs"] = logprobs(final.words, after)
        if self._order.format != "diarized_json":
            return [delta]
        segment = self._diarized(len(earlier), final)
        return [delta | {"segment_id": segment["id"]}, segment]

    def summary(self, finals: Sequence[Final]) -> dict[str, Any]:
        body: dict[str, Any] = {"text": transcript_text(finals), "languages": heard_languages(finals)}
        if self._order.logprobs:
            body["logprobs"] = logprobs(word for final in finals for word in final.words)
        return body | self.notes

    def _diarized(self, number: int, final: Final) -> dict[str, Any]:
        if final.speaker not in self._speakers:
            letters = (letter * count for count in itertools.count(1) for letter in ascii_uppercase)
            self._speakers[final.speaker] = next(
                each for each in letters if each not in self._speakers.values()
            )
        return {
            "type": "transcript.text.segment",
            "id": f"seg_{number}",
            "start": round(final.start, 3),
            "end": round(final.end, 3),
            "text": final.text,
            "speaker": self._speakers[final.speaker],
        }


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
