"""The tiles of a convolution that runs as a matrix product, and the choice among them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.plan import Plan
from vkarray._kernels.conv2d_packing import Filters
from vkarray._runtime import cooperative
from vkarray._runtime.cooperative import MatrixShape
from vkarray._runtime.device import context


@dataclass(frozen=True)
class Tiling:
    """A workgroup sums `rows` pixels by `columns` outputs, `depth` terms at a time.

    A thread sums `height` by `width` of them; a subgroup does so if there is a `fragment`.
    """

    rows: int
    columns: int
    depth: int
    height: int
    width: int
    stages: int  # with two, the next terms are written to shared memory while these are read
    speed: int  # about its TFLOP/s, on an H100 that has enough tiles
    slide: int = 1  # the columns of a window that share what is gathered; tile.glsl says how
    fragment: MatrixShape | None = None

    @property
    def threads(self) -> int:
        teams = self.rows // self.height * (self.columns // self.width)
        return teams * (self.fragment.threads if self.fragment else 1)

    @property
    def piece(self) -> int:
        """The outputs that pass through shared memory together, at the end: half or more."""
        return min(self.width, 32)

    def share(self, chunk: int) -> int:
        """The quads that a thread gathers for a pixel: few, so it has several pixels for each."""
        quads = self.depth // self.slide // 4
        return min(
            max(chunk // 4, 2 if self.fragment else 1), quads, quads * self.rows // self.threads
        )

    @property
    def defines(self) -> dict[str, int]:
        """Sizes in shared memory count runs: of eight float16 values, or else of four sums."""
        m, n, k, team = self.fragment or (1, 1, 1, 1)
        if self.fragment:  # A run of padding spreads a column over the banks.
            x_pitch, weight_pitch = self.depth // self.slide // 8 + 1, self.columns // 8 + 1
            x_size, passing = self.rows * x_pitch, self.threads // team * m * (self.piece // 4 + 1)
        else:
            x_pitch, weight_pitch = self.rows, self.columns // 4
            x_size, passing = self.depth // 4 * x_pitch, 0
        stage = x_size + self.depth * weight_pitch
        return {
            "ROWS": self.rows,
            "COLUMNS": self.columns,
            "DEPTH": self.depth,
            "HEIGHT": self.height,
            "WIDTH": self.width,
            "SLIDE": self.slide,
            "STAGES": self.stages,
            "FRAGMENTS": self.fragment is not None,
            "M": m,
            "N": n,
            "K": k,
            "PIECE": self.piece,
            "COUNT": self.piece // 4 * m // team,  # the quads that a thread stores for a pixel
            "X_PITCH": x_pitch,
            "WEIGHT_PITCH": weight_pitch,
            "WEIGHT_START": x_size,
            "STAGE_SIZE": stage,
            "SHARED": max(self.stages * stage, passing),
        }

    def takes(self, shape: MatrixShape) -> bool:
        """Whether these fragments divide it, and leave each thread whole runs to load and store."""
        sides = zip((self.height, self.piece, self.depth // self.slide), shape, strict=False)
        return (
            not any(size % side or side % 8 for size, side in sides)
            and shape.rows <= shape.threads <= shape.rows * self.piece // 4
            and 8 * replace(self, fragment=shape).threads <= self.rows * self.depth // self.slide
        )

    def counts(self, filters: Filters, pixels: int) -> tuple[int, int, int]:
        """The tiles across a group's outputs, the groups, and the tiles down the pixels."""
        across = ceil_div(filters.group_outputs, self.columns)
        return across, filters.groups, ceil_div(pixels, self.rows - self.slide + 1)


# By the bytes of a sum.
REGISTERS = {
    4: (
        Tiling(128, 128, 16, 8, 8, 2, 38),
        Tiling(128, 64, 16, 8, 8, 2, 35),
        Tiling(64, 64, 16, 4, 8, 2, 28),
        Tiling(128, 16, 16, 4, 4, 1, 18),
        Tiling(32, 32, 32, 2, 4, 1, 15),
    ),
    8: (Tiling(64, 64, 8, 4, 8, 2, 12), Tiling(32, 32, 16, 2, 4, 1, 6)),
}
FRAGMENTS = (
    Tiling(128, 128, 32, 64, 32, 2, 160),
    Tiling(128, 64, 32, 32, 64, 2, 130),
    Tiling(64, 64, 64, 32, 32, 2, 100),
    Tiling(128, 32, 32, 32, 32, 2, 70),
    Tiling(32, 32, 64, 16, 16, 1, 45),
)
# For windows of three columns that move by one.
SLIDING = (Tiling(256, 64, 48, 64, 64, 1, 190, 3), Tiling(128, 128, 48, 64, 64, 1, 220, 3))

# Vulkan does not tell how many cores a GPU has. Too high a guess costs a small one little.
_CORES = 132
# In microseconds. A panel takes at least a wait for the cache.
_WAIT, _DISPATCH_TIME = 0.4, 3.0
_BYTES_PER_MICROSECOND = 2e6
# Starting a tile and storing it cost about as much as this many terms.
_FIXED_TERMS = 96
# The most terms that a thread adds in a row. Lavapipe 22 ends loops after 65535 iterations.
_MOST_TERMS = 32768


def _with_fragments(plan: Plan, tilings: Iterable[Tiling]) -> Iterator[Tiling]:
    shapes = context(plan.device).pipelines.matrix_shapes(cooperative.KHR)
    for tiling in tilings:
        if fragment := max(filter(tiling.takes, shapes), default=None):
            yield replace(tiling, fragment=fragment)


def offered(plan: Plan, sums: DType, *, halves: bool, sliding: bool) -> list[Tiling]:
    """The tilings within the device's limits: on its matrix units if both operands are `halves`."""

    def fitting(tilings: Iterable[Tiling]) -> list[Tiling]:
        runs = plan.device.limits["maxComputeSharedMemorySize"] // (4 * sums.itemsize)
        return [t for t in tilings if t.threads <= plan.max_threads and t.defines["SHARED"] <= runs]

    fragments = _with_fragments(plan, FRAGMENTS + (SLIDING if sliding else ())) if halves else ()
    return fitting(fragments) or fitting(REGISTERS[sums.itemsize])


def choose(tilings: list[Tiling], filters: Filters, pixels: int, padded: int) -> tuple[Tiling, int]:
    """The tiling, and the length of the parts of the sum, that should take the least time.

    Tiles run in waves over the cores, and hide one another's waits. Parts make more tiles, but
    their sums must then be added.
    """

    def options() -> Iterator[tuple[float, Tiling, int]]:
        for tiling in tilings:
            tiles = math.prod(tiling.counts(filters, padded if tiling.slide > 1 else pixels))
            panels = ceil_div(filters.terms, tiling.depth)
            panel_time = 2e-6 * tiling.rows * tiling.columns * tiling.depth * _CORES / tiling.speed
            for wanted in (1, *(_CORES * waves // tiles for waves in (1, 2, 3, 4))):
                part = tiling.depth * min(
                    ceil_div(panels, max(wanted, 1)), _MOST_TERMS // tiling.depth
                )
                parts = ceil_div(filters.terms, part)
                busy = ceil_div(tiles * parts, _CORES) * panel_time
                time = (part + _FIXED_TERMS) / tiling.depth * math.hypot(busy, _WAIT)
                if parts > 1:
                    moved = 8 * parts * pixels * filters.outputs
                    time += _DISPATCH_TIME + moved / _BYTES_PER_MICROSECOND
                yield time, tiling, part

    return min(options(), key=lambda option: option[0])[1:]
