"""Statistical functions.

Reductions take `axis`, which is one axis, several, or `None` for all, and `keepdims`, which leaves
the reduced axes with size 1. The same input on the same device gives the same bits.
"""

import numbers
from typing import Any, SupportsIndex, TypeAlias

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_tensor, chosen_dtype
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ShapeLike
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cumulative_prod", "cumulative_sum", "max", "mean", "min", "prod", "std", "sum", "var"]

AxesLike: TypeAlias = ShapeLike | None


def reduced(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    **attrs: Any,
) -> VkTensor:
    """Call a reducing operator. Defaults are left out, which makes its plan quicker to find."""
    x = as_tensor(op, x)
    if axis is not None:
        attrs["axis"] = axis if type(axis) is int else shapes.as_ints(op, "axis", axis)
    if keepdims:
        attrs["keepdims"] = True
    if dtype is not None:
        attrs["dtype"] = chosen_dtype(op, x.device, dtype, x.dtype)
    result: VkTensor = getattr(ops, op)(x, **attrs)
    return result


def sum(
    x: TensorLike,
    /,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The sum over `axis`, after a cast to `dtype`. The sum of no elements is 0.

    By default bool and integers are summed in 64 bits, where they wrap. Floats are added in a tree,
    float16 in float32, so the error stays small on an axis of any length.
    """
    return reduced("sum", x, axis, keepdims, dtype)


def prod(
    x: TensorLike,
    /,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The product over `axis`, after a cast to `dtype`. The product of no elements is 1.

    By default bool and integers are multiplied in 64 bits, where they wrap. A product of floats
    overflows or underflows only if its final value does.
    """
    return reduced("prod", x, axis, keepdims, dtype)


def max(x: TensorLike, /, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """The greatest value over `axis`, or NaN if there is one. An empty axis is a `ValueError`.

    Complex numbers are ordered by their real parts, then by their imaginary parts.
    """
    return reduced("max", x, axis, keepdims)


def min(x: TensorLike, /, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """The least value over `axis`, or NaN if there is one. An empty axis is a `ValueError`.

    Complex numbers are ordered by their real parts, then by their imaginary parts.
    """
    return reduced("min", x, axis, keepdims)


def mean(
    x: TensorLike,
    /,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The mean over `axis`; NaN for no elements.

    `dtype` must be a floating dtype. By default it is that of `x`, or float64 for bool and
    integers. float16 is summed in float32.
    """
    if dtype is not None:
        dtypes.require_kind("mean", "the result", dtypes.as_dtype("mean", dtype), "fc")
    return reduced("mean", x, axis, keepdims, dtype)


def _spread(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    dtype: DTypeLike | None,
    keepdims: bool,
    correction: float,
    ddof: float,
) -> VkTensor:
    for value in (correction, ddof):
        if not isinstance(value, numbers.Real) and getattr(value, "shape", None) != ():
            raise TypeError(f"{op}: the correction must be a real number, not {value!r}")
    if correction and ddof:
        raise ValueError(f"{op}: give correction ({correction}) or ddof ({ddof}), not both")
    if dtype is not None:
        dtypes.require_kind(op, "the result", dtypes.as_dtype(op, dtype), "f")
    return reduced(op, x, axis, keepdims, dtype, correction=float(correction or ddof))


def var(
    x: TensorLike,
    /,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> VkTensor:
    """The variance over `axis`: the squared distances from the mean, over N - `correction`.

    It is NaN unless that divisor is positive, and NaN if any element is NaN or infinite. A large
    mean costs it no accuracy. `ddof` is NumPy's name for `correction`. `dtype` must be a real
    floating dtype; by default it has the precision of `x`, or is float64 for bool and integers.
    """
    return _spread("var", x, axis, dtype, keepdims, correction, ddof)


def std(
    x: TensorLike,
    /,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> VkTensor:
    """The standard deviation over `axis`: the square root of `var`, whose arguments it takes."""
    return _spread("std", x, axis, dtype, keepdims, correction, ddof)


def _scanned(
    op: str,
    x: TensorLike,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    include_initial: bool,
) -> VkTensor:
    x = as_tensor(op, x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{op}: shape {x.shape} has several axes, so `axis` must name one")
    result: VkTensor = getattr(ops, op)(
        x,
        axis=0 if axis is None else shapes.as_int(op, "axis", axis),
        dtype=None if dtype is None else chosen_dtype(op, x.device, dtype, x.dtype),
        include_initial=bool(include_initial),
    )
    return result


def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> VkTensor:
    """The running sums along `axis`, after a cast to `dtype`; with `include_initial`, from 0.

    `axis` may be left out for one axis or none. The default dtype is that of `sum`. Floats are
    added in a tree, float16 in float32. That is more accurate than a loop, but each sum is rounded
    by itself, so a term too small to matter can leave a sum a last bit below the one before.
    """
    return _scanned("cumulative_sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> VkTensor:
    """The running products along `axis`, after a cast to `dtype`; with `include_initial`, from 1.

    `axis` may be left out for one axis or none. The default dtype is that of `prod`. A product of
    floats that overflows or underflows does not spoil later ones that are back in range.
    """
    return _scanned("cumulative_prod", x, axis, dtype, include_initial)
