"""Products of valid entries with dense operands, and with each other."""

from __future__ import annotations

import vkarray as vk
from vkarray._kernels.sparse.products import csr_product, tile_length
from vkarray._scipy.sparse import structure
from vkarray._scipy.sparse.entries import Entries
from vkarray._tensor.tensor import VkTensor

# A product of two sparse matrices lists this many terms at a time, which takes about 60 bytes each.
_MAX_TERMS = 1 << 25


def in_rows(entries: Entries, swapped: bool) -> Entries:
    """Like `structure.compress`, but the result is kept for later calls, so it must stay private.

    Scattering a column's terms would need float atomics, whose order differs at each run. The
    pattern has its own memo, so new values on the same pattern need no new sort.
    """
    pattern = entries.pattern
    if pattern.compressed and not swapped:
        return entries

    def sort() -> Entries:
        grouped, order = pattern.memo.derive(
            ("grouping", swapped), lambda: structure.group_by_row(pattern, swapped)
        )
        entries.memo.volatile |= pattern.memo.volatile
        return Entries(entries.data[order], grouped)

    return entries.memo.derive(swapped, sort)


def times_dense(entries: Entries, swapped: bool, x: VkTensor) -> VkTensor:
    """The entries, or their transpose, times a vector or a matrix with the right number of rows."""
    entries = in_rows(entries, swapped)
    data, pattern, x_type = entries.data, entries.pattern, x._type
    tile = tile_length(data._type.dtype, x_type.dtype, 1 if x_type.rank == 1 else x.shape[1])
    path = structure.merge_path(pattern, tile)
    result: VkTensor = csr_product(data, pattern.major, path, pattern.minor, x)
    return result


def times_sparse(a: Entries, b: Entries) -> Entries:
    """The product of compressed entries: it lists every term, sorts them and adds them up."""
    height, inner = a.pattern.shape[0], a.pattern.minor
    lengths = b.pattern.major[1:] - b.pattern.major[:-1]
    if height > 1 and float(lengths[inner].sum(dtype="float32")) > _MAX_TERMS:
        halves = (0, height // 2), (height // 2, height)
        return structure.stack_rows([times_sparse(structure.slice_rows(a, *x), b) for x in halves])
    # Row k of this is the row of b that entry k of a multiplies.
    factors, sources, columns = structure.take_rows("matmul", b, inner).triplets()
    pattern, sums = structure.merge_duplicates(
        (height, b.pattern.shape[1]), a.pattern.rows()[sources], columns, compressed=True
    )
    return structure.drop_zeros(Entries(sums(vk.multiply(a.data[sources], factors)), pattern))
