"""Cases for sparse matrices."""

from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.check.case import Array, Case, Cases, Data, Family

_WIDTH = 61


def sparse(data: Data) -> Cases:
    # Short rows, empty ones, and some that span a few tiles or very many.
    lengths = np.concatenate([data.indices(12, 2000), [30_000], [0] * 2000, data.indices(999, 20)])
    indptr = np.cumsum([0, *lengths], dtype=np.int32)
    arrays = [data.whole(indptr[-1]), data.indices(_WIDTH, indptr[-1]), indptr]
    operands = {
        "CSR times vector": data.whole(_WIDTH),
        "CSR times matrix": data.whole(_WIDTH, 10),
    }
    for name, x in operands.items():
        yield Case(name, _product, [*arrays, x], ulps=0)
    yield Case("row sums", lambda xp, *arrays: _matrix(xp, *arrays).sum(1), arrays, ulps=0)


def _matrix(xp: Any, values: Array, indices: Array, indptr: Array) -> Any:
    shape = len(indptr) - 1, _WIDTH
    if xp is vk:
        return xp.scipy.sparse.csr_array((values, indices, indptr), shape)
    dense = np.zeros(shape, values.dtype)
    np.add.at(dense, (np.repeat(np.arange(shape[0]), np.diff(indptr)), indices), values)
    return dense


def _product(xp: Any, *operands: Array) -> Any:
    return _matrix(xp, *operands[:-1]) @ operands[-1]


FAMILIES = [Family(sparse, ("float32", "float64"))]
