"""`searchsorted`, `isin` and histogram binning, which are all binary searches."""

import numpy as np

from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.sort.rows import index_dtype, key_defines, sort_rows
from vkarray._runtime.device import narrow_dtype
from vkarray._runtime.device_errors import DeviceError
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor


class SorterError(IndexError, ValueError):
    """A bad index in a sorter. NumPy raises `ValueError` here, and `IndexError` elsewhere."""


BAD_SORTER = DeviceError(
    SorterError, "searchsorted: sorter holds the index {value}, but x1 has {bound} elements"
)


def _searchsorted_result(
    x1: VkTensor, x2: VkTensor, sorter: VkTensor | None, *, right: bool
) -> Result:
    if x1.ndim != 1:
        raise ValueError(f"searchsorted: x1 must have one axis, but its shape is {x1.shape}")
    if sorter is not None:
        dtypes.require_kind("searchsorted", "sorter", sorter.dtype, "iu")
        if sorter.shape != x1.shape:
            raise ValueError(f"searchsorted: sorter has shape {sorter.shape}, but x1 {x1.shape}")
    return Result(x2.shape, index_dtype(x1.device))


def _isin_result(x1: VkTensor, x2: VkTensor, *, invert: bool) -> Result:
    return Result(x1.shape, dtypes.BOOL)


def _bin_numbers_result(edges: VkTensor, x: VkTensor) -> Result:
    return Result(x.shape, dtypes.INT32, Storage.BUFFER)


# Returns each value's bin, counted from 1, or 0 if it is in none. There must be at least two edges,
# and they must be real.
bin_numbers = define("vkarray::_bin_numbers", result=_bin_numbers_result)
# `weights` lists the operands that are searched in, whose storage the result does not follow.
searchsorted = define("vkarray::searchsorted", result=_searchsorted_result, weights=(0, 2))
isin = define("vkarray::isin", result=_isin_result, weights=(1,))


@searchsorted.kernel("buffer", planned=True)
def _searchsorted(
    plan: Plan, out: Operand, x1: Operand, x2: Operand, sorter: Operand | None, *, right: bool
) -> None:
    dtype, query_dtype = _comparison_dtypes(plan, x1.dtype, x2.dtype)
    if sorter is not None:
        x1 = _apply_sorter(plan, plan.contiguous(x1, dtype), sorter)
    elif x1.dtype != dtype:
        x1 = plan.contiguous(x1, dtype)
    _search(plan, x1, plan.contiguous(x2, query_dtype), {"position": out}, right=right)


@isin.kernel("buffer", planned=True)
def _isin(plan: Plan, out: Operand, x1: Operand, x2: Operand, *, invert: bool) -> None:
    dtype, query_dtype = _comparison_dtypes(plan, x2.dtype, x1.dtype)
    members = plan.temporary((x2.size,), dtype)
    if x2.size:
        sort_rows(plan, plan.contiguous(x2, dtype).reshape(x2.size), values=members)
    _search(plan, members, plan.contiguous(x1, query_dtype), {"present": out}, invert=invert)


@bin_numbers.kernel("buffer", planned=True)
def _bin_numbers(plan: Plan, out: Operand, edges: Operand, x: Operand) -> None:
    reads, defines = edge_bins(plan, edges, x)
    plan.launch(
        "sort/bins.comp",
        ceil_div(x.size, plan.threads),
        reads=reads,
        writes={"number": out},
        values={"count": x.size, "size": edges.size - 1},
        defines=defines,
        cost=x.size * (edges.size.bit_length() + 2) * reads["x"].dtype.itemsize,
    )


def edge_bins(
    plan: Plan, edges: Operand, x: Operand, shared_bytes: int = 0
) -> tuple[dict[str, Operand], dict[str, object]]:
    """The operands and the defines of shaders/sort/edge_bins.glsl, which may use `shared_bytes`."""
    dtype, _ = _comparison_dtypes(plan, edges.dtype, x.dtype)
    reads = {"edges": plan.contiguous(edges, dtype).bits, "x": plan.contiguous(x, dtype).bits}
    capacity = ceil_pow2(max(edges.size - 1, 1024)) + 1
    fits = capacity * max(dtype.itemsize, 4) <= shared_bytes
    return reads, {**key_defines(dtype), "SHARED_EDGES": capacity if fits else 0}


def _comparison_dtypes(plan: Plan, a: DType, b: DType) -> tuple[DType, DType]:
    """The dtypes to compare in: one common dtype, except for a signed and an unsigned integer.

    Those may have no exact common dtype, so they only get the same width.
    """
    if {a.kind, b.kind} == {"i", "u"}:
        size = max(a.itemsize, b.itemsize)
        return np.dtype(f"{a.kind}{size}"), np.dtype(f"{b.kind}{size}")
    common = narrow_dtype(plan.device, dtypes.promote_kinds([a, b]))
    return common, common


def _apply_sorter(plan: Plan, x: Operand, sorter: Operand) -> Operand:
    result = plan.temporary(x.shape, x.dtype)
    plan.launch(
        "sort/reorder.comp",
        ceil_div(x.size, plan.threads),
        reads={"x": x.bits, "sorter": plan.contiguous(sorter, index_dtype(plan.device))},
        writes={"sorted": result.bits},
        values={"size": x.size},
        device_error=BAD_SORTER,
    )
    return result


def _search(
    plan: Plan, x: Operand, queries: Operand, writes: dict[str, Operand], **flags: bool
) -> None:
    plan.launch(
        "sort/search.comp",
        ceil_div(queries.size, plan.threads),
        reads={"x": x.bits, "queries": queries.bits},
        writes=writes,
        values={"count": x.size, "stride": x.strides[0], "size": queries.size, **flags},
        defines={**key_defines(x.dtype), "MIXED_SIGNS": x.dtype != queries.dtype},
        cost=queries.size * (x.size.bit_length() + 2) * x.dtype.itemsize,
    )
