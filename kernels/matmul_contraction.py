"""Sums of products along one axis, which is what `matmul`, `tensordot` and `vecdot` come down to.

Where one axis of the result moves only `a` and another only `b`, the two span matrices, which are
computed in tiles. Anything thinner is computed as separate dot products.
"""

import math
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels.elementwise import Literal, assign

Update: TypeAlias = typing.Literal["=", "+=", "-="]

# Bits of `p.options` in shaders/matmul/terms.glsl.
_UPDATES = {"=": 0, "+=": 4, "-=": 8}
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
    dense: int  # in a dense array of the result's shape
    below: int  # what a step adds to row - column, if only the lower triangle is wanted


_NO_AXIS = Axis(1, 0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Grid:
    """How a shader covers one part of the inner axis."""

    shader: str
    groups: int
    part: int  # the terms in a part
    group_cost: int
    batch: list[Axis]
    matrix: tuple[Axis, ...]  # the rows and columns, if the shader makes tiles
    values: dict[str, Value]
    defines: dict[str, object]


def multiply(
    plan: Plan,
    out: Operand,
    a: Operand,
    b: Operand,
    *,
    update: Update = "=",
    conjugate_a: bool = False,
    conjugate_b: bool = False,
    lower: bool = False,
) -> None:
    """`out = a @ b`, `out += a @ b` or `out -= a @ b`, for matrices in the last two axes.

    All are Buffers of one dtype with any strides, and the batch axes broadcast to those of `out`.
    They may be views of one tensor, if `out` shares no element with the others. With `lower`,
    elements above the diagonal are neither computed nor touched.
    """
    *batch, rows, columns = out.shape
    a, b = a.broadcast_to((*batch, rows, a.shape[-1])), b.broadcast_to((*batch, *b.shape[-2:]))
    a = a.view((*out.shape, a.shape[-1]), (*a.strides[:-1], 0, a.strides[-1]))
    b = b.view((*batch, rows, columns, b.shape[-2]), (*b.strides[:-2], 0, *b.strides[:-3:-1]))
    contract(plan, out, a, b, update=update, conjugate=(conjugate_a, conjugate_b), lower=lower)


def contract(
    plan: Plan,
    out: Operand,
    a: Operand,
    b: Operand | None,
    *,
    update: Update = "=",
    conjugate: tuple[bool, bool] = (False, False),
    lower: bool = False,
) -> None:
    """Sum `a * b` along their last axis into `out`, to whose shape the rest broadcast.

    Without `b`, sum `a`. The options are those of `multiply`.
    """
    inner = a.shape[-1]
    if not out.size or (not inner and update != "="):
        return
    if not inner and not lower:
        assign(plan, out, Literal(out.dtype.type(0)))
        return
    *a_strides, a_step = a.broadcast_to((*out.shape, inner)).strides
    *b_strides, b_step = (b or a).broadcast_to((*out.shape, inner)).strides
    dense = shapes.dense_strides(out.shape)
    below = (*(0,) * (out.ndim - 2), 1, -1) if lower else (0,) * out.ndim
    every = [(*a_strides,), (*b_strides,), out.strides, dense, below]
    sizes, strides = shapes.merge_axes(out.shape, every)
    axes = [Axis(*each) for each in zip(sizes, *strides, strict=True)]
    grid = (b and _tiles(plan, a, axes)) or _dots(plan, a, axes, a_step, b_step)

    parts = ceil_div(inner, grid.part) or 1
    sums = out
    if parts > 1:
        sums = plan.temporary((parts, *out.shape), dtypes.accumulator(out.dtype))

    def result_strides(axes: Sequence[Axis]) -> tuple[int, ...]:
        return tuple(axis.result if parts == 1 else axis.dense for axis in axes)

    batch = grid.batch or [_NO_AXIS]
    values: dict[str, Value] = {
        "inner": inner,
        "part": grid.part,
        "results": out.size,
        "a_step": a_step,
        "b_step": b_step,
        "sizes": tuple(Divisor(axis.size) for axis in batch),
        "a_strides": tuple(axis.a for axis in batch),
        "b_strides": tuple(axis.b for axis in batch),
        "result_strides": result_strides(batch),
        "options": conjugate[0] | conjugate[1] << 1 | (_UPDATES[update] if parts == 1 else 0),
    }
    if grid.matrix:
        values["result_steps"] = result_strides(grid.matrix)
    if lower:
        values["below"] = tuple(axis.below for axis in (*batch, *grid.matrix))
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
            defines={**kinds, **grid.defines, "RANK": len(batch), "LOWER": lower},
            cost=groups * grid.group_cost,
        )
    if parts > 1:
        terms = sums.permute((*range(1, sums.ndim), 0))
        contract(plan, out, terms, None, update=update, lower=lower)


def _part(inner: int, wanted: int, least: int, most: int) -> int:
    """The length of each of about `wanted` parts: a multiple of `least`, and up to `most`."""
    return min(ceil_div(inner, max(wanted, 1) * least) * least, most, inner) or 1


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
    return Grid("matmul/tiles.comp", groups, part, cost, batch, (rows, columns), values, defines)


def _dots(plan: Plan, a: Operand, axes: list[Axis], a_step: int, b_step: int) -> Grid:
    inner, results = a.shape[-1], math.prod(axis.size for axis in axes)
    last = axes[-1] if axes else _NO_AXIS
    terms_are_closer = abs(a_step) < abs(last.a) or abs(b_step) < abs(last.b)
    # Otherwise neighbouring threads take neighbouring results, enough of them to fill a cache line.
    neighbours = 1 if terms_are_closer else min(ceil_pow2(results), 32)
    lanes = min(ceil_pow2(ceil_div(inner, 8) or 1), plan.threads // neighbours)
    per_group = plan.threads // lanes
    groups = ceil_div(results, per_group)
    part = _part(inner, _ENOUGH_DOT_GROUPS // groups, 32 * lanes, _MOST_DOT_TERMS * lanes)
    values: dict[str, Value] = {
        "lanes": lanes,
        "spacing": 1 if terms_are_closer else per_group,
        "blocks": Divisor(groups),
    }
    cost = per_group * (2 * part + 1) * a.dtype.itemsize
    return Grid("matmul/dots.comp", groups, part, cost, axes, (), values, {})
