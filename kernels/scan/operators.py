"""Scans: the running results of a reduction along one axis.

A long line is cut into parts. One pass reduces each part, those totals are scanned in turn, and a
last pass scans each part from the total before it. So no workgroup waits on another.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.reduce.engine import (
    Pass,
    Reduction,
    extreme,
    product,
    reduce_parts,
    total,
    walk_parts,
)
from vkarray._kernels.reduce.operators import widened
from vkarray._kernels.reduce.walk import (
    SMALL,
    Teams,
    Walk,
    busy_members,
    is_walkable,
    seat_teams,
    walk,
)
from vkarray._runtime.device import narrowed
from vkarray._tensor.tensor import VkTensor

# The elements that a thread takes in one round.
_RUN = 4
# Where lines are many, teams shrink to this size, or until each member has this many rounds.
_FEWEST_MEMBERS = 32
_MEMBER_ROUNDS = 8
# Cutting reads the input twice, so it is for fewer workgroups than this, each of many rounds.
_FEW_GROUPS = 256
_UNCUT_ROUNDS = 8
# Parts are sized for about this many workgroups.
_BUSY_GROUPS = 16384
# This bounds a carry's rounding error, and keeps a thread's loops under lavapipe's limit.
_MOST_ROUNDS = 512


@dataclass(frozen=True)
class _Lines:
    """The input as (outer, count, inner), and the result as (outer, result_length, inner)."""

    outer: int
    count: int
    inner: int
    result_length: int
    initial: int = 0

    @property
    def total(self) -> int:
        return self.outer * self.inner


def scan(
    plan: Plan, out: Operand, x: Operand, axis: int, reduction: Reduction, initial: int = 0
) -> None:
    """Store the running results of `x` along `axis` in `out`. Both may have any layout.

    `out` has the shape of `x`, or is one longer along `axis`: then each line begins with `initial`.
    For instance, `scan(plan, offsets, counts, 0, total(offsets.dtype))`.
    """
    if not out.size:
        return
    x = x if is_walkable(x) and not _is_transposed(x) else plan.dense(x)
    direct = x.is_texture and x.shape == out.shape if out.is_texture else out.dense
    target = out if direct else plan.temporary(out.shape, out.dtype)
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    _scan(
        plan,
        Pass(x, target, reads_states=False, writes_states=False),
        replace(reduction, defines={**reduction.defines, "SCANNED": True}),
        walk(x, [axis]),
        _Lines(outer, x.shape[axis], inner, out.shape[axis], initial),
    )
    if target is not out:
        plan.copy(out, target)


def _is_transposed(x: Operand) -> bool:
    """Whether threads that read neighbours would write far apart, which costs more than a copy."""
    steps = [abs(step) for step, size in zip(x.strides, x.shape, strict=True) if step and size > 1]
    return x.size > SMALL and bool(steps) and min(steps) < steps[-1]


def _scan(plan: Plan, ends: Pass, reduction: Reduction, walked: Walk, lines: _Lines) -> None:
    teams = _form_teams(walked, ceil_div(lines.count, _RUN), plan.threads)
    if teams.parts > 1:
        carries = _carries(plan, ends, reduction, walked, teams, lines.total)
    else:  # never read, but it lets one shader serve both cases
        carries = reduction.states(plan, 1)
    to_buffer = not (ends.writes_states or ends.result.is_texture or walked.small)
    vectors = to_buffer and ends.result.aligned and _quads_align(walked, lines)
    regroups = to_buffer and not vectors and _can_regroup(walked, lines, ends.result.dtype)
    ends.launch(
        plan,
        "scan/scan.comp",
        reduction,
        walked,
        teams,
        reads={"carries": carries},
        values={
            "count": lines.count,
            "stride": walked.reduced[0].offset if walked.reduced else 0,
            "inner": Divisor(lines.inner),
            "result_length": lines.result_length,
            "shift": lines.result_length - lines.count,
            "initial": ends.result.dtype.type(lines.initial),
            "all_lines": lines.total,
        },
        defines={"WRITES_VECTORS": vectors, "REGROUPS": regroups},
    )


def _quads_align(walked: Walk, lines: _Lines) -> bool:
    """Whether the four results that a thread has at once are aligned neighbours in a Buffer."""
    if walked.lanes and walked.lanes.kept:
        return walked.lanes.number == 1 and walked.lanes.size % 4 == lines.inner % 4 == 0
    unshifted = lines.inner == 1 and lines.result_length == lines.count
    return unshifted and (lines.outer == 1 or lines.count % 4 == 0)


def _can_regroup(walked: Walk, lines: _Lines, dtype: DType) -> bool:
    """Whether a thread's four results are neighbours, and a workgroup's fit in shared memory."""
    return lines.inner == 1 and not (walked.lanes and walked.lanes.kept) and dtype.itemsize <= 8


def _carries(
    plan: Plan, ends: Pass, reduction: Reduction, walked: Walk, teams: Teams, lines: int
) -> Operand:
    """The State at the end of each part of each line."""
    parts = teams.parts
    totals, carries = (reduction.states(plan, parts * lines) for _ in range(2))
    if not walked.lanes or walked.lanes.kept:  # a step of the walk is one element, not a run
        teams = teams.cut(walked.steps, _RUN * teams.part_steps)
    inward = Pass(ends.x, totals, ends.reads_states, writes_states=True)
    reduce_parts(plan, inward, reduction, walked, teams, lines)
    between = Pass(totals, carries, reads_states=True, writes_states=True)
    _scan(plan, between, reduction, walk_parts(parts, lines), _Lines(1, parts, lines, parts))
    return carries


def _form_teams(walked: Walk, runs: int, threads: int) -> Teams:
    """Teams whose steps are runs."""
    enough = max(_FEWEST_MEMBERS, ceil_div(runs, _MEMBER_ROUNDS), busy_members(walked))
    whole = seat_teams(walked, runs, min(runs, enough), threads)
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

    @operator.kernel(*STORAGES, planned=True)
    def kernel(plan: Plan, out: Operand, x: Operand, *, axis: int, **_: object) -> None:
        scan(
            plan, out, x if x.ndim else x.reshape(1), axis % out.ndim, reduction(out.dtype), initial
        )


_define("cumulative_sum", total, 0)
_define("cumulative_prod", product, 1)
_define("_running_max", partial(extreme, greatest=True), 0)
_define("_running_min", partial(extreme, greatest=False), 0)
