"""Sorting, partitioning, and binary search in sorted arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors, first_device
from vkarray._api.array_creation.basic import full
from vkarray._api.non_numeric import accepts_non_numeric
from vkarray._api.operands import as_viewable_buffer, cast_to, require_choice
from vkarray._api.selection.indexing import take_along_axis
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ShapeLike
from vkarray._kernels.sort.search import BAD_SORTER
from vkarray._kernels.sort.selection import should_select
from vkarray._runtime.device import narrow_dtype
from vkarray._tensor import views
from vkarray._tensor.ops import TensorOperator, ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "argpartition",
    "argsort",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "sort_complex",
]

_PYTHON_NUMBERS = (int, float, complex)
_MAX_SORTED_PARTITION = 2048


@accepts_non_numeric
def sort(
    a: TensorLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> VkTensor:
    """A copy of `a` sorted along `axis`, or flattened and sorted if `axis` is `None`.

    The sort is always stable, in either direction, and preserves every bit of each element. -0.0
    ties with 0.0. NaN comes last, even if `descending`. Complex numbers are ordered by real part
    and then imaginary part, and those with a NaN come last. `kind` has no effect.

    >>> print(vk.sort([3, 1, 2]), vk.sort([3, 1, 2], descending=True))
    [1 2 3] [3 2 1]
    """
    a = as_tensor("sort", a)
    _check_algorithm("sort", kind, order)
    return _call_sort("sort", ops.sort, a, axis, descending)


@accepts_non_numeric
def argsort(
    a: TensorLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> VkTensor:
    """The indices along `axis` that put `a` in the order that `sort` gives.

    Ties keep their order in either direction. A 0-d tensor counts as one element, as in NumPy.

    >>> print(vk.argsort([30, 10, 20]))
    [1 2 0]
    """
    a = as_tensor("argsort", a)
    _check_algorithm("argsort", kind, order)
    return _call_sort("argsort", ops.argsort, a if a.ndim else a.reshape(1), axis, descending)


def _check_algorithm(op: str, kind: str | None, order: None) -> None:
    if kind is not None and not isinstance(kind, str):
        raise TypeError(f"{op}: kind must be a string, not {kind!r}")
    # NumPy reads only the first letter.
    if kind is not None and kind[:1].lower() not in ("q", "h", "m", "s"):
        raise ValueError(f"{op}: kind {kind!r} is none of quicksort, heapsort, mergesort, stable")
    _require_no_fields(op, order)


def _require_no_fields(op: str, order: object) -> None:
    if order is not None:
        raise ValueError(f"{op}: order is {order!r}, but a tensor has no fields to order by")


def _call_sort(
    op: str, operator: TensorOperator, x: VkTensor, axis: SupportsIndex | None, descending: bool
) -> VkTensor:
    x, axis = _resolve_axis(op, x, axis)
    return operator(x, axis=axis, descending=bool(descending))


def _resolve_axis(op: str, x: VkTensor, axis: SupportsIndex | None) -> tuple[VkTensor, int]:
    """`x` and a valid axis of it. `None` flattens `x`."""
    if axis is None:
        # Copy a texture (only textures have `extents`), as a view would move its data to a Buffer.
        x, axis = views.reshape(x, -1, copy=True if x.extents else None), 0
    return x, shapes.as_axis(op, axis, x.ndim)


@accepts_non_numeric
def lexsort(keys: Sequence[TensorLike] | VkTensor, axis: SupportsIndex = -1) -> VkTensor:
    """The indices along `axis` that sort by the last key, then by the one before it, and so on.

    `keys` is a sequence of arrays of one shape, or an array whose rows are the keys.
    """
    if not hasattr(keys, "__len__") or getattr(keys, "ndim", 1) == 0 or not len(keys):
        raise TypeError(f"lexsort: needs a sequence of at least one key, not {keys!r}")
    first, *later_keys = as_tensors(
        "lexsort", *(as_viewable_buffer(keys) if isinstance(keys, VkTensor) else keys)
    )
    for key in later_keys:
        if key.shape != first.shape:
            raise ValueError(f"lexsort: keys of shapes {first.shape} and {key.shape} differ")
    axis_index = shapes.as_axis("lexsort", axis, first.ndim or 1)
    order = argsort(first, axis_index)
    if not first.ndim:
        return order[0]
    # The sort is stable, so sorting by each key in turn leaves the last one most significant.
    for key in later_keys:
        order = take_along_axis(
            order, argsort(take_along_axis(key, order, axis_index), axis_index), axis_index
        )
    return order


def sort_complex(a: TensorLike) -> VkTensor:
    """`sort` along the last axis, as complex numbers: by real part, then by imaginary part."""
    result = sort(as_tensor("sort_complex", a))
    if result.dtype.kind == "c":
        return result
    is_small_integer = result.dtype.kind in "iu" and result.dtype.itemsize <= 2
    return cast_to(result, dtypes.COMPLEX64 if is_small_integer else dtypes.COMPLEX128)


def _partition(
    op: str, a: TensorLike, kth: ShapeLike, axis: SupportsIndex | None, kind: str, order: None
) -> VkTensor:
    a = as_tensor(op, a)
    require_choice(op, "kind", kind, ["introselect"])
    _require_no_fields(op, order)
    if isinstance(kth, bool | np.bool_):
        raise ValueError(f"{op}: kth must be an integer or integers, not {kth!r}")
    sizes = a.shape if a.ndim or op == "partition" else (1,)
    length = a.size if axis is None else sizes[shapes.as_axis(op, axis, len(sizes))]
    ranks = shapes.as_ints(op, "kth", kth.tolist() if isinstance(kth, VkTensor) else kth)
    for k in ranks:
        if a.size and not -length <= k < length:
            raise ValueError(f"{op}: kth {k} is out of bounds for {length} elements")
    # A sort of short rows or of narrow elements has no more passes than selecting and partitioning.
    if (
        not a.size
        or length <= _MAX_SORTED_PARTITION
        or a.itemsize <= 2
        or not should_select(length, len(ranks))
    ):
        return sort(a, axis) if op == "partition" else argsort(a, axis)
    pivot_ranks = as_tensor(op, np.array([k % length for k in ranks], np.uint32), a.device)
    a, axis = _resolve_axis(op, a, axis)
    return ops._partition(a, pivot_ranks, axis=axis, indices=op == "argpartition")


@accepts_non_numeric
def partition(
    a: TensorLike,
    kth: ShapeLike,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> VkTensor:
    """A copy with the `kth` smallest elements in their sorted positions, and smaller ones first.

    As in NumPy, the order within each partition is undefined. It is the same at each run.
    """
    return _partition("partition", a, kth, axis, kind, order)


@accepts_non_numeric
def argpartition(
    a: TensorLike,
    kth: ShapeLike,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> VkTensor:
    """The indices along `axis` that put `a` in the order that `partition` gives."""
    return _partition("argpartition", a, kth, axis, kind, order)


@accepts_non_numeric
def searchsorted(
    a: TensorLike,
    v: TensorLike,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> VkTensor:
    """The indices at which to insert the elements of `v` into the 1-D `a` to keep it sorted.

    The order is that of `sort`. `side` says whether a value goes before or after equal ones.
    `sorter` holds the indices that sort `a`, if it is not sorted already. An index out of range
    there raises an error that is both an `IndexError` and a `ValueError`: at the call for a host
    array, and by the next host read for a tensor. A Python number takes the dtype of `a`, as it
    does for `<`.

    >>> print(vk.searchsorted([10, 20, 30], [20, 25]), vk.searchsorted([10, 20, 30], 20, "right"))
    [1 2] 2
    """
    if not isinstance(side, str) or side not in ("left", "right"):
        error = ValueError if isinstance(side, str) else TypeError
        raise error(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    ordered, values = as_comparable("searchsorted", a, v, sorter)
    if sorter is not None and not isinstance(sorter, VkTensor):
        sorter = as_tensor(
            "searchsorted", _checked_sorter(np.asarray(sorter), ordered.size), ordered.device
        )
    return ops.searchsorted(ordered, values, sorter, right=side == "right")


def _checked_sorter(sorter: np.ndarray[Any, Any], size: int) -> np.ndarray[Any, Any]:
    """Bounds-check a host `sorter`. The operator checks its dtype and shape."""
    if not sorter.size:
        return sorter.astype(np.int32)  # an empty list has no dtype of its own
    if sorter.dtype.kind in "iu" and sorter.shape == (size,):
        for index in (sorter.min(), sorter.max()):
            if not 0 <= index < size:
                raise BAD_SORTER.kind(BAD_SORTER.message.format(value=index, bound=size))
    return sorter


def as_comparable(op: str, x1: Any, x2: Any, device_from: object = None) -> list[VkTensor]:
    """`x1` and `x2` as tensors. A Python number gets the dtype that a comparison would give it.

    Host data goes to the device of the first tensor among `x1`, `x2` and `device_from`.
    """
    device = first_device(x1, x2, device_from)
    if type(x2) in _PYTHON_NUMBERS:
        a = as_tensor(op, x1, device)
        return [a, _number_to_tensor(x2, a)]
    b = as_tensor(op, x2, device)
    return [
        _number_to_tensor(x1, b) if type(x1) in _PYTHON_NUMBERS else as_tensor(op, x1, device),
        b,
    ]


def _number_to_tensor(number: Any, x: VkTensor) -> VkTensor:
    """A 0-d tensor that compares with the elements of `x` as the Python `number` does."""
    dtype = narrow_dtype(x.device, dtypes.promote(x, number))
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        # The number is outside the dtype's range, so it compares as an infinity does.
        return full((), math.inf if number > 0 else -math.inf, device=x.device)
    return full((), number, dtype, device=x.device)
