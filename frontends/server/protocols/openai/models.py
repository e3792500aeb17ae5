"""OpenAI's list of models, at `/v1/models`. Clients ask for it to test an address and a key."""

import time

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from draftline.frontends.server.service import Service


def model_routes(service: Service) -> list[Route]:
    name = service.recognizer.family.name
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "draftline"}

    async def every(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": [model]})

    async def one(request: Request) -> Response:
        # A request may name any model, so every name is found.
        return JSONResponse(model | {"id": request.path_params["name"] or name})

    return [Route("/v1/models", every), Route("/v1/models/{name:path}", one)]
