"""Sums of products along one axis, which is what `matmul`, `tensordot` and `vecdot` come down to.

Where one axis of the result moves only `a` and another only `b`, the two span matrices, which are
computed in tiles. Anything thinner is computed as separate dot products.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels.elementwise import Literal, assign

# With fewer workgroups than these, a large GPU idles, so the inner axis is cut into parts.
_ENOUGH_TILES = 256
_ENOUGH_DOT_GROUPS = 2048
# The most terms that a thread adds in a row. Lavapipe 22 ends loops after 65535 iterations.
_MOST_TILE_TERMS = 32768
_MOST_DOT_TERMS = 1024
# A large GPU does about this many multiplications in the time that it moves a byte.
_PRODUCTS_PER_BYTE = 8
# The most that one dispatch may cost, in bytes moved: a few tenths of a second on a small GPU.
_DISPATCH_COST = 1 << 33
_THREADS_ACROSS = 16
_DEPTH = 16


class Axis(NamedTuple):
    """An axis of the result, with its stride in each operand."""

    size: int
    a: int
    b: int
    result: int


@dataclass(frozen=True)
class Grid:
    """How a shader covers one part of the inner axis."""

    shader: str
    groups: int
    part: int  # the terms in a part
    group_cost: int
    batch: list[Axis]
    values: dict[str, Value]
    defines: dict[str, object]


def contract(
    plan: Plan, out: Operand, a: Operand, b: Operand | None, *, conjugate: bool = False
) -> None:
    """Sum `a * b` along their last axis into the dense `out`, to whose shape the rest broadcast.

    The operands have one dtype and any strides. `conjugate` applies to `a`. Without `b`, sum `a`.
    """
    inner = a.shape[-1]
    if inner == 0:
        assign(plan, out, Literal(out.dtype.type(0)))
        return
    *a_strides, a_step = a.broadcast_to((*out.shape, inner)).strides
    *b_strides, b_step = (b or a).broadcast_to((*out.shape, inner)).strides
    sizes, strides = shapes.merge_axes(out.shape, [(*a_strides,), (*b_strides,), out.strides])
    axes = [Axis(*each) for each in zip(sizes, *strides, strict=True)]
    grid = (b and _tiles(plan, a, axes)) or _dots(plan, a, axes, a_step, b_step)

    parts = ceil_div(inner, grid.part)
    sums = out if parts == 1 else plan.temporary((parts, out.size), dtypes.accumulator(out.dtype))
    batch = grid.batch or [Axis(1, 0, 0, 0)]
    values: dict[str, Value] = {
        "inner": inner,
        "part": grid.part,
        "results": out.size,
        "a_step": a_step,
        "b_step": b_step,
        "sizes": tuple(Divisor(axis.size) for axis in batch),
        "a_strides": tuple(axis.a for axis in batch),
        "b_strides": tuple(axis.b for axis in batch),
        "result_strides": tuple(axis.result for axis in batch),
        **({"conjugate": int(conjugate)} if a.dtype.kind == "c" else {}),
    }
    kinds = {"IS_LOGICAL": a.dtype.kind == "b", "IS_COMPLEX_SUM": a.dtype.kind == "c"}
    total, most = parts * grid.groups, max(1, _DISPATCH_COST // grid.group_cost)
    for first in range(0, total, most):
        groups = min(most, total - first)
        plan.launch(
            grid.shader,
            groups,
            reads={"a": a, "b": b} if b else {"a": a},
            writes={"result": sums},
            values={**values, **grid.values, "first": first},
            defines={**kinds, **grid.defines, "RANK": len(batch)},
            cost=groups * grid.group_cost,
        )
    if parts > 1:
        contract(plan, out.reshape(out.size), sums.permute((1, 0)), None)


def _part(inner: int, wanted: int, least: int, most: int) -> int:
    """The length of each of about `wanted` parts: a multiple of `least`, and up to `most`."""
    return min(ceil_div(inner, max(wanted, 1) * least) * least, most, inner)


def _tiles(plan: Plan, a: Operand, axes: list[Axis]) -> Grid | None:
    """The grid of the tiled kernel, unless its tiles would be nearly empty."""
    rows = max((axis for axis in axes if not axis.b), default=None)
    columns = max((axis for axis in axes if not axis.a and axis is not rows), default=None)
    if not rows or not columns or min(rows.size, columns.size, a.shape[-1]) <= 4:
        return None
    if rows.size * columns.size < 256:
        return None
    batch = [axis for axis in axes if axis is not rows and axis is not columns]
    matrices = math.prod(axis.size for axis in batch)
    itemsize = max(a.dtype.itemsize, 4)
    on_cpu = plan.device.kind == "cpu"

    def tiling(side: int) -> tuple[int, int, int, int]:
        height, width = plan.threads // _THREADS_ACROSS * side, _THREADS_ACROSS * side
        return height, width, ceil_div(rows.size, height), ceil_div(columns.size, width)

    # 8 x 8 sums a thread halve the reads of shared memory, but take many registers and results.
    height, width, down, across = tiling(8)
    roomy = rows.size >= height and columns.size >= width
    large = roomy and matrices * down * across >= _ENOUGH_TILES // 2
    side = 8 if large and itemsize == 4 and not on_cpu else 4
    height, width, down, across = tiling(side)
    depth = _DEPTH * 4 // side
    while (
        depth * (height + width + 8) * itemsize > plan.device.limits["maxComputeSharedMemorySize"]
    ):
        depth //= 2

    groups = matrices * down * across
    part = _part(a.shape[-1], _ENOUGH_TILES // groups, 128, _MOST_TILE_TERMS)
    values: dict[str, Value] = {
        "rows": rows.size,
        "columns": columns.size,
        "a_row": rows.a,
        "b_column": columns.b,
        "result_row": rows.result,
        "result_column": columns.result,
        "tiles_down": Divisor(down),
        "tiles_across": Divisor(across),
        "matrices": Divisor(matrices),
    }
    # A software driver takes seconds to compile the unrolled loop.
    loop = "dont_unroll" if on_cpu else "unroll"
    defines = {"ROWS": height, "COLUMNS": width, "SIDE": side, "DEPTH": depth, "DEPTH_LOOP": loop}
    # Wide types multiply at least as slowly as the square of their width suggests.
    products = part * (itemsize // 4) ** 2
    cost = height * width * (itemsize + products // _PRODUCTS_PER_BYTE)
    return Grid("matmul/tiles.comp", groups, part, cost, batch, values, defines)


def _dots(plan: Plan, a: Operand, axes: list[Axis], a_step: int, b_step: int) -> Grid:
    inner, results = a.shape[-1], math.prod(axis.size for axis in axes)
    last = axes[-1] if axes else Axis(1, 0, 0, 0)
    terms_are_closer = abs(a_step) < abs(last.a) or abs(b_step) < abs(last.b)
    # Otherwise neighbouring threads take neighbouring results, enough of them to fill a cache line.
    neighbours = 1 if terms_are_closer else min(ceil_pow2(results), 32)
    lanes = min(ceil_pow2(ceil_div(inner, 8)), plan.threads // neighbours)
    per_group = plan.threads // lanes
    groups = ceil_div(results, per_group)
    part = _part(inner, _ENOUGH_DOT_GROUPS // groups, 32 * lanes, _MOST_DOT_TERMS * lanes)
    values: dict[str, Value] = {
        "lanes": lanes,
        "spacing": 1 if terms_are_closer else per_group,
        "blocks": Divisor(groups),
    }
    cost = per_group * (2 * part + 1) * a.dtype.itemsize
    return Grid("matmul/dots.comp", groups, part, cost, axes, values, {})
