"""Deepgram's prerecorded API, at `POST /v1/listen`."""

import asyncio
import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from http import HTTPStatus
from tempfile import TemporaryFile
from typing import BinaryIO

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from draftline.frontends.server.messages import error_body, flag, refusal
from draftline.frontends.server.protocols.deepgram.query import Query, parse_query, refuse_any
from draftline.frontends.server.protocols.deepgram.results import (
    Object,
    Receipt,
    Said,
    alternative,
    channel_result,
    said,
    speaker,
    transcript,
)
from draftline.frontends.server.protocols.posted import Posted
from draftline.frontends.server.upload import Upload
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.events import Final
from draftline.streaming.languages import language_rules

ANALYSES = ("summarize", "topics", "intents", "sentiment", "detect_entities")
UTTERANCE_GAP_S = 0.8
PARAGRAPH_GAP_S = 2.0
NO_URL = "this server fetches no url: send the recording's bytes as the body"


@dataclass(frozen=True, slots=True)
class _Request:
    query: Query
    file: BinaryIO
    sha256: str
    utterance_gap_s: float | None
    """None where no utterances are wanted."""
    paragraphs: bool


class Prerecorded(Posted[_Request]):
    protocol = "deepgram"

    async def receive(self, request: Request, held: AsyncExitStack) -> _Request:
        parameters = request.query_params
        kind = request.headers.get("content-type", "").lower()
        if kind.startswith("application/json") or "url" in parameters:
            raise ServerError("bad_option", NO_URL)
        if kind.startswith("multipart/"):
            raise ServerError("bad_message", "send the recording's bytes as the body, not in a form")
        refuse_any(parameters, ANALYSES)
        query = await asyncio.to_thread(parse_query, parameters, self.service, live=False)
        gap_s = _gap_s(parameters.get("utt_split")) if flag(parameters, "utterances") else None
        paragraphs = flag(parameters, "paragraphs") or flag(parameters, "smart_format")
        file, digest = held.enter_context(TemporaryFile()), hashlib.sha256()  # noqa: SIM115
        async for data in request.stream():
            digest.update(data)
            await asyncio.to_thread(file.write, data)
        await asyncio.to_thread(file.seek, 0)
        return _Request(query, file, digest.hexdigest(), gap_s, paragraphs)

    async def respond(self, request: _Request, held: AsyncExitStack) -> Response:
        query, receipt = request.query, Receipt(self.service.recognizer.family.name)
        upload = Upload(
            self.service, request.file, "the recording", query.options, query.pcm, apart=query.multichannel
        )
        held.callback(upload.close)
        heard = await upload.whole()
        metadata = receipt.metadata(request.sha256, upload.duration_s, upload.channels, upload.choice)
        metadata |= {"models": [receipt.model_uuid], "model_info": {receipt.model_uuid: receipt.model_info}}
        results = await asyncio.to_thread(_results, request, heard)
        body, status = {"metadata": metadata, "results": results}, 200
        if upload.damage:
            # What could be heard is still given.
            body, status = (
                body | _error(self.service.explain(ServerError("bad_audio", upload.damage)), 400),
                400,
            )
        headers = {"dg-request-id": receipt.request_id, **query.hints.headers}
        return await asyncio.to_thread(JSONResponse, body, status, headers)

    def refuse(self, error: ServerError) -> Response:
        plain = refusal(error)
        headers = {name: value for name, value in plain.headers.items() if name != "content-length"}
        return JSONResponse(_error(error, plain.status_code), plain.status_code, headers)


def _error(error: ServerError, status: int) -> Object:
    return {"err_code": HTTPStatus(status).phrase, "err_msg": str(error), **error_body(error)}


def _gap_s(text: str | None) -> float:
    try:
        if (gap_s := UTTERANCE_GAP_S if text is None else float(text)) >= 0:
            return gap_s
    except ValueError:
        pass
    raise ServerError("bad_option", "utt_split must be a number of seconds")


def _results(request: _Request, heard: Sequence[Sequence[Final]]) -> Object:
    channels: list[Object] = []
    utterances: list[Object] = []
    for column, finals in enumerate(heard):
        words = [each for final in finals for each in said(final.words, final.language, request.query)]
        paragraphs = {"paragraphs": _paragraphs(words)} if request.paragraphs else {}
        channels.append(channel_result(alternative(words) | paragraphs, request.query))
        if request.utterance_gap_s is not None:
            utterances += [
                {
                    "id": str(uuid.uuid4()),
                    "channel": column,
                    **_span(run),
                    **speaker(run[0].word),
                    **alternative(run),
                }
                for run in _spoken_runs(words, request.utterance_gap_s)
            ]
    if request.utterance_gap_s is None:
        return {"channels": channels}
    return {"channels": channels, "utterances": sorted(utterances, key=lambda each: each["start"])}


def _paragraphs(words: Sequence[Said]) -> Object:
    def ends_sentence(last: Said, _: Said) -> bool:
        return language_rules(last.language).ends_sentence(last.word.word)

    paragraphs, texts = [], []
    for run in _spoken_runs(words, PARAGRAPH_GAP_S):
        sentences = [{"text": transcript(each), **_span(each)} for each in _runs(run, ends_sentence)]
        who = speaker(run[0].word)
        paragraphs.append({"sentences": sentences, "num_words": len(run), **_span(run), **who})
        texts.append(f"Speaker {who['speaker']}: {transcript(run)}" if who else transcript(run))
    return {"transcript": "\n" + "\n\n".join(texts), "paragraphs": paragraphs}


def _span(words: Sequence[Said]) -> Object:
    return {"start": round(words[0].word.start, 3), "end": round(words[-1].word.end, 3)}


def _spoken_runs(words: Sequence[Said], gap_s: float) -> Iterator[Sequence[Said]]:
    """Each is one speaker's, and holds no longer pause."""
    return _runs(words, lambda a, b: b.word.start - a.word.end > gap_s or a.word.speaker != b.word.speaker)


def _runs(words: Sequence[Said], parted: Callable[[Said, Said], bool]) -> Iterator[Sequence[Said]]:
    first = 0
    for stop in range(1, len(words) + 1):
        if stop == len(words) or parted(words[stop - 1], words[stop]):
            yield words[first:stop]
            first = stop
