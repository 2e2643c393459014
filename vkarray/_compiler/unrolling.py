"""Unrolls a short sum over broadcast operands into elementwise additions.

All-pairs code such as `sum((a[:, None] - b[None]) ** 2, axis=-1)` has few terms for each result, so
a reduction kernel spends most of its time on indices. Unrolled, the sum can also be inlined into
the reduction that usually follows, and the matrix of pairs is never stored.
"""

import math
from collections.abc import Sequence
from functools import reduce

from vkarray._compiler import cost
from vkarray._compiler.expression import (
    Apply,
    Expression,
    Literal,
    Load,
    Position,
    cast,
    nodes,
    operands_read,
    rewrite,
)
from vkarray._compiler.iteration_space import space_of, thread_groups
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.steps import Reduce, Step, Store
from vkarray._compiler.symbolic import fixed, hint
from vkarray._compiler.traversal import strides_over

# Each length is a kernel of its own, so unroll only sums with few terms and many results.
_MAX_TERMS = 16
MIN_RESULTS = 1 << 20
# Each operand must be read this many times over. Otherwise memory bounds the sum, and a reduction
# kernel has the wider loads.
_MIN_REUSE = 8
# A driver may keep the vectors and the addresses of all the loads in registers at once.
_REGISTERS_PER_LOAD = 6


def unroll(plan: Plan, step: Step) -> list[Store]:
    """Stores that give the same bits as `step`, or none if it is better left as it is.

    The last one is the sum. Any others are transposed copies of its operands.
    """
    if not isinstance(step, Reduce) or not _is_short_sum(plan, step):
        return []
    space = space_of(step)
    groups, vector = thread_groups(space, plan.threads), space.vector
    width = vector.width if vector and not vector.kept else 1
    (axis,) = step.axes
    count, group_size = fixed(step.shape[axis]), 1 << fixed(groups.size_bits)
    if space.small or count % width or group_size << fixed(groups.column_bits) > plan.subgroup:
        return []

    graph, stores = nodes(step.value), []
    inner = max(at for at, size in enumerate(step.shape) if at != axis and size > 1)
    sources: dict[Expression, Expression] = {}
    for x in operands_read(graph):
        strides = strides_over(x, step.shape)
        if strides[axis] and abs(strides[inner]) > 1:
            stores.append(_transposed_copy(plan, x, axis - len(step.shape), step.origins))
            sources[x] = stores[-1].out

    def term(index: int) -> Expression:
        value = rewrite(graph, lambda x: _select(sources.get(x, x), step, axis, index))
        return cast(cast(value, step.reduction.cast), step.reduction.accumulator)

    total = _sum_in_kernel_order([*map(term, range(count))], width, group_size)
    out = step.out.reshape(*step.shape[:axis], *step.shape[axis + 1 :])
    return [*stores, Store(out, cast(total, out.dtype), step.origins)]


def _is_short_sum(plan: Plan, step: Reduce) -> bool:
    """Whether unrolling pays. Only the last test adds a guard, so most sums get none."""
    if not step.reduction.is_sum or len(step.axes) != 1 or step.x.is_texture:
        return False
    (axis,), size = step.axes, math.prod(hint(step.shape))
    count, graph = hint(step.shape[axis]), nodes(step.value)
    operands = operands_read(graph)
    return (
        1 < count <= _MAX_TERMS
        and step.reduction.accumulator.kind != "c"
        and Load not in map(type, graph)
        and all(not x.is_texture and hint(x.size) * _MIN_REUSE <= size for x in operands)
        and count * len(operands) * _REGISTERS_PER_LOAD <= plan.registers
        and count * cost.code_size(graph) <= cost.MAX_CODE
        and step.out.size >= MIN_RESULTS
    )


def _transposed_copy(plan: Plan, x: Operand, axis: int, origins: frozenset[int]) -> Store:
    """A copy of `x` with `axis` outermost in memory, so that adjacent results' loads coalesce."""
    axis += x.ndim
    copy = plan.temporary((x.shape[axis], *x.shape[:axis], *x.shape[axis + 1 :]), x.dtype)
    return Store(copy.permute((*range(1, axis + 1), 0, *range(axis + 1, x.ndim))), x, origins)


def _select(x: Expression, step: Reduce, axis: int, index: int) -> Expression:
    """A leaf at one index along `axis`, without that axis. Other nodes are returned as they are."""
    if not isinstance(x, Operand | Position):
        return x
    strides = [*strides_over(x, step.shape)]
    start = index * strides.pop(axis)
    if isinstance(x, Position):
        return Position(tuple(strides), x.dtype, x.start + start)
    shape = [*(1,) * (len(step.shape) - x.ndim), *x.shape]
    del shape[axis]
    return x.view(shape, strides, start)


def _sum_in_kernel_order(terms: Sequence[Expression], width: int, group_size: int) -> Expression:
    """Add as shaders/reduce/pass.glsl does, with `width` terms a step and `group_size` threads."""
    steps = [_tree(terms[at : at + width]) for at in range(0, len(terms), width)]
    zero: Expression = Literal(terms[0].dtype.type(0))
    totals = []
    for rank in range(group_size):
        own = steps[rank::group_size]
        unrolled = len(own) // 4 * 4
        fours = [_tree(own[at : at + 4]) for at in range(0, unrolled, 4)]
        totals.append(reduce(_add, [*fours, *own[unrolled:]], zero))
    return _tree(totals)


def _tree(terms: Sequence[Expression]) -> Expression:
    half = (len(terms) + 1) // 2
    return _add(_tree(terms[:half]), _tree(terms[half:])) if len(terms) > 1 else terms[0]


def _add(a: Expression, b: Expression) -> Expression:
    return Apply("op_add", "elementwise/arithmetic.glsl", (a, b), a.dtype)
