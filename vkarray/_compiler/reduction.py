"""Lowers reductions, and the elementwise work that is fused with them, to launches.

A row is the set of elements that are reduced to one result, and a State is a reduction's
accumulator (see `Reduction` in steps.py). A long row is split across workgroups. Each writes a
partial State, and a further dispatch reduces those. No workgroup waits for another and there are no
atomics, so the result is deterministic.

A step is one load from a row. A cursor is the coordinates of a step's elements, at which fused
expressions are evaluated.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkarray._compiler import cost, glsl, traversal
from vkarray._compiler.constants import Value
from vkarray._compiler.expression import CONVERT, Expression, Variable, nodes
from vkarray._compiler.iteration_space import (
    Axis,
    IterationSpace,
    ThreadGroups,
    memory_distance,
    partials_space,
    thread_groups,
)
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.program import Program, indexed_leaves
from vkarray._compiler.steps import Launch, Reduction, Store
from vkarray._compiler.symbolic import speculate_equal
from vkarray._compiler.traversal import Indexed, Mode, Traversal
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ceil_div

# The functions that a reduction's file may define. They get a suffix, so that one kernel can hold
# several reductions.
_FUNCTIONS = ("identity", "map", "combine", "finish", "normalize_product", "multiply_fractions")
# Copies of an element's code in an unrolled pass: 4 steps of 4 components, and 4 in the tail loop.
_UNROLLED_COPIES = 20


class FusedReduction(NamedTuple):
    """One of the reductions that are fused in a kernel: its kind, its input and its result."""

    reduction: Reduction
    value: Expression
    result: Variable


def result_variable(number: int, dtype: DType) -> Variable:
    """The GLSL variable that holds the result of a kernel's reduction with index `number`."""
    return Variable(f"reduced{number}[VECTOR_ACROSS_ROWS != 0 ? component : 0]", dtype)


@dataclass
class ReductionKernel:
    """All that one kernel computes from the rows of `x`, whose layout sets the order of sums."""

    x: Operand
    axes: Collection[int]
    space: IterationSpace
    groups: ThreadGroups
    # Each pass reads the row once, and may use earlier passes' results. A split row has one pass.
    passes: list[list[FusedReduction]]
    element_stores: Sequence[Store] = ()
    row_stores: Sequence[Store] = ()  # these have the shape of `x`, with size 1 along `axes`


def lower(plan: Plan, kernel: ReductionKernel) -> list[Launch]:
    """The launches of a reduction: one, plus one more for each level of splitting."""
    kept = [size for axis, size in enumerate(kernel.x.shape) if axis not in kernel.axes]
    launches, source, row_count = [], None, math.prod(kept)
    while kernel.groups.splits > 1:
        (members,) = kernel.passes
        states = new_states(
            plan, [each.reduction for each in members], kernel.groups.splits * row_count
        )
        launches.append(launch(plan, kernel, source, states, row_count))
        space = partials_space(kernel.groups.splits, row_count)
        kernel, source = (
            replace(kernel, space=space, groups=thread_groups(space, plan.threads)),
            states,
        )
    return [*launches, launch(plan, kernel, source, None, row_count)]


def state_bytes(reductions: Sequence[Reduction]) -> int:
    """An upper bound on the size of a struct that holds one State of each reduction."""
    alignment = max(each.field_bytes for each in reductions)
    return sum(ceil_div(each.state_bytes, alignment) for each in reductions) * alignment


def new_states(plan: Plan, reductions: Sequence[Reduction], count: int) -> Operand:
    """A temporary for `count` structs that each hold one State of each reduction."""
    return plan.temporary((count * (state_bytes(reductions) // 4),), dtypes.UINT32)


def instantiate(reduction: Reduction, suffix: str) -> tuple[list[str], dict[str, Value]]:
    """Instantiate a reduction's GLSL, with `suffix` on its names. Also returns its constants.

    Without a suffix, its macros stay defined for the code that follows.
    """
    accumulator_type = glsl.type_of(reduction.accumulator)
    macros = {
        "State": _state_type(reduction, suffix),
        "row_index_t": glsl.type_of(reduction.index_dtype or dtypes.INT32),
        **{name: int(value) for name, value in reduction.defines.items()},  # type: ignore[call-overload]
        **{name.upper(): f"p.{name}{suffix}" for name in reduction.values},
        **{name: f"{name}_{suffix}" for name in _FUNCTIONS if suffix},
    }
    lines = _with_macros(macros, f'#expand "{reduction.source}" {accumulator_type}')
    values = {f"{name}{suffix}": value for name, value in reduction.values.items()}
    # The slice drops the `#undef` lines.
    return lines if suffix else lines[: len(macros) + 1], values


def _state_type(reduction: Reduction, suffix: str) -> str:
    dtype = reduction.accumulator if reduction.state is None else reduction.state
    return glsl.type_of(dtype) if reduction.fields == 1 else f"State_{suffix}"


def _with_macros(macros: Mapping[str, object], *lines: str) -> list[str]:
    defined = [f"#define {name} {value}" for name, value in macros.items()]
    return [*defined, *lines, *(f"#undef {name.partition('(')[0]}" for name in macros)]


def launch(
    plan: Plan,
    kernel: ReductionKernel,
    source: Operand | None,
    target: Operand | None,
    row_count: int,
) -> Launch:
    """One dispatch of shaders/reduce/reduce.comp.

    If `source` is given, it reads partial States from there instead of the input. If `target` is
    given, it writes partial States there instead of the results. `row_count` is also
    the stride between the partial States of one row.
    """
    program, shader = Program(plan), _ShaderWriter(kernel, reads_states=source is not None)
    values, defines = kernel.space.shader_arguments()
    values |= kernel.groups.shader_arguments()
    inputs = [each.value for members in kernel.passes for each in members]
    loads_directly = (
        source is None
        and not kernel.element_stores
        and all(_is_same_view(x, kernel.x) for x in inputs)
    )
    cursor = None
    if source is None and not loads_directly:
        cursor = _cursor(kernel, indexed_leaves(kernel.element_stores, inputs), values, defines)
        program.include("reduce/fused_cursor.glsl")
    for pass_index, members in enumerate(kernel.passes):
        shader.add_pass(program, pass_index, members, cursor, uses_partials=bool(source or target))
    shader.add_stores(program, cursor, writes_states=target is not None)

    reductions = [each.reduction for each in kernel.passes[0]]
    defines |= {
        "LOADS_X": loads_directly,
        "READS_STATES": source is not None,
        "STORES_ELEMENTS": bool(kernel.element_stores),
        "FIELD_BYTES": max(each.field_bytes for each in reductions),
        "STATE_BYTES": state_bytes(reductions),
    }
    fallible = (x for members in kernel.passes for x in members if x.reduction.device_error)
    outs = [store.out for store in kernel.element_stores]
    graph = nodes(*inputs, *(store.value for store in kernel.element_stores))
    result = Launch(
        "reduce/reduce.comp",
        kernel.groups.workgroups,
        plan.threads,
        reads={"x": source or inputs[0]} if source or loads_directly else {},  # type: ignore[dict-item]
        writes={"result": target} if target else {},
        values=values | shader.values | ({"results": row_count} if target else {}),
        defines=defines,
        generated={"program": program.text(shader.lines)},
        per_operand={},
        # Reductions are memory-bound, so IEEE arithmetic and a fixed order of sums cost little.
        strict=True,
        device_error=next((x.reduction.device_error for x in fallible), None),
        cost=4 * source.size if source else kernel.x.size * cost.element_cost(graph, outs),
        max_index=kernel.x.size,
    )
    return program.complete(result)


def _is_same_view(value: Expression, x: Operand) -> bool:
    """Whether `value` is the same view as `x`, so that it can be loaded without a cursor."""
    if not isinstance(value, Operand) or (value.slot, value.dtype) != (x.slot, x.dtype):
        return False
    return speculate_equal(
        (value.shape, value.strides, value.offset), (x.shape, x.strides, x.offset)
    )


def _cursor(
    kernel: ReductionKernel,
    operands: Sequence[Indexed],
    values: dict[str, Value],
    defines: dict[str, object],
) -> Traversal:
    """The traversal for shaders/reduce/fused_cursor.glsl. Adds its constants and defines.

    If it has no `modes`, there is no vector access, and each component gets its own cursor.
    """
    x, vector = kernel.x, kernel.space.vector
    if x.is_texture:
        cursor, kept_rank = traversal.by_texels(x.shape, operands), 0
        sizes: Shape = (1, ceil_div(cursor.shape[1], 4))
    else:
        cursor, kept_rank = _by_strides(kernel, operands)
        sizes = tuple(1 if at in (0, kept_rank) else size for at, size in enumerate(cursor.shape))
    values["cursor_sizes"] = tuple(Divisor(max(size, 1)) for size in sizes)
    padded = False
    if vector and not x.is_texture and vector.size % vector.width:
        # Whether there are other axes beside the vectorised one, which is absent if it has one
        # step.
        padded = len(kernel.space.kept if vector.kept else kernel.space.reduced) > (vector.size > 4)
        values |= {"vectors_per_axis": Divisor(ceil_div(vector.size, 4))} if padded else {}
    defines |= {"RANK": len(cursor.shape), "CURSOR_KEPT": kept_rank, "PADDED_VECTORS": padded}
    return cursor


def _by_strides(kernel: ReductionKernel, operands: Sequence[Indexed]) -> tuple[Traversal, int]:
    """A traversal of the kept axes and then the reduced ones, and the number of kept axes.

    The axes are in the order of the reduction's iteration space.
    """
    x, vector = kernel.x, kernel.space.vector
    strides = [x.strides, *(traversal.strides_over(each, x.shape) for each in operands)]

    def merge(axes: Sequence[int]) -> tuple[Shape, list[Shape]]:
        axes = sorted(
            axes, key=lambda axis: memory_distance(Axis(1, x.strides[axis], 0)), reverse=True
        )
        sorted_strides = [tuple(each[axis] for axis in axes) for each in strides]
        sizes, operand_strides = shapes.merge_axes(
            tuple(x.shape[axis] for axis in axes), sorted_strides
        )
        return (sizes, operand_strides[1:]) if sizes else ((1,), [(0,)] * len(operands))

    kept_sizes, kept_strides = merge([axis for axis in range(x.ndim) if axis not in kernel.axes])
    reduced_sizes, reduced_strides = merge(sorted(kernel.axes))
    sizes = kept_sizes + reduced_sizes
    operand_strides = {
        x: a + b for x, a, b in zip(operands, kept_strides, reduced_strides, strict=True)
    }
    vector_axis = len(kept_sizes if vector and vector.kept else sizes) - 1
    # One step's elements may straddle the end of the cursor's axis, which rules out vector access.
    if not vector or (sizes[vector_axis] != vector.size and sizes[vector_axis] % vector.width):
        return Traversal(sizes, operand_strides, {}), len(kept_sizes)
    modes = {
        each: traversal.buffer_mode(each, sizes, operand_strides[each], vector_axis)
        for each in operands
    }
    if vector.width < 4:  # steps then start at unaligned elements
        modes = {x: Mode.STRIDED if mode is Mode.VECTOR else mode for x, mode in modes.items()}
    return Traversal(sizes, operand_strides, modes, vector_axis), len(kept_sizes)


class _ShaderWriter:
    """Writes the program that shaders/reduce/reduce.comp includes."""

    def __init__(self, kernel: ReductionKernel, *, reads_states: bool) -> None:
        self.lines: list[str] = []
        self.values: dict[str, Value] = {}
        self._kernel = kernel
        self._reads_states = reads_states
        self._calls: list[str] = []

    def add_pass(
        self,
        program: Program,
        pass_index: int,
        members: Sequence[FusedReduction],
        cursor: Traversal | None,
        *,
        uses_partials: bool,
    ) -> None:
        """Emit one pass: its State and Inputs types, their functions, and reduce/pass.glsl."""
        state, inputs = f"Pass{pass_index}", f"Inputs{pass_index}"
        by_suffix = {f"{pass_index}_{at}": each for at, each in enumerate(members)}
        declarations, map_calls = [], []
        for suffix, (reduction, value, result) in by_suffix.items():
            lines, values = instantiate(reduction, suffix)
            self.lines += [*lines, f"{glsl.type_of(result.dtype)} {_result_array(result)}[4];"]
            self.values |= values
            accumulator_type = glsl.type_of(reduction.accumulator)
            declarations.append(f"{_state_type(reduction, suffix)} s{suffix};")
            program.include(CONVERT, glsl.type_of(value.dtype))
            # `a` is the element, and `b` is the first element of its row.
            cast = [
                f"{accumulator_type}(to_{glsl.name_of(reduction.cast)}({x}.x{suffix}))"
                for x in "ab"
            ]
            index_type = glsl.type_of(reduction.index_dtype or dtypes.INT32)
            map_calls.append(f"map_{suffix}({cast[0]}, {cast[1]}, {index_type}(index))")

        # NVIDIA's driver keeps a struct of doubles in memory, so a single State is not wrapped in
        # one.
        is_single = len(by_suffix) == 1
        accessors = {suffix: "" if is_single else f".s{suffix}" for suffix in by_suffix}

        # A function body that makes `call` for each reduction. {0} is its suffix, and {1} its
        # field.
        def each_field(call: str) -> str:
            calls = ", ".join(call.format(suffix, accessors[suffix]) for suffix in by_suffix)
            return f"{{ return {'' if is_single else state}({calls}); }}"

        if is_single:
            self.lines.append(f"#define {state} {declarations[0].split()[0]}")
        else:
            self.lines += [
                f"struct {state} {{ {' '.join(declarations)} }};",
                f"{state} from_lane({state} s, uint lane) {each_field('from_lane(s{1}, lane)')}",
            ]
        members_text = " ".join(
            f"{glsl.type_of(x.value.dtype)} x{n};" for n, x in by_suffix.items()
        )
        self.lines += [
            f"struct {inputs} {{ {members_text} }};",
            f"{state} identity{pass_index}() {each_field('identity_{0}()')}",
            f"{state} combine{pass_index}({state} a, {state} b)",
            each_field("combine_{0}(a{1}, b{1})"),
            f"{state} map({inputs} a, {inputs} b, index_t index) {{",
            f"return {'' if is_single else state}({', '.join(map_calls)}); }}",
        ]
        if uses_partials:
            layout = "layout(buffer_reference, std430, buffer_reference_align = FIELD_BYTES)"
            self.lines.append(f"{layout} buffer SavedState {{ {state} state; }};")
        if not self._reads_states:
            results = {
                f"values[component].x{suffix}": each.value for suffix, each in by_suffix.items()
            }
            self._add_loads(program, pass_index, results, cursor)

        code_size = cost.code_size(nodes(*(each.value for each in members)))
        macros = {
            "State": state,
            "Inputs": inputs,
            "PER_PASS(name)": f"name##{pass_index}",
            **{
                name: f"{name}{pass_index}" for name in ("combine", "combine_rows", "combine_group")
            },
            "BROADCAST_RESULT": int(
                pass_index + 1 < len(self._kernel.passes) or bool(self._kernel.element_stores)
            ),
            "NEEDS_FIRST": int(
                not self._reads_states and any(x.reduction.needs_first for x in members)
            ),
            "SMALL_CODE": int(
                code_size * _UNROLLED_COPIES * len(self._kernel.passes) <= cost.MAX_UNROLLED_CODE
            ),
        }
        self.lines += _with_macros(macros, '#expand "reduce/pass.glsl"')
        self.lines.append(f"{state} totals{pass_index}[ROWS];")
        self._calls.append(f"totals{pass_index} = reduce_rows{pass_index}(slice);")
        for suffix, (_, _, result) in by_suffix.items():
            total = f"totals{pass_index}[k]{accessors[suffix]}"
            finished = f"{glsl.type_of(result.dtype)}(finish_{suffix}({total}))"
            self._calls.append(f"EACH(k, ROWS) {_result_array(result)}[k] = {finished};")

    def _add_loads(
        self,
        program: Program,
        pass_index: int,
        results: dict[str, Expression],
        cursor: Traversal | None,
    ) -> None:
        body = [f"Inputs{pass_index} values[VECTOR_SIZE];"]
        if cursor is None:
            body.append("x_t loaded[VECTOR_SIZE] = load_vector(slice.row.offset + at.offset);")
            body += [
                f"EACH(component, VECTOR_SIZE) {target} = loaded[component];" for target in results
            ]
        else:
            body += self._at_cursor(program, cursor, str(pass_index), [], results)
        parameters = "RowSlice slice, index_t step, Location at"
        head = f"Inputs{pass_index}[VECTOR_SIZE] load_inputs{pass_index}({parameters}) {{"
        self.lines += [head, *body, "return values; }"]

    def _at_cursor(
        self,
        program: Program,
        cursor: Traversal,
        suffix: str,
        stores: Sequence[Store],
        results: dict[str, Expression],
    ) -> list[str]:
        """Statements that evaluate expressions at a step's elements."""
        if cursor.vector_axis < 0:
            return [
                "EACH(component, USED_COMPONENTS) {",
                "Cursor c = cursor_at(slice, step, at, component);",
                *["if (component >= c.count) continue;"] * bool(stores),
                *program.one_element(cursor, "c.coords", stores, results),
                "}",
            ]
        parameters = f", out Inputs{suffix} values[4]" if results else ""
        self.lines += program.vector_functions(cursor, suffix, stores, results, parameters)
        call = f"evaluate(c, fetch{suffix}(c){', values' * bool(results)});"
        return ["Cursor c = cursor_at(slice, step, at, 0);", call]

    def add_stores(
        self, program: Program, cursor: Traversal | None, *, writes_states: bool
    ) -> None:
        """Emit the functions for reduce.comp: `reduce_passes`, `store_step` and `store_row`."""
        program.include("core/each.glsl")
        self.lines += ["void reduce_passes(RowSlice slice) {", *self._calls, "}"]
        if self._kernel.element_stores:
            assert cursor is not None
            body = self._at_cursor(program, cursor, "Stored", self._kernel.element_stores, {})
            self.lines += [
                "void store_step(RowSlice slice, index_t step, Location at) {",
                *body,
                "}",
            ]
        if writes_states:
            index = "slice.worker.split * p.results + flat_index"
            address = f"element_address(p.result, {index}, STATE_BYTES)"
            body = [f"SavedState({address}).state = totals0[component];"]
        else:
            x, axes = self._kernel.x, self._kernel.axes
            rows = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
            body = program.at_flat_index(rows, self._kernel.row_stores)
        self.lines += [
            "void store_row(RowSlice slice, index_t flat_index, int component) {",
            *body,
            "}",
        ]


def _result_array(result: Variable) -> str:
    return result.code.partition("[")[0]
