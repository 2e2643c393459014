"""Functions that build sparse matrices. Where SciPy would return DIA or BSR, they return CSR."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import vkarray as vk
from vkarray._api.arguments import as_tensor, device_for
from vkarray._api.operands import common_dtype, flatten, require_vector
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ShapeLike
from vkarray._scipy.sparse import structure
from vkarray._scipy.sparse.arguments import (
    Contents,
    as_2d,
    is_scalar,
    is_scipy_sparse,
    value_dtype,
    viewable,
)
from vkarray._scipy.sparse.base import wrap
from vkarray._scipy.sparse.entries import Entries, index_dtype
from vkarray._scipy.sparse.formats import Sparse, coo_array, csc_array, csr_array, sparray
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "block_array", "block_diag", "bmat", "diags", "diags_array", "eye", "eye_array", "find",
    "hstack", "identity", "kron", "kronsum", "tril", "triu", "vstack",
]  # fmt: skip


class _Floating:
    """The default `dtype` of `diags`, where `None` has another meaning."""

    def __repr__(self) -> str:
        return "<floating>"


_FLOATING: Any = _Floating()


def _as_sparse(x: Any) -> Sparse:
    if isinstance(x, Sparse):
        return x
    if is_scipy_sparse(x):
        return {"csr": csr_array, "csc": csc_array}.get(x.format, coo_array)(x)
    return coo_array(vk.atleast_2d(viewable(x)))


def _gives_matrix(*operands: Any) -> bool:
    """SciPy's rule: the result is a sparse array only if an operand is one."""
    return not any(
        isinstance(x, sparray) or (is_scipy_sparse(x) and not hasattr(x, "getnnz"))
        for x in operands
    )


def _result(op: str, entries: Entries, format: str, is_matrix: bool) -> Any:
    return wrap(op, Contents(entries, False, False), format, is_matrix)


def _eye(op: str, m: Any, n: Any, k: Any, dtype: Any, format: str | None, is_matrix: bool) -> Any:
    shape = as_2d(shapes.as_shape(op, (int(m), int(m if n is None else n))))
    offset = shapes.as_int(op, "k", k)
    ones = vk.ones(
        structure.diagonal_length(op, offset, shape), value_dtype(op, device_for(), dtype)
    )
    return _result(op, structure.diagonal(ones, offset, shape), format or "csr", is_matrix)


def eye_array(
    m: int, n: int | None = None, *, k: int = 0, dtype: DTypeLike = float, format: str | None = None
) -> Any:
    """An m by n sparse array with ones on diagonal `k`. It is CSR by default.

    >>> print(vk.scipy.sparse.eye_array(2, 3, k=1, dtype=int).toarray().tolist())
    [[0, 1, 0], [0, 0, 1]]
    """
    return _eye("eye_array", m, n, k, dtype, format, False)


def eye(
    m: int, n: int | None = None, k: int = 0, dtype: DTypeLike = float, format: str | None = None
) -> Any:
    """`eye_array` as a sparse matrix."""
    return _eye("eye", m, n, k, dtype, format, True)


def identity(n: int, dtype: DTypeLike = "d", format: str | None = None) -> Any:
    """The n by n identity, as a sparse matrix. It is CSR by default."""
    is_default = isinstance(dtype, str) and dtype == "d"  # which a 32-bit device must narrow
    return _eye("identity", n, n, 0, float if is_default else dtype, format, True)


def _diags(op: str, diagonals: Any, offsets: Any, shape: Any, dtype: Any) -> Entries:
    steps, diagonals = shapes.as_ints(op, "offsets", offsets), viewable(diagonals)
    if is_scalar(offsets) and (not len(diagonals) or is_scalar(diagonals[0])):
        diagonals = [diagonals]
    if not len(diagonals) == len(steps) == len(set(steps)) > 0:
        raise ValueError(f"{op}: {len(diagonals)} diagonals need as many distinct offsets: {steps}")
    device = device_for(*diagonals)
    vectors = [vk.atleast_1d(as_tensor(op, each, device)) for each in diagonals]
    sizes = (len(vectors[0]) + abs(steps[0]),) * 2 if shape is None else shapes.as_shape(op, shape)
    if len(sizes) != 2:
        raise ValueError(f"{op}: the shape must have two axes, but it is {sizes}")
    implied = vk.result_type(*vectors)
    if dtype is _FLOATING:
        floats = [x.dtype if x.dtype.kind in "fc" else dtypes.FLOAT64 for x in vectors]
        dtype, implied = None, np.result_type(*floats)
    dtype, parts = value_dtype(op, device, dtype, implied), []
    for offset, vector in sorted(zip(steps, vectors, strict=True), key=lambda pair: pair[0]):
        require_vector(op, "a diagonal", vector)
        length = structure.diagonal_length(op, offset, as_2d(sizes))
        if 1 != vector.size < length:
            raise ValueError(f"{op}: diagonal {offset} needs {length} values, not {vector.size}")
        values = vk.broadcast_to(vector.astype(dtype)[:length], (length,))
        parts.append(structure.diagonal(values, offset, as_2d(sizes)).triplets())
    return structure.drop_zeros(structure.join(parts, as_2d(sizes)))


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: ShapeLike = 0,
    shape: ShapeLike | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = _FLOATING,
) -> Any:
    """A sparse array with the given diagonals, whose zeros are left out. It is CSR by default.

    A diagonal of one value is repeated. Integers become float64, unless `dtype` is `None`.

    >>> a = vk.scipy.sparse.diags_array([1, -2], offsets=[1, 0], shape=(2, 3), dtype=None)
    >>> print(a.toarray().tolist())
    [[-2, 1, 0], [0, -2, 1]]
    """
    entries = _diags("diags_array", diagonals, offsets, shape, dtype)
    return _result("diags_array", entries, format or "csr", False)


def diags(
    diagonals: Any,
    offsets: ShapeLike = 0,
    shape: ShapeLike | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = _FLOATING,
) -> Any:
    """`diags_array` as a sparse matrix."""
    return _result(
        "diags", _diags("diags", diagonals, offsets, shape, dtype), format or "csr", True
    )


def kron(A: Any, B: Any, format: str | None = None) -> Any:
    """The Kronecker product of two sparse or dense matrices. It is COO by default.

    >>> print(vk.scipy.sparse.kron([[1, 2]], [[0, 10]]).toarray().tolist())
    [[0, 10, 0, 20]]
    """
    a, b, is_matrix = _as_sparse(A), _as_sparse(B), _gives_matrix(A, B)
    (a_data, *a_coords), (b_data, *b_coords) = a._triplets("kron"), b._triplets("kron")
    shape = tuple(m * n for m, n in zip(as_2d(a.shape), as_2d(b.shape), strict=True))
    dtype = index_dtype(a.device, *shape, *b.shape)
    rows, columns = (
        flatten(vk.add.outer(outer.astype(dtype) * size, inner))
        for outer, inner, size in zip(a_coords, b_coords, as_2d(b.shape), strict=True)
    )
    entries = Entries.at(flatten(vk.multiply.outer(a_data, b_data)), rows, columns, shape)
    is_vector = not is_matrix and all(np.ndim(x) == 1 for x in (A, B))
    return wrap("kron", Contents(entries, False, is_vector), format or "coo", is_matrix)


def kronsum(A: Any, B: Any, format: str | None = None) -> Any:
    """`kron(I, A) + kron(B, I)` for square matrices. It is CSR by default."""
    a, b = _as_sparse(A), _as_sparse(B)
    if any(x.shape != (x.shape[0],) * 2 for x in (a, b)):
        raise ValueError(f"kronsum: needs square matrices, not shapes {a.shape} and {b.shape}")
    ones = (vk.ones(x.shape[0], common_dtype(a.data, b.data), device=a.device) for x in (a, b))
    eye_a, eye_b = (
        _result("kronsum", structure.diagonal(x, 0, (x.size, x.size)), "coo", False) for x in ones
    )
    total = kron(eye_b, a) + kron(b, eye_a)
    return _result("kronsum", total._entries, format or "csr", _gives_matrix(A, B))


def _assemble(
    op: str, blocks: dict[tuple[int, int], Any], counts: Sequence[int], dtype: Any
) -> Entries:
    """The coordinates of blocks in a grid that has `counts` rows and columns."""
    sizes: list[dict[int, int]] = [{}, {}]
    for place, block in blocks.items():
        for axis, size in enumerate(as_2d(block.shape)):
            if (expected := sizes[axis].setdefault(place[axis], size)) != size:
                raise ValueError(
                    f"{op}: block {list(place)} has shape {block.shape}, but the blocks "
                    f"{('beside', 'above')[axis]} it have {expected} {('rows', 'columns')[axis]}"
                )
    tops, lefts = (
        [0, *itertools.accumulate(known.get(at, 0) for at in range(count))]
        for known, count in zip(sizes, counts, strict=True)
    )
    if not blocks:
        return coo_array((0, 0), dtype=dtype)._entries
    parts, shape = [], (tops[-1], lefts[-1])
    for (i, j), block in blocks.items():
        data, rows, columns = block._triplets(op)
        index = index_dtype(data.device, *shape)
        data = data.astype(value_dtype(op, data.device, dtype, data.dtype), copy=False)
        parts.append((data, rows.astype(index) + tops[i], columns.astype(index) + lefts[j]))
    return structure.join(parts, shape)


def _blocks(
    op: str, grid: Any, format: str | None, dtype: Any, is_matrix: bool | None = None
) -> Any:
    is_grid = all(isinstance(row, list | tuple | np.ndarray) for row in grid)
    if not is_grid or len({len(row) for row in grid}) != 1:
        raise ValueError(f"{op}: blocks must be a list of equally long lists of matrices")
    given = {(i, j): x for i, row in enumerate(grid) for j, x in enumerate(row) if x is not None}
    if any(map(is_scalar, given.values())):
        raise ValueError(f"{op}: a block must be a matrix or None, not a number")
    blocks = {place: _as_sparse(x) for place, x in given.items()}
    is_matrix = _gives_matrix(*given.values()) if is_matrix is None else is_matrix
    counts, formats = (len(grid), len(grid[0])), {block.format for block in blocks.values()}
    is_uniform = len(formats) == 1 and len(blocks) == counts[0] * counts[1]
    common = formats.pop() if is_uniform else "coo"
    format = format or common
    # Blocks that follow one another along their compressed axis need no sort.
    if format == common != "coo" and counts[format == "csr"] == 1:
        parts = [block._entries.checked(op) for block in blocks.values()]
        if len({part.pattern.shape[1] for part in parts}) == 1:
            contents = Contents(structure.stack_rows(parts), format == "csc", False)
            result = wrap(op, contents, format, is_matrix)
            return result if dtype is None else result.astype(dtype, copy=False)
    return _result(op, _assemble(op, blocks, counts, dtype), format, is_matrix)


def block_array(blocks: Any, *, format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """A sparse array from a grid of sparse or dense blocks, in which `None` is a block of zeros.

    By default it is CSR or CSC if every block is, and otherwise COO.

    >>> print(vk.scipy.sparse.block_array([[[[1, 2]], None], [None, [[3]]]]).toarray().tolist())
    [[1, 2, 0], [0, 0, 3]]
    """
    return _blocks("block_array", blocks, format, dtype, is_matrix=False)


def bmat(blocks: Any, format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """`block_array`, but the result is a sparse matrix unless a block is a sparse array."""
    return _blocks("bmat", blocks, format, dtype)


def hstack(blocks: Any, format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """The blocks side by side, with the class and format that `bmat` gives."""
    return _blocks("hstack", [list(blocks)], format, dtype)


def vstack(blocks: Any, format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """The blocks one below another, with the class and format that `bmat` gives."""
    return _blocks("vstack", [[block] for block in blocks], format, dtype)


def block_diag(mats: Any, format: str | None = None, dtype: DTypeLike | None = None) -> Any:
    """The matrices along the diagonal, as COO by default. A dense one's zeros are left out."""
    if not (mats := list(mats)):
        raise ValueError("block_diag: needs at least one matrix")
    blocks = {(at, at): _as_sparse(x) for at, x in enumerate(mats)}
    entries = _assemble("block_diag", blocks, (len(mats), len(mats)), dtype)
    return _result("block_diag", entries, format or "coo", _gives_matrix(*mats))


def _triangle(op: str, A: Any, k: int, format: str | None, compare: Any) -> Any:
    a = _as_sparse(A)
    entries = structure.expand(a._entries.checked(op), a._swapped)
    _, rows, columns = entries.triplets()
    kept = structure.select(entries, compare(columns - rows, shapes.as_int(op, "k", k)))
    return _result(op, kept, format or "coo", _gives_matrix(A))


def tril(A: Any, k: int = 0, format: str | None = None) -> Any:
    """The entries on and below diagonal `k`. The result is COO by default."""
    return _triangle("tril", A, k, format, vk.less_equal)


def triu(A: Any, k: int = 0, format: str | None = None) -> Any:
    """The entries on and above diagonal `k`. The result is COO by default."""
    return _triangle("triu", A, k, format, vk.greater_equal)


def find(A: Any) -> tuple[VkTensor, VkTensor, VkTensor]:
    """The rows, columns and values of the non-zero elements, in row-major order."""
    a = _as_sparse(A)
    entries = structure.sum_duplicates(structure.expand(a._entries.checked("find"), a._swapped))
    data, rows, columns = structure.drop_zeros(entries).triplets()
    return rows, columns, data
