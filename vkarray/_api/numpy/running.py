"""NumPy's running sums and products, which flatten unless they are given an axis."""

from collections.abc import Callable
from typing import SupportsIndex

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import flat, stored
from vkarray._api.statistical import cumulative_prod, cumulative_sum
from vkarray._core import shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cumprod", "cumsum", "nancumprod", "nancumsum"]


def _running(
    op: str,
    scan: Callable[..., VkTensor],
    a: TensorLike,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    out: VkTensor | None,
    for_nan: int | None = None,
) -> VkTensor:
    a = as_tensor(op, a)
    if for_nan is not None and a.dtype.kind in "fc":
        a = ops.where(ops.isnan(a), for_nan, a)
    if axis is None:
        a, axis = flat(a), 0
    dtype = getattr(out, "dtype", None) if dtype is None else dtype
    return stored(op, scan(a, axis=shapes.as_axis(op, axis, a.ndim or 1), dtype=dtype), out)


def cumsum(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
) -> VkTensor:
    """`cumulative_sum` along `axis`, or of the flattened tensor."""
    return _running("cumsum", cumulative_sum, a, axis, dtype, out)


def cumprod(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
) -> VkTensor:
    """`cumulative_prod` along `axis`, or of the flattened tensor."""
    return _running("cumprod", cumulative_prod, a, axis, dtype, out)


def nancumsum(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
) -> VkTensor:
    """`cumsum`, with each NaN counted as 0."""
    return _running("nancumsum", cumulative_sum, a, axis, dtype, out, for_nan=0)


def nancumprod(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
) -> VkTensor:
    """`cumprod`, with each NaN counted as 1."""
    return _running("nancumprod", cumulative_prod, a, axis, dtype, out, for_nan=1)
