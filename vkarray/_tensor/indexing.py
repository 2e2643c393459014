"""`x[key]` and `x[key] = value`, for basic keys, advanced keys and masks.

A basic key has only integers, slices, `None` and `...`, and `basic_keys.py` generates the code for
it. A `masked` tensor is an `x[mask]` whose length is not known yet; `resolve` reads it from the
device.
"""

from operator import index
from typing import Any

import numpy as np

from vkarray._core import shapes
from vkarray._core.shapes import Shape
from vkarray._dispatch.operator import InlineCache, recent_signature, remember
from vkarray._graph.tensors import Tensor, TensorBase, may_overlap, resolve, same_view
from vkarray._storage.kinds import Storage
from vkarray._tensor import advanced_indexing, basic_keys, host, keys, masking, views
from vkarray._tensor.base_ops import ops
from vkarray._tensor.keys import Selection

_NUMBERS = (int, float, complex, np.bool_, np.number)
_VALUES = (TensorBase, *_NUMBERS)
# Inline caches of the functions that read and write. Their path is the tensor's type and the key's.
# For a tuple it goes on with each item's type, and ends with `None`.
_readers: InlineCache = {}
_writers: InlineCache = {}


def getitem(x: Tensor, key: Any, /) -> Tensor:
    try:
        read = _readers[x._type][type(key)]
        if type(key) is tuple:
            for item in key:
                read = read[type(item)]
            read = read[None]
    except KeyError:
        read = _new_function(_readers, x, key)
    return read(x, key)  # type: ignore[no-any-return]


def setitem(x: TensorBase, key: Any, value: Any, /) -> None:
    try:
        write = _writers[x._type][type(key)]
        if type(key) is tuple:
            for item in key:
                write = write[type(item)]
            write = write[None]
    except KeyError:
        write = _new_function(_writers, x, key)
    write(x, key, value)


def _new_function(cache: InlineCache, x: TensorBase, key: Any) -> basic_keys.Function:
    """Add to `_readers` or `_writers` the function for tensors and keys of these types."""
    x_type, is_tuple = x._type, type(key) is tuple
    pattern = basic_keys.Pattern(x_type, [*map(type, key if is_tuple else [key])], is_tuple)
    function: basic_keys.Function
    if cache is _readers:
        function = basic_keys.reader(pattern, _read) if pattern.is_basic else _read
    elif pattern.is_basic and x_type.writeable:
        function = basic_keys.writer(pattern, _write, _assign_view)
    else:
        function = _write
    key_path = [tuple, *pattern.item_types, None] if is_tuple else pattern.item_types
    remember(cache, [x_type, *key_path], function)
    return function


def _read(x: Tensor, key: Any) -> Tensor:
    """`x[key]` for any key."""
    if x._type.masked:
        resolve(x)
    if masking.is_leading_mask(key, x):
        return masking.select(x, key)
    if _selects_rows(key, x):
        return advanced_indexing.gather_rows(x, resolve(key))
    items = keys.items_of(key)
    if _acts_as_basic_key(items, x._type.rank):
        # As in NumPy, `x[vk.argmax(y)]` is a view, and a view needs its start on the host.
        return getitem(x, tuple(index(i) if hasattr(i, "__index__") else i for i in items))
    selection = keys.select(x, items)
    if selection.advanced:
        return advanced_indexing.read("index", x, selection)
    if selection.is_element:
        return ops._element(x, selection.start)
    return views.view(x, selection.shape, selection.strides, selection.start)


def _selects_rows(key: Any, x: TensorBase) -> bool:
    """Whether the key is one integer tensor, which indexes the first axis and gives a copy."""
    if not isinstance(key, TensorBase) or key._type.dtype.kind not in "iu" or not x._type.rank:
        return False
    is_view = not key._type.rank and x._type.rank > 1
    return not is_view and 0 not in x._shape


def _acts_as_basic_key(items: list[Any], rank: int) -> bool:
    """Whether a key's arrays are all integer scalars, and it selects more than one element."""
    tensor_count = int_count = 0
    for item in items:
        if isinstance(item, TensorBase | np.ndarray):
            if (
                not isinstance(item, TensorBase)
                or not item._type.scalar
                or item._type.dtype.kind == "b"
            ):
                return False
            tensor_count += 1
        int_count += type(item) is int
    return tensor_count > 0 and not tensor_count + int_count == len(items) == rank


def _write(x: TensorBase, key: Any, value: Any) -> None:
    """`x[key] = value` for any key."""
    _check_writeable(resolve(x))
    if masking.is_leading_mask(key, x) and masking.assign(x, key, value):
        return
    if masking.scatter(x, key, value):
        return
    selection = keys.select(x, keys.items_of(key))
    if selection.advanced:
        value = _as_value(x, value, selection.is_element)
        _assign_advanced(x, selection, value, isinstance(key, tuple) and len(key) > 1)
    else:
        strides = None if selection.is_element else selection.strides
        _assign_view(x, selection.shape, strides, selection.start, value)


def _assign_view(
    x: TensorBase, shape: Shape, strides: Shape | None, start: int, value: Any
) -> None:
    """Assign to a view of `x`. The strides are `None` if the key is one integer for each axis."""
    value = _as_value(x, value, strides is None)
    if isinstance(value, TensorBase):
        if value._type.rank and (value._type.masked or value._shape != shape):
            value = _fit_to_shape(value, shape)
    elif x._type.dtype.kind == "i" and isinstance(value, np.integer | np.floating):
        value = value.item()  # here NumPy checks its own scalars' range, as it does Python's
    strides = strides or ()
    if start or shape != x._shape or strides != x._strides:
        if x._type.sliceable and 0 not in shape:
            x = views.sliced(x, shape, strides, start)
        else:
            x = views.view(x, shape, strides, start, for_write=True)
    _store(x, value)


def assign(target: TensorBase, value: Any) -> None:
    """`target[...] = value`, which broadcasts and casts between any dtypes."""
    _check_writeable(resolve(target))
    _store(target, _fit_to_shape(_as_value(target, value), target.shape))


def _assign_advanced(x: TensorBase, selection: Selection, value: Any, compound_key: bool) -> None:
    """`x[key] = value` for a key with arrays. `compound_key` means that it has several items."""
    if not isinstance(value, TensorBase):
        value = ops.full(value, shape=(), dtype=x.dtype, storage=Storage.BUFFER, device=x.device)
    first, *others = selection.advanced
    if first.is_mask and not others:
        if value.ndim > 1 and first.array.ndim == x.ndim and not compound_key:
            raise TypeError(
                f"assignment: a mask of every axis takes a 0-d or 1-d value, not {value.shape}"
            )
        # A value that is the same for every true element needs no count of them, and so no wait.
        trailing_shape = selection.shape[first.position :]
        if first.array.size and shapes.broadcasts_to(value.shape, (1, *trailing_shape)):
            advanced_indexing.fill(x, selection, _fit_to_shape(value, trailing_shape))
            return
    if may_overlap(value, x):
        value = ops.copy(value, storage=Storage.BUFFER)
    pattern, indices = advanced_indexing.resolve("index", x, selection)
    ops._scatter(x, selection.start, _fit_to_shape(value, pattern.shape), *indices, pattern=pattern)


def _check_writeable(target: TensorBase) -> None:
    if not target._type.writeable:
        raise ValueError(f"assignment: the target (shape {target.shape}) is a read-only view")


def _as_value(target: TensorBase, value: Any, is_element: bool = False) -> Any:
    """`value` if it is a number or a tensor, and otherwise its upload."""
    if not isinstance(value, _VALUES):
        value = host.upload(
            type(target), "assignment", value, target.device, Storage.BUFFER, target.dtype
        )
    if is_element and isinstance(value, TensorBase) and value._type.rank:
        raise ValueError(f"assignment: one element cannot take shape {value._layout.shape}")
    return value


def _fit_to_shape(value: Any, shape: Shape) -> Any:
    """Drop extra leading axes of size 1 from `value`, and check that it broadcasts to `shape`."""
    if isinstance(value, _NUMBERS):
        return value
    extra = max(value.ndim - len(shape), 0)
    if not shapes.broadcasts_to(value.shape, (1,) * extra + shape):
        raise ValueError(f"assignment: shape {value.shape} does not broadcast to {shape}")
    return (
        views.reshape(views.to_storage(value, Storage.BUFFER), value.shape[extra:])
        if extra
        else value
    )


def _store(target: TensorBase, value: Any) -> None:
    target_type = target._type
    if not isinstance(value, TensorBase):
        if signature := recent_signature(
            ("vkarray::_fill", True, target_type, type(value), target_type)
        ):
            signature.call(target, value, target)
        else:
            ops._fill.into(target, target, value)
    elif value._memory is target._memory and same_view(value, target):
        pass  # as in the last step of `x[key] += y`
    elif value._type.dtype is not target_type.dtype and value._type.dtype != target_type.dtype:
        ops.astype.into(target, value, dtype=target_type.dtype)
    elif signature := recent_signature(("vkarray::copy", True, value._type, target_type)):
        signature.call(value, target)
    else:
        ops.copy.into(target, value)
