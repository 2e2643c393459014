"""Sums, products, maxima, minima, `all`, `any`, means and variances.

Each takes `axis`, which is one axis, several, or `None` for all, and `keepdims`, which keeps the
reduced axes with size 1. As in NumPy, only elements at which `where` is true count, `initial` is
one more element of every reduction, and `out` receives the result. Results are bitwise reproducible
on the same device.

This module defines `sum`, `min`, `max`, `all` and `any`, so Python's own need `builtins.`.
"""

from __future__ import annotations

import builtins
import math
import numbers
from typing import Any

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_mask, as_operand, as_tensor, resolve_dtype
from vkarray._api.operands import (
    as_scalar,
    cast_to,
    store_result,
)
from vkarray._api.statistics.reduction_calls import (
    AxesLike,
    apply_where,
    call_reduction,
    initial_tensor,
    warn_if_too_few,
)
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["all", "amax", "amin", "any", "max", "mean", "min", "prod", "std", "sum", "var"]

# The default of `correction`. It is compared with `is`, so that an explicit `correction=0` still
# conflicts with `ddof`.
NO_CORRECTION = float("0")


def _sum_or_prod(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    dtype: DTypeLike | None,
    out: VkTensor | None,
    keepdims: bool,
    initial: Any,
    where: TensorLike,
) -> VkTensor:
    if where is not True:
        # Fill with the identity, 1 or 0. As a bool it does not change the dtype.
        x = apply_where(op, as_tensor(op, x, cast_to=dtype), where, fill_value=op == "prod")
    result = call_reduction(op, x, axis, keepdims, dtype)
    if initial is not None:
        combine = ops.add if op == "sum" else ops.multiply
        result = combine(initial_tensor(op, initial, result.dtype, result), result)
    return result if out is None else store_result(op, result, out)


def sum(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The sum over `axis`, after a cast to `dtype`. The sum of no elements is 0.

    By default bool and integers are summed in 64 bits, where they wrap. Floats are added in a tree,
    float16 in float32, so the error stays small on an axis of any length.

    >>> x = vk.asarray([[1, 2], [3, 4]])
    >>> print(vk.sum(x), vk.sum(x, axis=0))
    10 [4 6]
    """
    return _sum_or_prod("sum", a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The product over `axis`, after a cast to `dtype`. The product of no elements is 1.

    By default bool and integers are multiplied in 64 bits, where they wrap. A product of floats
    overflows or underflows only if its final value does.

    >>> print(vk.prod([2, 3, 4]))
    24
    """
    return _sum_or_prod("prod", a, axis, dtype, out, keepdims, initial, where)


def _min_or_max(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    out: VkTensor | None,
    keepdims: bool,
    initial: Any,
    where: TensorLike,
) -> VkTensor:
    if initial is None:
        if where is not True:
            raise ValueError(f"{op}: has no identity, so `where` needs `initial`")
        result = call_reduction(op, x, axis, keepdims)
    else:
        x = as_tensor(op, x)
        start = initial_tensor(op, initial, x.dtype, x)
        x = apply_where(op, x, where, start)
        if x.size:
            combine = ops.maximum if op == "max" else ops.minimum
            result = combine(start, call_reduction(op, x, axis, keepdims))
        else:
            # Every result is `initial`. "all" accepts an empty axis, and only supplies the shape.
            result = ops.where(call_reduction("all", x, axis, keepdims), start, start)
    return result if out is None else store_result(op, result, out)


def max(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The maximum over `axis`, or NaN if any element is NaN. An empty axis raises `ValueError`.

    Complex numbers are ordered by their real parts, then by their imaginary parts.

    >>> print(vk.max([[1, 5], [4, 2]], axis=1))
    [5 4]
    """
    return _min_or_max("max", a, axis, out, keepdims, initial, where)


def min(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The minimum over `axis`, or NaN if any element is NaN. An empty axis raises `ValueError`.

    Complex numbers are ordered by their real parts, then by their imaginary parts.

    >>> print(vk.min([[1, 5], [4, 2]], axis=0))
    [1 2]
    """
    return _min_or_max("min", a, axis, out, keepdims, initial, where)


amax = max
amin = min


def all(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> VkTensor:
    """Whether every element over `axis` is nonzero. NaN is nonzero. An empty axis gives `True`.

    >>> vk.all([[1, 0], [2, 3]], axis=1).tolist()
    [False, True]
    """
    return store_result(
        "all",
        call_reduction("all", apply_where("all", a, where, fill_value=True), axis, keepdims),
        out,
    )


def any(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> VkTensor:
    """Whether any element over `axis` is nonzero. NaN is nonzero. An empty axis gives `False`.

    >>> vk.any([[0, 0], [0, 3]], axis=1).tolist()
    [False, True]
    """
    return store_result(
        "any",
        call_reduction("any", apply_where("any", a, where, fill_value=False), axis, keepdims),
        out,
    )


def mean(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> VkTensor:
    """The mean over `axis`, or NaN for no elements.

    By default `dtype` is that of `a`, or float64 for bool and integers. float16 is summed in
    float32. As in NumPy, an integer `dtype` also applies to the sum, and the mean is truncated
    toward zero.

    >>> print(vk.mean([[1, 2], [3, 6]], axis=0))
    [2. 4.]
    """
    return named_mean("mean", a, axis, dtype, out, keepdims, where)


def named_mean(
    op: str,
    a: TensorLike,
    axis: AxesLike,
    dtype: DTypeLike | None,
    out: VkTensor | None,
    keepdims: bool,
    where: TensorLike,
) -> VkTensor:
    """`mean`, with `op` as its name in warnings and errors."""
    a = as_tensor(op, a, cast_to=dtype)
    # A masked tensor is a lazy `x[mask]`. Reading its shape would wait for the device.
    if not a._type.masked and 0 in a._shape:
        warn_if_too_few(op, a, axis)
    if where is True and (dtype is None or _is_inexact(op, dtype)):
        result = call_reduction("mean", a, axis, keepdims, dtype)
    else:
        result_dtype = _inexact_dtype(op, a, dtype)
        result = cast_to(_masked_mean(op, a, axis, result_dtype, keepdims, where), result_dtype)
        result = as_scalar(result)
    return result if out is None else store_result(op, result, out)


def _is_inexact(op: str, dtype: DTypeLike) -> bool:
    return dtypes.as_dtype(op, dtype).kind in "fc"


def _inexact_dtype(op: str, x: VkTensor, dtype: DTypeLike | None) -> DType:
    return resolve_dtype(op, x.device, dtype, x.dtype if x.dtype.kind in "fc" else dtypes.FLOAT64)


def _masked_mean(
    op: str,
    x: VkTensor,
    axis: AxesLike,
    dtype: DType,
    keepdims: bool,
    where: TensorLike,
    correction: float = 0,
) -> VkTensor:
    """`sum / (count - correction)` of the elements in `where`. float16 is summed in float32."""
    compute_dtype = dtypes.accumulator(dtype)
    total = call_reduction(
        "sum", apply_where(op, x, where, fill_value=False), axis, keepdims, compute_dtype
    )
    count = call_reduction("count_nonzero", as_mask(op, where, x.device, x.shape), axis, keepdims)
    divisor = cast_to(count, dtypes.real_part(_inexact_dtype(op, total, None))) - correction
    return total / ops.where(divisor > 0, divisor, math.nan)


def var_or_std(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    dtype: DTypeLike | None,
    out: VkTensor | None,
    keepdims: bool,
    correction: float,
    ddof: float,
    where: TensorLike,
    center: TensorLike | None,
) -> VkTensor:
    """`var` or `std`. `op` is the name in warnings and errors, and may start with "nan"."""
    reduction = op.removeprefix("nan")
    for value in (correction, ddof):
        if not isinstance(value, numbers.Real) and getattr(value, "shape", None) != ():
            raise TypeError(f"{op}: the correction must be a real number, not {value!r}")
    if ddof and correction is not NO_CORRECTION:
        raise ValueError(f"{op}: give correction ({correction}) or ddof ({ddof}), not both")
    x, correction = as_tensor(op, x, cast_to=dtype), float(correction or ddof)
    # A cheap test first. It skips a lazy `x[mask]`, whose shape would need a wait for the device.
    if not x._type.masked and (
        0 in x._shape or (correction and builtins.min(x._shape or (1,)) <= correction)
    ):
        warn_if_too_few(op, x, axis, correction)
    if (
        where is True
        and center is None
        and (dtype is None or dtypes.as_dtype(op, dtype).kind == "f")
    ):
        result = call_reduction(reduction, x, axis, keepdims, dtype, correction=correction)
        return result if out is None else store_result(op, result, out)
    result_dtype = _inexact_dtype(op, x, dtype)
    real_dtype = dtypes.real_part(result_dtype)
    compute_dtype = dtypes.accumulator(
        dtypes.promote_kinds([real_dtype, _inexact_dtype(op, x, None)])
    )
    if center is None:
        # As in NumPy, an integer dtype truncates the mean, each square and the result.
        mean_dtype = compute_dtype if real_dtype.kind == "f" else real_dtype
        center = cast_to(
            _masked_mean(op, x, axis, mean_dtype, keepdims=True, where=where), mean_dtype
        )
    squares = ops.square(ops.abs(cast_to(x, compute_dtype) - as_operand(op, center, x.device)))
    result = _masked_mean(op, squares, axis, real_dtype, keepdims, where, correction)
    result = ops.sqrt(result) if reduction == "std" else result
    return store_result(op, cast_to(result, real_dtype if dtype is None else result_dtype), out)


def var(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
    mean: TensorLike | None = None,
    correction: float = NO_CORRECTION,
) -> VkTensor:
    """The variance over `axis`: the sum of squared deviations, divided by N - `correction`.

    It is NaN unless that divisor is positive, and NaN if any element is NaN or infinite. A large
    mean does not reduce its accuracy. `ddof` is NumPy's name for `correction`. By default `dtype`
    is real with the precision of `a`, or float64 for bool and integers. `mean` may pass in a
    precomputed mean, in the shape that `keepdims=True` gives.

    >>> print(vk.var([1, 5]), vk.var([1, 5], ddof=1))
    4.0 8.0
    """
    return var_or_std("var", a, axis, dtype, out, keepdims, correction, ddof, where, mean)


def std(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
    mean: TensorLike | None = None,
    correction: float = NO_CORRECTION,
) -> VkTensor:
    """The standard deviation over `axis`: the square root of `var`, whose arguments it takes.

    >>> print(vk.std([1, 5]))
    2.0
    """
    return var_or_std("std", a, axis, dtype, out, keepdims, correction, ddof, where, mean)
