"""`solve`, `inv`, `det` and `slogdet`, all by LU factorisation with partial pivoting.

The matrix is first equilibrated: its rows, then its columns, are scaled by powers of two. A matrix
with at most one row per subgroup lane is factored in a single dispatch. A larger one uses the
blocked `AugmentedSystem`.
"""

import math

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import Shape, ceil_div, ceil_pow2
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Apply, Literal, Position, apply, assign
from vkarray._kernels.linalg.lu import AugmentedSystem, singular_error, thread_group_size
from vkarray._kernels.linalg.stacks import as_stack, check_square
from vkarray._runtime.device import promote_on_device
from vkarray._runtime.vendors import data_bytes_per_thread
from vkarray._tensor.tensor import VkTensor

_MAX_SMALL_ROWS = 32
# The small-matrix shader solves for the right-hand sides one at a time, so their count is limited.
_MAX_SMALL_COLUMNS = 64
_SMALL_THREADS = 128
# With at most this many registers, that shader has to economise on them.
_FEW_REGISTERS = 128


def _solve_result(a: VkTensor, b: VkTensor, *, triangular: bool = False) -> Result:
    check_square("solve", a)
    if b.dtype != a.dtype:
        raise TypeError(f"solve: a has dtype {a.dtype} but b has {b.dtype}")
    if not b.ndim or b.shape[max(b.ndim - 2, 0)] != a.shape[-1]:
        raise ValueError(
            f"solve: a has shape {a.shape}, so b must have shape ({a.shape[-1]},) or "
            f"(..., {a.shape[-1]}, K), not {b.shape}"
        )
    return Result((*shapes.broadcast("solve", a.shape[:-2], b.shape[:-2]), *b.shape[-2:]), a.dtype)


def _inv_result(x: VkTensor) -> Result:
    check_square("inv", x)
    return Result(x.shape, x.dtype)


def _det_result(x: VkTensor, *, wide: bool = False) -> Result:
    """A `wide` result has 64 bits if the device does, so it has more range than `x`."""
    check_square("det", x)
    return Result(x.shape[:-2], promote_on_device(x.device, x, dtypes.FLOAT64) if wide else x.dtype)


def _slogdet_result(x: VkTensor) -> list[Result]:
    check_square("slogdet", x)
    return [Result(x.shape[:-2], dtype) for dtype in (x.dtype, dtypes.real_part(x.dtype))]


solve = define("vkarray::solve", result=_solve_result)
inv = define("vkarray::inv", result=_inv_result)
det = define("vkarray::det", result=_det_result)
slogdet = define("vkarray::slogdet", result=_slogdet_result)


@solve.kernel("buffer", planned=True)
def _solve(plan: Plan, out: Operand, a: Operand, b: Operand, *, triangular: bool = False) -> None:
    """`triangular` promises zeros below the diagonal of `a`, so there is nothing to eliminate."""
    if b.ndim == 1:
        b, out = b.reshape(b.size, 1), out.reshape(*out.shape, 1)
    batch, columns = out.shape[:-2], out.shape[-1]
    if not _is_small(plan, a) or columns > _MAX_SMALL_COLUMNS:
        _solve_blocked(plan, out, a, b, triangular)
        return
    b = as_stack(plan, b, batch)
    _factor_small(plan, as_stack(plan, a, batch), b, {"result": out})


@inv.kernel("buffer", planned=True)
def _inv(plan: Plan, out: Operand, x: Operand) -> None:
    identity = plan.temporary(x.shape[-2:], x.dtype)
    row_minus_column = Position((1, -1), dtypes.INT32)
    assign(plan, identity, apply(plan, "equal", row_minus_column, Literal(np.int32(0))))
    _solve(plan, out, x, identity)


@det.kernel("buffer", planned=True)
def _det(plan: Plan, out: Operand, x: Operand, *, wide: bool = False) -> None:
    _determinant(plan, x, {"result": out})


@slogdet.kernel("buffer", planned=True)
def _slogdet(plan: Plan, outs: list[Operand], x: Operand) -> None:
    signs, logarithms = outs
    _determinant(plan, x, {"result": signs, "logarithms": logarithms})


def _is_small(plan: Plan, a: Operand) -> bool:
    size = _small_group_size(a)
    row_fits = size * a.dtype.itemsize <= data_bytes_per_thread(plan.registers)
    spills = plan.registers <= _FEW_REGISTERS and not row_fits
    return size <= min(plan.subgroup, _MAX_SMALL_ROWS) and not spills


def _small_group_size(a: Operand) -> int:
    return ceil_pow2(max(a.shape[-1], 4))


def _factor_small(plan: Plan, a: Operand, b: Operand | None, results: dict[str, Operand]) -> None:
    matrices, n, _ = a.shape
    values: dict[str, Value] = {"matrices": matrices, "size": n, "a_strides": a.strides}
    if b:
        values |= {"b_strides": b.strides, "columns": b.shape[-1]}
    plan.launch(
        "linalg/lu_small.comp",
        ceil_div(matrices * _small_group_size(a), _SMALL_THREADS),
        threads=_SMALL_THREADS,
        reads={"a": a, "b": b} if b else {"a": a},
        writes=results,
        values=values,
        defines={"SIZE": _small_group_size(a), "FEW_REGISTERS": plan.registers <= _FEW_REGISTERS},
        device_error=singular_error(plan) if b else None,
    )


def _solve_blocked(plan: Plan, out: Operand, a: Operand, b: Operand, triangular: bool) -> None:
    """Solve by blocked LU. A broadcast matrix is factored once, with all its right-hand sides."""
    *batch, n, columns = out.shape
    a_batch: Shape = (*(1,) * (out.ndim - a.ndim), *a.shape[:-2])
    # The batch axes along which `a` is broadcast. They become more right-hand sides.
    broadcast_batch = tuple(
        size if a_size == 1 else 1 for size, a_size in zip(batch, a_batch, strict=True)
    )
    system = AugmentedSystem.of(
        plan, as_stack(plan, a, a_batch), math.prod(broadcast_batch) * columns
    )

    def view_like_out(
        x: Operand, matrix_stride: int, row_stride: int, column_stride: int, start: int
    ) -> Operand:
        """View `x` in the shape of `out`, given its matrix, row and column strides."""
        batch_axes = zip(
            a_batch,
            shapes.contiguous_strides(a_batch),
            shapes.contiguous_strides(broadcast_batch),
            strict=True,
        )
        outer = [
            a_stride * matrix_stride if a_size > 1 else rhs_stride * columns * column_stride
            for a_size, a_stride, rhs_stride in batch_axes
        ]
        return x.view(out.shape, (*outer, row_stride, column_stride), start)

    work, shifts = system.work, system.shifts
    rhs = view_like_out(
        work,
        work.strides[0],
        row_stride=1,
        column_stride=work.strides[2],
        start=n * work.strides[2],
    )
    plan.copy(rhs, b)
    system.equilibrate()
    if not triangular:
        system.eliminate()
    system.substitute_back()
    # Undo the equilibration. A shift is the exponent of a power of two that was divided out.
    rhs_shift = view_like_out(shifts, shifts.shape[1], row_stride=0, column_stride=1, start=2 * n)
    column_shift = view_like_out(shifts, shifts.shape[1], row_stride=1, column_stride=0, start=n)
    shift = apply(plan, "subtract", rhs_shift, column_shift)
    assign(
        plan,
        out,
        Apply("times_pow2", "linalg/equilibrate.glsl", (rhs, shift), out.dtype, generic=0),
    )


def _determinant(plan: Plan, x: Operand, results: dict[str, Operand]) -> None:
    a = as_stack(plan, x, x.shape[:-2])
    matrices, n, _ = a.shape
    if n == 0 or _is_small(plan, a):
        pivots = plan.temporary((matrices, n), a.dtype)
        shifts = plan.temporary((matrices, 2 * n), dtypes.INT32)
        if n:
            _factor_small(plan, a, None, {"pivots": pivots, "shifts": shifts})
    else:
        system = AugmentedSystem.of(plan, a, rhs_columns=0)
        system.equilibrate()
        system.eliminate()
        pivots, shifts = system.pivots, system.shifts
    group_size = thread_group_size(plan, ceil_div(n, 4))
    plan.launch(
        "linalg/determinant.comp",
        ceil_div(matrices * group_size, plan.threads),
        reads={"pivots": pivots, "shifts": shifts},
        writes=results,
        values={"matrices": matrices, "size": n, "group_size": group_size},
        defines={"real_t": glsl.type_of(dtypes.real_part(a.dtype)), "COMPLEX": a.dtype.kind == "c"},
        strict=True,
    )
