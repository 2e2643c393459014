"""What a reduction reads: a tensor, or an expression that is computed as the walk goes.

The walk is the same for both, and so are the order of the sums and their bits.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from vkarray._core import shapes
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Value
from vkarray._dispatch.expression import Expression
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._kernels.elementwise.program import Program, access
from vkarray._kernels.elementwise.traversal import Mode, buffer_mode, by_texels
from vkarray._kernels.reduce.walk import Walk


@dataclass(frozen=True)
class Computed:
    value: Expression
    axes: Collection[int]  # those that are reduced


@dataclass(frozen=True)
class Input:
    """Its share of the arguments of `Plan.launch`. `text` defines `load_step`, if anything."""

    reads: Mapping[str, Operand]
    defines: Mapping[str, object]
    values: Mapping[str, Value] = field(default_factory=dict)
    per_operand: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    text: str = ""
    cost: int | None = None


@dataclass(frozen=True)
class _Cursor:
    """The axes that shaders/reduce/computed.glsl finds an element on, kept ones first."""

    shape: Shape
    strides: Sequence[Shape]
    modes: Sequence[Mode]
    lane_axis: int
    kept: int = 0
    scattered: bool = False  # whether a step's four elements may lie in different rows


def describe_input(x: Operand, computed: Computed | None, walked: Walk) -> Input:
    """`x`, or else the expression that would have been stored in it."""
    if computed is None:
        return Input({"x": x}, {"COMPUTED": False})
    program = Program([computed.value])
    operands = list(program.reads.values())
    strides = [each.broadcast_to(x.shape).strides for each in operands]
    if x.is_texture:
        texels = by_texels(x.shape, operands, strides, 1)
        cursor = _Cursor(texels.shape, texels.strides, texels.modes, texels.lane_axis)
        sizes = (*texels.shape[:1], ceil_div(texels.shape[1], 4), *texels.shape[2:])
    else:
        cursor = _by_strides(x.shape, computed.axes, operands, strides, walked)
        sizes = cursor.shape
    values, per_operand = access(list(program.reads), cursor.strides, cursor.modes)
    values |= program.values | {
        "cursor_sizes": tuple(map(Divisor, sizes)),
        "cursor_lanes": cursor.shape[cursor.lane_axis],
        "cursor_elements": math.prod(cursor.shape[cursor.kept :])
        if cursor.lane_axis >= cursor.kept
        else math.prod(cursor.shape[: cursor.kept]),
    }
    defines = {
        "COMPUTED": True,
        "x_t": glsl.type_of(x.dtype),
        "RANK": len(cursor.shape),
        "LANE_AXIS": cursor.lane_axis,
        "CURSOR_KEPT": cursor.kept,
        "SCATTERED": cursor.scattered,
    }
    evaluate = program.source("x_t[4]", ["return lanes0;"], narrowed=True)
    at_once = "x_t[4] evaluate(Cursor c) { return evaluate(c, fetch_operands(c)); }"
    text = f'#include "reduce/computed.glsl"\n{evaluate}\n{at_once}'
    return Input(program.reads, defines, values, per_operand, text, program.cost(x.size))


def _by_strides(
    shape: Shape,
    axes: Collection[int],
    operands: Sequence[Operand],
    strides: Sequence[Shape],
    walked: Walk,
) -> _Cursor:
    def joined(group: Sequence[int]) -> tuple[Shape, list[Shape]]:
        taken = [tuple(each[axis] for axis in group) for each in strides]
        sizes, steps = shapes.merge_axes(tuple(shape[axis] for axis in group), taken)
        return (sizes, steps) if sizes else ((1,), [(0,)] * len(strides))

    kept, kept_steps = joined([axis for axis in range(len(shape)) if axis not in axes])
    reduced, reduced_steps = joined(sorted(axes))
    sizes = kept + reduced
    steps = [a + b for a, b in zip(kept_steps, reduced_steps, strict=True)]
    in_kept = walked.lanes is not None and walked.lanes.kept
    lane_axis = len(kept if in_kept else sizes) - 1
    width = walked.lanes.width if walked.lanes else 4
    scattered = len(kept if in_kept else reduced) > 1 and sizes[lane_axis] % width != 0
    modes = [
        buffer_mode(x, sizes, each, lane_axis) if walked.lanes and not scattered else Mode.STRIDED
        for x, each in zip(operands, steps, strict=True)
    ]
    if width < 4:  # steps then start at unaligned elements
        modes = [Mode.STRIDED if mode is Mode.VECTOR else mode for mode in modes]
    return _Cursor(sizes, steps, modes, lane_axis, len(kept), scattered and bool(walked.lanes))
