"""Sums of exponentials that do not overflow: `logsumexp`, `softmax` and `log_softmax`."""

from __future__ import annotations

import math
from typing import Any, Literal, overload

from vkarray._api.arguments import TensorLike, as_operand, as_tensor, device_for
from vkarray._api.operands import cast_like, cast_to, common_dtype, to_accumulator, with_shape
from vkarray._api.statistics.reduction_calls import AxesLike
from vkarray._core import dtypes, shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.public_api import api
from vkarray._tensor.tensor import VkTensor

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _finite_peak(x: VkTensor, axes: tuple[int, ...]) -> VkTensor:
    """The maximum along `axes`, or 0 where subtracting that would give NaN."""
    peak = x.max(axes, keepdims=True)
    return ops.where(ops.isfinite(peak), peak, 0)


def _inexact_operands(a: TensorLike, b: TensorLike | None) -> list[VkTensor]:
    """`a`, and `b` if it is given, in their common dtype and shape, with at least one axis."""
    device = device_for(a, b)
    operands = [as_operand("logsumexp", x, device) for x in ([a] if b is None else [a, b])]
    tensors = [x for x in operands if isinstance(x, VkTensor)]
    like = tensors[0] if tensors else as_tensor("logsumexp", 0.0, device)
    dtype = common_dtype(like, *map(dtypes.dtype_of, operands), float)
    shape = shapes.broadcast("logsumexp", (1,), *(x.shape for x in tensors))
    tensors = [cast_to(as_tensor("logsumexp", x, device, dtype), dtype) for x in operands]
    return [x if x.shape == shape else api.broadcast_to(x, shape) for x in tensors]


@overload
def logsumexp(
    a: TensorLike,
    axis: AxesLike = None,
    b: TensorLike | None = None,
    keepdims: bool = False,
    return_sign: Literal[False] = False,
) -> VkTensor: ...
@overload
def logsumexp(
    a: TensorLike,
    axis: AxesLike = None,
    b: TensorLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any: ...
def logsumexp(
    a: TensorLike,
    axis: AxesLike = None,
    b: TensorLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """`log(sum(b * exp(a)))` along `axis`, without overflow. An empty sum gives -inf.

    An element whose weight is 0 is left out, even if it is NaN. A negative sum gives NaN, unless
    `return_sign` asks for the pair of the logarithm of its magnitude and its sign.

    >>> round(float(vk.scipy.special.logsumexp([1000.0, 1000.0])), 2)
    1000.69
    """
    values, *weights = _inexact_operands(a, b)
    axes = shapes.as_axes("logsumexp", axis, values.ndim)
    x = to_accumulator(values)
    if x.size == 0:
        result = api.full_like(x.sum(axes, keepdims=True), -math.inf)
        sign = ops.sign(result)
    else:
        result, sign = _log_of_sum(x, weights[0] if weights else None, axes, return_sign)
    shape = [n for at, n in enumerate(result.shape) if keepdims or at not in axes]
    like = values.real if return_sign and x.size else values
    result = cast_like(with_shape(result, tuple(shape)), like)
    return (result, cast_like(with_shape(sign, tuple(shape)), values)) if return_sign else result


def _log_of_sum(
    x: VkTensor, weights: VkTensor | None, axes: tuple[int, ...], of_magnitude: bool
) -> tuple[VkTensor, VkTensor]:
    """The logarithm of the sum or of its magnitude, and the sum's sign, with `axes` kept."""
    if weights is not None:
        x = ops.where(weights == 0, -math.inf, x)
    peak = _finite_peak(x.real, axes)
    terms = ops.exp(x - peak) if weights is None else weights * ops.exp(x - peak)
    # The largest terms are summed apart, so that log1p sees the others before they round away.
    is_peak = x.real == peak
    leading = ops.where(is_peak, terms, 0).sum(axes, keepdims=True)
    rest = ops.where(is_peak, 0, terms).sum(axes, keepdims=True)
    total = leading + rest
    sign = ops.sign(total)
    if of_magnitude:
        negative = total.real < 0
        leading, rest, total = (ops.where(negative, -each, each) for each in (leading, rest, total))
    excess = (leading - 1) + rest
    result = ops.where(abs(excess) < 0.5, ops.log1p(excess), ops.log(total)) + peak
    return result.real if of_magnitude else result, sign


def _as_exponents(op: str, x: TensorLike, axis: AxesLike) -> tuple[VkTensor, tuple[int, ...]]:
    """`x` in the dtype that `exp` returns for it, and the axes to normalise over."""
    x = as_tensor(op, x)
    axes = shapes.as_axes(op, axis, x.ndim)
    if any(x.shape[each] == 0 for each in axes):
        raise ValueError(f"{op}: shape {x.shape} has no elements along axes {axes}")
    return cast_to(x, common_dtype(x, dtypes.FLOAT16)), axes


def softmax(x: TensorLike, axis: AxesLike = None) -> VkTensor:
    """`exp(x) / sum(exp(x))` along `axis`, which by default is all axes, without overflow.

    A slice that holds NaN or +inf, or only -inf, gives all NaN.

    >>> vk.scipy.special.softmax([[1000.0, 1000.0], [0.0, -np.inf]], axis=1).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """
    x, axes = _as_exponents("softmax", x, axis)
    if len(axes) == 1 and x.dtype.kind == "f":
        return ops.softmax(x, axis=axes[0])
    wide = to_accumulator(x)
    terms = ops.exp(wide - wide.real.max(axes, keepdims=True))
    return cast_like(terms / terms.sum(axes, keepdims=True), x)


def log_softmax(x: TensorLike, axis: AxesLike = None) -> VkTensor:
    """The logarithm of `softmax`. It stays finite where `softmax` underflows to zero.

    In a slice that holds +inf, that element gives NaN and the finite ones give -inf.

    >>> vk.scipy.special.log_softmax([0.0, -1000.0]).tolist()
    [0.0, -1000.0]
    """
    x, axes = _as_exponents("log_softmax", x, axis)
    wide = to_accumulator(x)
    shifted = wide - _finite_peak(wide, axes)
    return cast_like(shifted - ops.log(ops.exp(shifted).sum(axes, keepdims=True)), x)
