"""Weighted averages, peak-to-peak ranges, covariances and correlations."""

from __future__ import annotations

import warnings
from typing import Any

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors, resolve_dtype
from vkarray._api.array_creation.basic import empty, full
from vkarray._api.array_manipulation.joining import concat
from vkarray._api.array_manipulation.reshaping import broadcast_to, squeeze
from vkarray._api.operands import (
    as_scalar,
    as_viewable_buffer,
    cast_to,
    common_dtype,
    store_result,
    with_shape,
)
from vkarray._api.statistics import reductions
from vkarray._api.statistics.reduction_calls import AxesLike
from vkarray._core import dtypes, shapes
from vkarray._core.callers import user_stacklevel
from vkarray._tensor import views
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["average", "corrcoef", "cov", "ptp"]


def ptp(
    a: TensorLike, axis: AxesLike = None, out: VkTensor | None = None, keepdims: bool = False
) -> VkTensor:
    """The maximum minus the minimum, in the dtype of `a`. Integers wrap."""
    a = as_tensor("ptp", a)
    dtypes.require_kind("ptp", "a", a.dtype, "iufc")
    axes = shapes.as_axes("ptp", axis, a.ndim)
    if any(a.shape[axis_index] == 0 for axis_index in axes):
        raise ValueError(f"ptp: shape {a.shape} has no elements along axes {axes}")
    high, low = (f(a, axes, keepdims=keepdims) for f in (reductions.max, reductions.min))
    return store_result("ptp", high - low, out)


def align_weights(op: str, weights: TensorLike, a: VkTensor, axis: AxesLike) -> VkTensor:
    """`weights` reshaped to broadcast against `a`. They have the shape of `a` or of its `axis`."""
    weights = as_tensor(op, weights, a.device)
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError(f"{op}: weights of shape {weights.shape} need an axis of shape {a.shape}")
    axes = shapes.as_axes(op, axis, a.ndim)
    if weights.shape != tuple(a.shape[axis_index] for axis_index in axes):
        raise ValueError(
            f"{op}: weights of shape {weights.shape} do not fit axes {axes} of shape {a.shape}"
        )
    permuted = views.permute(
        as_viewable_buffer(weights), sorted(range(len(axes)), key=axes.__getitem__)
    )
    return with_shape(
        permuted, [size if axis_index in axes else 1 for axis_index, size in enumerate(a.shape)]
    )


def average(
    a: TensorLike,
    axis: AxesLike = None,
    weights: TensorLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean over `axis`. With `returned`, a tuple of that and the sum of the weights.

    `weights` has the shape of `a`, or of its axes `axis`. Weights whose sum is zero raise
    `ZeroDivisionError`, so a call with weights waits for the device.
    """
    a = as_tensor("average", a, weights.device if isinstance(weights, VkTensor) else None)
    axes = shapes.as_axes("average", axis, a.ndim)
    if weights is None:
        result = reductions.mean(a, axes, keepdims=keepdims)
        if not returned:
            return result
        return result, as_scalar(
            full(result.shape, a.size / max(result.size, 1), result.dtype, device=a.device)
        )
    weights = align_weights("average", weights, a, axis)
    dtype = common_dtype(a, weights, *([] if a.dtype.kind in "fc" else [dtypes.FLOAT64]))
    weights = cast_to(weights, dtypes.accumulator(dtype))
    total = reductions.sum(weights, axes, keepdims=keepdims)
    result = cast_to(reductions.sum(a * weights, axes, keepdims=keepdims) / total, dtype)
    if not reductions.all(total):
        raise ZeroDivisionError("average: the weights sum to zero")
    return (result, broadcast_to(total, result.shape).astype(dtype)) if returned else result


def _variables_as_rows(op: str, name: str, x: VkTensor, rowvar: bool) -> VkTensor:
    """A matrix with one row for each variable."""
    if x.ndim > 2:
        raise ValueError(f"{op}: {name} has more than two axes: its shape is {x.shape}")
    if x.ndim < 2:
        return with_shape(x, (1, x.size))
    # As in NumPy, a `y` with a single row is one variable whatever `rowvar` is.
    return x if rowvar or (name == "y" and x.shape[0] == 1) else as_viewable_buffer(x).T


def _observation_weights(op: str, name: str, argument: TensorLike, x: VkTensor) -> VkTensor:
    weights = cast_to(as_tensor(op, argument, x.device), dtypes.FLOAT64)
    if weights.shape != x.shape[1:]:
        raise RuntimeError(
            f"{op}: {name} has shape {weights.shape}, but there are {x.shape[1]} observations"
        )
    if name == "fweights" and reductions.any(weights != ops.round(weights)):
        raise TypeError(f"{op}: fweights must be whole numbers")
    if reductions.any(weights < 0):
        raise ValueError(f"{op}: {name} must not be negative")
    return weights


def _covariance(
    op: str,
    m: TensorLike,
    y: TensorLike | None,
    rowvar: bool,
    dtype: DTypeLike | None,
    ddof: float = 1,
    fweights: TensorLike | None = None,
    aweights: TensorLike | None = None,
) -> VkTensor:
    """The covariance matrix. It stays 2-D even for one variable."""
    tensors = as_tensors(op, m, *([] if y is None else [y]), cast_to=dtype)
    device = tensors[0].device
    result_dtype = resolve_dtype(op, device, dtype, common_dtype(*tensors, dtypes.FLOAT64))
    dtypes.require_kind(op, "the result", result_dtype, "fc")
    x, *y_rows = (
        _variables_as_rows(op, name, each, rowvar)
        for name, each in zip(("m", "y"), tensors, strict=False)
    )
    if not x.shape[0]:
        return empty((0, 0), result_dtype, device=device)
    if y_rows and y_rows[0].shape[1] != x.shape[1]:
        raise ValueError(f"{op}: {x.shape[1]} observations cannot pair with {y_rows[0].shape[1]}")
    x = as_viewable_buffer(
        cast_to(concat([x, *y_rows]) if y_rows else x, dtypes.accumulator(result_dtype))
    )

    if fweights is None and aweights is None:
        if x.shape[1] <= ddof:
            message = f"{op}: {x.shape[1]} observations leave no degrees of freedom"
            warnings.warn(message, RuntimeWarning, stacklevel=user_stacklevel())
        centred = weighted = x - reductions.mean(x, 1, keepdims=True)
        degrees_of_freedom: Any = max(x.shape[1] - ddof, 0)
    else:
        frequencies = 1 if fweights is None else _observation_weights(op, "fweights", fweights, x)
        reliability = 1 if aweights is None else _observation_weights(op, "aweights", aweights, x)
        weights = ops.multiply(frequencies, reliability)
        total = reductions.sum(weights)
        degrees_of_freedom = ops.maximum(
            total - ddof * reductions.sum(weights * reliability) / total, 0
        )
        weights = cast_to(weights, dtypes.real_part(x.dtype))
        centred = x - average(x, 1, weights, keepdims=True)
        weighted = centred * weights
    weighted = ops.conj(weighted) if x.dtype.kind == "c" else weighted
    return cast_to(
        ops.tensordot(centred, weighted, axes=((1,), (1,))) / degrees_of_freedom, result_dtype
    )


def cov(
    m: TensorLike,
    y: TensorLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: TensorLike | None = None,
    aweights: TensorLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> VkTensor:
    """The covariances of the rows of `m` and `y`, or of their columns unless `rowvar`.

    The divisor is N - `ddof`, which by default is N - 1, or N with `bias`. `fweights` are the
    observations' frequencies, and `aweights` their reliability weights. One variable gives a 0-d
    result. The dtype is at least float64 unless `dtype` says otherwise.
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof must be a whole number, not {ddof}")
    default_ddof = 0 if bias else 1
    correction = default_ddof if ddof is None else int(ddof)
    return squeeze(_covariance("cov", m, y, rowvar, dtype, correction, fweights, aweights))


def corrcoef(
    x: TensorLike,
    y: TensorLike | None = None,
    rowvar: bool = True,
    *,
    dtype: DTypeLike | None = None,
) -> VkTensor:
    """Pearson's correlations of the variables that `cov` takes; NaN for a constant one."""
    matrix = as_viewable_buffer(_covariance("corrcoef", x, y, rowvar, dtype))
    n = matrix.shape[0]
    if n == 1:
        return (matrix / matrix)[0, 0]
    variances = views.view(matrix, (n,), (sum(matrix._layout.strides),))  # the diagonal
    deviations = ops.sqrt(variances.real)
    matrix = matrix / deviations[:, None] / deviations
    for part in (
        (matrix.real, matrix.imag) if matrix.dtype.kind == "c" else (matrix,)
    ):  # rounding may exceed ±1
        ops.clip.into(part, part, -1, 1)
    return matrix
