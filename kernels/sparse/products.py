"""A CSR matrix times a dense vector or matrix, balanced by merge path.

The entries and the ends of the rows form one sequence, in the order in which a serial loop meets
them. It is cut into tiles of equal length, so a workgroup has the same work whatever the lengths of
the rows. A second pass adds up the rows that span tiles. No sum uses atomics, and the order of each
depends only on the pattern.
"""

import functools
from typing import NamedTuple

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define, lazy_kernel
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Literal, assign
from vkarray._runtime.device import promote_on_device
from vkarray._storage.kinds import Storage
from vkarray._tensor.compaction import position_dtype
from vkarray._tensor.tensor import VkTensor

# Every device has workgroups of this size, so the tiles need not depend on the device.
_THREADS = 128
# The terms of each thread, by the bytes of a term. An odd count avoids bank conflicts, and these
# fit in 16 KiB of shared memory.
_ITEMS = {4: 7, 8: 7, 16: 5}
# The threads that add up one row's carries. Very many tiles get a whole workgroup, which keeps a
# thread under lavapipe's limit on loop iterations.
_CARRY_THREADS = 16
_MANY_TILES = 1 << 18


class Tiling(NamedTuple):
    """A workgroup takes `length` steps of the merge path, for `width` columns of the result."""

    length: int
    width: int
    items: int


def _tiling(dtype: DType, columns: int) -> Tiling:
    # Eight float32 columns fill a 32-byte memory transaction.
    width = 1 if columns == 1 else 4 if columns <= 4 else 8
    items = _ITEMS[max(dtype.itemsize, 4)]
    return Tiling(_THREADS * items // width, width, items)


@functools.lru_cache(256)
def tile_length(data: DType, x: DType, columns: int) -> int:
    """The `tile` of the `merge_path` that a product of these dtypes needs."""
    return _tiling(dtypes.promote_kinds([data, x]), columns).length


def _path_result(indptr: VkTensor, *, entries: int, tile: int) -> Result:
    steps = indptr.size - 1 + entries
    return Result((ceil_div(steps, tile) + 1,), position_dtype(steps), Storage.BUFFER)


def _product_result(
    data: VkTensor, indptr: VkTensor, path: VkTensor, indices: VkTensor, x: VkTensor
) -> Result:
    if data.shape != indices.shape:
        raise ValueError(f"matmul: data has shape {data.shape}, but indices has {indices.shape}")
    dtype = dtypes.accumulator(promote_on_device(data.device, data, x))
    return Result((indptr.size - 1, *x.shape[1:]), dtype, Storage.BUFFER)


def _row_sums_result(data: VkTensor, indptr: VkTensor, path: VkTensor) -> Result:
    return Result((indptr.size - 1,), data.dtype, Storage.BUFFER)


# The row in which each tile starts, and last the number of rows.
merge_path = define("vkarray::_merge_path", result=_path_result)
# These two give meaningless values for malformed indices, but stay inside their operands.
csr_product = define("vkarray::_csr_product", result=_product_result)
csr_row_sums = define("vkarray::_csr_row_sums", result=_row_sums_result)


@merge_path.kernel("buffer", planned=True)
def _merge_path(plan: Plan, out: Operand, indptr: Operand, *, entries: int, tile: int) -> None:
    rows = indptr.size - 1
    plan.launch(
        "sparse/merge_path.comp",
        ceil_div(out.size, plan.threads),
        reads={"indptr": plan.contiguous(indptr)},
        writes={"path": out},
        values={"rows": rows, "steps": rows + entries, "tile": tile, "count": out.size},
    )


@lazy_kernel(csr_product, ["buffer"])
@lazy_kernel(csr_row_sums, ["buffer"])
def _csr_product(
    plan: Plan,
    out: Operand,
    data: Operand,
    indptr: Operand,
    path: Operand,
    indices: Operand | None = None,
    x: Operand | None = None,
) -> None:
    if data.size == 0 or (x is not None and x.size == 0):
        assign(plan, out, Literal(out.dtype.type(0)))
        return
    rows, columns = out.shape[0], out.shape[1] if out.ndim == 2 else 1
    tiling = _tiling(dtypes.promote_kinds([data.dtype, (x or data).dtype]), columns)
    tiles, strips = path.size - 1, ceil_div(columns, tiling.width)
    carries = plan.temporary((tiles, columns), out.dtype)
    result = plan.contiguous_target(out)
    reads = {"indptr": plan.contiguous(indptr), "path": path}
    factors = {"data": plan.contiguous(data, out.dtype)}
    if indices is not None and x is not None:
        factors |= {"indices": plan.contiguous(indices), "x": plan.contiguous(x, out.dtype)}
    values = {"rows": rows, "columns": columns, "strips": Divisor(strips)}
    defines = {"TILE": tiling.length, "WIDTH": tiling.width, "LOGICAL": out.dtype == dtypes.BOOL}
    plan.launch(
        "sparse/tile_sums.comp",
        tiles * strips,
        threads=_THREADS,
        reads=reads | factors,
        writes={"result": result, "carries": carries},
        values={**values, "steps": rows + data.size, "x_rows": 1 if x is None else x.shape[0]},
        defines={**defines, "ITEMS": tiling.items, "COMPLEX": out.dtype.kind == "c"},
        cost=(rows + data.size) * strips * 64,  # a scattered read moves a whole cache line
    )
    if tiles > 1:
        lanes = _THREADS // tiling.width
        team = lanes if tiles > _MANY_TILES else min(_CARRY_THREADS, lanes // 2)
        plan.launch(
            "sparse/add_carries.comp",
            ceil_div(tiles * strips, lanes // team),
            threads=_THREADS,
            reads={**reads, "carries": carries},
            writes={"result": result},
            values={**values, "tiles": tiles, "steps": rows + data.size},
            defines={**defines, "TEAM": team},
        )
