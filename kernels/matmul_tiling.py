"""The tiers of tiled matrix products, and the choice of a tile for a device and a shape."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkarray._core.dtypes import FLOAT16, DType
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.plan import Plan
from vkarray._kernels.matmul_grid import Product, part_length
from vkarray._runtime import cooperative
from vkarray._runtime.cooperative import MatrixShape
from vkarray._runtime.device import context


class Panel(NamedTuple):
    """An operand's share of shared memory, in elements of `panels` in staging.glsl."""

    pitch: int
    size: int


@dataclass(frozen=True)
class Tiling:
    """A workgroup makes `rows` x `columns` results, from `depth` terms at a time.

    A thread sums `height` x `width` of them; a subgroup does so if there is a `fragment`.
    """

    rows: int
    columns: int
    depth: int
    height: int
    width: int
    stages: int  # with two, the next terms are written to shared memory while these are read
    speed: int  # about the TFLOP/s of real products, on an H100 that has enough tiles
    fragment: MatrixShape | None = None

    @property
    def threads(self) -> int:
        teams = self.rows // self.height * (self.columns // self.width)
        return teams * (self.fragment.threads if self.fragment else 1)

    def panel(self, lines: int, along_terms: bool) -> Panel:
        """Rows are padded by one run, which spreads a column over the banks."""
        if not self.fragment:
            return Panel(lines + 4, (lines + 4) * self.depth)
        length, count = (self.depth, lines) if along_terms else (lines, self.depth)
        return Panel(length // 8 + 1, (length // 8 + 1) * count)

    def shared(self, along_terms: tuple[bool, bool]) -> int:
        """The length of `panels`, through which fragments also pass their sums."""
        panels = map(self.panel, (self.rows, self.columns), along_terms)
        length = self.stages * sum(panel.size for panel in panels)
        if not self.fragment:
            return length
        subgroups = self.threads // self.fragment.threads
        return max(length, subgroups * self.fragment.rows * (self.width // 4 + 1))


# By the bytes of a sum.
REGISTERS = {
    4: (
        Tiling(128, 128, 8, 8, 16, 2, 47),
        Tiling(64, 128, 8, 8, 8, 2, 43),
        Tiling(64, 64, 16, 8, 4, 2, 37),
        Tiling(32, 32, 16, 4, 4, 2, 31),
        Tiling(16, 128, 16, 4, 4, 2, 25),
        Tiling(128, 16, 16, 4, 4, 2, 25),
        Tiling(16, 16, 16, 4, 4, 1, 10),
    ),
    8: (
        Tiling(128, 128, 8, 8, 8, 2, 21),
        Tiling(64, 64, 8, 4, 4, 2, 13),
        Tiling(32, 32, 8, 4, 4, 2, 10),
        Tiling(16, 16, 8, 4, 4, 1, 4),
    ),
    16: (Tiling(64, 64, 8, 8, 4, 2, 4), Tiling(32, 32, 8, 4, 4, 1, 3)),
}
FRAGMENTS = (
    Tiling(128, 256, 32, 64, 64, 1, 240),
    Tiling(128, 128, 32, 64, 32, 2, 180),
    Tiling(64, 64, 32, 32, 32, 2, 120),
    Tiling(32, 32, 32, 16, 16, 2, 60),
    Tiling(16, 64, 64, 16, 16, 1, 45),
    Tiling(64, 16, 64, 16, 16, 1, 45),
)
# A software driver gains little from a choice of tiles, and each costs it a compile.
_SOFTWARE = (Tiling(64, 64, 16, 4, 4, 1, 1), Tiling(32, 32, 8, 4, 4, 1, 1))
SOFTWARE_FRAGMENTS = (Tiling(32, 32, 64, 8, 8, 1, 1),)

# Vulkan does not tell how many cores a GPU has. Too high a guess costs a small one little.
_GPU_CORES, _CPU_CORES = 132, 4
# In microseconds. A panel takes at least a wait for the cache or, past its size, for memory.
_CACHE_WAIT, _MEMORY_WAIT, _DISPATCH_TIME = 0.3, 1.0, 3.0
_CACHE_BYTES = 24 << 20
_BYTES_PER_MICROSECOND = 2e6
# Starting a tile and storing it cost about as much as this many terms.
_FIXED_TERMS = 48
# The most terms that a thread adds in a row. Lavapipe 22 ends loops after 65535 iterations.
_MOST_TERMS = 32768


def is_software(plan: Plan) -> bool:
    return plan.device.kind == "cpu"


def cores(plan: Plan) -> int:
    return _CPU_CORES if is_software(plan) else _GPU_CORES


def with_fragments(plan: Plan, tilings: Iterable[Tiling]) -> Iterator[Tiling]:
    """Each tiling with the device's largest cooperative matrix that divides it, if one does."""
    offered = context(plan.device).pipelines.matrix_shapes(cooperative.KHR)
    for tiling in tilings:
        sizes = tiling.height, tiling.width, tiling.depth // 2  # a panel has two steps or more
        dividing = [
            shape
            for shape in offered
            if not any(size % side or side % 8 for size, side in zip(sizes, shape, strict=False))
        ]
        if dividing:
            yield replace(tiling, fragment=max(dividing))


def fitting(
    plan: Plan,
    tilings: Iterable[Tiling],
    itemsize: int,
    along_terms: tuple[bool, bool],
    reserved: int = 0,
) -> list[Tiling]:
    """Those within the device's limits, if each column takes `reserved` more bytes to share."""
    return [
        tiling
        for tiling in tilings
        if tiling.threads <= plan.max_threads
        and tiling.shared(along_terms) * (16 if tiling.fragment else itemsize)
        + reserved * tiling.columns
        <= plan.device.limits["maxComputeSharedMemorySize"]
    ]


def offered(plan: Plan, dtype: DType, along_terms: tuple[bool, bool]) -> list[Tiling]:
    """The tilings of the best tier that the device has for a dtype."""
    itemsize = max(dtype.itemsize, 4)
    if dtype == FLOAT16:
        tilings = SOFTWARE_FRAGMENTS if is_software(plan) else FRAGMENTS
        if found := fitting(plan, with_fragments(plan, tilings), itemsize, along_terms):
            return found
    if is_software(plan):
        return fitting(plan, _SOFTWARE, itemsize, along_terms)[:1]
    return fitting(plan, REGISTERS[itemsize], itemsize, along_terms)


def choose(
    plan: Plan, tilings: Iterable[Tiling], product: Product, rows: int, columns: int
) -> tuple[Tiling, int]:
    """The tiling, and the length of the parts of the inner axis, that should take the least time.

    Tiles run in waves over the cores, and hide one another's waits. Parts make more tiles, but
    their sums must then be added.
    """
    inner, results, itemsize = product.inner, product.out.size, product.out.dtype.itemsize
    matrices = results // (rows * columns)
    cached = matrices * (rows + columns) * inner * itemsize <= _CACHE_BYTES
    wait = _CACHE_WAIT if cached else _MEMORY_WAIT

    def options() -> Iterator[tuple[float, Tiling, int]]:
        for tiling in tilings:
            down, across = ceil_div(rows, tiling.rows), ceil_div(columns, tiling.columns)
            tiles = matrices * ((down + 1) * across // 2 if product.lower else down * across)
            products = tiling.rows * tiling.columns * tiling.depth
            panel_time = 2e-6 * products * _GPU_CORES / tiling.speed
            for wanted in (1, *(cores(plan) * waves // tiles for waves in (1, 2, 4, 8))):
                part = part_length(inner, wanted, max(tiling.depth, 64), _MOST_TERMS)
                parts = ceil_div(inner, part)
                busy = ceil_div(tiles * parts, cores(plan)) * panel_time
                time = (part + _FIXED_TERMS) / tiling.depth * math.hypot(busy, wait)
                if parts > 1:
                    moved = 2 * parts * results * max(itemsize, 4)
                    time += _DISPATCH_TIME + moved / _BYTES_PER_MICROSECOND
                yield time, tiling, part

    return min(options(), key=lambda option: option[0])[1:]
