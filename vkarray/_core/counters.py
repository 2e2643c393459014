"""Process-wide counts behind `vk.stats()`. Each device's stream counts its own commands."""

import threading

_lock = threading.Lock()
counts = {"conversions": 0, "host_fallbacks": 0, "pipelines": 0, "compiles": 0}


def count(name: str, amount: int = 1) -> None:
    with _lock:
        counts[name] += amount
