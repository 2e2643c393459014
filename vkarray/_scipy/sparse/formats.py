"""The public classes: three formats, each as an array and as a matrix."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.operands import cast_to
from vkarray._core import dtypes, shapes
from vkarray._scipy.sparse import structure
from vkarray._scipy.sparse.arguments import Contents, as_indices, as_values, is_scalar, viewable
from vkarray._scipy.sparse.arithmetic import Arithmetic
from vkarray._scipy.sparse.base import CLASSES, wrap
from vkarray._scipy.sparse.entries import Entries, Pattern
from vkarray._scipy.sparse.indexing import Indexing
from vkarray._scipy.sparse.reductions import Reductions
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "coo_array", "coo_matrix", "csc_array", "csc_matrix", "csr_array", "csr_matrix", "issparse",
    "isspmatrix", "isspmatrix_coo", "isspmatrix_csc", "isspmatrix_csr", "sparray", "spmatrix",
]  # fmt: skip


class Sparse(Arithmetic, Reductions, Indexing):
    def _replace_indices(self, name: str, values: Any, *, major: bool) -> None:
        """They are checked at their next use, since the other arrays may be replaced next."""
        old, new = self._entries.pattern, as_indices(name, name, values, self.device)
        if new is not (old.major if major else old.minor):
            arrays = (new, old.minor) if major else (old.major, new)
            pattern = Pattern(old.shape, *arrays, compressed=old.compressed)
            self._entries = Entries(self.data, pattern)

    def _in_own_order(self, op: str) -> Entries:
        """The entries, in the orientation that the format's canonical order refers to."""
        if self._format == "coo" and self._swapped:
            self._entries, self._swapped = structure.expand(self._entries.checked(op), True), False
        return self._entries.checked(op)

    @property
    def has_canonical_format(self) -> bool:
        """Whether the entries are sorted, and have no duplicates."""
        return self._in_own_order("has_canonical_format").pattern.is_sorted(strictly=True)

    @has_canonical_format.setter
    def has_canonical_format(self, value: bool) -> None:
        self._in_own_order("has_canonical_format").pattern.memo.keep("canonical", bool(value))

    def sum_duplicates(self) -> None:
        """Sort the entries, and add up those at one place. The matrix may get new arrays."""
        self._entries = structure.sum_duplicates(self._in_own_order("sum_duplicates"))

    def eliminate_zeros(self) -> None:
        """Remove the stored zeros. The matrix gets new arrays."""
        self._entries = structure.drop_zeros(self._entries.checked("eliminate_zeros"))

    def setdiag(self, values: Any, k: SupportsIndex = 0) -> None:
        """Set the elements `[i, i + k]` to a scalar, or the first of them to a vector's values.

        Zeros are stored too. The matrix gets new arrays, in canonical format.
        """
        op, offset = "setdiag", shapes.as_int("setdiag", "k", k)
        if self.ndim != 2 or (offset and not -self._shape[0] < offset < self._shape[1]):
            raise ValueError(f"{op}: shape {self._shape} has no diagonal {offset}")
        old, offset = self._entries.checked(op), -offset if self._swapped else offset
        new, shape = as_values(op, values, self.device, self.dtype), old.pattern.shape
        if new.ndim > 1:
            raise ValueError(f"{op}: takes a scalar or a vector, not shape {new.shape}")
        length = structure.diagonal_length(op, offset, shape)
        new = new[:length] if new.ndim else vk.broadcast_to(new, (length,))
        _, rows, columns = old.triplets()
        is_kept = (columns - rows != offset) | (vk.minimum(rows, columns) >= new.size)
        parts = structure.select(old, is_kept), structure.diagonal(new, offset, shape)
        joined = structure.join([part.triplets() for part in parts], shape)
        self._hold(op, Contents(joined, self._swapped, False))
        self.sum_duplicates()


class Compressed(Sparse):
    @property
    def indices(self) -> VkTensor:
        """The column of each entry of a CSR matrix, or the row for CSC."""
        return self._entries.pattern.minor

    @indices.setter
    def indices(self, values: Any) -> None:
        self._replace_indices("indices", values, major=False)

    @property
    def indptr(self) -> VkTensor:
        """Where each row of a CSR matrix starts, or each column for CSC, and last `nnz`."""
        return self._entries.pattern.major

    @indptr.setter
    def indptr(self, values: Any) -> None:
        self._replace_indices("indptr", values, major=True)

    def _arrays(self) -> tuple[Any, ...]:
        return self.data, self.indices, self.indptr

    @property
    def has_sorted_indices(self) -> bool:
        """Whether the indices never decrease within a row, or within a column for CSC."""
        return self._entries.checked("has_sorted_indices").pattern.is_sorted(strictly=False)

    @has_sorted_indices.setter
    def has_sorted_indices(self, value: bool) -> None:
        memo = self._entries.pattern.memo
        memo.keep("sorted", bool(value))
        if not value:
            memo.keep("canonical", False)

    def sort_indices(self) -> None:
        """Sort the indices of each row, or column for CSC. The matrix may get new arrays."""
        self._entries = structure.sort_rows(self._entries.checked("sort_indices"))

    def sorted_indices(self) -> Any:
        """A copy with sorted indices."""
        result = self.copy()
        result.sort_indices()
        return result

    def check_format(self, full_check: bool = True) -> None:
        """Raise `ValueError` if the arrays are malformed. The check is always the full one."""
        self._entries.checked("check_format")


class Coordinates(Sparse):
    _format = "coo"

    @property
    def coords(self) -> tuple[VkTensor, ...]:
        """The coordinates of the entries, one tensor for each axis."""
        return self._entries.triplets(self._swapped)[-self.ndim :]

    @coords.setter
    def coords(self, values: Any) -> None:
        values = viewable(values)
        if len(values) != self.ndim:
            raise ValueError(f"coords: {len(values)} arrays do not fit shape {self._shape}")
        self.col = values[-1]
        if self.ndim == 2:
            self.row = values[0]

    @property
    def row(self) -> VkTensor:
        """The row of each entry. For a vector it is 0."""
        return self.coords[0] if self.ndim == 2 else vk.zeros_like(self.col)

    @row.setter
    def row(self, values: Any) -> None:
        if self.ndim == 1:
            raise ValueError(f"row: an array of shape {self._shape} has no rows to set")
        self._replace_indices("row", values, major=not self._swapped)

    @property
    def col(self) -> VkTensor:
        """The column of each entry."""
        return self.coords[-1]

    @col.setter
    def col(self, values: Any) -> None:
        self._replace_indices("col", values, major=self._swapped)
        if self.ndim == 1:
            self._replace_indices("row", vk.zeros_like(self.col), major=True)

    def _arrays(self) -> tuple[Any, ...]:
        return self.data, self.coords


class sparray(Sparse):
    """The base of the sparse arrays, for which `*` and `**` are elementwise."""

    _is_matrix = False

    def __mul__(self, other: Any) -> Any:
        return self.multiply(other)

    __rmul__ = __mul__

    def __pow__(self, n: Any) -> Any:
        return self.power(n)


class spmatrix(Sparse):
    """The base of the sparse matrices, for which `*` and `**` are matrix products."""

    _is_matrix = True

    def __mul__(self, other: Any) -> Any:
        return self.multiply(other) if is_scalar(other) else self.__matmul__(other)

    def __rmul__(self, other: Any) -> Any:
        return self.multiply(other) if is_scalar(other) else self.__rmatmul__(other)

    def __pow__(self, n: Any) -> Any:
        if self._shape[0] != self._shape[1]:
            raise TypeError(f"pow: needs a square matrix, but the shape is {self._shape}")
        if not is_scalar(n) or np.iscomplexobj(n) or n != int(n) or n < 0:
            raise ValueError(f"pow: the exponent must be an integer of at least 0, not {n!r}")
        if n == 0:
            ones = vk.ones(self._shape[0], self.dtype, device=self.device)
            eye = structure.diagonal(ones, 0, (ones.size, ones.size))
            return wrap("pow", Contents(eye, False, False), "csr", True)
        if n == 1:
            return self.copy()
        half = self ** (int(n) // 2)
        return half @ half @ self if n % 2 else half @ half

    def getnnz(self, axis: Any = None) -> Any:
        """The number of stored values, in all or along an axis."""
        return self._count("getnnz", self._entries.checked("getnnz"), axis)

    def getrow(self, i: SupportsIndex) -> Any:
        """Row `i`, as a CSR matrix."""
        return self[shapes.as_int("getrow", "i", i), :].tocsr()

    def getcol(self, j: SupportsIndex) -> Any:
        """Column `j`, as a compressed matrix."""
        return self[:, shapes.as_int("getcol", "j", j)]._compressed()

    def getH(self) -> Any:
        """The conjugate transpose."""
        return self.conjugate().T

    def asfptype(self) -> Any:
        """The matrix itself if it is real or complex, or else a copy in a float that holds it."""
        dtype = dtypes.promote_kinds([self.dtype, dtypes.FLOAT32])
        return self.astype(cast_to(self.data[:0], dtype).dtype, copy=False)


class csr_array(Compressed, sparray):
    """A sparse array in compressed rows, on the device. It has two axes, or one.

    It is made from a dense array, a sparse one of vkarray's or SciPy's, a shape,
    `(data, (row, col))`, whose duplicates are summed, or `(data, indices, indptr)`. Malformed
    indices raise `ValueError`: here, or at the next use if they are changed later. Indices are
    int32 unless the sizes need int64.

    >>> a = vk.scipy.sparse.csr_array([[1, 0, 2], [0, 0, 3]])
    >>> print(a @ [1, 10, 100], a.indices, a.indptr)
    [201 300] [0 2 2] [0 2 3]
    """

    _format = "csr"


class csc_array(Compressed, sparray):
    """A sparse array in compressed columns. It is made in the same ways as a `csr_array`.

    Its first product with a dense operand sorts a copy into rows, which later products reuse.

    >>> print(vk.scipy.sparse.csc_array(([1, 2], [1, 0], [0, 1, 2])).toarray().tolist())
    [[0, 2], [1, 0]]
    """

    _format = "csc"


class coo_array(Coordinates, sparray):
    """A sparse array of coordinates and values, with two axes or one. Duplicates add up.

    It is made from a dense array, a sparse one, a shape or `(data, (row, col))`.

    >>> print(vk.scipy.sparse.coo_array(([1, 2, 4], ([0, 1, 1], [1, 0, 0]))).toarray().tolist())
    [[0, 1], [6, 0]]
    """


class csr_matrix(Compressed, spmatrix):
    """A `csr_array` for which `*` is `@`, and whose rows, columns and sums keep two axes."""

    _format = "csr"


class csc_matrix(Compressed, spmatrix):
    """A `csc_array` for which `*` is `@`, and whose rows, columns and sums keep two axes."""

    _format = "csc"


class coo_matrix(Coordinates, spmatrix):
    """A `coo_array` for which `*` is `@`, and whose rows, columns and sums keep two axes."""


for _class in (csr_array, csc_array, coo_array, csr_matrix, csc_matrix, coo_matrix):
    CLASSES[_class._format, _class._is_matrix] = _class
    _class.__module__ = "vkarray.scipy.sparse"  # so that pickles do not name this file


def issparse(x: Any) -> bool:
    """Whether `x` is a sparse array or matrix of vkarray's. For one of SciPy's it is False."""
    return isinstance(x, Sparse)


def isspmatrix(x: Any) -> bool:
    """Whether `x` is a sparse matrix of vkarray's, as opposed to a sparse array."""
    return isinstance(x, spmatrix)


def isspmatrix_csr(x: Any) -> bool:
    """Whether `x` is a `csr_matrix`."""
    return isinstance(x, csr_matrix)


def isspmatrix_csc(x: Any) -> bool:
    """Whether `x` is a `csc_matrix`."""
    return isinstance(x, csc_matrix)


def isspmatrix_coo(x: Any) -> bool:
    """Whether `x` is a `coo_matrix`."""
    return isinstance(x, coo_matrix)
