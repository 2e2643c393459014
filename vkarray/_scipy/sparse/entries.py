"""The arrays of a sparse matrix, apart from its class and its orientation.

Here a "row" is always the major axis: a CSC matrix holds the entries of its transpose.
"""

from __future__ import annotations

from typing import Any

import vkarray as vk
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._graph import recording
from vkarray._graph.memo import Memo
from vkarray._runtime.device import Device, context, require_dtype
from vkarray._storage.kinds import Storage
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

MAX_INT32 = (1 << 31) - 1


def index_dtype(device: Device, *sizes: int) -> DType:
    """int32 if it holds all the sizes, since a product's time goes to reading its matrix."""
    return (
        dtypes.INT32 if max(sizes) <= MAX_INT32 else require_dtype("sparse", device, dtypes.INT64)
    )


def positions(count: int, device: Device) -> VkTensor:
    """`arange(count)` as indices."""
    return vk.arange(count, dtype=index_dtype(device, count), device=device).to_storage("buffer")


def owners(indptr: VkTensor, count: int) -> VkTensor:
    """For each of `count` entries, the range of `indptr` that it is in."""
    return ops._repeat_sources(indptr[1:], total=count) if count else indptr[:0].copy()


class Pattern:
    """Where the entries are. `major` is `indptr` if it is compressed, or else each entry's row.

    The user can write to both arrays, so all that is known about them is in `memo`.
    """

    __slots__ = ("compressed", "major", "memo", "minor", "shape")

    def __init__(
        self, shape: tuple[int, int], major: VkTensor, minor: VkTensor, *, compressed: bool
    ) -> None:
        self.shape, self.compressed = shape, compressed
        self.major, self.minor = major.to_storage(Storage.BUFFER), minor.to_storage(Storage.BUFFER)
        self.memo = Memo(self.major, self.minor)

    @classmethod
    def trusted(
        cls,
        shape: tuple[int, int],
        major: VkTensor,
        minor: VkTensor,
        *,
        compressed: bool = False,
        canonical: bool = False,
    ) -> Pattern:
        """A pattern that is known to be valid. A `canonical` one is sorted, with no duplicates."""
        dtype = index_dtype(minor.device, *shape, minor.size)
        major, minor = major.astype(dtype, copy=False), minor.astype(dtype, copy=False)
        pattern = cls(shape, major, minor, compressed=compressed)
        pattern.memo.keep("valid", True)
        if canonical:
            pattern.memo.keep("canonical", True)
        return pattern

    def check(self, op: str) -> None:
        """Raise `ValueError` if the arrays are malformed. It waits, unless they were checked."""
        if not self.memo.get("valid"):
            self.memo.derive("valid", lambda: self._run_checks(op))

    def _run_checks(self, op: str) -> bool:
        major, minor, (rows, columns) = self.major, self.minor, self.shape
        if major.size != (expected := rows + 1 if self.compressed else minor.size):
            name = "indptr" if self.compressed else "one array of coordinates"
            raise ValueError(f"{op}: {name} has {major.size} elements, but must have {expected}")
        check, indices = ops._check_sparse_indices, f"{op}: the indices"
        if self.compressed:
            check(major, bound=minor.size, is_indptr=True, name=f"{op}: the values of indptr")
        else:
            check(major, bound=rows, is_indptr=False, name=indices)
        check(minor, bound=columns, is_indptr=False, name=indices)
        if recording.current():  # the check is then part of each replay, and a later read raises
            self.memo.volatile = True
            return True
        try:
            context(minor.device).synchronize()
        except ValueError as error:
            # The runtime raises its own exception again if a library catches it. This is a copy.
            raise ValueError(*error.with_traceback(None).args) from None
        return True

    def rows(self) -> VkTensor:
        """The row of each entry."""
        return owners(self.major, self.minor.size) if self.compressed else self.major

    def is_sorted(self, *, strictly: bool) -> bool:
        """Whether the entries are in row-major order, and with `strictly` have no duplicates."""

        def compare_neighbours() -> bool:
            rows, columns = self.rows(), self.minor
            rises = (vk.greater if strictly else vk.greater_equal)(columns[1:], columns[:-1])
            return bool(vk.where(rows[1:] == rows[:-1], rises, rows[1:] > rows[:-1]).all())

        key = "canonical" if strictly else "sorted"
        return bool(self.memo.get("canonical") or self.memo.derive(key, compare_neighbours))

    def copy(self) -> Pattern:
        return Pattern.trusted(
            self.shape,
            self.major.copy(),
            self.minor.copy(),
            compressed=self.compressed,
            canonical=self.memo.get("canonical"),
        )


class Entries:
    """A pattern and its values. `memo` has what depends on both."""

    __slots__ = ("data", "memo", "pattern")

    def __init__(self, data: VkTensor, pattern: Pattern) -> None:
        data = data.astype(dtypes.accumulator(data.dtype), copy=False)  # SciPy has no float16
        self.data, self.pattern = data.to_storage(Storage.BUFFER), pattern
        self.memo = Memo(self.data, pattern.major, pattern.minor)

    @classmethod
    def at(
        cls, data: VkTensor, rows: VkTensor, columns: VkTensor, shape: Any, canonical: bool = False
    ) -> Entries:
        """Entries at coordinates that are known to be valid."""
        return cls(data, Pattern.trusted(shape, rows, columns, canonical=canonical))

    def checked(self, op: str) -> Entries:
        data, minor = self.data, self.pattern.minor
        if data._shape != minor._shape:
            raise ValueError(f"{op}: there are {data.size} values for {minor.size} indices")
        self.pattern.check(op)
        return self

    def triplets(self, swapped: bool = False) -> tuple[VkTensor, VkTensor, VkTensor]:
        """The values, their rows and their columns; with `swapped`, those of the transpose."""
        rows, columns = self.pattern.rows(), self.pattern.minor
        return (self.data, columns, rows) if swapped else (self.data, rows, columns)

    def copy(self) -> Entries:
        return Entries(self.data.copy(), self.pattern.copy())
