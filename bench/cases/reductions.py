"""Sums, a cumulative sum, and the latency of reading a small sum back to the host."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness import Case, normal, scale_size
from bench.libraries import Library


def _sum(
    name: str, shape: tuple[int, ...], axis: Any, target: float | None = None, storage: str = "auto"
) -> Case:
    def prepare(library: Library) -> Callable[[], Any]:
        x = library.upload(normal(*shape), storage=storage)
        return lambda: library.xp.sum(x, axis=axis)

    return Case(
        f"sum {'x'.join(map(str, shape))}, {name}",
        prepare,
        target=target,
        moved_bytes=4 * math.prod(shape),
        reference=lambda: np.asarray(normal(*shape).sum(axis, np.float64)),
    )


def _cumulative_sum(power: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any]:
        x = library.upload(normal(1 << power))
        function = vars(library.xp)["cumulative_sum" if library.name == "vkarray" else "cumsum"]
        return lambda: function(x, axis=0)

    return Case(
        f"cumulative sum 2^{power}",
        prepare,
        target=0.6,
        moved_bytes=8 << power,
        reference=lambda: np.cumsum(normal(1 << power), dtype=np.float64),
    )


def _round_trip(library: Library) -> Callable[[], Any]:
    x, total = library.upload(normal(1024)), library.xp.sum
    return lambda: float(total(x + x))


def cases(small: bool) -> Iterator[Case]:
    side, images = (
        (scale_size(512, 2), (scale_size(4), 16, 56, 56)) if small else (16384, (64, 256, 56, 56))
    )
    for name, axis in [("whole", None), ("columns", 0), ("rows", 1)]:
        yield _sum(name, (side, side), axis, target=0.9)
    yield _sum("short rows", (side * side // 16, 16), axis=1)
    yield _sum("by channel, texture3d", images, (0, 2, 3), storage="texture3d")
    yield _cumulative_sum(2 * (side.bit_length() - 1))
    yield Case("float(sum(a + a)), 1024 elements", _round_trip, target=1.2, peers=("cupy",))
