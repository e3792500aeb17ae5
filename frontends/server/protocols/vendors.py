"""The paths at which clients of Deepgram and OpenAI are served."""

from collections.abc import Callable
from functools import partial

from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp
from starlette.websockets import WebSocket

from draftline.frontends.server.connection import Connection
from draftline.frontends.server.protocols.deepgram.live import Deepgram
from draftline.frontends.server.protocols.deepgram.prerecorded import Prerecorded
from draftline.frontends.server.protocols.openai.files import Transcriptions, Translations
from draftline.frontends.server.protocols.openai.models import model_routes
from draftline.frontends.server.protocols.openai.realtime import Realtime
from draftline.frontends.server.service import Service

SOCKETS: dict[str, type[Connection]] = {"/v1/listen": Deepgram, "/v1/realtime": Realtime}
UPLOADS: dict[str, Callable[[Service], ASGIApp]] = {
    "/v1/audio/transcriptions": Transcriptions,
    "/v1/audio/translations": Translations,
    "/v1/listen": Prerecorded,
}


def routes(service: Service) -> list[BaseRoute]:
    async def speak(protocol: type[Connection], socket: WebSocket) -> None:
        await protocol(service, socket).serve()

    return [
        *(WebSocketRoute(path, partial(speak, protocol)) for path, protocol in SOCKETS.items()),
        *(Route(path, protocol(service), methods=["POST"]) for path, protocol in UPLOADS.items()),
        *model_routes(service),
    ]
