"""The sums, extremes and diagonals of sparse matrices."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

import vkarray as vk
from vkarray._api.arguments import resolve_dtype
from vkarray._api.operands import as_inexact, as_scalar, cast_to, in_place, with_shape
from vkarray._core import dtypes, shapes
from vkarray._scipy.sparse import products, structure
from vkarray._scipy.sparse.arguments import Contents, as_2d
from vkarray._scipy.sparse.base import SparseBase, wrap
from vkarray._scipy.sparse.entries import Entries
from vkarray._tensor.tensor import VkTensor


class Reductions(SparseBase):
    def _axis(self, op: str, axis: Any) -> int | None:
        """The one axis of two that is reduced, or `None` if all are."""
        axes = shapes.as_axes(op, axis, self.ndim)
        if not axes:
            raise ValueError(f"{op}: a sparse matrix needs an axis to reduce, not {axis!r}")
        return None if len(axes) == self.ndim else axes[0]

    def _lines(self, entries: Entries, axis: int) -> Entries:
        """The entries in compressed rows that run along `axis`."""
        return products.in_rows(entries, self._swapped != (axis == 0))

    def _sums(self, op: str, axis: int | None, dtype: dtypes.DType) -> VkTensor:
        entries = self._entries.checked(op)
        if self.dtype == dtypes.BOOL:  # two duplicates are one True
            entries = structure.sum_duplicates(entries)
        if axis is None:
            return cast_to(entries.data, dtype).sum()
        lines = self._lines(entries, axis)
        sums = structure.segment_sums(cast_to(lines.data, dtype), lines.pattern.major)
        return with_shape(sums, as_2d(sums.shape, axis == 1)) if self._is_matrix else sums

    def _finish(self, op: str, result: VkTensor, dtype: DTypeLike | None, out: Any) -> Any:
        if out is None:
            dtype = resolve_dtype(op, self.device, dtype, result.dtype)
            return as_scalar(result.astype(dtype, copy=False))
        if out.shape != result.shape and not (self._is_matrix and result.size == out.size == 1):
            raise ValueError(f"{op}: a result of shape {result.shape} does not fit {out.shape}")
        with in_place(op, out, self.device) as target:
            target[...] = result
        return out

    def sum(self, axis: Any = None, dtype: DTypeLike | None = None, out: Any = None) -> Any:
        """The sum of all elements, or a dense tensor of the sums along an axis."""
        wide = np.zeros(0, self.dtype).sum().dtype
        if dtype is not None and np.can_cast(self.dtype, dtype):
            wide = np.promote_types(wide, dtype)
        return self._finish("sum", self._sums("sum", self._axis("sum", axis), wide), dtype, out)

    def mean(self, axis: Any = None, dtype: DTypeLike | None = None, out: Any = None) -> Any:
        """The mean of all elements, or a dense tensor of the means along an axis. Zeros count."""
        index = self._axis("mean", axis)
        count = math.prod(self._shape) if index is None else self._shape[index]
        sums = self._sums("mean", index, as_inexact(self.data[:0]).dtype)
        return self._finish("mean", sums / float(count), dtype, out)

    def _extreme(self, op: str, function: Any, axis: Any, out: None, explicit: bool) -> Any:
        if out is not None:
            raise ValueError(f"{op}: a sparse matrix takes no out")
        index = self._axis(op, axis)
        length = math.prod(self._shape) if index is None else self._shape[index]
        if not length:
            raise ValueError(f"{op}: there are no elements to reduce in shape {self._shape}")
        entries = self._canonical(op)
        if index is None:
            has_zero = entries.data.size < (1 if explicit else length)
            return function.reduce(vk.pad(entries.data, (0, int(has_zero))))
        lines = self._lines(entries, index)
        data, rows, _ = lines.triplets()
        indptr = lines.pattern.major
        # Each line starts from a zero if it has one that is not stored, or else from an entry.
        is_stored = indptr[1:] - indptr[:-1] >= (1 if explicit else length)
        best = vk.pad(data, (0, 1))[vk.where(is_stored, indptr[:-1], data.size)]
        function.at(best, rows, data)
        result = structure.from_dense(with_shape(best, (1, best.size)))
        contents = Contents(result, self._is_matrix and index == 1, not self._is_matrix)
        return wrap(op, contents, "coo", self._is_matrix)

    def max(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        """The largest element, or those along an axis as COO. `explicit` omits implicit zeros."""
        return self._extreme("max", vk.maximum, axis, out, explicit)

    def min(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        """The smallest element, or those along an axis as COO. `explicit` omits implicit zeros."""
        return self._extreme("min", vk.minimum, axis, out, explicit)

    def nanmax(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        """`max` of the elements that are not NaN."""
        return self._extreme("nanmax", vk.fmax, axis, out, explicit)

    def nanmin(self, axis: Any = None, out: None = None, *, explicit: bool = False) -> Any:
        """`min` of the elements that are not NaN."""
        return self._extreme("nanmin", vk.fmin, axis, out, explicit)

    def _count(self, op: str, entries: Entries, axis: Any) -> Any:
        if (index := self._axis(op, axis)) is None:
            return entries.data.size
        indptr = self._lines(entries, index).pattern.major
        return indptr[1:] - indptr[:-1]

    def count_nonzero(self, axis: Any = None) -> Any:
        """The number of elements that are not zero, in all or along an axis."""
        op = "count_nonzero"
        return self._count(op, structure.drop_zeros(self._canonical(op)), axis)

    def nonzero(self) -> tuple[VkTensor, ...]:
        """The coordinates of the stored values that are not zero. CSC gives them row by row."""
        entries = structure.drop_zeros(self._entries.checked("nonzero"))
        if self._format == "csc":
            return structure.compress(entries, swapped=True).triplets()[1:]
        return entries.triplets(self._swapped)[-self.ndim :]

    def diagonal(self, k: SupportsIndex = 0) -> VkTensor:
        """The elements `[i, i + k]`, as a dense vector. It is empty if `k` is out of range."""
        if self.ndim != 2:
            raise ValueError(f"diagonal: needs two axes, but the shape is {self._shape}")
        offset = shapes.as_int("diagonal", "k", k) * (-1 if self._swapped else 1)
        entries = products.in_rows(self._entries.checked("diagonal"), swapped=False)
        height, width = entries.pattern.shape
        if not -height < offset < width:
            return self.data[:0].copy()
        data, rows, columns = entries.triplets()
        on_diagonal = vk.where(columns - rows == offset, data, data.dtype.type(0))
        sums = structure.segment_sums(on_diagonal, entries.pattern.major)
        return sums[max(-offset, 0) : min(height, width - offset)]

    def trace(self, offset: SupportsIndex = 0) -> VkTensor:
        """The sum of `diagonal(offset)`."""
        return self.diagonal(offset).sum()
