"""`x[key]` and `x[key] = value`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from vkarray._core import shapes
from vkarray._core.shapes import Shape
from vkarray._storage.cell import Stored, may_overlap, same_elements
from vkarray._storage.kinds import Storage
from vkarray._tensor import host, keys, picking, views
from vkarray._tensor.keys import Selection
from vkarray._tensor.ops import ops

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor

_NUMBERS = (int, float, complex, np.bool_, np.number)


def getitem(x: "VkTensor", key: Any) -> "VkTensor":
    offset = keys.element_offset(x, key)
    if offset is not None:
        return ops._element(x, offset)
    form = keys.plain_form(key)
    if (known := views.recall(x, form)) is not None:
        return known
    items = keys.items_of(key)
    selection = keys.select(x, items)
    if selection.picks:
        if selection.is_element or not all(_acts_as_int(pick.array) for pick in selection.picks):
            return picking.read("index", x, selection)
        # `x[vk.argmax(y)]` is a view, as in NumPy, and a view needs its start on the host.
        selection = keys.select(x, [int(item) if _acts_as_int(item) else item for item in items])
    if selection.is_element:
        return ops._element(x, selection.start)
    return views.remember(
        x, form, views.view(x, selection.shape, selection.strides, selection.start)
    )


def _acts_as_int(item: Any) -> bool:
    return isinstance(item, Stored) and item._layout.scalar and item._layout.dtype.kind != "b"


def setitem(x: "VkTensor", key: Any, value: Any) -> None:
    _check_writeable(x)
    known = views.recall(x, keys.plain_form(key)) if isinstance(value, Stored) else None
    if known is not None and value._layout.shape == known._layout.shape:
        _store(known, value)
        return
    selection = keys.select(x, keys.items_of(key))
    value = _as_value(x, value)
    if selection.is_element and isinstance(value, Stored) and value._layout.shape:
        raise ValueError(f"assignment: one element cannot take shape {value._layout.shape}")
    if selection.picks:
        _assign_picked(x, selection, value, isinstance(key, tuple) and len(key) > 1)
        return
    if isinstance(value, np.integer | np.floating) and x.dtype.kind == "i":
        value = value.item()  # here NumPy checks its own scalars' range, as it does Python's
    part = selection.shape, selection.strides, selection.start
    value = _fitted(value, selection.shape)
    _store(x if part == (x.shape, x._layout.strides, 0) else views.view(x, *part), value)


def assign(target: "VkTensor", value: Any) -> None:
    """`target[...] = value`, which broadcasts and casts between any dtypes."""
    _check_writeable(target)
    _store(target, _fitted(_as_value(target, value), target.shape))


def _assign_picked(x: "VkTensor", selection: Selection, value: Any, compound_key: bool) -> None:
    if not isinstance(value, Stored):
        value = ops.full(value, shape=(), dtype=x.dtype, storage=Storage.BUFFER, device=x.device)
    elif may_overlap(value, x):
        value = ops.copy(value, storage=Storage.BUFFER)
    first, *others = selection.picks
    if first.is_mask and not others:
        if value.ndim > 1 and first.array.ndim == x.ndim and not compound_key:
            raise TypeError(
                f"assignment: a mask of every axis takes a 0-d or 1-d value, not {value.shape}"
            )
        # A value that is the same wherever the mask is true does not need their count.
        after = selection.shape[first.place :]
        if first.array.size and shapes.broadcasts_to(value.shape, (1, *after)):
            picking.fill(x, selection, _fitted(value, after))
            return
    pattern, indices = picking.resolve("index", x, selection)
    ops._scatter(x, selection.start, _fitted(value, pattern.shape), *indices, pattern=pattern)


def _check_writeable(target: "VkTensor") -> None:
    if not target._layout.writeable:
        raise ValueError(f"assignment: the target (shape {target.shape}) is a read-only view")


def _as_value(target: "VkTensor", value: Any) -> Any:
    """A number or a tensor."""
    if isinstance(value, (*_NUMBERS, Stored)):
        return value
    return host.upload("assignment", value, target.device, Storage.BUFFER, target.dtype)


def _fitted(value: Any, shape: Shape) -> Any:
    """A value that broadcasts to `shape`, once any further leading axes of size 1 are dropped."""
    if isinstance(value, _NUMBERS):
        return value
    extra = max(value.ndim - len(shape), 0)
    if not shapes.broadcasts_to(value.shape, (1,) * extra + shape):
        raise ValueError(f"assignment: shape {value.shape} does not broadcast to {shape}")
    return views.reshape(value.to_storage(Storage.BUFFER), value.shape[extra:]) if extra else value


def _store(target: "VkTensor", value: Any) -> None:
    device, dtype = target.device, target.dtype
    if not isinstance(value, Stored):
        ops.full.into(target, value, shape=(), dtype=dtype, storage=Storage.BUFFER, device=device)
    elif not same_elements(value, target):  # they are the same in the last step of `x[key] += y`
        ops.astype.into(target, value, dtype=dtype)
