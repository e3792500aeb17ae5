"""Messages on their way to one client."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from msgspec import Struct

MAX_MESSAGES = 256

Message = Struct | dict[str, Any]


class Outbox:
    """A queue in which a message replaces any unsent one with the same key. Nothing else is ever dropped."""

    def __init__(self) -> None:
        self._messages: OrderedDict[Hashable, Message] = OrderedDict()
        self._changed = asyncio.Event()
        self.closed = False

    def put(self, message: Message, key: Hashable | None = None) -> None:
        if not self.closed:
            self._messages.pop(key, None)
            self._messages[object() if key is None else key] = message
            self._changed.set()

    def close(self) -> None:
        self.closed = True
        self._changed.set()

    async def get(self) -> Message | None:
        """The next message, or None once it is closed and empty."""
        while not (self._messages or self.closed):
            self._changed.clear()
            await self._changed.wait()
        self._changed.set()
        return self._messages.popitem(last=False)[1] if self._messages else None

    async def wait_for_room(self) -> None:
        while len(self._messages) >= MAX_MESSAGES:
            self._changed.clear()
            await self._changed.wait()
