"""Reading rows, columns and elements of sparse matrices. Every result is a copy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias

import numpy as np

import vkarray as vk
from vkarray._api.arguments import as_tensor
from vkarray._api.operands import as_scalar, flatten, with_shape
from vkarray._runtime.device import Device
from vkarray._scipy.sparse import products, structure
from vkarray._scipy.sparse.arguments import Contents, as_2d, is_scipy_sparse
from vkarray._scipy.sparse.base import SparseBase, wrap
from vkarray._scipy.sparse.entries import Entries, Pattern, index_dtype, positions
from vkarray._tensor.keys import out_of_bounds
from vkarray._tensor.tensor import VkTensor

_OP = "getitem"
# What selects along one axis. All its positions are in range, and none is negative.
AxisKey: TypeAlias = int | range | VkTensor


def _axis_key(key: Any, axis: int, size: int, device: Device) -> AxisKey:
    if isinstance(key, slice):
        return range(size)[key]
    if key.dtype.kind == "b":
        if key.shape != (size,):
            raise IndexError(f"{_OP}: a mask of shape {key.shape} does not fit an axis of {size}")
        key = key.nonzero()[0]
    if key.ndim > 2 or (key.size and key.dtype.kind not in "iu"):
        raise IndexError(f"{_OP}: cannot index with {key.dtype} of shape {key.shape}")
    for index in (int(key.min()), int(key.max())) if key.size else ():
        if not -size <= index < size:
            raise IndexError(out_of_bounds(_OP, index, axis, size))
    if not key.ndim:
        return int(key) % size
    indices = as_tensor(_OP, key, device).astype(index_dtype(device, size))
    return vk.where(indices < 0, indices + size, indices)


def _as_indices(key: AxisKey, device: Device) -> VkTensor:
    if isinstance(key, range):
        step = key.step if len(key) > 1 else 0
        dtype = index_dtype(device, key.start, key.stop)
        return positions(len(key), device).astype(dtype) * step + key.start
    return as_tensor(_OP, key, device)


def _take_rows(entries: Entries, key: range | VkTensor) -> Entries:
    if not isinstance(key, range) or key.step != 1:
        return structure.take_rows(_OP, entries, flatten(_as_indices(key, entries.data.device)))
    return structure.slice_rows(entries, key.start, key.start + len(key))


def _take_columns(entries: Entries, key: range | VkTensor) -> Entries:
    height, width = entries.pattern.shape
    if isinstance(key, range) and key == range(width):
        return entries.copy()
    if not isinstance(key, range) or key.step != 1:
        return structure.compress(_take_rows(structure.compress(entries, True), key), True)
    columns = entries.pattern.minor
    kept = structure.select(entries, (columns >= key.start) & (columns < key.stop))
    indptr, indices = kept.pattern.major, kept.pattern.minor - key.start
    return Entries(kept.data, Pattern.trusted((height, len(key)), indptr, indices, compressed=True))


def _elements(entries: Entries, rows: VkTensor, columns: VkTensor) -> VkTensor:
    """The elements of canonical compressed entries, by a binary search in each one's row."""
    indptr, indices, data = entries.pattern.major, entries.pattern.minor, entries.data
    if not data.size:
        return vk.zeros(rows.shape, data.dtype, device=data.device)
    at, end, last = indptr[rows], indptr[rows + 1], data.size - 1
    for bit in reversed(range(min(entries.pattern.shape[1], data.size).bit_length())):
        probe = vk.minimum(at, last + 1 - (1 << bit)) + ((1 << bit) - 1)
        at = vk.where((end - at >= 1 << bit) & (indices[probe] < columns), probe + 1, at)
    in_range = vk.minimum(at, last)
    return vk.where((at < end) & (indices[in_range] == columns), data[in_range], data.dtype.type(0))


class Indexing(SparseBase):
    def _axis_keys(self, key: tuple[Any, ...]) -> list[AxisKey]:
        """A key for each of two axes. A vector is row 0."""
        parts: list[Any] = []
        for part in key:
            is_sparse = isinstance(part, SparseBase) or is_scipy_sparse(part)
            if not (is_sparse or part is ... or isinstance(part, slice | VkTensor)):
                part = np.asarray(part)
            is_mask = getattr(part, "dtype", None) == np.bool_
            if is_sparse or (is_mask and part.ndim == 2):
                if not is_mask or part.shape != self._shape:
                    raise IndexError(f"{_OP}: needs a mask of bool with shape {self._shape}")
                parts += part.nonzero()
            else:
                parts.append(part)
        gaps = [at for at, part in enumerate(parts) if part is ...]
        missing = self.ndim - len(parts) + len(gaps)
        if missing < 0 or len(gaps) > 1:
            raise IndexError(f"{_OP}: {len(parts)} indices do not fit shape {self._shape}")
        gap = gaps[0] if gaps else len(parts)
        parts[gap : gap + 1] = [slice(None)] * missing
        keys = [_axis_key(x, n, self._shape[n], self.device) for n, x in enumerate(parts)]
        return [0, *keys][-2:]

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if any(part is None for part in parts):
            return self._with_new_axes(parts)
        rows, columns = self._axis_keys(parts)
        ranks = [getattr(x, "ndim", int(isinstance(x, range))) for x in (rows, columns)]
        if isinstance(rows, range) or isinstance(columns, range):
            if 2 in ranks:
                raise IndexError(f"{_OP}: a slice and a 2-D index array would give three axes")
        elif isinstance(rows, VkTensor) and isinstance(columns, VkTensor):
            is_outer = rows.shape[1:] == (1,) and as_2d(columns.shape)[0] == 1
            if not is_outer:
                return self._pointwise(rows, columns)
        elif 1 not in ranks:
            return self._pointwise(rows, columns)
        return self._submatrix(rows, columns)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(
            f"setitem: a {type(self).__name__} on the device does not support item assignment. "
            "Collect the entries and build it once, with coo_array((data, (row, col))); change "
            "stored values through its data, or with setdiag; or edit to_scipy().tolil() on the "
            f"host, and pass that to {type(self).__name__}"
        )

    def _with_new_axes(self, key: tuple[Any, ...]) -> Any:
        if any(np.ndim(part) for part in key):
            raise IndexError(f"{_OP}: None cannot be combined with an index array")
        result = self[tuple(part for part in key if part is not None)]
        shape = np.broadcast_to(0, self._shape)[key].shape
        if len(shape) > 2:
            raise IndexError(f"{_OP}: the result would have more than two axes: {shape}")
        if isinstance(result, VkTensor):
            result = type(self)(vk.reshape(result, (1, 1)))
        return result.reshape(as_2d(shape) if self._is_matrix else shape)

    def _submatrix(self, rows: AxisKey, columns: AxisKey) -> Any:
        major, minor = (range(x, x + 1) if isinstance(x, int) else x for x in (rows, columns))
        if swapped := self._swapped:
            major, minor = minor, major
        entries = products.in_rows(self._entries.checked(_OP), swapped=False)
        entries = _take_columns(_take_rows(entries, major), minor)
        if self._is_matrix or not (isinstance(rows, int) or isinstance(columns, int)):
            return self._like(entries)
        vector = structure.expand(entries, swapped != isinstance(columns, int))
        return wrap(
            _OP, Contents(vector, False, True), self._format if self.ndim == 1 else "coo", False
        )

    def _pointwise(self, *keys: AxisKey) -> Any:
        indices = [_as_indices(key, self.device) for key in keys]
        try:
            rows, columns = vk.broadcast_arrays(*indices)
        except ValueError as error:
            raise IndexError(f"{_OP}: {error}") from None
        entries = structure.sum_duplicates(products.in_rows(self._entries.checked(_OP), False))
        values = _elements(entries, *((columns, rows) if self._swapped else (rows, columns)))
        if not values.ndim:
            return as_scalar(values)
        if values.ndim == 2 or (self._format == "coo" and not self._is_matrix):
            return type(self)(values)
        return with_shape(values, (1, values.size)) if self._is_matrix else values

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(self._shape[0]))
