"""Calls that reach the kernels of sparse matrices."""

import vkarray as vk
from tools.survey.workloads import family
from vkarray._kernels.sparse import checks, products


@family("float32", "float64", "complex64")
def sparse(dtype):
    """It calls the operators, since a matrix's constructor reads its indices."""
    rows, entries = 1 << 20, 1 << 23
    data = vk.empty(entries, dtype, storage="buffer")
    indices, indptr = (vk.empty(size, "int32", storage="buffer") for size in (entries, rows + 1))
    checks.check_sparse_indices(indices, bound=rows, is_indptr=False, name="indices")
    for columns in (16, 4, 1):
        tile = products.tile_length(data.dtype, data.dtype, columns)
        path = products.merge_path(indptr, entries=entries, tile=tile)
        x = vk.empty((rows, columns), dtype, storage="buffer")
        yield products.csr_product(data, indptr, path, indices, x)
    yield products.csr_row_sums(data, indptr, path)
