"""Deterministic scatter-reduce: `bincount`, `histogram`, weighted sums by index, and `ufunc.at`.

Counts are integers, so atomics may add them in any order. Sums into a few bins are kept in shared
memory. In all other cases the values are sorted by index, and each run of equal indices is reduced
in a fixed tree.
"""

import math

import numpy as np

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ceil_div, ceil_pow2, floor_pow2
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import FUNCTIONS
from vkarray._kernels.indexing.bounds import check_bounds, ravel_indices, zeroed_uint32
from vkarray._kernels.reduce.engine import reduce, total
from vkarray._kernels.sort.rows import MAX_ROW_LENGTH, index_dtype, sort_rows
from vkarray._kernels.sort.search import edge_bins
from vkarray._storage.kinds import Storage
from vkarray._tensor.advanced_indexing import Axis, IndexPattern
from vkarray._tensor.tensor import VkTensor

# A thread combines up to this many values in one level of the tree.
_FAN_IN = 32
# The most counters that a workgroup keeps in shared memory.
_LOCAL_COUNTERS = 2048
# The largest result of `sum_at`. It fits in the shared memory of every device.
MAX_SUM_BYTES = 12 << 10
# The subgroups of sum_at.comp, which take turns to add.
_SUM_SUBGROUPS = 8
# The loads that each thread has in flight.
_COUNT_BATCH, _SUM_BATCH = 8, 4
# The elements of a workgroup. Each has its own bins to merge, so tiles grow once the GPU is full.
_MIN_TILE, _MAX_TILE = 4096, 16384
_GROUPS_PER_CORE = 16


def check_index_array(op: str, indices: VkTensor) -> None:
    dtypes.require_kind(op, "indices", indices.dtype, "iu")
    if indices.size > MAX_ROW_LENGTH:
        raise ValueError(f"{op}: cannot take {indices.size} indices; the limit is {MAX_ROW_LENGTH}")


def _count_at_result(indices: VkTensor, *, size: int) -> Result:
    check_index_array("count_at", indices)
    return Result((size,), index_dtype(indices.device), Storage.BUFFER)


def _sum_at_result(indices: VkTensor, weights: VkTensor, *, size: int) -> Result:
    check_index_array("sum_at", indices)
    return Result((size,), weights.dtype, Storage.BUFFER)


def _histogram_result(edges: VkTensor, x: VkTensor, weights: VkTensor | None) -> Result:
    if x.size > MAX_ROW_LENGTH:
        raise ValueError(f"histogram: cannot take {x.size} values; the limit is {MAX_ROW_LENGTH}")
    dtype = index_dtype(x.device) if weights is None else weights.dtype
    return Result((edges.size - 1,), dtype, Storage.BUFFER)


def _combine_at_result(
    x: VkTensor, indices: VkTensor, values: VkTensor, *, function: str, axes: int = 1
) -> list[Result]:
    op = f"{function}.at"
    check_index_array(op, indices)
    if FUNCTIONS[function].source(x.dtype) is None:
        raise TypeError(f"{op}: is not defined for {x.dtype}")
    if not x._type.writeable:
        raise ValueError(f"{op}: the tensor (shape {x.shape}) is a read-only view")
    if not shapes.broadcasts_to(values.shape, shape := indices.shape + x.shape[axes:]):
        raise ValueError(f"{op}: values of shape {values.shape} cannot be broadcast to {shape}")
    return []


# Counts how often each value in `range(size)` occurs in the indices. Other values are ignored.
count_at = define("vkarray::_count_at", result=_count_at_result)
# The same, but it sums the weights. These must be non-empty, and not bool.
sum_at = define("vkarray::_sum_at", result=_sum_at_result)
# Either of those for the bins that `_bin_numbers` finds, in one pass and without storing them.
histogram = define("vkarray::_histogram", result=_histogram_result)
# Computes `x[i] = function(x[i], value)` in place, for each index and its value. `function` names
# an associative entry of `FUNCTIONS`. The indices are flat, row-major indices into the first `axes`
# axes of `x`. The values are cast to the dtype of `x`, and may overlap it.
combine_at = define("vkarray::_combine_at", result=_combine_at_result, key_operand=0)


@count_at.kernel("buffer", planned=True)
def _count_at(plan: Plan, out: Operand, indices: Operand, *, size: int) -> None:
    _count(plan, out, indices, None)


@sum_at.kernel("buffer", planned=True)
def _sum_at(plan: Plan, out: Operand, indices: Operand, weights: Operand, *, size: int) -> None:
    _sum(plan, out, indices, None, weights)


@histogram.kernel("buffer", planned=True)
def _histogram(
    plan: Plan, out: Operand, edges: Operand, x: Operand, weights: Operand | None
) -> None:
    if weights is None:
        _count(plan, out, x, edges)
    else:
        _sum(plan, out, x, edges, weights)


def _bins(
    plan: Plan, x: Operand, edges: Operand | None, used_bytes: int
) -> tuple[dict[str, Operand], dict[str, object], dict[str, str]]:
    """The operands, defines and generated files with which a shader finds the bins of `x`.

    Without `edges`, it holds indices. The shader itself takes `used_bytes` of shared memory.
    """
    if edges is None:
        return {"x": plan.contiguous(x)}, {}, {"bins": '#include "indexing/index_bins.glsl"'}
    reads, defines = edge_bins(plan, edges, x, plan.shared_bytes - used_bytes)
    return reads, defines, {"bins": '#include "sort/edge_bins.glsl"'}


def _tile(plan: Plan, count: int) -> int:
    return min(max(floor_pow2(count // (_GROUPS_PER_CORE * plan.cores) or 1), _MIN_TILE), _MAX_TILE)


def _count(plan: Plan, out: Operand, x: Operand, edges: Operand | None) -> None:
    counts, tile = zeroed_uint32(plan, out.shape), _tile(plan, x.size)
    reads, defines, generated = _bins(plan, x, edges, 4 * _LOCAL_COUNTERS)
    plan.launch(
        "indexing/count.comp",
        ceil_div(x.size, tile),
        reads=reads,
        writes={"counts": counts},
        values={"count": x.size, "size": out.size, "tile": tile},
        defines={**defines, "LOCAL_COUNTERS": _LOCAL_COUNTERS, "BATCH": _COUNT_BATCH},
        generated=generated,
        cost=x.size * (16 if out.size <= _LOCAL_COUNTERS else 256),  # global atomics cost more
    )
    plan.copy(out, counts)


def _sum(plan: Plan, out: Operand, x: Operand, edges: Operand | None, weights: Operand) -> None:
    sum_dtype = dtypes.accumulator(out.dtype)
    # A workgroup adds in sequence, so float32 sums keep short tiles, for accuracy.
    tile = _MIN_TILE if sum_dtype in (dtypes.FLOAT32, dtypes.COMPLEX64) else _tile(plan, x.size)
    groups, slot_bytes = ceil_div(x.size, tile), max(sum_dtype.itemsize, 4)
    sums = plan.temporary((groups, out.size), sum_dtype)
    slots = min(ceil_pow2(max(out.size, 1024)), MAX_SUM_BYTES // slot_bytes)
    threads = min(_SUM_SUBGROUPS * plan.subgroup, plan.threads)
    # Emulated subgroup operations take a word for each thread.
    reads, defines, generated = _bins(plan, x, edges, slots * slot_bytes + 4 * threads)
    plan.launch(
        "indexing/sum_at.comp",
        groups,
        threads=threads,
        reads={**reads, "weights": plan.contiguous(weights)},
        writes={"sums": sums},
        values={"count": x.size, "size": out.size, "tile": tile},
        defines={**defines, "SLOTS": slots, "BATCH": _SUM_BATCH},
        generated=generated,
        strict=True,
        cost=32 * x.size,
    )
    reduce(plan, out, sums, [0], total(sum_dtype))


@combine_at.kernel(*STORAGES, planned=True)
def _combine_at(
    plan: Plan,
    _: list[Operand],
    x: Operand,
    indices: Operand,
    values: Operand,
    *,
    function: str,
    axes: int = 1,
) -> None:
    count, rows, width = indices.size, math.prod(x.shape[:axes]), math.prod(x.shape[axes:])
    pattern = IndexPattern(
        f"{function}.at",
        shape=(),
        strides=(),
        axes=(Axis(number=0, size=rows, stride=1),),
        indices_end=0,
        start_alignment=1,
        known_in_range=False,
    )
    if not count or not x.size:
        check_bounds(plan, pattern, [indices])
        return
    bad_index = zeroed_uint32(plan, (1,))
    keys, order = sort_indices(
        plan, ravel_indices(plan, pattern, [indices], bad_index).indices, rows
    )
    values = values if values.dtype == x.dtype else plan.contiguous(values, x.dtype)
    values = plan.contiguous(values.broadcast_to(indices.shape + x.shape[axes:]))
    target = plan.contiguous_target(x, load=True)
    totals = plan.temporary((count, width), dtypes.accumulator(x.dtype))
    source = FUNCTIONS[function].source(totals.dtype)

    def launch(reads: dict[str, Operand], writes: dict[str, Operand], step: int) -> None:
        block = min(step * _FAN_IN, ceil_pow2(count))
        plan.launch(
            "indexing/reduce_by_key.comp",
            ceil_div(totals.size, plan.threads),
            reads={"keys": keys, **reads},
            writes=writes,
            values={"count": count, "width": Divisor(width), "step": step, "block": block},
            defines={"COMBINE": f"op_{function}"},
            generated={"function": f'#include "{source}" totals_t'},
            strict=True,
        )

    # The first level of the tree, then the higher ones, and last the store of each run's total.
    launch({"x": target, "values": values, "order": order}, {"totals": totals}, step=1)
    step = _FAN_IN
    while step < count:
        launch({}, {"totals": totals}, step)
        step *= _FAN_IN
    launch({"totals": totals, "bad_index": bad_index}, {"x": target}, step=1)


def sort_indices(plan: Plan, flat_indices: Operand, bound: int) -> tuple[Operand, Operand]:
    """Sort indices that are below `bound`. Return them with their original positions.

    The keys get a narrow dtype where possible, since each byte costs a radix sort pass.
    """
    dtype = np.min_scalar_type(bound - 1) if bound <= 1 << 16 else flat_indices.dtype
    keys, order = (plan.temporary((flat_indices.size,), each) for each in (dtype, dtypes.UINT32))
    sort_rows(
        plan,
        plan.contiguous(flat_indices, dtype).reshape(flat_indices.size),
        values=keys,
        order=order,
    )
    return keys, order
