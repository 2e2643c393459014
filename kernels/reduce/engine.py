"""The engine under every reduction, and the reductions that it runs.

A reduction is a generic file of shaders/reduce/ that defines a `State` and these functions:

    State identity();
    State map(T value, T first, number_t number);  // with the line's first element, and its index
    State combine(State a, State b);               // in any order and grouping
    finish(State s);                               // gives the result

A State that is a struct also needs `from_lane`. A long line takes several passes, each of which
leaves States for the next, so no workgroup waits on another and no atomic decides the order.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Value
from vkarray._dispatch.expression import Assignments, Description
from vkarray._dispatch.operands import Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels.reduce.input import Computed, describe_input
from vkarray._kernels.reduce.walk import (
    Axis,
    Teams,
    Walk,
    form_teams,
    is_walkable,
    merged,
    walk,
    with_short_axis_whole,
)


@dataclass(frozen=True)
class Reduction:
    source: str
    cast: DType  # what each element becomes first
    accumulator: DType  # and then: the file's `T`
    defines: Mapping[str, object] = field(default_factory=dict)
    values: Mapping[str, Value] = field(default_factory=dict)
    fields: int = 1  # of a State, none wider than `T` or `number_t`
    number: DType | None = None  # `number_t`, if `map` uses its index

    @property
    def field_bytes(self) -> int:
        return max(4, self.accumulator.itemsize, self.number.itemsize if self.number else 0)

    @property
    def state_bytes(self) -> int:
        return self.fields * self.field_bytes

    def states(self, plan: Plan, count: int) -> Operand:
        """Scratch memory for `count` States."""
        return plan.temporary((count * self.state_bytes // 4,), dtypes.UINT32)


def total(dtype: DType) -> Reduction:
    """The sum in `dtype`, which for bool is "any"."""
    if dtype == dtypes.BOOL:
        return extreme(dtype, greatest=True)
    return Reduction("reduce/sum.glsl", dtype, dtypes.accumulator(dtype), {"AVERAGED": False})


def product(dtype: DType) -> Reduction:
    """The product in `dtype`, which for bool is "all"."""
    if dtype == dtypes.BOOL:
        return extreme(dtype, greatest=False)
    if dtype.kind in "iu":
        return Reduction("reduce/product.glsl", dtype, dtype)
    wide, defines = dtypes.accumulator(dtype), {"HALVES": True} if dtype == dtypes.FLOAT16 else {}
    return Reduction("reduce/scaled_product.glsl", dtype, wide, defines, fields=2)


def nonzero_count(dtype: DType) -> Reduction:
    """How many elements are not zero, counted in `dtype`."""
    return Reduction("reduce/sum.glsl", dtypes.BOOL, dtype, {"AVERAGED": False})


def extreme(dtype: DType, *, greatest: bool) -> Reduction:
    return Reduction("reduce/extreme.glsl", dtype, _comparable(dtype), {"GREATEST": greatest})


def position(dtype: DType, count: int, *, greatest: bool) -> Reduction:
    """The index of the first extreme among `count` elements."""
    number = index_dtype(count)
    return Reduction(
        "reduce/position.glsl",
        dtype,
        _comparable(dtype),
        {"GREATEST": greatest},
        {"last_number": number.type(count - 1)},
        fields=2,
        number=number,
    )


def average(dtype: DType, count: int) -> Reduction:
    accumulator = dtypes.accumulator(dtype)
    divisor = _divisor(accumulator, count)
    return Reduction("reduce/sum.glsl", accumulator, accumulator, {"AVERAGED": True}, divisor)


def variance(dtype: DType, freedom: float, *, rooted: bool) -> Reduction:
    """The squared distances from the mean, over `freedom`; if `rooted`, the square root of that."""
    accumulator = dtypes.accumulator(dtype)
    divisor = _divisor(accumulator, freedom)
    defines = {"ROOTED": rooted}
    return Reduction("reduce/variance.glsl", accumulator, accumulator, defines, divisor, fields=3)


def index_dtype(count: int) -> DType:
    """The narrower dtype that holds `count`, since 64-bit arithmetic is slow or missing."""
    return dtypes.INT32 if count <= np.iinfo(np.int32).max else dtypes.INT64


def _comparable(dtype: DType) -> DType:
    return dtypes.UINT32 if dtype == dtypes.BOOL else dtype


def _divisor(dtype: DType, count: float) -> dict[str, Value]:
    return {"divisor": dtypes.real_part(dtype).type(count if count > 0 else math.nan)}


@dataclass(frozen=True)
class Pass:
    """One dispatch of a reduction or a scan. Either end holds elements, or else States."""

    x: Operand
    result: Operand
    reads_states: bool
    writes_states: bool
    computed: Computed | None = None  # stands for the elements of `x`, which is then not read

    def launch(
        self,
        plan: Plan,
        shader: str,
        reduction: Reduction,
        walked: Walk,
        teams: Teams,
        *,
        reads: Mapping[str, Operand] = {},
        values: Mapping[str, Value] = {},
        defines: Mapping[str, object] = {},
    ) -> None:
        walk_values, walk_defines = walked.describe()
        source = describe_input(self.x, self.computed, walked)
        plan.launch(
            shader,
            teams.groups,
            reads={**source.reads, **reads},
            writes={"result": self.result},
            values={
                **reduction.values,
                **walk_values,
                **teams.describe(),
                **source.values,
                **values,
            },
            defines={
                "value_t": glsl.type_of(reduction.accumulator),
                "number_t": glsl.type_of(reduction.number or dtypes.INT32),
                "CAST": f"to_{reduction.cast.name}",
                "FIELD_BYTES": reduction.field_bytes,
                "STATE_BYTES": reduction.state_bytes,
                "READS_STATES": self.reads_states,
                "WRITES_STATES": self.writes_states,
                "WRITES_TEXELS": self.result.is_texture,
                **reduction.defines,
                **walk_defines,
                **source.defines,
                **defines,
            },
            generated={
                "reduction": f'#include "{reduction.source}" value_t',
                "program": source.text,
            },
            per_operand=source.per_operand,
            cost=source.cost,
            # Memory sets the pace, so keeping NaN, infinities and the order of sums costs little.
            strict=True,
        )


def reduce_parts(
    plan: Plan, ends: Pass, reduction: Reduction, walked: Walk, teams: Teams, results: int
) -> None:
    """Reduce each part of each line. The parts of one line end up `results` apart."""
    ends.launch(plan, "reduce/reduce.comp", reduction, walked, teams, values={"results": results})


def walk_parts(parts: int, results: int) -> Walk:
    """The walk along what `reduce_parts` leaves."""
    return Walk(merged([Axis(results, 1, 1)]), [Axis(parts, results, 0)])


def reduce(
    plan: Plan, out: Operand, x: Operand, axes: Collection[int], reduction: Reduction
) -> None:
    """Reduce `axes` of `x` into `out`, which has the other axes. Both may have any layout."""
    if not out.size:
        return
    if not (x.dense and x.size and is_walkable(x)):
        _reduce(plan, out, x if is_walkable(x) else plan.dense(x), axes, reduction, None)
        return

    def lower(merged_plan: Plan, assignments: Assignments) -> None:
        ((result, value),) = assignments
        _reduce(merged_plan, result, x, axes, reduction, Computed(value, axes))

    with plan.describing(Description(out, x, x.shape, lower, reduces=True)):
        _reduce(plan, out, x, axes, reduction, None)


def _reduce(
    plan: Plan,
    out: Operand,
    x: Operand,
    axes: Collection[int],
    reduction: Reduction,
    computed: Computed | None,
) -> None:
    target = out if out.dense and not out.is_texture else plan.temporary(out.shape, out.dtype)
    walked = with_short_axis_whole(walk(x, axes, numbered=reduction.number is not None))
    reads_states = False
    while (teams := form_teams(walked, plan.threads)).parts > 1:
        states = reduction.states(plan, teams.parts * out.size)
        ends = Pass(x, states, reads_states, True, computed)
        reduce_parts(plan, ends, reduction, walked, teams, out.size)
        x, walked, reads_states, computed = states, walk_parts(teams.parts, out.size), True, None
    ends = Pass(x, target, reads_states, False, computed)
    reduce_parts(plan, ends, reduction, walked, teams, out.size)
    if target is not out:
        plan.copy(out, target)
