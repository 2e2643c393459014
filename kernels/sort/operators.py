"""`sort`, `argsort`, `partition` and `argpartition` along any axis, and order statistics."""

from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import shapes
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.sort.rows import index_dtype, sort_rows
from vkarray._kernels.sort.selection import select_rows
from vkarray._tensor.tensor import VkTensor


def _sort_result(x: VkTensor, *, axis: int, descending: bool) -> Result:
    shapes.as_axis("sort", axis, x.ndim)
    return Result(x.shape, x.dtype)


def _argsort_result(x: VkTensor, *, axis: int, descending: bool) -> Result:
    shapes.as_axis("argsort", axis, x.ndim)
    return Result(x.shape, index_dtype(x.device))


def _partition_result(x: VkTensor, kth: VkTensor, *, axis: int, indices: bool) -> Result:
    return Result(x.shape, index_dtype(x.device) if indices else x.dtype)


sort = define("vkarray::sort", result=_sort_result)
argsort = define("vkarray::argsort", result=_argsort_result)
# These two take uint32 ranks, which must be in range and few enough for `should_select`.
# `kth` is a vector of them.
partition = define("vkarray::_partition", result=_partition_result, weights=(1,))
# `take_along_axis(sort(x), ranks)` of a matrix.
select = define("vkarray::_select", result=lambda x, ranks: (ranks.shape, x.dtype))


@sort.kernel("buffer", planned=True)
def _sort(plan: Plan, out: Operand, x: Operand, *, axis: int, descending: bool) -> None:
    _along_axis(plan, "values", out, x, axis, descending)


@argsort.kernel("buffer", planned=True)
def _argsort(plan: Plan, out: Operand, x: Operand, *, axis: int, descending: bool) -> None:
    _along_axis(plan, "order", out, x, axis, descending)


@partition.kernel("buffer", planned=True)
def _partition(
    plan: Plan, out: Operand, x: Operand, kth: Operand, *, axis: int, indices: bool
) -> None:
    _along_axis(plan, "order" if indices else "values", out, x, axis, False, kth)


@select.kernel("buffer", planned=True)
def _select(plan: Plan, out: Operand, x: Operand, ranks: Operand) -> None:
    select_rows(plan, out, plan.contiguous(x), plan.contiguous(ranks))


def _along_axis(
    plan: Plan,
    keyword: str,
    out: Operand,
    x: Operand,
    axis: int,
    descending: bool,
    kth: Operand | None = None,
) -> None:
    """Sort into `out`, which is passed to `sort_rows` as `keyword`: "values" or "order".

    With `kth`, only partition around the elements of those ranks.
    """
    axes = list(range(x.ndim))
    axes.append(axes.pop(axis))
    out = out.permute(axes)
    rows = out if out.contiguous else plan.temporary(out.shape, out.dtype)
    x, pivots = plan.contiguous(x.permute(axes)), None
    if kth:
        matrix = x.reshape(x.size // x.shape[-1], x.shape[-1])
        pivots = plan.temporary((matrix.shape[0], kth.size), x.dtype)
        select_rows(plan, pivots, matrix, plan.contiguous(kth).broadcast_to(pivots.shape))
    sort_rows(plan, x, descending=descending, pivots=pivots, **{keyword: rows})
    if rows is not out:
        plan.copy(out, rows)
