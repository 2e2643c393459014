"""The ufunc methods `reduce`, `accumulate`, `reduceat` and `at`.

Each uses a dedicated operator if the function has one. Otherwise it calls the function repeatedly:
in a tree if it is associative, else sequentially.

`loop` describes the ufunc: `loop.compute` applies it elementwise, and `loop.model` is the NumPy
ufunc whose identity and dtype rules it follows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_mask, as_tensor, resolve_dtype
from vkarray._api.array_creation.basic import zeros
from vkarray._api.array_creation.ranges import arange
from vkarray._api.array_manipulation.joining import concat, repeat
from vkarray._api.array_manipulation.reshaping import moveaxis
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    flatten,
    keepdims_shape,
    store_result,
    with_shape,
)
from vkarray._api.selection.indexing import take
from vkarray._api.sorting import argsort, searchsorted
from vkarray._api.statistics import cumulative, reductions
from vkarray._api.statistics.reduction_calls import AxesLike, initial_tensor
from vkarray._api.ufuncs.ufunc_calls import Loop
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.errors import ArgumentError
from vkarray._kernels.indexing import ufunc_at
from vkarray._runtime.device import narrow_dtype
from vkarray._storage.kinds import Storage
from vkarray._tensor import keys, views
from vkarray._tensor.compaction import position_dtype
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

# The ufuncs that have their own operators, as (reduction, scan).
_REDUCE_AND_SCAN_OPS = {
    "add": ("sum", "cumulative_sum"),
    "multiply": ("prod", "cumulative_prod"),
    "maximum": ("max", "_running_max"),
    "minimum": ("min", "_running_min"),
    "logical_or": ("max", "_running_max"),
    "logical_and": ("min", "_running_min"),
}
# Associative and commutative, apart from rounding.
_ASSOCIATIVE = {
    *_REDUCE_AND_SCAN_OPS,
    *("fmax", "fmin", "gcd", "lcm", "hypot", "logaddexp", "logaddexp2", "logical_xor"),
    *("bitwise_and", "bitwise_or", "bitwise_xor"),
}
# The low bits of these ufuncs' results depend only on the low bits of their operands.
_MODULAR = {"add", "subtract", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor"}
_ADD = Loop("add", model=np.add, compute=ops.add, operator=ops.add)


def _reduction_dtype(op: str, loop: Loop, x: VkTensor, dtype: DTypeLike | None) -> DType:
    """The dtype in which NumPy would reduce `x` with this ufunc."""
    if (loop.model.nin, loop.model.nout) != (2, 1):
        raise ValueError(f"{op}: needs a function of two operands and one result")
    requested = None if dtype is None else resolve_dtype(op, x.device, dtype, x.dtype)
    try:
        resolved = loop.model.resolve_dtypes(
            (None, x.dtype, None),
            signature=(requested, None, None),
            casting="unsafe",
            reduction=True,
        )
    except TypeError:
        raise TypeError(f"{op}: is not defined for {requested or x.dtype}") from None
    return narrow_dtype(x.device, dtypes.as_dtype(op, resolved[-1]))


def _negate_all_but_first(x: VkTensor, axis: int) -> VkTensor:
    """Negate every slice along `axis` but the first, which turns a - b - c into a sum."""
    negated = as_viewable_buffer(ops.negative(x))
    first = (*(slice(None),) * axis, slice(1))
    ops.negative.into(negated[first], negated[first])
    return negated


def reduce(
    loop: Loop,
    array: TensorLike,
    axis: AxesLike,
    dtype: DTypeLike | None,
    out: VkTensor | None,
    keepdims: bool,
    initial: Any,
    where: TensorLike,
) -> VkTensor:
    op = f"{loop.name}.reduce"
    x = as_tensor(op, array, cast_to=dtype)
    result_dtype = _reduction_dtype(op, loop, x, dtype)
    axes = () if not x.ndim and axis in (0, -1) else shapes.as_axes(op, axis, x.ndim)
    if len(axes) > 1 and loop.name not in _ASSOCIATIVE:
        raise ValueError(f"{op}: depends on the order, so it takes one axis, not {axes}")
    if loop.name in ("add", "multiply"):
        function = reductions.sum if loop.name == "add" else reductions.prod
        return function(x, axes, result_dtype, out, keepdims, initial, where)

    x = cast_to(x, result_dtype)
    reduced_size = math.prod(x.shape[axis_index] for axis_index in axes)
    if initial is None and loop.model.identity is not None:
        initial = np.asarray(loop.model.identity).astype(result_dtype)[()]
    if initial is None and (where is not True or not reduced_size):
        raise ValueError(f"{op}: has no identity, so `where` or an empty axis needs `initial`")
    if loop.name in _REDUCE_AND_SCAN_OPS:
        reduce_op, _ = _REDUCE_AND_SCAN_OPS[loop.name]
        min_or_max = reductions.max if reduce_op == "max" else reductions.min
        return min_or_max(x, axes, out, keepdims, initial, where)

    kept_shape = tuple(size for axis_index, size in enumerate(x.shape) if axis_index not in axes)

    def as_rows(values: VkTensor) -> VkTensor:
        return with_shape(
            moveaxis(as_viewable_buffer(values), axes, range(len(axes))),
            (reduced_size, *kept_shape),
        )

    start = None if initial is None else initial_tensor(op, initial, result_dtype, x, kept_shape)
    mask = None if where is True else as_rows(as_mask(op, where, x.device, x.shape))
    result = _reduce_rows(loop, as_rows(x), mask, start)
    return store_result(
        op, with_shape(result, keepdims_shape(x.shape, axes) if keepdims else kept_shape), out
    )


def _reduce_rows(
    loop: Loop, rows: VkTensor, mask: VkTensor | None, total: VkTensor | None
) -> VkTensor:
    """Reduce `rows` along axis 0, starting from `total`, or else from the first row."""
    if total is None:
        total, rows = rows[0, ...].copy(), rows[1:]
    if loop.name == "subtract":
        where = True if mask is None else mask
        return ops.subtract(total, reductions.sum(rows, 0, rows.dtype, where=where))
    if loop.name in _ASSOCIATIVE:
        if mask is not None:
            # The functions without an identity are idempotent, so `initial` can serve as one.
            identity = loop.model.identity
            fill_value = total if identity is None else np.asarray(identity).astype(rows.dtype)[()]
            rows = ops.where(mask, rows, fill_value)
        while len(rows):
            half, odd = divmod(len(rows), 2)
            total = loop.compute(total, rows[-1, ...]) if odd else total
            rows = loop.compute(rows[:half], rows[half : 2 * half])
        return total
    for i in range(len(rows)):
        updated = loop.compute(total, rows[i, ...])
        total = updated if mask is None else ops.where(mask[i, ...], updated, total)
    return total


def _tensor_axis_and_dtype(
    op: str, loop: Loop, array: TensorLike, axis: SupportsIndex, dtype: DTypeLike | None
) -> tuple[VkTensor, int, DType]:
    x = as_tensor(op, array, cast_to=dtype)
    result_dtype = _reduction_dtype(op, loop, x, dtype)
    if not x.ndim:
        raise TypeError(f"{op}: needs a tensor with an axis")
    axes = shapes.as_axes(op, axis, x.ndim)
    if len(axes) != 1:
        raise ArgumentError(f"{op}: takes one axis, not the axes {axes} of shape {x.shape}")
    return x, axes[0], result_dtype


def accumulate(
    loop: Loop,
    array: TensorLike,
    axis: SupportsIndex,
    dtype: DTypeLike | None,
    out: VkTensor | None,
) -> VkTensor:
    op = f"{loop.name}.accumulate"
    x, axis_index, result_dtype = _tensor_axis_and_dtype(op, loop, array, axis, dtype)
    if loop.name == "subtract":
        loop, x = _ADD, _negate_all_but_first(cast_to(x, result_dtype), axis_index)
    if loop.name in _REDUCE_AND_SCAN_OPS:
        _, scan_op = _REDUCE_AND_SCAN_OPS[loop.name]
        scan = getattr(ops, scan_op)
        return store_result(
            op, scan(x, axis=axis_index, dtype=result_dtype, include_initial=False), out
        )
    result = ops.astype(x, dtype=result_dtype, storage=Storage.BUFFER)
    rows = moveaxis(result, axis_index, 0)
    if loop.name in _ASSOCIATIVE:
        # A Hillis-Steele scan: each pass combines every row with the one 2**power before it.
        for power in range(max(len(rows) - 1, 0).bit_length()):
            rows[1 << power :] = loop.compute(rows[: -(1 << power)], rows[1 << power :])
    else:
        for i in range(1, len(rows)):
            rows[i, ...] = loop.compute(rows[i - 1, ...], rows[i, ...])
    return store_result(op, result, out)


def reduceat(
    loop: Loop,
    array: TensorLike,
    indices: TensorLike,
    axis: SupportsIndex,
    dtype: DTypeLike | None,
    out: VkTensor | None,
) -> VkTensor:
    op = f"{loop.name}.reduceat"
    x, axis_index, result_dtype = _tensor_axis_and_dtype(op, loop, array, axis, dtype)
    rows = moveaxis(as_viewable_buffer(cast_to(x, result_dtype)), axis_index, 0)
    starts = _checked_starts(op, indices, rows, axis_index)
    result = as_viewable_buffer(take(rows, starts, 0))
    if starts.size:
        # The result starts as each segment's first row. The other rows are scattered onto it.
        counts = ops.maximum(concat([starts[1:], [len(rows)]]) - starts - 1, 0)
        segment_ids = repeat(arange(starts.size, device=x.device), counts)
        # List those other rows in order. An entry's row is its position plus its segment's shift.
        shifts = starts + 1 - (cumulative.cumulative_sum(counts) - counts)
        source_rows = arange(segment_ids.size, device=x.device) + take(shifts, segment_ids)
        _scatter_apply(
            loop, result, indexed_rank=1, indices=segment_ids, values=take(rows, source_rows, 0)
        )
    return store_result(op, moveaxis(result, 0, axis_index), out)


def _checked_starts(op: str, indices: TensorLike, rows: VkTensor, axis: int) -> VkTensor:
    starts = keys.as_array(op, indices)
    dtypes.require_kind(op, "indices", starts.dtype, "iu")
    if starts.ndim != 1:
        raise ValueError(f"{op}: indices must have one axis, but their shape is {starts.shape}")
    for index in (int(starts.min()), int(starts.max())) if starts.size else ():
        if not 0 <= index < len(rows):
            raise IndexError(keys.out_of_bounds(op, index, axis, len(rows)))
    return cast_to(as_tensor(op, starts, rows.device), dtypes.INT64)


def at(loop: Loop, a: VkTensor, key: Any, b: TensorLike | None) -> None:
    op = f"{loop.name}.at"
    if not isinstance(a, VkTensor):
        raise TypeError(f"{op}: writes to a VkTensor, not to a {type(a).__name__}")
    if (loop.model.nin, loop.model.nout) != (1 if b is None else 2, 1):
        raise ValueError(f"{op}: needs one result, and values only if there are two operands")
    if not a._type.writeable:
        raise ValueError(f"{op}: the tensor (shape {a.shape}) is a read-only view")
    # A single index array selects whole rows, so only the first axis needs flat indices.
    indexed_rank = a.ndim
    if isinstance(key, VkTensor | np.ndarray | list) and a.ndim:
        key = keys.items_of(key)[0]
        indexed_rank = 1 if getattr(key, "dtype", None) != dtypes.BOOL else a.ndim
    values = None if b is None else as_tensor(op, b, a.device)
    indices = _flat_indices(a, indexed_rank, key, tree_reduce=_can_tree_reduce(loop, a, values))
    if values is not None:
        values = views.broadcast_to(
            op, as_viewable_buffer(values), indices.shape + a.shape[indexed_rank:]
        )
        values = with_shape(values, (indices.size, *a.shape[indexed_rank:]))
    _scatter_apply(loop, a, indexed_rank, flatten(indices), values)


def _flat_indices(x: VkTensor, indexed_rank: int, key: Any, *, tree_reduce: bool) -> VkTensor:
    """The row-major flat indices that `key` selects from the first `indexed_rank` axes of `x`.

    A tree reduction does not wait for the device, so an out-of-range index must stay out of range
    here. The kernel then detects it and writes nothing. The other strategies wait for the device,
    so they raise before they write.
    """
    shape, count = x.shape[:indexed_rank], math.prod(x.shape[:indexed_rank])
    checked_on_device = tree_reduce and any(
        isinstance(item, VkTensor) and item.dtype.kind in "iu" for item in keys.items_of(key)
    )
    if checked_on_device and isinstance(key, VkTensor) and x.ndim:
        return key
    all_indices = arange(count, dtype=position_dtype(count + 1), device=x.device, storage="buffer")
    indices = with_shape(all_indices, shape)[key]
    if not checked_on_device:
        return indices
    # If any index is out of range, `valid` stays false, and every result is the invalid `count`.
    valid = zeros(shape, bool, device=x.device, storage="buffer")
    valid[key] = True  # writes nothing if any index is out of range
    return ops.where(valid[key], indices, count)


def _scatter_apply(
    loop: Loop, x: VkTensor, indexed_rank: int, indices: VkTensor, values: VkTensor | None
) -> None:
    """Apply the ufunc in place at `indices`, flat indices into the first `indexed_rank` axes."""
    if values is not None and _can_tree_reduce(loop, x, values):
        if loop.name == "subtract":
            loop, values = _ADD, ops.negative(cast_to(values, x.dtype))
        ops._combine_at(x, indices, values, function=loop.name, axes=indexed_rank)
    elif batch := ufunc_at.batch_size(loop.name):
        # A kernel applies the values in order, up to `batch` repeats of each index in a round.
        counts = ops._count_at(indices, size=math.prod(x.shape[:indexed_rank]))
        rounds = shapes.ceil_div(int(reductions.max(counts)) if counts.size else 0, batch)
        ops._apply_at(x, indices, values, function=loop.name, axes=indexed_rank, rounds=rounds)
    else:
        _apply_in_rounds(loop.compute, x, indexed_rank, indices, values)


def _can_tree_reduce(loop: Loop, x: VkTensor, values: VkTensor | None) -> bool:
    """Whether the values for a repeated index may be combined in a tree.

    NumPy casts to the target's dtype after each step, but a tree casts the values once, beforehand.
    It is used only where the two agree, apart from rounding.
    """
    if values is None or not loop.operator or loop.name not in (*_ASSOCIATIVE, "subtract"):
        return False
    target, source = x.dtype, values.dtype
    try:
        common = loop.model.resolve_dtypes((target, source, None))[-1]
    except TypeError:
        return False
    if common.kind in "iu" and target.kind in "iu":
        return common == target or loop.name in _MODULAR
    return common.kind == target.kind


def _apply_in_rounds(
    compute: Callable[..., VkTensor],
    x: VkTensor,
    indexed_rank: int,
    indices: VkTensor,
    values: VkTensor | None,
) -> None:
    """`at` for a function with no scatter kernel. Round n applies each index's nth occurrence."""
    rows = views.reshape(x, (math.prod(x.shape[:indexed_rank]), *x.shape[indexed_rank:]), copy=True)
    order = argsort(indices)
    indices = take(indices, order)
    values = None if values is None else take(values, order, 0)
    # For each of the sorted indices, how many equal ones come before it.
    occurrences = arange(indices.size, device=x.device) - searchsorted(indices, indices)
    for occurrence in range(int(reductions.max(occurrences, initial=-1)) + 1):
        in_round = occurrences == occurrence
        round_indices = indices[in_round]
        rows[round_indices] = compute(
            rows[round_indices], *([] if values is None else [values[in_round]])
        )
    x[...] = with_shape(rows, x.shape)
