"""The float16 tier in which a tile is one cooperative matrix of a whole workgroup.

It is a tenth faster than fragments on large whole tiles, and much slower at an edge.
"""

from dataclasses import replace

from vkarray._dispatch.plan import Plan
from vkarray._kernels.matmul_grid import Grid
from vkarray._kernels.matmul_tiling import FRAGMENTS, Tiling
from vkarray._runtime import cooperative
from vkarray._runtime.device import context

_TILING = FRAGMENTS[0]
_THREADS = 256
# The panels in one pass through the shader's loop.
_UNROLL = 16
# The driver addresses a matrix with 32-bit offsets.
_MOST_ELEMENTS = 1 << 30


def _is_offered(plan: Plan) -> bool:
    sizes = _TILING.rows, _TILING.columns, _TILING.depth
    return any(
        shape.threads == _THREADS
        and not any(size % side for size, side in zip(sizes, shape, strict=False))
        for shape in context(plan.device).pipelines.matrix_shapes(cooperative.NV2)
    )


def _is_plain(axes: list[tuple[int, int]]) -> bool:
    """Whether two (stride, size) pairs lay out separate rows, each from a multiple of 16 bytes."""
    (unit, length), (stride, count) = sorted(axes)
    return unit == 1 and stride % 8 == 0 and length <= stride <= _MOST_ELEMENTS // count


def improved(plan: Plan, grid: Grid, tiling: Tiling) -> Grid:
    """A grid of fragments in this tier, if the device and the product allow; else unchanged."""
    product, (rows, columns) = grid.product, grid.matrix
    if replace(tiling, fragment=None) != _TILING or product.update != "=" or product.lower:
        return grid
    inner = product.inner
    whole = not (rows.size % tiling.rows or columns.size % tiling.columns)
    matrices = (
        [(rows.a, rows.size), (product.a_step, inner)],
        [(columns.b, columns.size), (product.b_step, inner)],
        [(rows.result, rows.size), (columns.result, columns.size)],
    )
    aligned = all(x.aligned for x in (product.out, *product.reads.values())) and not any(
        stride % 8 for axis in product.axes for stride in (axis.a, axis.b, axis.result)
    )
    if not (whole and aligned and all(map(_is_plain, matrices)) and _is_offered(plan)):
        return grid
    if grid.part < inner or inner % (_UNROLL * tiling.depth):
        return grid
    defines = {**grid.defines, "UNROLL": _UNROLL}
    shader = "matmul/workgroup.comp"
    return replace(grid, shader=shader, threads=_THREADS, defines=defines, per_operand={})
