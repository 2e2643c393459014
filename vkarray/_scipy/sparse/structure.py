"""Sorts, merges and selects the entries of valid matrices. A result may share their arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import vkarray as vk
from vkarray._graph import recording
from vkarray._kernels.sparse import products as kernels
from vkarray._scipy.sparse.entries import Entries, Pattern, index_dtype, owners, positions
from vkarray._tensor.tensor import VkTensor


def merge_path(pattern: Pattern, tile: int) -> VkTensor:
    """The partition of a compressed pattern into the tiles of a product."""
    path: VkTensor | None = pattern.memo.get(tile)
    if path is None:
        compute = partial(kernels.merge_path, pattern.major, entries=pattern.minor.size, tile=tile)
        # A captured function that keeps a tensor is not replayed.
        path = compute() if recording.current() else pattern.memo.derive(tile, compute)
    return path


def segment_sums(values: VkTensor, indptr: VkTensor) -> VkTensor:
    """The sum of `values` over each range of `indptr`, in their dtype."""
    tile = kernels.tile_length(values.dtype, values.dtype, 1)
    path = kernels.merge_path(indptr, entries=values.size, tile=tile)
    sums: VkTensor = kernels.csr_row_sums(values, indptr, path)
    return sums


def offsets(counts: VkTensor) -> VkTensor:
    """The `indptr` of rows with these lengths."""
    return vk.cumulative_sum(counts, include_initial=True).to_storage("buffer")


def from_sorted(
    shape: tuple[int, int], rows: VkTensor, columns: VkTensor, *, compressed: bool, canonical: bool
) -> Pattern:
    """The pattern of coordinates. If it is to be compressed, `rows` must be sorted."""
    major = vk.searchsorted(rows, positions(shape[0] + 1, rows.device)) if compressed else rows
    return Pattern.trusted(shape, major, columns, compressed=compressed, canonical=canonical)


def group_by_row(pattern: Pattern, swapped: bool) -> tuple[Pattern, VkTensor]:
    """The compressed pattern, or that of the transpose, and the entry for each of its places."""
    rows, columns, shape = pattern.rows(), pattern.minor, pattern.shape
    if swapped:
        rows, columns, shape = columns, rows, (shape[1], shape[0])
    order = vk.argsort(rows, stable=True).astype(index_dtype(rows.device, rows.size))
    canonical = pattern.memo.get("canonical")
    grouped = from_sorted(shape, rows[order], columns[order], compressed=True, canonical=canonical)
    return grouped, order


def compress(entries: Entries, swapped: bool) -> Entries:
    """The entries, or those of the transpose, in compressed rows. Duplicates stay."""
    pattern = entries.pattern
    if pattern.compressed and not swapped:
        return entries
    if not swapped and pattern.memo.get("canonical"):
        columns = pattern.minor.copy()
        grouped = from_sorted(
            pattern.shape, pattern.major, columns, compressed=True, canonical=True
        )
        return Entries(entries.data.copy(), grouped)
    grouped, order = group_by_row(pattern, swapped)
    return Entries(entries.data[order], grouped)


def expand(entries: Entries, swapped: bool) -> Entries:
    """The entries, or those of the transpose, with a coordinate on each axis."""
    pattern = entries.pattern
    if not (pattern.compressed or swapped):
        return entries
    shape = pattern.shape[::-1] if swapped else pattern.shape
    canonical = not swapped and pattern.memo.get("canonical")
    return Entries.at(*entries.triplets(swapped), shape, canonical)


def _row_major_order(rows: VkTensor, columns: VkTensor) -> VkTensor:
    by_column = vk.argsort(columns, stable=True)
    return by_column[vk.argsort(rows[by_column], stable=True)]


def sort_rows(entries: Entries) -> Entries:
    """Compressed entries, with each row in the order of its columns."""
    pattern = entries.pattern
    if pattern.is_sorted(strictly=False):
        return entries
    order = _row_major_order(pattern.rows(), pattern.minor)
    indptr, indices = pattern.major.copy(), pattern.minor[order]
    ordered = Pattern.trusted(pattern.shape, indptr, indices, compressed=True)
    return Entries(entries.data[order], ordered)


def merge_duplicates(
    shape: tuple[int, int], rows: VkTensor, columns: VkTensor, *, compressed: bool
) -> tuple[Pattern, Callable[[VkTensor], VkTensor]]:
    """The canonical pattern of coordinates, and a function that sums their values onto it."""
    order = _row_major_order(rows, columns)
    rows, columns = rows[order].to_storage("buffer"), columns[order].to_storage("buffer")
    is_bound = vk.ones(rows.size + 1, bool, device=rows.device, storage="buffer")
    is_bound[1:-1] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
    bounds = (
        vk.flatnonzero(is_bound).to_storage("buffer").astype(index_dtype(rows.device, rows.size))
    )
    rows, columns = rows[bounds[:-1]], columns[bounds[:-1]]
    pattern = from_sorted(shape, rows, columns, compressed=compressed, canonical=True)
    return pattern, lambda values: segment_sums(values[order], bounds)


def sum_duplicates(entries: Entries) -> Entries:
    """The entries in canonical order, with those at one place added up."""
    old = entries.pattern
    if old.is_sorted(strictly=True):
        return entries
    pattern, sums = merge_duplicates(old.shape, old.rows(), old.minor, compressed=old.compressed)
    return Entries(sums(entries.data), pattern)


def combine(a: Entries, b: Entries, function: Callable[[VkTensor, VkTensor], VkTensor]) -> Entries:
    """`function` wherever either has an entry, in compressed rows with no zeros."""
    rows = vk.concat([a.pattern.rows(), b.pattern.rows()])
    columns = vk.concat([a.pattern.minor, b.pattern.minor])
    pattern, sums = merge_duplicates(a.pattern.shape, rows, columns, compressed=True)
    # Each keeps its dtype until its duplicates are summed: two of True are True, and not 2.
    left, right = sums(vk.pad(a.data, (0, b.data.size))), sums(vk.pad(b.data, (a.data.size, 0)))
    return drop_zeros(Entries(function(left, right), pattern))


def select(entries: Entries, mask: VkTensor) -> Entries:
    """The entries at which `mask` is true, in new arrays."""
    old, kept = entries.pattern, vk.flatnonzero(mask)
    pattern = Pattern.trusted(
        old.shape,
        vk.searchsorted(kept, old.major) if old.compressed else old.major[kept],
        old.minor[kept],
        compressed=old.compressed,
        canonical=old.memo.get("canonical"),
    )
    return Entries(entries.data[kept], pattern)


def drop_zeros(entries: Entries) -> Entries:
    return select(entries, entries.data != 0)


def from_dense(x: VkTensor) -> Entries:
    """The non-zero elements of a matrix."""
    rows, columns = vk.nonzero(x)
    return Entries.at(x[rows, columns], rows, columns, x.shape, canonical=True)


def diagonal(values: VkTensor, offset: int, shape: tuple[int, int]) -> Entries:
    """A vector along a diagonal, as coordinates."""
    at = positions(values.size, values.device).astype(index_dtype(values.device, *shape))
    offset = offset if values.size else 0
    return Entries.at(values, at + max(-offset, 0), at + max(offset, 0), shape, canonical=True)


def diagonal_length(op: str, offset: int, shape: tuple[int, int]) -> int:
    if not -shape[0] <= offset <= shape[1]:
        raise ValueError(f"{op}: the offset {offset} is out of range for shape {shape}")
    return min(shape[0] + min(offset, 0), shape[1] - max(offset, 0))


def join(parts: Sequence[Sequence[VkTensor]], shape: tuple[int, int]) -> Entries:
    """The entries of several triplets of values, rows and columns."""
    data, rows, columns = (vk.concat(arrays) for arrays in zip(*parts, strict=True))
    return Entries.at(data, rows, columns, shape)


def _with_rows(entries: Entries, indptr: VkTensor, sources: VkTensor | slice) -> Entries:
    """Whole rows of compressed entries. `sources` selects their entries."""
    old = entries.pattern
    pattern = Pattern.trusted(
        (indptr.size - 1, old.shape[1]),
        indptr,
        old.minor[sources],
        compressed=True,
        canonical=old.memo.get("canonical"),
    )
    return Entries(entries.data[sources], pattern)


def slice_rows(entries: Entries, start: int, stop: int) -> Entries:
    """Consecutive rows of compressed entries, on views of their arrays."""
    indptr = entries.pattern.major[start : stop + 1]
    first, last = vk.stack([indptr[0], indptr[-1]]).tolist()
    return _with_rows(entries, indptr - first, slice(first, last))


def take_rows(op: str, entries: Entries, rows: VkTensor) -> Entries:
    """The given rows of compressed entries. They must be in range, and may repeat."""
    starts = entries.pattern.major[rows]
    indptr = offsets(entries.pattern.major[rows + 1] - starts)
    lowest, total = vk.stack([indptr.min(), indptr[-1]]).tolist()
    if lowest < 0:
        raise ValueError(f"{op}: the number of entries does not fit in {indptr.dtype}")
    sources = (starts - indptr[:-1])[owners(indptr, total)] + positions(total, rows.device)
    return _with_rows(entries, indptr, sources)


def stack_rows(parts: Sequence[Entries]) -> Entries:
    """Compressed entries with equally many columns, one below another."""
    patterns = [part.pattern for part in parts]
    shape = sum(pattern.shape[0] for pattern in patterns), patterns[0].shape[1]
    stacked = Pattern.trusted(
        shape,
        offsets(vk.concat([pattern.major[1:] - pattern.major[:-1] for pattern in patterns])),
        vk.concat([pattern.minor for pattern in patterns]),
        compressed=True,
        canonical=all(pattern.memo.get("canonical") for pattern in patterns),
    )
    return Entries(vk.concat([part.data for part in parts]), stacked)
