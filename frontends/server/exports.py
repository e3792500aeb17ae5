"""A JSON transcript in another format, so that the page's downloads are the commands' own."""

import asyncio
import io
import zipfile
from collections.abc import Sequence

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from draftline.frontends.server.messages import refusal
from draftline.frontends.server.service import Service, Slots
from draftline.frontends.server.settings import MIB
from draftline.frontends.transcripts.saved import parse_transcripts
from draftline.frontends.transcripts.transcript import Transcript, to_bytes
from draftline.frontends.transcripts.writers import WRITERS
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.options import reject_unknown

EXPORT_PATH = "/v1/transcripts"
MAX_TRANSCRIPT_BYTES = 16 * MIB
MAX_CHARACTERS = 1_500_000
"""Each limit is a day of speech or so."""
MAX_EXPORTS = 2
MAX_RECORDINGS = 1000


class Exports:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._slots = Slots("conversions", MAX_EXPORTS)

    async def respond(self, request: Request) -> Response:
        try:
            with self._service.admit(object(), "export", self._slots):
                form = request.query_params.get("format", "text")
                reject_unknown([form], WRITERS, "format")
                return await asyncio.to_thread(_convert, await _read(request), form)
        except ClientDisconnect:
            raise
        except Exception as cause:
            return refusal(self._service.explain(cause))


async def _read(request: Request) -> bytearray:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_TRANSCRIPT_BYTES:
            raise ServerError("too_large", f"a transcript may have {MAX_TRANSCRIPT_BYTES} bytes at most")
    return body


def _convert(body: bytearray, form: str) -> Response:
    try:
        transcripts = parse_transcripts(body.decode("utf-8-sig"), "the request", MAX_CHARACTERS)
    except UnicodeDecodeError:
        raise ServerError("bad_message", "the request must be JSON in UTF-8") from None
    if len(transcripts) > MAX_RECORDINGS:
        raise ServerError("too_large", f"a request may have {MAX_RECORDINGS} recordings at most")
    writer = WRITERS[form]
    if len(transcripts) == 1 or writer.holds_several:
        content, media_type, suffix = to_bytes(transcripts, form), writer.media_type, writer.suffix
    else:
        content, media_type, suffix = _zipped(transcripts, form), "application/zip", ".zip"
    headers = {"Content-Disposition": f'attachment; filename="transcript{suffix}"'}
    return Response(content, headers=headers, media_type=media_type)


def _zipped(transcripts: Sequence[Transcript], form: str) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number, transcript in enumerate(transcripts, 1):
            archive.writestr(f"recording-{number}{WRITERS[form].suffix}", to_bytes([transcript], form))
    return file.getvalue()
