"""The ASGI application. It needs nothing of the server that runs it but the lifespan protocol."""

# `inspect.signature` would otherwise evaluate `Recognizer`, which is imported only for type checks.
from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from draftline.frontends.server.bodies import BodyLimits
from draftline.frontends.server.client_options import features
from draftline.frontends.server.connection import Connection
from draftline.frontends.server.exports import EXPORT_PATH, Exports
from draftline.frontends.server.guard import Guard
from draftline.frontends.server.messages import refusal
from draftline.frontends.server.page_files import PageFiles, index
from draftline.frontends.server.protocols import vendors
from draftline.frontends.server.protocols.native import Native
from draftline.frontends.server.protocols.wenet import Wenet
from draftline.frontends.server.service import Service
from draftline.frontends.server.settings import Settings
from draftline.frontends.wire.terms import STREAM_PATH, ServerError

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

SOCKETS: dict[str, type[Connection]] = {STREAM_PATH: Native, "/": Wenet}
DIRECTIONS = (
    f"no such path: open a WebSocket at {' or '.join(SOCKETS | vendors.SOCKETS)}, "
    f"or POST a recording to {' or '.join(vendors.UPLOADS)}"
)


def create_app(recognizer: Recognizer, settings: Settings | None = None) -> Starlette:
    """Its `state.service` is the `Service`. Await that one's `drain()` while the sockets are still open."""
    service = Service(recognizer, settings or Settings())
    for label in ("openai", "export", *(each.protocol for each in (SOCKETS | vendors.SOCKETS).values())):
        service.metrics.admitted.labels(label)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        await service.start()
        yield
        await service.close()

    async def speak(protocol: type[Connection], socket: WebSocket) -> None:
        await protocol(service, socket).serve()

    async def health(_: Request) -> Response:
        status = {"status": "draining" if service.draining else "ok", "token": bool(service.settings.token)}
        return JSONResponse(status, 503 if service.draining else 200)

    async def info(_: Request) -> Response:
        return JSONResponse(
            {
                "model": recognizer.family.name,
                "languages": list(recognizer.family.languages),
                "features": features(recognizer),
                "max_upload_bytes": service.settings.max_upload_bytes,
            }
        )

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def not_found(scope: Scope, receive: Receive, send: Send) -> None:
        await refusal(service.explain(ServerError("not_found", DIRECTIONS)))(scope, receive, send)

    app = Starlette(
        routes=[
            *(WebSocketRoute(path, partial(speak, protocol)) for path, protocol in SOCKETS.items()),
            *vendors.routes(service),
            Route(EXPORT_PATH, Exports(service).respond, methods=["POST"]),
            Route("/v1/info", info),
            Route("/", index),
            Route("/healthz", health),
            Route("/metrics", metrics),
            Mount("/page", PageFiles()),
        ],
        middleware=[
            Middleware(
                CORSMiddleware,
                allow_origins=service.settings.allowed_origins,
                allow_methods=["GET", "POST"],
                allow_headers=["*"],
            ),
            Middleware(Guard, service),
            Middleware(BodyLimits, service),
        ],
        lifespan=lifespan,
    )
    app.router.default = not_found
    app.state.service = service
    return app
