"""The paths at which clients of Deepgram and OpenAI are served."""

from functools import partial

from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from draftline.frontends.server.connection import Connection
from draftline.frontends.server.protocols.deepgram import Deepgram
from draftline.frontends.server.protocols.openai import Transcriptions
from draftline.frontends.server.service import Service

SOCKETS: dict[str, type[Connection]] = {"/v1/listen": Deepgram}
UPLOADS = {"/v1/audio/transcriptions": Transcriptions}


def routes(service: Service) -> list[BaseRoute]:
    async def speak(protocol: type[Connection], socket: WebSocket) -> None:
        await protocol(service, socket).serve()

    return [
        *(WebSocketRoute(path, partial(speak, protocol)) for path, protocol in SOCKETS.items()),
        *(Route(path, protocol(service), methods=["POST"]) for path, protocol in UPLOADS.items()),
    ]
