"""Medians and quantiles.

`axis` is one axis, several, or `None` for all. A slice that holds a NaN gives NaN, except in the
`nan*` forms, which ignore NaNs. The input is never overwritten.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.array_creation.basic import full, zeros
from vkarray._api.array_creation.ranges import arange
from vkarray._api.array_manipulation.reshaping import broadcast_to
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    common_dtype,
    keepdims_shape,
    move_axes_last,
    require_choice,
    store_result,
    with_shape,
)
from vkarray._api.selection.indexing import take_along_axis
from vkarray._api.selection.searching import count_nonzero
from vkarray._api.sorting import argsort, sort
from vkarray._api.statistics import cumulative, reductions
from vkarray._api.statistics.averages import align_weights
from vkarray._api.statistics.reduction_calls import AxesLike, warn_if_too_few
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import Shape
from vkarray._kernels.sort.quantiles import DISCRETE_METHODS, METHODS, Recipe, position_dtype
from vkarray._kernels.sort.selection import should_select
from vkarray._runtime.device import narrow_dtype
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


def _as_rows(x: VkTensor, axes: tuple[int, ...]) -> VkTensor:
    """`x` as a matrix with one row for each result. The reduced `axes` form the columns."""
    x = move_axes_last(x, axes)
    kept_rank = x.ndim - len(axes)
    return as_viewable_buffer(
        with_shape(x, (math.prod(x.shape[:kept_rank]), math.prod(x.shape[kept_rank:])))
    )


def _reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    kept = tuple(size for axis, size in enumerate(shape) if axis not in axes)
    return keepdims_shape(shape, axes) if keepdims else kept


def _quantiles_of_rows(
    rows: VkTensor,
    q: VkTensor | None,
    method: str,
    shape: Shape,
    dtype: dtypes.DType,
    skip_nan: bool,
    max_q: int = 1,
) -> VkTensor:
    """The results, for each q in turn. A few ranks of long rows are selected without a sort."""
    has_nans, length = rows.dtype.kind in "fc", rows.shape[1]
    recipe = Recipe(method, dtype, has_nans and not skip_nan, max_q)
    counts = count_nonzero(~ops.isnan(rows), 1) if has_nans and skip_nan else None
    if is_selected := should_select(length, recipe.rank_count(q)):
        values = ops._select(rows, ops._quantile_ranks(rows, q, counts, recipe=recipe))
    else:
        values = sort(rows)
    return ops._quantiles(
        values, q, counts, length=length, shape=shape, is_selected=is_selected, recipe=recipe
    )


def _median(
    op: str, a: TensorLike, axis: AxesLike, out: VkTensor | None, keepdims: bool, skip_nan: bool
) -> VkTensor:
    a = as_tensor(op, a)
    axes = shapes.as_axes(op, axis, a.ndim)
    rows, shape = _as_rows(a, axes), _reduced_shape(a.shape, axes, keepdims)
    if rows.shape[1]:
        dtype = a.dtype if a.dtype.kind in "fc" else narrow_dtype(a.device, dtypes.FLOAT64)
        result = _quantiles_of_rows(rows, None, "median", shape, dtype, skip_nan)
    else:
        warn_if_too_few(op, a, axes)
        result = ops.mean(rows, axis=1)
    return store_result(op, with_shape(result, shape), out)


def median(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> VkTensor:
    """The middle value, or the mean of the middle two; NaN for no elements.

    >>> print(vk.median([7, 1, 3, 5]))
    4.0
    """
    return _median("median", a, axis, out, keepdims, skip_nan=False)


def nanmedian(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> VkTensor:
    """The median of the values that are not NaN; NaN if there are none."""
    return _median("nanmedian", a, axis, out, keepdims, skip_nan=True)


def _checked_q(op: str, q: TensorLike, max_q: int, a: VkTensor) -> VkTensor:
    """`q` as a tensor. The range check waits for the device only if it is one already."""
    tensor = as_tensor(op, q, a.device)
    dtypes.require_kind(op, "q", tensor.dtype, "biuf")
    q_array: Any = q if isinstance(q, VkTensor) else np.asarray(q)
    inside = (q_array >= 0) & (q_array <= max_q)
    if not (reductions.all(inside) if isinstance(q, VkTensor) else inside.all()):
        raise ValueError(f"{op}: q must lie between 0 and {max_q}, but is {q_array}")
    return tensor


def _quantile(
    op: str,
    a: TensorLike,
    q: TensorLike,
    axis: AxesLike,
    out: VkTensor | None,
    method: str,
    keepdims: bool,
    weights: TensorLike | None,
) -> VkTensor:
    a = as_tensor(op, a, q.device if isinstance(q, VkTensor) else None)
    require_choice(op, "method", method, list(METHODS))
    max_q = 100 if op.endswith("percentile") else 1
    levels, axes = _checked_q(op, q, max_q, a), shapes.as_axes(op, axis, a.ndim)
    is_float_q = levels.dtype.kind == "f"
    if method == "linear" and not is_float_q and max_q == 1 and weights is None:
        method = "lower"  # an integer q is 0 or 1, which selects an element and keeps its dtype
    dtypes.require_kind(op, "a", a.dtype, "biuf" if method in DISCRETE_METHODS else "iuf")
    q_dtype = levels.dtype if is_float_q else dtypes.FLOAT64
    dtype = common_dtype(a, float if type(q) in (int, float) else q_dtype)
    shape = levels.shape + _reduced_shape(a.shape, axes, keepdims)
    if not shape and getattr(out, "shape", None) == (1,):  # as in NumPy
        shape = (1,)
    rows, skip_nan = _as_rows(a, axes), op.startswith("nan")
    if not rows.shape[1]:
        if not skip_nan:
            raise IndexError(f"{op}: shape {a.shape} has no elements along axes {axes}")
        warn_if_too_few(op, a, axes)
        return store_result(op, full(shape, math.nan, dtype, device=a.device), out)

    skip_nan &= a.dtype.kind == "f"
    if weights is None:
        dtype = a.dtype if method in DISCRETE_METHODS else dtype
        result = _quantiles_of_rows(rows, levels, method, shape, dtype, skip_nan, max_q)
    elif method == "inverted_cdf":
        full_weights = broadcast_to(
            as_viewable_buffer(align_weights(op, weights, a, axis)), a.shape
        )
        fractions = levels / max_q if max_q != 1 else levels
        q_row = with_shape(
            cast_to(fractions, position_dtype(q_dtype, rows.shape[1])), (1, levels.size)
        )
        result = _weighted_quantiles(op, rows, _as_rows(full_weights, axes), q_row, skip_nan).T
    else:
        raise ValueError(f"{op}: only the method 'inverted_cdf' takes weights, not {method!r}")
    return store_result(op, with_shape(result, shape), out)


def _weighted_quantiles(
    op: str, rows: VkTensor, weights: VkTensor, q: VkTensor, skip_nan: bool
) -> VkTensor:
    """For each row and q, the first value of nonzero weight at which the weighted CDF reaches q."""
    dtypes.require_kind(op, "weights", weights.dtype, "biuf")
    order = argsort(rows)
    ordered = take_along_axis(rows, order)
    weights = cast_to(take_along_axis(weights, order), dtypes.FLOAT64)
    has_negative = reductions.any(weights < 0)
    if skip_nan:
        weights = ops.where(ops.isnan(ordered), 0, weights)
    cumulative_weights = cumulative.cumulative_sum(weights, axis=1)
    total = cumulative_weights[:, -1:]
    usable = (ops.isfinite(total) & (total > 0)) | (ops.isnan(ordered[:, :1]) & skip_nan)
    if has_negative | ~reductions.all(usable):
        raise ValueError(f"{op}: weights must be finite and not negative, and not all zero")
    # Leading values of zero weight get -1, so that even q = 0 skips them.
    cdf = ops.where(cumulative_weights > 0, cumulative_weights / total, -1).astype(q.dtype)

    n = rows.shape[1]
    # For each row and q, the number of values whose CDF is below q.
    count_below = zeros((rows.shape[0], q.size), int, device=q.device)
    for bit in reversed(range(n.bit_length())):  # binary search in all rows at once
        probe = ops.minimum(count_below + (1 << bit), n)
        count_below = ops.where(take_along_axis(cdf, probe - 1) < q, probe, count_below)
    # Prefix sums round separately, so the CDF may be below 1 at the last weighted value.
    weighted_indices = ops.where(weights > 0, arange(n, device=q.device), 0)
    last_weighted = reductions.max(weighted_indices, 1, keepdims=True)
    result = take_along_axis(ordered, ops.minimum(count_below, last_weighted))
    if skip_nan or rows.dtype.kind != "f":
        return result
    largest = ordered[:, -1:]  # NaNs sort last
    return ops.where(ops.isnan(largest), largest, result)


def quantile(
    a: TensorLike,
    q: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: TensorLike | None = None,
) -> VkTensor:
    """The values below which the fractions `q` of the data lie. The axes of `q` come first.

    `method` is any of NumPy's thirteen. The methods that do not interpolate keep the dtype of `a`.
    Only "inverted_cdf" takes `weights`, whose shape is as for `average`.
    """
    return _quantile("quantile", a, q, axis, out, method, keepdims, weights)


def percentile(
    a: TensorLike,
    q: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: TensorLike | None = None,
) -> VkTensor:
    """`quantile`, with `q` from 0 to 100.

    >>> vk.percentile([1, 2, 3, 4, 5], [25, 50]).tolist()
    [2.0, 3.0]
    """
    return _quantile("percentile", a, q, axis, out, method, keepdims, weights)


def nanquantile(
    a: TensorLike,
    q: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: TensorLike | None = None,
) -> VkTensor:
    """`quantile` of the values that are not NaN; NaN if there are none."""
    return _quantile("nanquantile", a, q, axis, out, method, keepdims, weights)


def nanpercentile(
    a: TensorLike,
    q: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: TensorLike | None = None,
) -> VkTensor:
    """`percentile` of the values that are not NaN; NaN if there are none."""
    return _quantile("nanpercentile", a, q, axis, out, method, keepdims, weights)
