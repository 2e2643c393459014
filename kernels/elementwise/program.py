"""The few lines of GLSL that join an expression's functions and operands."""

from collections.abc import Sequence

from vkarray._core.dtypes import FLOAT16, FLOAT32
from vkarray._core.shapes import Shape
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Value
from vkarray._dispatch.expression import Apply, Expression, Literal, Position, nodes
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.queue.merging import BYTE_COST, weight
from vkarray._kernels.elementwise.traversal import Mode

_CONVERT = "core/convert.glsl"


class Program:
    """`evaluate(c, fetch_operands(c))` leaves root n's four elements in the array `lanes<n>`."""

    def __init__(self, roots: Sequence[Expression]) -> None:
        self._roots = roots
        self._names = names = {node: f"v{number}" for number, node in enumerate(nodes(*roots))}
        self.reads = {name: x for x, name in names.items() if isinstance(x, Operand)}
        # Whatever depends on where the cursor is.
        self.walked = {name: x for x, name in names.items() if isinstance(x, Operand | Position)}
        self.values: dict[str, Value] = {
            name: x.value if isinstance(x, Literal) else x
            for x, name in names.items()
            if isinstance(x, Scalar | Literal)
        }
        self.fault = next((x.fault for x in names if isinstance(x, Apply) and x.fault), None)
        self.weight = weight(*roots)

    def cost(self, elements: int, outs: Sequence[Operand] = ()) -> int:
        """The work on so many elements, in bytes moved or in what takes as long."""
        moved = sum(x.size * x.dtype.itemsize for x in (*self.reads.values(), *outs))
        return max(moved, elements * self.weight // BYTE_COST)

    def source(self, returns: str, ending: Sequence[str], *, narrowed: bool) -> str:
        """Narrow dtypes compute in 32 bits. Unless `narrowed`, a root is left to its store."""
        names = self._names
        used = {arg for node in names if isinstance(node, Apply) for arg in node.args}
        includes, steps = [], []
        for node, name in names.items():
            kind = glsl.type_of(node.dtype)
            if isinstance(node, Operand):
                value = f"fetched.{name}_lanes[lane]"
            elif isinstance(node, Position):
                value = f"{kind}(offset_of(c, p.{name}_strides, lane))"
            elif isinstance(node, Apply):
                generic = glsl.type_of(node.args[node.generic].dtype)
                includes.append(f'#include "{node.source}" {generic}')
                value = f"{node.function}({', '.join(names[arg] for arg in node.args)})"
                narrow = node.dtype.itemsize < 4 and node.dtype.kind != "b"
                if narrow and (narrowed or node in used) and node.source != _CONVERT:
                    includes.append(f'#include "{_CONVERT}" {kind}')
                    value = f"to_{node.dtype.name}({value})"
                elif _is_narrowing(node) and not (narrowed or node in used):
                    value = names[node.args[0]]
            else:
                value = f"{kind}(p.{name})"
            steps.append(f"{kind} {name} = {value};")
        roots = list(enumerate(self._roots))
        return "\n".join(
            [
                *dict.fromkeys(includes),
                *self._fetching(),
                f"{returns} evaluate(Cursor c, OperandLanes fetched) {{",
                *(f"{glsl.type_of(root.dtype)} lanes{number}[4];" for number, root in roots),
                "[[unroll]] for (int lane = 0; lane < 4; ++lane) {",
                "live = lane < c.lanes;",
                *steps,
                *(f"lanes{number}[lane] = {names[root]};" for number, root in roots),
                "}",
                *ending,
                "}",
            ]
        )

    def _fetching(self) -> list[str]:
        """The loads stand apart, so that a thread can start several before it waits for one."""
        fields = [f"{glsl.type_of(x.dtype)} {name}_lanes[4];" for name, x in self.reads.items()]
        loads = [f"fetch_{name}(c)" for name in self.reads]
        return [
            f"struct OperandLanes {{ {' '.join(fields) or 'int none;'} }};",
            "OperandLanes fetch_operands(Cursor c) {",
            f"return OperandLanes({', '.join(loads) or 0});",
            "}",
        ]


def _is_narrowing(node: Apply) -> bool:
    """Whether `node` casts float32 to float16, which a store does anyway."""
    return node.source == _CONVERT and (node.args[0].dtype, node.dtype) == (FLOAT32, FLOAT16)


def access(
    names: Sequence[str], strides: Sequence[Shape], modes: Sequence[Mode]
) -> tuple[dict[str, Value], dict[str, dict[str, object]]]:
    """The values, and the macros by operand, that shaders/elementwise/operand.glsl needs."""
    each = list(zip(names, strides, modes, strict=True))
    return (
        {f"{name}_strides": steps for name, steps, mode in each if mode is not Mode.TEXEL},
        {
            name: {"ACCESS": "elementwise/operand.glsl", "MODE": mode.value}
            for name, _, mode in each
        },
    )
