"""Compile a hotword list once for all the segments that use it, without keeping its model alive."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from weakref import WeakKeyDictionary, proxy

from draftline.streaming.models.family import Bridge


def cached_by_bridge[Key: Hashable, Result](
    build: Callable[[Bridge, Key], Result],
) -> Callable[[Bridge, Key], Result]:
    """A bridge holds its verifier, so the results go when the bridge does. They must not refer to it."""
    caches: WeakKeyDictionary[Bridge, Callable[[Key], Result]] = WeakKeyDictionary()

    def cached(bridge: Bridge, key: Key) -> Result:
        if bridge not in caches:
            caches[bridge] = lru_cache(maxsize=16)(partial(build, proxy(bridge)))
        return caches[bridge](key)

    return cached
