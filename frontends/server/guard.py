"""Who may talk to the server: the Host, the Origin and the token."""

import hmac
from urllib.parse import unquote, urlsplit

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from draftline.frontends.server.messages import refusal
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError, is_loopback

TOKEN_SUBPROTOCOLS = ("token", "bearer")
"""A browser cannot set a WebSocket's headers, so it offers one of these and then the token."""
OPENAI_KEY_PREFIX = "openai-insecure-api-key."
"""OpenAI's clients in a browser offer the token after this."""


class Guard:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._settings = service.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan":
                self._check(HTTPConnection(scope))
        except ServerError as error:
            await refusal(self._service.explain(error))(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _check(self, request: HTTPConnection) -> None:
        settings = self._settings
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        try:
            name, origin_host = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc.lower()
        except ValueError:
            raise ServerError("forbidden", "the Host or Origin header is malformed") from None
        # Another ASGI server may listen more widely than the settings say. A Unix socket has no port.
        address, port = request.scope.get("server") or ("", None)
        if not (settings.token or port is None or is_loopback(address)):
            raise ServerError("forbidden", "a server without a token answers only on a loopback address")
        # A site can point its own name at 127.0.0.1 to become same-origin. A token stops that as well.
        if not (settings.token or is_loopback(name) or name in settings.allowed_hosts):
            raise ServerError("forbidden", "the server does not answer under this name: see --allow-host")
        if origin is not None and origin_host != host and origin not in settings.allowed_origins:
            raise ServerError("forbidden", "pages of other sites may not connect: see --allow-origin")
        if settings.token and not _is_public(request.scope):
            expected = settings.token.encode()
            if not any(hmac.compare_digest(token.encode(), expected) for token in _tokens(request)):
                raise ServerError("unauthorized", "the token is missing or wrong")


def _is_public(scope: Scope) -> bool:
    """The page, which asks for the token itself, and the health check."""
    if scope["type"] != "http":
        return False
    path = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/"))
    return path in ("/", "/healthz") or path.startswith("/page/")


def _tokens(request: HTTPConnection) -> list[str]:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    tokens = [credentials.strip()] if scheme.lower() in TOKEN_SUBPROTOCOLS else []
    if request.scope["type"] == "websocket":
        offers = [unquote(offer) for offer in request.scope.get("subprotocols", ())]
        keys = [each.removeprefix(OPENAI_KEY_PREFIX) for each in offers if each.startswith(OPENAI_KEY_PREFIX)]
        tokens += offers[1:2] + keys[:1]
        # WeNet's clients let their user choose nothing but the URL.
        tokens.append(request.query_params.get("token", ""))
    return tokens
