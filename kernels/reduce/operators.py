"""The reduction operators.

Each takes `axis` and `keepdims`, and dispatches on its input's storage.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from vkarray._compiler.expression import Literal, cast, where
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.symbolic import fixed
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._dispatch.registry import define, lazy_kernel
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import apply, assign
from vkarray._kernels.reduce import engine
from vkarray._kernels.reduce.engine import Reduction
from vkarray._runtime.device import narrow_dtype
from vkarray._tensor.tensor import VkTensor

Axes: TypeAlias = int | tuple[int, ...] | None


def _define(
    name: str,
    default_dtype: Callable[[DType], DType],
    reduction: Callable[..., Reduction],
    *,
    needs_elements: bool = False,
) -> None:
    """Define the operator `vkarray::<name>`.

    `default_dtype` maps the input's dtype to the result's, for a call without `dtype`. `reduction`
    is called with the input's dtype, the result's, the number of elements per result, and any other
    keyword arguments of the call. With `needs_elements`, reducing an empty axis is an error.
    """

    def result(
        x: VkTensor,
        *,
        axis: Axes = None,
        keepdims: bool = False,
        dtype: DType | None = None,
        **_: object,
    ) -> Result:
        axes = shapes.as_axes(name, axis, x.ndim)
        if needs_elements and any(x.shape[each] == 0 for each in axes):
            raise ValueError(f"{name}: shape {x.shape} has no elements along axes {axes}")
        sizes = [1 if each in axes else size for each, size in enumerate(x.shape)]
        shape = tuple(size for each, size in enumerate(sizes) if keepdims or each not in axes)
        return Result(
            shape, narrow_dtype(x.device, default_dtype(x.dtype)) if dtype is None else dtype
        )

    operator = define(f"vkarray::{name}", result=result, key_operand=0)

    @lazy_kernel(operator)
    def kernel(plan: Plan, out: Operand, x: Operand, *, axis: Axes = None, **attrs: Any) -> None:
        axes = shapes.as_axes(name, axis, x.ndim)
        count = math.prod(x.shape[each] for each in axes)
        options = {key: value for key, value in attrs.items() if key not in ("keepdims", "dtype")}
        engine.reduce(plan, out, x, axes, reduction(x.dtype, out.dtype, count, **options))


def sum_dtype(dtype: DType) -> DType:
    """The dtype of a sum or a product: integers and bool take 64 bits."""
    return {"b": dtypes.INT64, "i": dtypes.INT64, "u": dtypes.UINT64}.get(dtype.kind, dtype)


def _inexact_dtype(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else dtypes.FLOAT64


def _define_min_max(name: str, is_max: bool) -> None:
    _define(
        name,
        lambda x: x,
        lambda x, out, count: engine.min_max(x, is_max=is_max),
        needs_elements=True,
    )
    _define(
        f"arg{name}",
        lambda x: dtypes.INT64,
        lambda x, out, count: engine.arg_min_max(x, count, is_max=is_max),
        needs_elements=True,
    )


def _degrees_of_freedom(count: int, correction: float) -> float:
    """`count - correction`.

    A symbolic size has only integer arithmetic. For a fractional correction, `fixed` therefore
    specialises the plan on the count's current value.
    """
    return count - int(correction) if float(correction).is_integer() else fixed(count) - correction


def _define_variance(name: str, take_sqrt: bool) -> None:
    def reduction(x: DType, out: DType, count: int, correction: float = 0) -> Reduction:
        dtype = dtypes.promote_kinds([x, out]) if x.kind in "fc" else out
        return engine.variance(
            dtype, count and _degrees_of_freedom(count, correction), take_sqrt=take_sqrt
        )

    _define(name, lambda x: dtypes.real_part(_inexact_dtype(x)), reduction)


def _euclidean_norm(x: DType, out: DType, count: int) -> Reduction:
    accumulator = dtypes.accumulator(x if x.kind in "fc" else out)
    return Reduction("reduce/euclidean_norm.glsl", accumulator, accumulator, fields=3)


_define("sum", sum_dtype, lambda x, out, count: engine.total(out))
_define("prod", sum_dtype, lambda x, out, count: engine.product(out))
_define("any", lambda x: dtypes.BOOL, lambda x, out, count: engine.total(out))
_define("all", lambda x: dtypes.BOOL, lambda x, out, count: engine.product(out))
_define("mean", _inexact_dtype, lambda x, out, count: engine.average(out, count))
_define(
    "count_nonzero",
    lambda x: dtypes.INT64,
    lambda x, out, count: engine.nonzero_count(engine.index_dtype(count)),
)
_define_min_max("max", is_max=True)
_define_min_max("min", is_max=False)
_define_variance("var", take_sqrt=False)
_define_variance("std", take_sqrt=True)
# The Euclidean norm.
_define("_length", lambda x: dtypes.real_part(_inexact_dtype(x)), _euclidean_norm)


def _masked_mean_result(x: VkTensor, mask: VkTensor, *, axis: Axes, dtype: DType | None) -> Result:
    shape = () if axis is None else x.shape[mask.ndim :]
    return Result(
        shape, narrow_dtype(x.device, _inexact_dtype(x.dtype)) if dtype is None else dtype
    )


# `x[mask].mean()` without compaction. `axis` is `None`, or the leading axes that the mask covers.
masked_mean = define("vkarray::_masked_mean", result=_masked_mean_result, key_operand=0)


@lazy_kernel(masked_mean)
def _masked_mean(
    plan: Plan, out: Operand, x: Operand, mask: Operand, *, axis: Axes, **_: object
) -> None:
    axes, tail = shapes.as_axes("mean", axis, x.ndim), x.ndim - mask.ndim
    mask = mask.view(mask.shape + (1,) * tail, mask.strides + (0,) * tail)
    accumulator = dtypes.accumulator(out.dtype)
    total = plan.temporary(out.shape, accumulator)
    count = plan.temporary(out.shape, engine.index_dtype(x.size))
    selected = where(mask, x, Literal(x.dtype.type(0)))
    engine.reduce(plan, total, x, axes, engine.total(accumulator), selected)
    engine.reduce(plan, count, x, axes, engine.nonzero_count(count.dtype), mask)
    assign(plan, out, apply(plan, "divide", total, cast(count, dtypes.real_part(accumulator))))
