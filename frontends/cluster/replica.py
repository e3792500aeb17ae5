"""One replica: the server's own application, over its own copy of the model."""

import asyncio
import time
from dataclasses import replace

from ray import serve
from ray.serve.schema import ApplicationStatus
from starlette.types import ASGIApp

from draftline.frontends.cluster import internals
from draftline.frontends.cluster.model import Model
from draftline.frontends.server.app import create_app
from draftline.frontends.server.settings import Settings

POLL_S = 2.0


class Replica:
    def __init__(self, model: Model, settings: Settings, linger_s: float) -> None:
        internals.confine_replica()
        # Serve's proxy takes whatever a client sends, where uvicorn would make it wait.
        self._app = create_app(model.load(), replace(settings, backpressure=False))
        self._application = serve.get_replica_context().app_name
        self._linger_s = linger_s

    async def __serve_build_asgi_app__(self) -> ASGIApp:
        loop = asyncio.get_running_loop()
        internals.when_replica_is_removed(lambda: asyncio.run_coroutine_threadsafe(self._retire(), loop))
        return self._app

    async def _retire(self) -> None:
        """No new stream comes here now. Only our own client resumes, so open ones get time to end."""
        deadline = time.monotonic() + self._linger_s
        try:
            while (left_s := deadline - time.monotonic()) > 0:
                if not await asyncio.to_thread(self._others_carry_on):
                    break
                await asyncio.sleep(min(POLL_S, left_s))
        finally:
            await self._app.state.service.drain()

    def _others_carry_on(self) -> bool:
        application = serve.status().applications.get(self._application)
        return application is not None and application.status != ApplicationStatus.DELETING
