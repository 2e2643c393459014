"""`vk.benchmark`: times a function whose work is lazy and asynchronous."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vkarray._api.runtime import flush, profile, stats, synchronize
from vkarray._runtime.profile_formats import duration

__all__ = ["benchmark"]

# A GPU takes about this long to reach its full clock speed.
_WARMUP_SECONDS = 0.5
# Graphs of small tensors are compiled only after a dozen runs.
_WARMUP_CALLS, _MAX_WARMUP_SECONDS = 16, 3.0
_MEASURE_SECONDS = 0.2
_MIN_CALLS, _MAX_CALLS = 3, 1000


class Timing(NamedTuple):
    """The median seconds of one call."""

    host: float  # until the function has returned and its work is queued
    device: float  # in its kernels
    total: float  # until the device has finished
    calls: int  # how many were timed

    def __str__(self) -> str:
        return (
            f"host {duration(self.host)}, device {duration(self.device)}, "
            f"until finished {duration(self.total)} (median of {self.calls} calls)"
        )


def benchmark(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Timing:
    """Time `fn(*args, **kwargs)`. Print and return its `host`, `device` and `total` seconds.

    `timeit` would measure no work, since a result that nothing holds is never computed. This warms
    up, holds what `fn` returns, and waits for the device after each call. It calls `fn` many times.
    If `host` is near `total`, Python is the limit, and `vk.capture` may help.

    >>> timing = vk.benchmark(vk.sin, vk.ones(1000))
    sin: host ..., device ..., until finished ... (median of ... calls)
    >>> timing.device > 0
    True
    """
    if not callable(fn):
        raise TypeError(f"benchmark: takes a function and its arguments, not a {type(fn).__name__}")

    def call() -> Any:
        return fn(*args, **kwargs)

    _warm_up(call)
    host, total = zip(*(_time_call(call) for _ in _repeats()), strict=True)
    device = [_device_seconds(call) for _ in _repeats()]
    median = statistics.median
    timing = Timing(median(host), median(device), median(total), len(total))
    print(f"{getattr(fn, '__name__', type(fn).__name__)}: {timing}")
    return timing


def _time_call(call: Callable[[], Any]) -> tuple[float, float]:
    """The seconds until a call's work is queued, and until it has finished."""
    start = time.perf_counter()
    _held = call()
    flush()
    queued = time.perf_counter()
    synchronize()
    return queued - start, time.perf_counter() - start


def _device_seconds(call: Callable[[], Any]) -> float:
    with profile() as recorded:
        _held = call()
    return sum(event.seconds for event in recorded.events)


def _warm_up(call: Callable[[], Any]) -> None:
    _time_call(call)  # this one may take seconds to compile
    start, quiet_calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _MAX_WARMUP_SECONDS:
        if elapsed > _WARMUP_SECONDS and quiet_calls >= _WARMUP_CALLS:
            return
        pipelines = stats()["pipelines"]
        _time_call(call)
        quiet_calls = quiet_calls + 1 if stats()["pipelines"] == pipelines else 0


def _repeats() -> Iterator[int]:
    end = time.perf_counter() + _MEASURE_SECONDS
    for count in range(_MAX_CALLS):
        if count >= _MIN_CALLS and time.perf_counter() > end:
            return
        yield count
