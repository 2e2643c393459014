"""Reductions that ignore NaNs. Each takes the arguments of the function without `nan` in front."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, SupportsIndex

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_mask, as_tensor
from vkarray._api.operands import prefix_errors, store_result
from vkarray._api.selection import searching
from vkarray._api.statistics import reductions
from vkarray._api.statistics.reduction_calls import AxesLike
from vkarray._core import dtypes, shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _exclude_nans(
    op: str, a: TensorLike, axis: AxesLike, where: TensorLike, dtype: DTypeLike | None = None
) -> tuple[VkTensor, Any]:
    """`a` as a tensor, and `where` restricted to the elements that are not NaN.

    For a dtype without NaN, `where` is returned unchanged, so it may be the plain `True`.
    """
    a = as_tensor(op, a, cast_to=dtype)
    shapes.as_axes(op, axis, a.ndim)  # validates `axis`
    if a.dtype.kind not in "fc":
        return a, where
    valid = a == a  # false only for NaN
    return a, valid if where is True else valid & as_mask(op, where, a.device, a.shape)


def _require_inexact(op: str, a: VkTensor, dtype: DTypeLike | None, out: Any) -> None:
    """Reject an integer `dtype` or `out` for float data, because the result may be NaN."""
    for name, requested in (("dtype", dtype), ("out", getattr(out, "dtype", None))):
        if requested is not None and a.dtype.kind in "fc":
            dtypes.require_kind(op, name, dtypes.as_dtype(op, requested), "fc")


def _require_elements(op: str, a: VkTensor, axis: AxesLike) -> None:
    axes = shapes.as_axes(op, axis, a.ndim)
    if any(a.shape[axis_index] == 0 for axis_index in axes):
        raise ValueError(f"{op}: shape {a.shape} has no elements along axes {axes}")


def _nan_min_or_max(
    op: str,
    reduce: Callable[..., VkTensor],
    identity: float,
    a: TensorLike,
    axis: AxesLike,
    out: VkTensor | None,
    keepdims: bool,
    initial: Any,
    where: TensorLike,
) -> VkTensor:
    if initial is None and where is not True:
        raise ValueError(f"{op}: has no identity, so `where` needs `initial`")
    a, valid = _exclude_nans(op, a, axis, where)
    if initial is None:
        _require_elements(op, a, axis)
    if initial is not None or valid is True:
        return reduce(a, axis, out, keepdims, initial, valid)
    result = reduce(ops.where(valid, a, identity), axis, keepdims=keepdims)
    return store_result(
        op, ops.where(reductions.any(valid, axis, keepdims=keepdims), result, math.nan), out
    )


def nanmax(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The largest value that is not NaN, or NaN if there is none."""
    return _nan_min_or_max(
        "nanmax", reductions.max, -math.inf, a, axis, out, keepdims, initial, where
    )


def nanmin(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The smallest value that is not NaN, or NaN if there is none."""
    return _nan_min_or_max(
        "nanmin", reductions.min, math.inf, a, axis, out, keepdims, initial, where
    )


def _nan_arg_reduce(
    op: str,
    arg_reduce: Callable[..., VkTensor],
    identity: float,
    a: TensorLike,
    axis: SupportsIndex | None,
    out: VkTensor | None,
    keepdims: bool,
) -> VkTensor:
    a, valid = _exclude_nans(op, a, axis, where=True)
    _require_elements(op, a, axis)
    if valid is not True:
        if not reductions.all(reductions.any(valid, axis)):
            raise ValueError(f"{op}: a slice along axis {axis} of shape {a.shape} holds only NaNs")
        a = ops.where(valid, a, identity)
    return store_result(op, arg_reduce(a, axis, keepdims=keepdims), out)


def nanargmax(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    out: VkTensor | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The index of `nanmax`. An all-NaN slice raises `ValueError`, so this waits for the device."""
    return _nan_arg_reduce("nanargmax", searching.argmax, -math.inf, a, axis, out, keepdims)


def nanargmin(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    out: VkTensor | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The index of `nanmin`. An all-NaN slice raises `ValueError`, so this waits for the device."""
    return _nan_arg_reduce("nanargmin", searching.argmin, math.inf, a, axis, out, keepdims)


def nansum(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The sum, with each NaN counted as 0."""
    a, valid = _exclude_nans("nansum", a, axis, where, dtype)
    return reductions.sum(a, axis, dtype, out, keepdims, initial, valid)


def nanprod(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: TensorLike = True,
) -> VkTensor:
    """The product, with each NaN counted as 1."""
    a, valid = _exclude_nans("nanprod", a, axis, where, dtype)
    return reductions.prod(a, axis, dtype, out, keepdims, initial, valid)


def nanmean(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> VkTensor:
    """The mean of the values that are not NaN; NaN if there are none."""
    a, valid = _exclude_nans("nanmean", a, axis, where, dtype)
    _require_inexact("nanmean", a, dtype, out)
    return reductions.named_mean("nanmean", a, axis, dtype, out, keepdims, valid)


@prefix_errors
def nanvar(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
    mean: TensorLike | None = None,
    correction: float = reductions.NO_CORRECTION,
) -> VkTensor:
    """The variance of the values that are not NaN; NaN unless there are more than `ddof`."""
    a, valid = _exclude_nans("nanvar", a, axis, where, dtype)
    _require_inexact("nanvar", a, dtype, out)
    return reductions.var_or_std(
        "nanvar", a, axis, dtype, out, keepdims, correction, ddof, valid, mean
    )


@prefix_errors
def nanstd(
    a: TensorLike,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
    mean: TensorLike | None = None,
    correction: float = reductions.NO_CORRECTION,
) -> VkTensor:
    """The square root of `nanvar`, whose arguments it takes."""
    a, valid = _exclude_nans("nanstd", a, axis, where, dtype)
    _require_inexact("nanstd", a, dtype, out)
    return reductions.var_or_std(
        "nanstd", a, axis, dtype, out, keepdims, correction, ddof, valid, mean
    )
