"""Keep the C allocator from holding memory for each of the scheduler's threads."""

import ctypes
import platform

_M_ARENA_MAX = -8
_ARENAS = 2


def share_arenas() -> None:
    """glibc gives each thread an arena, which keeps the most that it ever held: about 70 MB of tensors.

    Arenas that exist already stay in use, so this does most before a model is loaded.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _ARENAS)
