"""Caches of bounded size. They are plain dicts, in which Python looks up quickest."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def remember(cache: dict[K, V], key: K, value: V, capacity: int) -> V:
    """Add an entry, after dropping the oldest few if the cache is full. Returns `value`.

    This takes no lock, since a finalizer that struck under it might wait for a device.
    """
    if len(cache) >= capacity:
        for old in list(cache)[: capacity // 64 + 1]:  # several, since listing them takes long
            cache.pop(old, None)
    cache[key] = value
    return value
