"""From expressions to the launch that stores them."""

import math

from vkarray._core import dtypes
from vkarray._dispatch.expression import Assignments, Description, Expression, cast
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels.elementwise.program import Program, access
from vkarray._kernels.elementwise.traversal import in_turns, traverse, wanted_turns


def assign(plan: Plan, out: Operand, value: Expression) -> None:
    """Store `value`, broadcast and cast, in `out`. Operands may have any storage and strides."""
    if out.size:
        value = cast(value, out.dtype)
        with plan.describing(Description(out, value, out.shape, assign_all)):
            assign_all(plan, [(out, value)])


def assign_all(plan: Plan, assignments: Assignments) -> None:
    """In one dispatch, store each value in its output. The outputs have one shape."""
    outs: dict[str, Operand] = {}
    roots: list[Expression] = []
    for number, (out, value) in enumerate(assignments):
        if isinstance(value, Operand):
            out, value = out.bitcast(dtypes.raw(out.dtype)), value.bitcast(dtypes.raw(out.dtype))
        outs[f"result{number}"] = out
        roots.append(value)
    program = Program(roots)
    walked = outs | program.walked
    walk = traverse(list(walked.values()), plan.threads)
    elements, operands = math.prod(walk.shape), [*program.reads.values(), *outs.values()]
    on_gpu = plan.device.kind != "cpu"
    walk = in_turns(walk, wanted_turns(elements, operands, program.weight) if on_gpu else 1)
    values, per_operand = access(list(walked), walk.strides, walk.modes)
    values["shape"] = walk.shape
    values["tile_sides"] = sum(side << 4 * n for n, side in enumerate(reversed(walk.sides)))
    if len(walk.shape) > 1:
        values["tiles"] = tuple(map(Divisor, walk.tiles[1:]))

    stores = [f"put_{name}(c, lanes{number});" for number, name in enumerate(outs)]
    plan.launch(
        "elementwise/traverse.comp",
        math.prod(walk.tiles),
        reads=program.reads,
        writes=outs,
        values=program.values | values,
        defines={
            "RANK": len(walk.shape),
            "LANE_AXIS": walk.lane_axis,
            "INTERLEAVED": walk.interleaved,
            "TURNS": walk.turns,
            "TURN_AXIS": walk.turn_axis,
        },
        strict=any(root.dtype.kind != "V" for root in roots),
        fault=program.fault,
        cost=program.cost(elements, list(outs.values())),
        generated={"program": program.source("void", stores, narrowed=False)},
        per_operand=per_operand,
    )
