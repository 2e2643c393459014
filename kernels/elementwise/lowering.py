"""From an expression to a launch: the few lines of GLSL that join its functions and operands."""

import math
from collections.abc import Mapping

from vkarray._core import dtypes
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Value
from vkarray._dispatch.expression import (
    Apply,
    Expression,
    Literal,
    Position,
    cast,
    nodes,
)
from vkarray._dispatch.operands import Divisor, Operand, Scalar
from vkarray._dispatch.plan import Plan
from vkarray._kernels.elementwise.traversal import Mode, traverse

_CONVERT = "core/convert.glsl"


def assign(plan: Plan, out: Operand, value: Expression) -> None:
    """Store `value`, broadcast and cast, in `out`. Operands may have any storage and strides."""
    if not out.size:
        return
    value = cast(value, out.dtype)
    if isinstance(value, Operand):
        out, value = out.bitcast(dtypes.raw(out.dtype)), value.bitcast(dtypes.raw(out.dtype))
    graph = nodes(value)
    names = {node: f"v{number}" for number, node in enumerate(graph)}
    walked = {"result": out} | {names[x]: x for x in graph if isinstance(x, Operand | Position)}
    walk = traverse(list(walked.values()), plan.threads)
    modes = dict(zip(walked, walk.modes, strict=True))

    values: dict[str, Value] = {names[x]: x for x in graph if isinstance(x, Scalar)}
    values |= {names[x]: x.value for x in graph if isinstance(x, Literal)}
    for name, strides in zip(walked, walk.strides, strict=True):
        if modes[name] is not Mode.TEXEL:
            values[f"{name}_strides"] = strides
    values["shape"] = walk.shape
    values["tile_sides"] = sum(side << 4 * n for n, side in enumerate(reversed(walk.sides)))
    if len(walk.shape) > 1:
        values["tiles"] = tuple(map(Divisor, walk.tiles[1:]))

    plan.launch(
        "elementwise/traverse.comp",
        math.prod(walk.tiles),
        reads={names[x]: x for x in graph if isinstance(x, Operand)},
        writes={"result": out},
        values=values,
        defines={
            "RANK": len(walk.shape),
            "LANE_AXIS": walk.lane_axis,
            "INTERLEAVED": walk.interleaved,
        },
        strict=out.dtype.kind != "V",
        fault=next((x.fault for x in graph if isinstance(x, Apply) and x.fault), None),
        generated={"program": _program(names, value)},
        per_operand={
            name: {"ACCESS": "elementwise/operand.glsl", "MODE": mode.value}
            for name, mode in modes.items()
        },
    )


def _program(names: Mapping[Expression, str], root: Expression) -> str:
    includes, fetches, steps = [], [], []
    for node, name in names.items():
        kind = glsl.type_of(node.dtype)
        if isinstance(node, Operand):
            fetches.append(f"{kind} {name}_lanes[4] = fetch_{name}(c);")
            value = f"{name}_lanes[lane]"
        elif isinstance(node, Position):
            value = f"{kind}(offset_of(c, p.{name}_strides, lane))"
        elif isinstance(node, Apply):
            generic = glsl.type_of(node.args[node.generic].dtype)
            includes.append(f'#include "{node.source}" {generic}')
            value = f"{node.function}({', '.join(names[arg] for arg in node.args)})"
            # Narrow dtypes compute in 32 bits. A cast or the store narrows; other nodes must too.
            narrow = node.dtype.itemsize < 4 and node.dtype.kind != "b"
            if narrow and node is not root and node.source != _CONVERT:
                includes.append(f'#include "{_CONVERT}" {kind}')
                value = f"to_{node.dtype.name}({value})"
        else:
            value = f"{kind}(p.{name})"
        steps.append(f"{kind} {name} = {value};")
    return "\n".join(
        [
            *includes,
            "void evaluate(Cursor c) {",
            *fetches,
            "result_t results[4];",
            "[[unroll]] for (int lane = 0; lane < 4; ++lane) {",
            "live = lane < c.lanes;",
            *steps,
            f"results[lane] = {names[root]};",
            "}",
            "put_result(c, results);",
            "}",
        ]
    )
