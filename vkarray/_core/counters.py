"""Process-wide counts behind `vk.stats()`. Each device's stream counts its own commands."""

from vkarray._core.concurrency import new_lock

_lock = new_lock()
counts = {"conversions": 0, "host_fallbacks": 0, "pipelines": 0, "compiles": 0}


def count(name: str, amount: int = 1) -> None:
    with _lock:
        counts[name] += amount
