"""Recursive blocked Cholesky factorisation.

It factors the left half of the columns, updates the right half, and factors that. Nearly all of the
arithmetic is in the updates, which are matrix products. A small matrix is a single panel, and
several such matrices share a workgroup.
"""

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Apply, Literal, Position, apply, assign
from vkarray._kernels.linalg.stacks import (
    as_stack,
    check_square,
    column_major,
    split_range,
    submatrix,
)
from vkarray._kernels.matmul import registers
from vkarray._kernels.matmul.contraction import multiply
from vkarray._runtime.device_errors import DeviceError
from vkarray._runtime.vendors import data_bytes_per_thread
from vkarray._tensor.tensor import VkTensor

_INDEFINITE = DeviceError(
    np.linalg.LinAlgError,
    "cholesky: Matrix is not positive definite (leading minor {bound} of matrix {value})",
)
# The widest panel.
_MAX_COLUMNS = 64
# The workgroup size. Larger workgroups would be too few to use every core.
_THREADS = 128


def _result(x: VkTensor, *, upper: bool = False) -> Result:
    check_square("cholesky", x)
    return Result(x.shape, x.dtype)


cholesky = define("vkarray::cholesky", result=_result)


@cholesky.kernel("buffer", planned=True)
def _cholesky(plan: Plan, out: Operand, x: Operand, *, upper: bool = False) -> None:
    x, out = as_stack(plan, x, x.shape[:-2]), as_stack(plan, out, x.shape[:-2])
    work = out.mT  # the result's memory serves as scratch until the last step
    if upper:  # for a Hermitian x, the upper factor is the transposed lower factor of x.mT
        x, out = x.mT, out.mT
    matrices, n, _ = x.shape
    # Equilibrate: scale rows and columns by powers of two, to bring the diagonal near 1.
    diagonal = x.view((matrices, n, 1), (x.strides[0], x.strides[1] + x.strides[2], 0))
    source = "linalg/equilibrate.glsl"
    assign(plan, work, Apply("equilibrate_hermitian", source, (x, diagonal, diagonal.mT), x.dtype))

    factor = column_major(plan, matrices, n, n, x.dtype)
    _factor(plan, work, factor, range(n))

    # The position is each element's row minus its column.
    on_or_below = apply(
        plan, "greater_equal", Position((0, 1, -1), dtypes.INT32), Literal(np.int32(0))
    )
    unscaled = Apply("unscale_factor", source, (factor, diagonal), x.dtype)
    assign(plan, out, apply(plan, "where", on_or_below, unscaled, Literal(x.dtype.type(0))))


def _factor(plan: Plan, work: Operand, factor: Operand, columns: range) -> None:
    """Compute `columns` of `factor`. `work` must have the updates from all earlier columns."""
    n = work.shape[1]
    if len(columns) <= _panel_width(plan, work):
        rows = range(columns.start, n)
        _panel(
            plan, submatrix(work, rows, columns), submatrix(factor, rows, columns), columns.start
        )
        return
    left, right = split_range(columns)
    rows = range(right.start, n)
    _factor(plan, work, factor, left)
    multiply(
        plan,
        submatrix(work, rows, right),
        submatrix(factor, rows, left),
        submatrix(factor, right, left).mT,
        update="-=",
        conjugate_b=True,
        lower=True,
    )
    _factor(plan, work, factor, right)


def _panel_width(plan: Plan, x: Operand) -> int:
    # A software driver has few registers, and compiles long rows slowly.
    limit = 16 if plan.device.kind == "cpu" else _MAX_COLUMNS
    # A thread keeps one row in registers and little else, so it may take twice the usual share.
    return min(limit, 2 * data_bytes_per_thread(plan.registers) // x.dtype.itemsize)


def _panel(plan: Plan, work: Operand, factor: Operand, first_column: int) -> None:
    """Factor one panel, which starts at `first_column` of the matrix."""
    matrices, rows, columns = work.shape
    width, group_size, tiles = _panel_width(plan, work), _THREADS, 1
    if first_column == 0 and rows <= width:
        width = group_size = max(ceil_pow2(rows), 8)
    elif rows > width:
        tiles = ceil_div(rows - width, group_size - width)
    plan.launch(
        "linalg/cholesky_panel.comp",
        ceil_div(matrices * tiles * group_size, _THREADS),
        threads=_THREADS,
        reads={"a": work, "factor": factor},
        writes={"factor": factor},
        values={
            "matrices": matrices,
            "rows": rows,
            "width": columns,
            "first": first_column,
            "tiles": Divisor(tiles),
            "a_strides": work.strides[::2],  # matrix and column
            "factor_strides": factor.strides[::2],
        },
        defines={
            "WIDTH": width,
            "GROUP_SIZE": group_size,
            "UNROLL": min(width, 8) if registers.are_scarce(plan) else width,
            "real_t": glsl.type_of(dtypes.real_part(work.dtype)),
        },
        device_error=_INDEFINITE,
    )
