"""Scans: the running results of a reduction along one axis.

A long line is cut into parts. One pass reduces each part, those totals are scanned in turn, and a
last pass scans each part from the total before it. So no workgroup waits on another.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.reduction_engine import (
    Pass,
    Reduction,
    product,
    reduce_parts,
    total,
    walk_parts,
)
from vkarray._kernels.reduction_walk import Teams, Walk, seat_teams, walk
from vkarray._kernels.reductions import widened
from vkarray._runtime.device import narrowed
from vkarray._tensor.tensor import VkTensor

# The elements that a thread takes in one round.
_RUN = 4
# Cutting reads the input twice, so it is for fewer workgroups than this, each of many rounds.
_FEW_GROUPS = 256
_UNCUT_ROUNDS = 8
# Parts are sized for about this many workgroups.
_BUSY_GROUPS = 16384
# This bounds a carry's rounding error, and keeps a thread's loops under lavapipe's limit.
_MOST_ROUNDS = 512


def scan(
    plan: Plan, out: Operand, x: Operand, axis: int, reduction: Reduction, initial: int = 0
) -> None:
    """Store the running results of `x` along `axis` in `out`. Both may have any layout.

    `out` has the shape of `x`, or is one longer along `axis`: then each line begins with `initial`.
    For instance, `scan(plan, offsets, counts, 0, total(offsets.dtype))`.
    """
    if not out.size:
        return
    x = plan.dense(x) if x.is_texture else x
    target = out if out.dense and not out.is_texture else plan.temporary(out.shape, out.dtype)
    reduction = replace(reduction, defines={**reduction.defines, "SCANNED": True})
    ends = Pass(x, target, reads_states=False, writes_states=False)
    walked = walk(x, [axis], kept_lanes=False)
    inner = math.prod(x.shape[axis + 1 :])
    _scan(plan, ends, reduction, walked, inner, out.shape[axis], initial)
    if target is not out:
        plan.copy(out, target)


def _scan(
    plan: Plan,
    ends: Pass,
    reduction: Reduction,
    walked: Walk,
    inner: int,
    length: int,
    initial: int,
) -> None:
    """The result is dense, with `length` elements to a line and `inner` from one to the next."""
    count = walked.lanes.size if walked.lanes else walked.steps
    teams = _form_teams(walked, ceil_div(count, _RUN), plan.threads)
    carries = ends.x  # never read, with one part
    if teams.parts > 1:
        carries = _carries(plan, ends, reduction, walked, teams)
    vectors = ends.result.aligned and inner == 1 and length == count and not ends.writes_states
    ends.launch(
        plan,
        "scan/scan.comp",
        reduction,
        walked,
        teams,
        reads={"carries": carries},
        values={
            "count": count,
            "stride": walked.reduced[0].offset if walked.reduced else 0,
            "inner": Divisor(inner),
            "result_length": length,
            "shift": length - count,
            "initial": ends.result.dtype.type(initial),
        },
        defines={
            "VECTOR_STORES": vectors and not walked.small and (walked.lines == 1 or count % 4 == 0)
        },
    )


def _carries(plan: Plan, ends: Pass, reduction: Reduction, walked: Walk, teams: Teams) -> Operand:
    """The State at the end of each part of each line."""
    lines, parts = walked.lines, teams.parts
    totals, carries = (reduction.states(plan, parts * lines) for _ in range(2))
    in_steps = teams if walked.lanes else teams.cut(walked.steps, _RUN * teams.part_steps)
    reduce_parts(
        plan, Pass(ends.x, totals, ends.reads_states, True), reduction, walked, in_steps, lines
    )
    between = Pass(totals, carries, reads_states=True, writes_states=True)
    _scan(plan, between, reduction, walk_parts(parts, lines), lines, parts, 0)
    return carries


def _form_teams(walked: Walk, runs: int, threads: int) -> Teams:
    """Teams whose steps are runs."""
    whole = seat_teams(walked, runs, runs, threads)
    rounds = ceil_div(runs, whole.size)
    if rounds <= (_UNCUT_ROUNDS if whole.tiles < _FEW_GROUPS else _MOST_ROUNDS):
        return whole
    busy = ceil_pow2(ceil_div(rounds * whole.tiles, _BUSY_GROUPS))
    return whole.cut(runs, whole.size * min(max(busy, _UNCUT_ROUNDS // 2), _MOST_ROUNDS))


def _define(name: str, reduction: Callable[[DType], Reduction], initial: int) -> None:
    def result(x: VkTensor, *, axis: int, dtype: DType | None, include_initial: bool) -> Result:
        shape = list(x.shape or (1,))
        shape[shapes.as_axis(name, axis, len(shape))] += include_initial
        return Result(
            tuple(shape), narrowed(x.device, widened(x.dtype)) if dtype is None else dtype
        )

    operator = define(f"vkarray::{name}", result=result, key_operand=0)

    @operator.kernel("buffer", planned=True)
    def kernel(plan: Plan, out: Operand, x: Operand, *, axis: int, **_: object) -> None:
        scan(
            plan, out, x if x.ndim else x.reshape(1), axis % out.ndim, reduction(out.dtype), initial
        )


_define("cumulative_sum", total, 0)
_define("cumulative_prod", product, 1)
