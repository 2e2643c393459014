"""Sums along an axis of a large matrix, tile by tile, so that one pass can serve both axes.

An ordinary reduction gives whole rows to its threads, so `A @ x` and `y @ A` would each read the
matrix. Here both use the same tiles, whether they are fused or not, and an ordinary reduction then
adds the tiles' partial sums. The kernel can also store the matrix, if it has just been computed.
"""

from collections.abc import Sequence
from dataclasses import replace

from vkarray._compiler import cost, glsl, traversal
from vkarray._compiler.expression import Expression, nodes
from vkarray._compiler.fusion_groups import FusionContext, FusionGroup, StoreGroup
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.program import Program, indexed_leaves
from vkarray._compiler.steps import Launch, Reduce, Reduction, Step
from vkarray._compiler.symbolic import speculate_equal
from vkarray._compiler.traversal import Traversal
from vkarray._core.shapes import Shape, ceil_div

# Each sum takes registers, which leave room for fewer threads.
_MAX_SUMS = 4
# A sum tries to join at most this many of the most recent groups.
_MAX_LOOK_BACK = 6


class TileSums(Reduce):
    """Sums `value` along one axis of each tile of the matrix `x`. `out` has a row for each tile."""

    __slots__ = ()


def add_tile_sums(
    plan: Plan, x: Operand, axis: int, total: Reduction, value: Expression
) -> Operand:
    """Plan partial sums of the float32 or float64 `value`, which has the shape of the matrix `x`.

    Returns them, to be summed along their first axis.
    """
    partials = plan.temporary((_tiles(plan, x.shape)[axis], x.shape[1 - axis]), value.dtype)
    plan.add(TileSums(partials, value, x, [axis], total))
    return partials


def _tiles(plan: Plan, shape: Shape) -> tuple[int, int]:
    """The number of tiles along each axis."""
    return ceil_div(shape[0], plan.threads), ceil_div(shape[1], 4 * plan.subgroup)


class TileSumsGroup(FusionGroup):
    """`TileSums` over one shape, and the elementwise stores that come before them."""

    def __init__(self, context: FusionContext, step: TileSums) -> None:
        super().__init__(context, step.shape, step.origins)
        self._sums = [step]
        self.graph = dict.fromkeys(nodes(step.value))

    @classmethod
    def joining(cls, group: FusionGroup, step: TileSums) -> "TileSumsGroup | None":
        """A group that does the work of `group` and then `step`, if one kernel can."""
        if not isinstance(group, cls | StoreGroup) or not speculate_equal(group.shape, step.shape):
            return None
        earlier: Sequence[TileSums] = group._sums if isinstance(group, cls) else ()
        if len(earlier) == _MAX_SUMS or any(x.out.dtype != step.out.dtype for x in earlier):
            return None
        # Stores need to be a Buffer's rows, and are worth taking only if the sum reads them.
        if any(x.out.is_texture or x.out.strides[-1] != 1 for x in group.stores):
            return None
        value = group._forward_stores(step.value)
        if value is None or (not earlier and value is step.value):
            return None
        copies = cost.min_code_copies(by_texels=False, reduces=True)
        if not group._fits(value, step.out.view((), ()), copies, is_independent=False):
            return None
        joined = cls(group.context, replace(step, value=value))
        joined._sums[:0] = earlier
        joined.stores, joined.graph = group.stores, group.graph
        joined._record(nodes(value), group.origins)
        return joined

    def written(self) -> set[int]:
        return super().written() | {each.out.slot for each in self._sums}

    def try_fuse(self, step: Step, *, is_independent: bool = False) -> bool:
        return False

    def lower(self) -> list[Launch]:
        plan, (rows, columns) = self.context.plan, self.shape
        terms = {f"terms{n}[component]": each.value for n, each in enumerate(self._sums)}
        leaves = indexed_leaves(self.stores, [*terms.values()])
        strides = {x: traversal.strides_over(x, self.shape) for x in leaves}
        modes = {x: traversal.buffer_mode(x, self.shape, strides[x], 1) for x in leaves}
        program, loops = Program(plan), Traversal(self.shape, strides, modes, vector_axis=1)
        calls = (f"f({n}, {str(1 in x.axes).lower()})" for n, x in enumerate(self._sums))
        lines = [
            f"#define EACH_SUM(f) {' '.join(calls)}",
            *(f"Sum4 terms{n} = Sum4(0);" for n in range(len(terms))),
            *program.vector_functions(loops, "", self.stores, terms),
        ]
        tiles_down, tiles_across = _tiles(plan, self.shape)
        sum_type = glsl.type_of(self._sums[0].out.dtype)
        launch = Launch(
            "reduce/tile_sums.comp",
            tiles_down * tiles_across,
            plan.threads,
            reads={},
            writes={f"partials{n}": each.out for n, each in enumerate(self._sums)},
            values={"rows": rows, "columns": columns, "tiles_across": Divisor(tiles_across)},
            defines={
                "Sum": sum_type,
                "Sum4": "dvec4" if sum_type == "double" else "vec4",
                "RANK": 2,
            },
            generated={"program": program.text(lines)},
            per_operand={},
            strict=True,
            cost=rows * columns * cost.element_cost(self.graph, [x.out for x in self.stores]),
            max_index=rows * columns,
        )
        return self._set_origins([program.complete(launch)])


def _conflict(a: FusionGroup, b: FusionGroup) -> bool:
    """Whether two groups use the same slot, and one of them writes it."""
    return any(
        first.written() & {*second.written(), *(x.slot for x in second.operands)}
        for first, second in ((a, b), (b, a))
    )


def assign_to_group(context: FusionContext, groups: list[FusionGroup], step: TileSums) -> None:
    """Join `step` to a recent group, if either of them can move past the groups in between."""
    for at in reversed(range(len(groups))[-_MAX_LOOK_BACK:]):
        between = groups[at + 1 :]
        step_moves = not any(each.has_dependency(step) for each in between)
        if not step_moves and any(_conflict(groups[at], each) for each in between):
            continue
        if joined := TileSumsGroup.joining(groups[at], step):
            groups[at:] = [joined, *between] if step_moves else [*between, joined]
            return
    groups.append(TileSumsGroup(context, step))
    context.in_memory.update(x.slot for x in groups[-1].operands)
