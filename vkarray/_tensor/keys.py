"""Parses an indexing key by NumPy's rules, into a strided view and its advanced indices."""

import operator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vkarray._core.shapes import MAX_RANK, Shape
from vkarray._graph.tensors import TensorBase

Array: TypeAlias = TensorBase | NDArray[Any]


class AdvancedIndex(NamedTuple):
    """An array in a key. An integer array indexes one axis, and a mask as many axes as it has."""

    array: Array
    axis: int  # the first axis that it indexes
    sizes: Shape  # of the axes that it indexes
    strides: Shape
    position: int  # how many axes of the `Selection` come before them

    @property
    def is_mask(self) -> bool:
        return self.array.dtype.kind == "b"


class Selection(NamedTuple):
    """The view that a key's integers and slices select, and the arrays that index other axes."""

    shape: Shape
    strides: Shape
    start: int  # the offset of the view's first element, in elements
    advanced: list[AdvancedIndex]
    position: int  # where the arrays' broadcast shape is inserted into `shape`
    is_element: bool  # whether the key is one integer for each axis


def out_of_bounds(op: str, index: object, axis: int, size: object) -> str:
    return f"{op}: index {index} is out of bounds for axis {axis} with size {size}"


def items_of(key: Any) -> list[Any]:
    """The parts of a key, each an int, a slice, `None`, `...`, or an array of integers or bools."""
    return [
        item if type(item) in (int, slice) or item is None or item is ... else _as_item(item)
        for item in (key if isinstance(key, tuple) else (key,))
    ]


def _as_item(item: Any) -> Any:
    if not isinstance(item, TensorBase | np.ndarray | bool | np.bool_):
        try:
            if not getattr(item, "ndim", 0):
                return operator.index(item)
        except TypeError:
            pass
    array = as_array("index", item)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "index: takes integers, slices, None, ... and arrays of integers or bools, "
            f"not a {type(item).__name__} of dtype {array.dtype}"
        )
    return array


def as_array(op: str, indices: Any) -> Any:
    """A tensor as it is, and anything else as a host array. An empty list counts as integers."""
    if isinstance(indices, TensorBase):
        return indices
    try:
        array = np.asarray(indices)
    except ValueError as error:
        # NumPy refuses a wrapper whose `__array__` gives a tensor.
        if hasattr(indices, "__array__") and isinstance(wrapped := indices.__array__(), TensorBase):
            return wrapped
        raise ValueError(f"{op}: {error}") from None
    return array if array.size or isinstance(indices, np.ndarray) else array.astype(np.intp)


def _axes_indexed(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if type(item) in (int, slice) or item.dtype.kind != "b" else int(item.ndim)


def select(x: TensorBase, items: list[Any]) -> Selection:
    """Parse the result of `items_of`, and raise NumPy's errors for a bad key."""
    sizes, x_strides = x.shape, x._strides
    ellipsis_axes = len(sizes) - sum(map(_axes_indexed, items))
    if ellipsis_axes < 0:
        raise IndexError(
            f"index: {len(sizes) - ellipsis_axes} indices are too many for shape {sizes}"
        )
    shape: Shape = ()
    strides: Shape = ()
    advanced: list[AdvancedIndex] = []
    # For each integer and array: its number in the key, and the number of result axes before it.
    advanced_items: list[tuple[int, int]] = []
    axis = start = 0
    has_ellipsis = False
    for number, item in enumerate(items):
        if type(item) is slice:
            indices = _slice_range(item, sizes[axis])
            shape += (len(indices),)
            strides += (x_strides[axis] * indices.step if len(indices) > 1 else x_strides[axis],)
            start += indices.start * x_strides[axis]
            axis += 1
        elif type(item) is int:
            if not -sizes[axis] <= item < sizes[axis]:
                raise IndexError(out_of_bounds("index", item, axis, sizes[axis]))
            advanced_items.append((number, len(shape)))
            start += item % sizes[axis] * x_strides[axis]
            axis += 1
        elif item is None:
            shape, strides = (*shape, 1), (*strides, 0)
        elif item is ...:
            if has_ellipsis:
                raise IndexError("index: a key may have only one ellipsis")
            has_ellipsis = True
            shape, strides = (
                shape + sizes[axis:][:ellipsis_axes],
                strides + x_strides[axis:][:ellipsis_axes],
            )
            axis += ellipsis_axes
        else:
            end = axis + _axes_indexed(item)
            advanced_items.append((number, len(shape)))
            advanced.append(
                _check_mask_shape(
                    AdvancedIndex(item, axis, sizes[axis:end], x_strides[axis:end], len(shape))
                )
            )
            axis = end
    shape, strides = shape + sizes[axis:], strides + x_strides[axis:]
    check_rank(len(shape))
    # NumPy's rule: adjacent advanced indices put their axes in place, and separated ones first.
    adjacent = bool(advanced) and advanced_items[-1][0] - advanced_items[0][0] < len(advanced_items)
    has_arrays = any(entry.is_mask or entry.array.ndim for entry in advanced)
    is_element = not (shape or has_ellipsis or has_arrays)
    return Selection(
        shape, strides, start, advanced, advanced_items[0][1] if adjacent else 0, is_element
    )


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise IndexError(f"index: the result would have {rank} axes; the limit is {MAX_RANK}")


def _slice_range(item: slice, size: int) -> range:
    try:
        return range(*item.indices(size))
    except (TypeError, ValueError) as error:
        error.args = (f"index: {item}: {error}",)
        raise


def _check_mask_shape(entry: AdvancedIndex) -> AdvancedIndex:
    # An empty axis of a mask matches any size.
    if entry.is_mask and any(
        mask_size not in (0, size)
        for mask_size, size in zip(entry.array.shape, entry.sizes, strict=True)
    ):
        raise IndexError(
            f"index: a mask of shape {entry.array.shape} does not match "
            f"the sizes {entry.sizes} from axis {entry.axis} on"
        )
    return entry
