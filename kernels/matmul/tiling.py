"""The tile sizes for GEMM, and the cost model that chooses a tiling and a split of K.

There are two kernels: coopmat, for float16 on cooperative matrices (tensor cores), and SIMT, for
any dtype with ordinary multiply-adds. A *K tile* is the slice of an operand along K that is in
shared memory at one time. Split-K cuts K into ranges that separate workgroups sum.

A *texture product* is a batched product on textures. A texel holds the same element of four
matrices of the batch, its four *channels*, and a workgroup multiplies all four.

Sizes may be symbolic, so that one plan serves many sizes. Branching on one adds a *guard*: a
condition that later calls must meet to reuse the plan.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.symbolic import fixed, unguarded
from vkarray._core.dtypes import FLOAT16, DType
from vkarray._core.shapes import ceil_div
from vkarray._kernels.matmul import registers
from vkarray._kernels.matmul.grid import ChannelStrides, Product, split_length
from vkarray._runtime import cooperative
from vkarray._runtime.cooperative import MatrixShape
from vkarray._runtime.device import context


class SmemLayout(NamedTuple):
    """The layout of one operand's K tile, in elements of `smem` in shared_memory.glsl.

    An element is a vector of eight float16 values for coopmat, and one accumulator for SIMT.
    """

    pitch: int  # the distance between rows
    size: int


@dataclass(frozen=True)
class Tiling:
    """A workgroup computes `tile_m` x `tile_n` results, and steps through K by `tile_k`.

    Each thread accumulates `subtile_m` x `subtile_n` of them, or each subgroup does if `fragment`
    is set. A texture product has four such sets of threads, one for each channel.
    """

    tile_m: int
    tile_n: int
    tile_k: int
    subtile_m: int
    subtile_n: int
    stages: int  # 2 is double buffering: the next K tile is stored while this one is read
    tflops: int  # approximate speed for real dtypes, on an H100 with enough tiles to fill it
    fragment: MatrixShape | None = None  # the cooperative matrix shape, or None for SIMT
    # For `a` and `b`: 4 if each channel has its own K tile, or 1 if the channels share one.
    channel_counts: tuple[int, int] = (1, 1)
    padding: int = 4  # of each row of a SIMT K tile, in values
    fetch_first: bool = False  # selects a main loop in mainloop.glsl, which needs two stages

    @property
    def channels(self) -> int:
        return max(self.channel_counts)

    @property
    def outputs_per_workgroup(self) -> int:
        return self.channels * self.tile_m * self.tile_n

    @property
    def threads(self) -> int:
        subtiles = self.outputs_per_workgroup // (self.subtile_m * self.subtile_n)
        return subtiles * (self.fragment.threads if self.fragment else 1)

    @property
    def _prefetched(self) -> int:
        """The elements of the next K tiles that one thread holds."""
        a_channels, b_channels = self.channel_counts
        return (self.tile_m * a_channels + self.tile_n * b_channels) * self.tile_k // self.threads

    def pipelined_registers(self, itemsize: int) -> int:
        """The estimated registers per thread with PIPELINED, which mainloop.glsl describes.

        A thread holds its sums, two steps of operands, and what it prefetched. In unrolled code,
        drivers also load early and keep many addresses, which takes about as much again.
        """
        sums, sides = self.subtile_m * self.subtile_n, self.subtile_m + self.subtile_n
        if self.fragment:  # a register holds two float16 values
            per_subgroup = sums + sides * self.fragment.depth
            return 2 * (per_subgroup // self.fragment.threads + self._prefetched // 2) + 1
        # What is prefetched counts twice, because each element may have an address of its own.
        return 2 * (sums + 2 * sides + 2 * self._prefetched) * itemsize // 4

    def registers(self, itemsize: int) -> int:
        """The fewest with which the tiling is worth using. Only SIMT does without PIPELINED."""
        if self.fragment:
            return self.pipelined_registers(itemsize)
        sums, sides = self.subtile_m * self.subtile_n, self.subtile_m + self.subtile_n
        # What is prefetched counts three times, because each load also needs an address.
        return (sums + sides + 3 * self._prefetched) * itemsize // 4 + _INDEX_REGISTERS

    def smem_layout(self, mn_size: int, k_major: bool) -> SmemLayout:
        """The layout of a K tile with `mn_size` rows of `a`, or that many columns of `b`.

        `k_major` says that the operand is contiguous along K. To avoid bank conflicts, each row is
        padded by 16 bytes or more.
        """
        if not self.fragment:
            return SmemLayout(mn_size + self.padding, (mn_size + self.padding) * self.tile_k)
        row_length, rows = (self.tile_k, mn_size) if k_major else (mn_size, self.tile_k)
        return SmemLayout(row_length // 8 + 1, (row_length // 8 + 1) * rows)

    def smem_size(self, k_major: tuple[bool, bool]) -> int:
        """The length of `smem`. The coopmat and texture epilogues reuse it for their results."""
        a, b = map(self.smem_layout, (self.tile_m, self.tile_n), k_major)
        mainloop_size = self.stages * (
            a.size * self.channel_counts[0] + b.size * self.channel_counts[1]
        )
        if not self.fragment:
            # The texture epilogue exchanges four rows of each thread at a time.
            epilogue_size = self.channels * 4 * self.tile_m // self.subtile_m * (self.tile_n + 8)
            return max(mainloop_size, epilogue_size) if self.channels > 1 else mainloop_size
        # The coopmat epilogue takes one row of float32 fragments from each subgroup.
        subgroups = self.threads // self.fragment.threads
        return max(mainloop_size, subgroups * self.fragment.rows * (self.subtile_n // 4 + 1))


class ProblemSize(NamedTuple):
    """The problem size of a batched GEMM."""

    matrices: int
    rows: int
    columns: int
    k_size: int
    itemsize: int  # of an operand's element, in bytes
    lower_triangle: bool = False  # only the lower triangle of the result is computed


class Choice(NamedTuple):
    """A result of the cost model."""

    time: int  # in nanoseconds
    tiling_index: int
    k_per_split: int


# In all tables the columns are: tile_m, tile_n, tile_k, subtile_m, subtile_n, stages, tflops.
# This one is keyed by the accumulator's size in bytes.
SIMT_TILINGS = {
    4: (
        Tiling(128, 128, 8, 8, 16, 2, 47),
        Tiling(64, 128, 8, 8, 8, 2, 43),
        Tiling(64, 64, 16, 8, 4, 2, 37),
        Tiling(32, 32, 16, 4, 4, 2, 28),
        Tiling(16, 128, 16, 4, 4, 2, 25),
        Tiling(128, 16, 16, 4, 4, 2, 25),
        Tiling(16, 128, 32, 4, 4, 1, 24),
        Tiling(128, 16, 32, 4, 4, 1, 24),
        Tiling(16, 16, 16, 4, 4, 1, 10),
    ),
    8: (
        Tiling(64, 128, 8, 8, 8, 2, 23, padding=2, fetch_first=True),
        Tiling(64, 64, 8, 8, 4, 2, 20, padding=2, fetch_first=True),
        Tiling(64, 64, 8, 4, 4, 2, 13),
        Tiling(32, 32, 8, 4, 4, 2, 10),
        Tiling(16, 16, 8, 4, 4, 1, 4),
    ),
    16: (Tiling(64, 64, 8, 8, 4, 2, 4), Tiling(32, 32, 8, 4, 4, 1, 3)),
}
COOPMAT_TILINGS = (
    Tiling(128, 256, 32, 64, 64, 1, 310),
    Tiling(64, 128, 64, 32, 32, 1, 200),
    Tiling(64, 64, 64, 32, 32, 1, 175),
    Tiling(32, 32, 32, 16, 16, 1, 60),
    Tiling(16, 64, 128, 16, 16, 1, 55),
    Tiling(64, 16, 128, 16, 16, 1, 55),
    Tiling(64, 16, 32, 16, 16, 1, 35),
    Tiling(16, 16, 32, 16, 16, 1, 25),
)
# Two of its workgroups share a core, and hide each other's barriers. It spills on AMD's RDNA 3,
# whose subgroups have 64 threads.
NARROW_SUBGROUP_TILINGS = (Tiling(128, 128, 64, 64, 64, 1, 350),)
# The next three tables are added on some devices. Their speeds are guesses.
COMPACT_SIMT_TILINGS = (Tiling(128, 128, 8, 8, 8, 2, 43),)  # for scarce registers
# With scarce registers, a subgroup holds only one or two fragments. Two stages make the addresses
# of a fragment's elements vary, so that a driver cannot keep them all in registers.
COMPACT_COOPMAT_TILINGS = (
    Tiling(64, 64, 32, 16, 16, 1, 100),
    Tiling(16, 64, 64, 8, 16, 1, 50),
    Tiling(32, 64, 32, 8, 8, 2, 45),
    Tiling(32, 32, 32, 8, 8, 2, 40),
    Tiling(16, 16, 32, 8, 16, 1, 25),
    Tiling(16, 16, 32, 8, 8, 2, 20),
)
# With subgroups of 64, the largest tiling has too many threads for a core's registers.
WIDE_SUBGROUP_TILINGS = (Tiling(128, 64, 32, 64, 32, 1, 240),)
# For texture products, keyed by `Tiling.channel_counts`.
TEXTURE_SIMT_TILINGS = {
    (4, 4): (
        Tiling(64, 64, 8, 8, 8, 2, 32),
        Tiling(32, 32, 8, 8, 4, 2, 24),
        Tiling(16, 16, 16, 4, 4, 1, 18),
    ),
    (4, 1): (Tiling(32, 64, 8, 8, 8, 2, 38), Tiling(16, 16, 16, 4, 4, 1, 20)),
    (1, 4): (Tiling(64, 32, 8, 8, 8, 2, 38), Tiling(16, 16, 16, 4, 4, 1, 20)),
}
TEXTURE_COOPMAT_TILINGS = {
    (4, 4): (
        Tiling(64, 64, 32, 64, 32, 1, 80),
        Tiling(32, 32, 32, 16, 32, 1, 50),
        Tiling(16, 16, 32, 16, 16, 1, 28),
    ),
    (4, 1): (
        Tiling(32, 128, 32, 32, 64, 1, 150),
        Tiling(16, 64, 32, 16, 32, 1, 110),
        Tiling(16, 16, 32, 16, 16, 1, 50),
    ),
    (1, 4): (
        Tiling(128, 32, 32, 64, 32, 1, 150),
        Tiling(64, 16, 32, 32, 16, 1, 110),
        Tiling(16, 16, 32, 16, 16, 1, 50),
    ),
}
# A software driver gets few tilings: it gains little from a choice, and each costs a compile.
_SOFTWARE_SIMT_TILINGS = (Tiling(64, 64, 16, 4, 4, 1, 1), Tiling(32, 32, 8, 4, 4, 1, 1))
SOFTWARE_COOPMAT_TILINGS = (Tiling(32, 32, 64, 8, 8, 1, 1),)

# The cores of the H100, on which `tflops` was measured.
CALIBRATION_CORES = 132
# What the SIMT shader needs for its indices and loop state, without PIPELINED.
_INDEX_REGISTERS = 24
# In microseconds. Each K tile waits at least for the cache, or for memory if the operands are
# larger than `_CACHE_BYTES`.
_CACHE_LATENCY, _MEMORY_LATENCY, _DISPATCH_TIME = 0.3, 1.0, 3.0
_CACHE_BYTES = 24 << 20
_BYTES_PER_NANOSECOND = 2000  # memory bandwidth
# Starting a tile and storing its results cost about as much as this many more elements of K.
_TILE_OVERHEAD_K = 48
# Lavapipe 22 ends loops after 65535 iterations, so a longer K is always split.
_MAX_K_PER_THREAD = 32768


def is_software(plan: Plan) -> bool:
    return plan.device.kind == "cpu"


def with_fragments(plan: Plan, tilings: Iterable[Tiling]) -> Iterator[Tiling]:
    """Give each tiling the device's largest fragment shape that divides it, or else drop it."""
    supported = context(plan.device).pipelines.matrix_shapes(cooperative.KHR)
    for tiling in tilings:
        # A K tile must be at least two fragments deep, and a fragment's sides multiples of 8.
        sizes = tiling.subtile_m, tiling.subtile_n, tiling.tile_k // 2
        dividing = [
            shape
            for shape in supported
            if not any(size % side or side % 8 for size, side in zip(sizes, shape, strict=False))
        ]
        if dividing:
            yield replace(tiling, fragment=max(dividing))


def extra_coopmat_tilings(plan: Plan) -> tuple[Tiling, ...]:
    """Tilings that replace those for which this device has too few registers."""
    if registers.are_scarce(plan):
        return COMPACT_COOPMAT_TILINGS
    return WIDE_SUBGROUP_TILINGS if plan.subgroup >= 64 else ()


def within_limits(
    plan: Plan,
    tilings: Iterable[Tiling],
    itemsize: int,
    k_major: tuple[bool, bool],
    extra_bytes_per_column: int = 0,
) -> list[Tiling]:
    """The tilings that fit the device. `itemsize` is the accumulator's size in bytes.

    `extra_bytes_per_column` is shared memory that the shader needs besides `smem`. An element of
    `smem` has 16 bytes for coopmat.
    """
    return [
        tiling
        for tiling in tilings
        if tiling.threads <= plan.max_threads
        and tiling.smem_size(k_major) * (16 if tiling.fragment else itemsize)
        + extra_bytes_per_column * tiling.tile_n
        <= plan.shared_bytes
    ]


def candidates(
    plan: Plan, dtype: DType, k_major: tuple[bool, bool], channels: ChannelStrides | None = None
) -> list[Tiling]:
    """The tilings to choose from: coopmat ones if the dtype and device allow, else SIMT ones."""
    itemsize = max(dtype.itemsize, 4)  # of the accumulator
    narrow = NARROW_SUBGROUP_TILINGS if plan.subgroup < 64 else ()
    coopmat: Iterable[Tiling] = narrow + COOPMAT_TILINGS + extra_coopmat_tilings(plan)
    simt: Iterable[Tiling] = SIMT_TILINGS[itemsize]
    if channels:
        channel_counts = 4 if channels.a else 1, 4 if channels.b else 1
        coopmat = (
            replace(x, channel_counts=channel_counts)
            for x in TEXTURE_COOPMAT_TILINGS[channel_counts]
        )
        simt = (
            replace(x, channel_counts=channel_counts) for x in TEXTURE_SIMT_TILINGS[channel_counts]
        )
    elif is_software(plan):
        coopmat = SOFTWARE_COOPMAT_TILINGS
        simt = within_limits(plan, _SOFTWARE_SIMT_TILINGS, itemsize, k_major)[:1]
    elif registers.are_scarce(plan):
        simt = (*COMPACT_SIMT_TILINGS, *simt)
    coopmat_tilings = with_fragments(plan, coopmat if dtype == FLOAT16 else ())
    return registers.select(
        plan,
        within_limits(plan, coopmat_tilings, itemsize, k_major),
        within_limits(plan, simt, itemsize, k_major),
        itemsize,
    )


def copy_time(x: Operand) -> int:
    """The estimated time to copy `x`, in nanoseconds."""
    return round(1000 * _DISPATCH_TIME) + 2 * x.size * x.dtype.itemsize // _BYTES_PER_NANOSECOND


def _k_per_split(tiling: Tiling, k_size: int, splits: int) -> int:
    if tiling.channels > 1:
        return k_size  # No split-K: K is a side of a texture, so it is never very long.
    return split_length(k_size, splits, max(tiling.tile_k, 64), _MAX_K_PER_THREAD)


def _estimate_times(cores: int, tiling: Tiling, sizes: ProblemSize) -> Iterator[tuple[float, int]]:
    """Yield (estimated microseconds, requested splits) for each split-K count worth trying.

    Tiles run in waves over the cores, and hide each other's memory latency. Split-K makes more
    tiles, but needs a second launch to add the partial sums.
    """
    matrices, rows, columns, k_size, itemsize, lower_triangle = sizes
    fits_in_cache = matrices * (rows + columns) * k_size * itemsize <= _CACHE_BYTES
    latency = _CACHE_LATENCY if fits_in_cache else _MEMORY_LATENCY
    tiles_m, tiles_n = ceil_div(rows, tiling.tile_m), ceil_div(columns, tiling.tile_n)
    tiles = matrices * ((tiles_m + 1) * tiles_n // 2 if lower_triangle else tiles_m * tiles_n)
    # One K tile on one core. A multiply-add is 2 flops, and a TFLOPS is 1e6 flops per microsecond.
    k_tile_time = (
        2e-6 * tiling.outputs_per_workgroup * tiling.tile_k * CALIBRATION_CORES / tiling.tflops
    )
    for requested_splits in (1, *(cores * waves // tiles for waves in (1, 2, 3, 4, 5, 6, 8))):
        k_per_split = _k_per_split(tiling, k_size, requested_splits)
        splits = ceil_div(k_size, k_per_split)
        compute_time = ceil_div(tiles * splits, cores) * k_tile_time
        # Arithmetic overlaps the wait for memory, so hypot serves as a smooth maximum of the two.
        time = (
            ceil_div(k_per_split, tiling.tile_k) + _TILE_OVERHEAD_K / tiling.tile_k
        ) * math.hypot(compute_time, latency)
        if splits > 1:
            bytes_moved = 2 * splits * matrices * rows * columns * max(itemsize, 4)
            time += _DISPATCH_TIME + bytes_moved / (1000 * _BYTES_PER_NANOSECOND)
        yield time, requested_splits


def _size_class(size: int) -> int:
    """`size` rounded up to five significant bits."""
    shift = size.bit_length() - 5
    return size if shift <= 0 else -(-size >> shift) << shift


@functools.lru_cache(maxsize=256)
def _make_search(
    cores: int, tilings: tuple[Tiling, ...], itemsize: int, lower_triangle: bool
) -> Callable[[int, int, int, int], tuple[int, int, int]]:
    """Make the search for the best tiling. It is slow, so similar sizes share a cached result.

    The search returns the fields of a `Choice`.
    """

    @functools.lru_cache(maxsize=1024)
    def best(matrices: int, rows: int, columns: int, k_size: int) -> tuple[float, int, int]:
        sizes = ProblemSize(matrices, rows, columns, k_size, itemsize, lower_triangle)
        return min(
            (time, tiling_index, splits)
            for tiling_index, tiling in enumerate(tilings)
            for time, splits in _estimate_times(cores, tiling, sizes)
        )

    @unguarded(low=0)  # runs at each launch on the actual sizes, so its branches add no guards
    def search(matrices: int, rows: int, columns: int, k_size: int) -> tuple[int, int, int]:
        time, tiling_index, splits = best(*map(_size_class, (matrices, rows, columns, k_size)))
        return round(1000 * time), tiling_index, _k_per_split(tilings[tiling_index], k_size, splits)

    return search


def estimate_fastest(plan: Plan, tilings: Sequence[Tiling], sizes: ProblemSize) -> Choice:
    search = _make_search(plan.cores, tuple(tilings), sizes.itemsize, sizes.lower_triangle)
    return Choice(*search(sizes.matrices, sizes.rows, sizes.columns, sizes.k_size))


def choose(
    plan: Plan, tilings: Sequence[Tiling], product: Product, rows: int, columns: int
) -> tuple[Tiling, int]:
    """The tiling and the split-K length with the lowest estimated time."""
    matrices, itemsize = product.out.size // (rows * columns), product.out.dtype.itemsize
    sizes = ProblemSize(matrices, rows, columns, product.k_size, itemsize, product.lower)
    choice = estimate_fastest(plan, tilings, sizes)
    # The tiling selects the shader, so `fixed` makes its index a plain int, with a guard.
    return tilings[fixed(choice.tiling_index)], choice.k_per_split
