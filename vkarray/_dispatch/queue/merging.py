"""From the structure of waiting commands to one plan, or to a command to store first."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from vkarray._core import shapes
from vkarray._core.shapes import Shape
from vkarray._dispatch.expression import Apply, Description, Expression, nodes, opaque
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.queue.graph import Row

if TYPE_CHECKING:
    from vkarray._dispatch.sealed import SealedPlan

# Costs are counted in instructions. A large card runs about this many while it moves one byte...
BYTE_COST = 11
# ...and this many while Python issues one more dispatch.
_DISPATCH_COST = 5e8
# A driver's time to compile grows faster than the shader does.
_MOST_NODES = 600
# Of the functions that are far from the usual: 35 for those of shaders/math/, and else 1.
_WEIGHTS = {"op_pow": 300, "op_logaddexp": 150, "op_sqrt": 20, "op_divide": 10, "op_reciprocal": 10}


@dataclass(frozen=True)
class Merged:
    plan: "SealedPlan"  # over the graph's inputs, then any target
    shifted: frozenset[int]  # the inputs that are not read at just the element being written


class StoreFirst(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


def function_weight(function: str, source: str) -> int:
    return _WEIGHTS.get(function, 35 if source.startswith("math/") else 1)


def weight(*values: Expression) -> int:
    """Roughly the instructions that one element takes."""

    def one(node: Expression) -> int:
        if not isinstance(node, Apply):
            return 3 * isinstance(node, Operand)
        cost = node.weight or function_weight(node.function, node.source)
        return cost * max(node.dtype.itemsize // 4, 1)

    return sum(map(one, nodes(*values)))


def merge(rows: Sequence[Row], roots: Sequence[int], inputs: int, *, writes: bool) -> Merged | int:
    """One plan for the `roots` of a graph, or else the number of a row to store first.

    With `writes`, the one root goes to a target that follows the inputs.
    """
    try:
        values = _Inliner(rows).expressions(roots)
    except StoreFirst as cut:
        return cut.row
    plans: list[SealedPlan] = [rows[root][0] for root in roots]
    described: list[Description] = [rows[root][0].description for root in roots]
    plan = plans[-1].draft.for_merging([row[0].name for row in rows], inputs + writes)
    layouts = [each.out.layout for each in described]
    outs = [Operand.of(inputs, each) if writes else plan.allocate(each) for each in layouts]
    described[-1].lower(plan, list(zip(outs, values, strict=True)))
    sealed = plan.seal(slice(inputs, inputs + len(outs)))
    read = [x for x in nodes(*values) if isinstance(x, Operand)]
    return Merged(sealed, frozenset(x.slot for x in read if x != Operand.of(x.slot, x.layout)))


class _Inliner:
    """Puts each command's expression in the place of the operand that would have held it."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._values: list[Expression] = []
        self._interned: dict[Hashable, Apply] = {}
        # By row: how many elements are computed through each view of it.
        self._demand: defaultdict[int, dict[Hashable, int]] = defaultdict(dict)

    def expressions(self, roots: Sequence[int]) -> list[Expression]:
        for row in self._rows:
            self._values.append(self._inlined(row))
        values = [self._values[root] for root in roots]
        if len(roots) > 1 and not self._fits(roots, values):
            raise StoreFirst(roots[0])
        return values

    def _fits(self, rows: Sequence[int], values: Sequence[Expression]) -> bool:
        graph = nodes(*values)
        images = sum(isinstance(x, Operand) and x.is_texture for x in graph)
        images += sum(self._rows[row][0].description.out.is_texture for row in rows)
        return len(graph) <= _MOST_NODES and images <= self._rows[0][0].draft.max_images

    def _inlined(self, row: Row) -> Expression:
        plan, *args = row
        described: Description = plan.description
        leaves: dict[Expression, Expression] = {}
        for x in nodes(described.value):
            if isinstance(x, Operand | Scalar):
                arg = args[x.slot]
                if type(arg) is int:
                    leaves[x] = replace(x, slot=arg)
                else:
                    assert isinstance(x, Operand)
                    view = replace(x, offset=x.offset + arg[1])
                    leaves[x] = self._seen_through(arg[0], view, math.prod(described.shape))
        value = self._substituted(described.value, leaves)
        waiting = [arg[0] for arg in args if type(arg) is tuple]
        if waiting and not self._fits([len(self._values)], [value]):
            raise StoreFirst(max(waiting, key=lambda each: len(nodes(self._values[each]))))
        return value

    def _seen_through(self, row: int, view: Operand, demand: int) -> Expression:
        out: Operand = self._rows[row][0].description.out
        value = self._values[row]
        whole = view.dense and not view.offset and view.shape == out.shape
        demands = self._demand[row]
        place = None if whole else (view.shape, view.strides, view.offset)
        demands[place] = max(demands.get(place, 0), demand)
        repeated = sum(demands.values()) - out.size
        storing = 2 * out.size * out.dtype.itemsize * BYTE_COST + _DISPATCH_COST
        if view.dtype != out.dtype or (repeated > 0 and repeated * weight(value) > storing):
            raise StoreFirst(row)
        if not whole:
            leaves = {x: _viewed(x, out.shape, view) for x in nodes(value) if type(x) is Operand}
            if None in leaves.values():
                raise StoreFirst(row)
            value = self._substituted(value, {x: y for x, y in leaves.items() if y})
        return self._opaque(value) if isinstance(value, Apply) else value

    def _substituted(self, root: Expression, leaves: dict[Expression, Expression]) -> Expression:
        new = dict(leaves)
        for node in nodes(root):
            if isinstance(node, Apply):
                args = [new.get(arg, arg) for arg in node.args]
                # A driver that sees one value twice may fold `x - x` or `x != x`.
                for at, arg in enumerate(args):
                    if arg in args[:at] and node.function != "op_multiply":
                        args[at] = self._opaque(arg)
                new[node] = self._intern(replace(node, args=tuple(args)))
        return new.get(root, root)

    def _opaque(self, value: Expression) -> Expression:
        return self._intern(opaque(value)) if value.dtype.kind in "fc" else value

    def _intern(self, node: Apply) -> Apply:
        return self._interned.setdefault((node.function, node.source, node.args, node.dtype), node)


def _viewed(x: Operand, shape: Shape, view: Operand) -> Operand | None:
    """`x`, broadcast to `shape`, under a view of that; `None` if no strides can say it."""
    if x.is_texture:
        return None
    strides = [shapes.dense_strides(shape), x.broadcast_to(shape).strides]
    sizes, (dense, steps) = shapes.merge_axes(shape, strides)
    first = view.offset // view.dtype.itemsize
    origin = [first // step % size for step, size in zip(dense, sizes, strict=True)]
    lowest, highest = list(origin), list(origin)
    result = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        if size == 1 or stride == 0:
            result.append(0)
            continue
        axis = next(axis for axis, step in enumerate(dense) if step <= abs(stride))
        hop, rest = divmod(stride, dense[axis])
        (highest if hop > 0 else lowest)[axis] += hop * (size - 1)
        if rest or lowest[axis] < 0 or highest[axis] >= sizes[axis]:
            return None
        result.append(hop * steps[axis])
    start = sum(at * step for at, step in zip(origin, steps, strict=True))
    return x.view(view.shape, result, start)
