"""The functions of `cupyx` and `cupyx.profiler`."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike
from vkarray._api.mathematics import arithmetic, transcendental
from vkarray._api.runtime import synchronize
from vkarray._cupy.streams import Event, get_elapsed_time
from vkarray._runtime.profile_formats import duration
from vkarray._tensor.tensor import VkTensor


def scatter_max(a: VkTensor, slices: Any, value: Any) -> None:
    """`vk.maximum.at`."""
    arithmetic.maximum.at(a, slices, value)


def scatter_min(a: VkTensor, slices: Any, value: Any) -> None:
    """`vk.minimum.at`."""
    arithmetic.minimum.at(a, slices, value)


def rsqrt(x: TensorLike) -> VkTensor:
    """`1 / sqrt(x)`."""
    return 1 / transcendental.sqrt(x)


@dataclass
class BenchmarkResult:
    """The seconds of each call. `gpu_times` has one row, for the current device."""

    name: str
    cpu_times: NDArray[np.float64]
    gpu_times: NDArray[np.float64]

    def __str__(self) -> str:
        cpu, gpu = (duration(float(times.mean())) for times in (self.cpu_times, self.gpu_times))
        return f"{self.name}: CPU {cpu}, GPU {gpu} (mean of {len(self.cpu_times)} calls)"


def benchmark(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    n_repeat: int = 10000,
    *,
    name: str | None = None,
    n_warmup: int = 10,
    max_duration: float = float("inf"),
) -> BenchmarkResult:
    """Time each call on the host, and between two events on the device. See also `vk.benchmark`."""
    if n_repeat < 1:
        raise ValueError(f"benchmark: n_repeat must be at least 1, not {n_repeat}")

    def time_call() -> tuple[float, float]:
        start, end = Event(), Event()
        start.record()
        called = time.perf_counter()
        _held = func(*args, **kwargs or {})  # or it would never be computed
        end.record()
        host_seconds = time.perf_counter() - called
        synchronize()
        return host_seconds, get_elapsed_time(start, end) / 1000

    for _ in range(n_warmup):
        time_call()
    deadline, times = time.perf_counter() + max_duration, [time_call()]
    while len(times) < n_repeat and time.perf_counter() < deadline:
        times.append(time_call())
    host, device = np.array(times).T
    return BenchmarkResult(name or getattr(func, "__name__", repr(func)), host, device[None])
