"""Work that something else may end first."""

import asyncio
from collections.abc import Awaitable


async def race[T](*runners: Awaitable[T]) -> T:
    """The result or exception of the first to end, with the others cancelled. A tie goes by their order."""
    tasks = [asyncio.ensure_future(runner) for runner in runners]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
