"""The life of one POST of a recording, whatever it speaks. A protocol fills in the hooks."""

from abc import ABC, abstractmethod
from contextlib import AsyncExitStack, suppress
from typing import ClassVar, NoReturn

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from draftline.frontends.server.messages import refusal
from draftline.frontends.server.racing import race
from draftline.frontends.server.service import Service
from draftline.frontends.wire.terms import ServerError


class Posted[Received](ABC):
    """An ASGI application, because the slot and the file must last until a streamed answer has ended."""

    protocol: ClassVar[str]

    def __init__(self, service: Service) -> None:
        self.service = service

    @abstractmethod
    async def receive(self, request: Request, held: AsyncExitStack) -> Received:
        """Read the whole body. What is put in `held` lasts as long as the answer needs it."""

    @abstractmethod
    async def respond(self, received: Received, held: AsyncExitStack) -> Response: ...

    def refuse(self, error: ServerError) -> Response:
        return refusal(error)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service = self.service
        request = Request(scope, receive)
        async with AsyncExitStack() as held:
            try:
                held.enter_context(service.admit(object(), self.protocol, service.uploads))
                received = await race(self.receive(request, held), service.cut_off())
                response = await race(self.respond(received, held), _leaving(receive), service.cut_off())
            except ClientDisconnect:
                return
            except Exception as cause:
                response = self.refuse(service.explain(cause))
            if not isinstance(response, StreamingResponse):
                # The slot is free before the client has its answer, so that it can come straight back.
                await held.aclose()
            with suppress(ClientDisconnect):
                await response(scope, receive, send)


async def _leaving(receive: Receive) -> NoReturn:
    while (await receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect
