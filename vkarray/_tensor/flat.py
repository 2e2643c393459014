"""`x.flat`: NumPy's iterator over the elements in row-major order."""

from __future__ import annotations

import sys
from typing import Any, Generic, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkarray._core import shapes, transfer_guard
from vkarray._core.shapes import Shape
from vkarray._graph.tensors import Tensor, share_memory
from vkarray._storage.kinds import Storage
from vkarray._tensor import indexing, keys, views
from vkarray._tensor.public_api import api


def _as_key(key: Any) -> Any:
    """NumPy's flat iterator takes `True` as the first element, and `False` as no element."""
    return (0 if key else slice(0)) if type(key) is bool else key


class FlatIterator(Generic[Tensor]):
    """A tensor's elements in row-major order. Reads give copies, and assignments write through."""

    __module__ = "vkarray"

    def __init__(self, x: Tensor) -> None:
        self.base = self._x = x  # `vk.broadcast` sets `base` to the original of its view `_x`
        self.index = 0

    @property
    def coords(self) -> Shape:
        """The coordinates of the next element."""
        return self._coordinates(self.index)

    def _coordinates(self, index: int) -> Shape:
        shape = self._x.shape
        axes = zip(shape, shapes.contiguous_strides(shape), strict=True)
        return tuple(
            index // stride % size if axis else index // stride
            for axis, (size, stride) in enumerate(axes)
        )

    def _checked_coordinates(self, index: int) -> Shape:
        if not -len(self) <= index < len(self):
            raise IndexError(keys.out_of_bounds("flat", index, 0, len(self)))
        return self._coordinates(index % len(self))

    def _flattened(self) -> Any:
        """A 1-d view of the tensor, or a copy if a view is impossible or would move a texture."""
        # Only a texture has `extents`. Viewing one would convert it to a Buffer.
        return views.flatten("flat", self._x, "C", copy=bool(self._x.extents))

    def __len__(self) -> int:
        return self._x.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Tensor:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: Any, /) -> Tensor:
        key = _as_key(key)
        if type(key) is int:
            return indexing.getitem(self._x, self._checked_coordinates(key))
        selected = self._flattened()[key]
        result: Tensor = selected if selected.base is None else selected.copy()
        return result

    def __setitem__(self, key: Any, value: Any, /) -> None:
        """As in NumPy, too few values are repeated, and extra ones are ignored."""
        x, key = self._x, _as_key(key)
        if type(key) is int:
            indexing.setitem(x, self._checked_coordinates(key), value)
            return
        flat = self._flattened()
        values = api.asarray(value, x.dtype, device=x.device, storage=Storage.BUFFER)
        if values.size == 1:
            flat[key] = values.reshape(())
        elif values.size:
            selected = flat[key]
            positions = api.arange(selected.size, device=x.device) % values.size
            flat[key] = values.take(positions).reshape(selected.shape)
        if not share_memory(flat, x):
            indexing.assign(x, flat.reshape(x.shape))

    def __delitem__(self, key: Any, /) -> NoReturn:
        raise TypeError("flat: cannot delete a tensor's elements")

    def __eq__(self, other: Any, /) -> Any:
        return self._flattened() == other

    def __ne__(self, other: Any, /) -> Any:
        return self._flattened() != other

    def __lt__(self, other: Any, /) -> Any:
        return self._flattened() < other

    def __le__(self, other: Any, /) -> Any:
        return self._flattened() <= other

    def __gt__(self, other: Any, /) -> Any:
        return self._flattened() > other

    def __ge__(self, other: Any, /) -> Any:
        return self._flattened() >= other

    def copy(self) -> Tensor:
        """A copy of the elements along one axis."""
        return views.flatten("flat", self._x, "C", copy=True)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        transfer_guard.check_conversion("__array__", self._x.shape, sys._getframe(1))
        return np.asarray(self._x, dtype, copy=copy).ravel()
