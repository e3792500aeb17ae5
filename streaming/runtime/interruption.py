"""Where a scheduler may hold a thread, to run more urgent work in its place."""

from collections.abc import Callable
from contextvars import ContextVar

give_way: ContextVar[Callable[[], None]] = ContextVar("give_way", default=lambda: None)
"""Called before each model call, and before each tile within one."""
