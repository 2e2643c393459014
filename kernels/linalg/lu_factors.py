"""The LU factors themselves, in LAPACK's packed form and with LAPACK's pivots."""

import math

import numpy as np

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Apply, Literal, Position, apply, assign
from vkarray._kernels.linalg.lu import AugmentedSystem
from vkarray._kernels.linalg.stacks import as_stack
from vkarray._runtime.device_errors import DeviceError
from vkarray._tensor.tensor import VkTensor

_BAD_PIVOT = DeviceError(IndexError, "lu_solve: pivot {value} is out of bounds for {bound} rows")


def _factors_result(x: VkTensor) -> list[Result]:
    return [Result(x.shape, x.dtype), Result((*x.shape[:-2], min(x.shape[-2:])), dtypes.INT32)]


def _permutation_result(pivots: VkTensor, *, rows: int, inverse: bool) -> Result:
    return Result((*pivots.shape[:-1], rows), dtypes.INT32)


lu_factor = define("vkarray::_lu_factor", result=_factors_result)
permutation = define("vkarray::_pivots_to_permutation", result=_permutation_result)


@lu_factor.kernel("buffer", planned=True)
def _lu_factor(plan: Plan, outs: list[Operand], x: Operand) -> None:
    factors, pivots = outs
    a = as_stack(plan, x, x.shape[:-2])
    matrices, rows, columns = a.shape
    system = AugmentedSystem.for_factors(plan, a, pivots.reshape(matrices, pivots.shape[-1]))
    system.equilibrate()
    system.eliminate()
    # Scaling a column scales that column of U, and leaves L as it is.
    zero, row_minus_column = Literal(np.int32(0)), Position((0, 1, -1), dtypes.INT32)
    column_shift = system.shifts.view(a.shape, (rows + columns, 0, 1), rows)
    shift = apply(plan, "where", apply(plan, "greater", row_minus_column, zero), zero, column_shift)
    unscaled = Apply(
        "times_pow2", "linalg/equilibrate.glsl", (system.work, shift), a.dtype, generic=0
    )
    assign(plan, factors.reshape(*a.shape), unscaled)


@permutation.kernel("buffer", planned=True)
def _permutation(plan: Plan, out: Operand, pivots: Operand, *, rows: int, inverse: bool) -> None:
    """Where the swaps move each row to; with `inverse`, where each row has come from."""
    steps = pivots.shape[-1]
    plan.launch(
        "linalg/permutation.comp",
        ceil_div(out.size, plan.threads),
        reads={"pivots": plan.contiguous(pivots, dtypes.INT32)},
        writes={"result": out},
        values={
            "matrices": math.prod(out.shape[:-1]),
            "rows": Divisor(rows),
            "steps": steps,
            "inverse": int(inverse),
        },
        device_error=_BAD_PIVOT,
        cost=out.size * steps,
    )
