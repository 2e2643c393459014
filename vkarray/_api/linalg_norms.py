"""Norms of vectors and matrices. None overflows or underflows unless its value does."""

import math
import numbers

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.data_types import astype
from vkarray._api.statistical import AxesLike, reduced
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._runtime.device import narrowed
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["vector_norm"]


def vector_norm(
    x: TensorLike, /, *, axis: AxesLike = None, keepdims: bool = False, ord: float = 2
) -> VkTensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over `axis`, by default over all axes.

    `ord=inf` is the greatest modulus, `-inf` the least, and 0 the count of nonzero elements. The
    result is a real float. An empty vector gives 0, or infinity for a negative finite `ord`.
    """
    x = as_tensor("vector_norm", x)
    axes = shapes.as_axes("vector_norm", axis, x.ndim)
    return _vector_norm("vector_norm", x, axes, keepdims, ord)


def _norm_dtype(x: VkTensor) -> DType:
    inexact = x.dtype.kind in "fc"
    return dtypes.real_part(x.dtype) if inexact else narrowed(x.device, dtypes.FLOAT64)


def _moduli(x: VkTensor) -> VkTensor:
    """Integers are converted first, since the most negative has no absolute value."""
    return ops.abs(x if x.dtype.kind in "fc" else astype(x, _norm_dtype(x)))


def _extreme(
    op: str, sizes: VkTensor, axes: tuple[int, ...], keepdims: bool, *, greatest: bool
) -> VkTensor:
    if all(sizes.shape[axis] for axis in axes):
        return reduced("max" if greatest else "min", sizes, axes, keepdims)
    if not greatest:
        raise ValueError(f"{op}: there is no least of no elements; the norm needs ord >= 0")
    return reduced("sum", sizes, axes, keepdims)


def _vector_norm(
    op: str, x: VkTensor, axes: tuple[int, ...], keepdims: bool, ord: object
) -> VkTensor:
    if ord is not None and not isinstance(ord, numbers.Real):
        raise ValueError(f"{op}: ord must be a real number for vectors, not {ord!r}")
    power = 2.0 if ord is None else float(ord)
    if power == 2:
        return reduced("_length", x, axes, keepdims)
    if power == 0:
        return astype(reduced("count_nonzero", x, axes, keepdims), _norm_dtype(x))
    if math.isinf(power):
        return _extreme(op, _moduli(x), axes, keepdims, greatest=power > 0)
    if power == 1:
        return reduced("sum", _moduli(x), axes, keepdims)
    if x.dtype == dtypes.FLOAT16:
        wide = _vector_norm(op, astype(x, dtypes.FLOAT32), axes, keepdims, power)
        return astype(wide, x.dtype)
    return _power_norm(_moduli(x), axes, keepdims, power)


def _power_norm(sizes: VkTensor, axes: tuple[int, ...], keepdims: bool, power: float) -> VkTensor:
    def plain(values: VkTensor, keepdims: bool) -> VkTensor:
        return ops.pow(reduced("sum", ops.pow(values, power), axes, keepdims), 1 / power)

    # Low powers narrow the range by themselves, and even the farthest terms count in their sum.
    if -0.5 < power < 1 or not sizes.size:
        return plain(sizes, keepdims)
    leader = reduced("max" if power > 0 else "min", sizes, axes, True)
    scale = ops.where(ops.logical_and(ops.isfinite(leader), leader), leader, 1)
    result = ops.multiply(plain(ops.divide(sizes, scale), True), scale)
    return result if keepdims else reduced("sum", result, axes, False)  # over axes of size 1
