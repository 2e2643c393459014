"""Generates the Python that turns a graph's sizes, addresses and scalars into dispatches.

The code is appended to a `Trace`, and runs at each later call of the graph. A slot is the number by
which a plan refers to one tensor's memory. A block is the device allocation behind it.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from vkarray._compiler import glsl, kernels
from vkarray._compiler.plan import Plan
from vkarray._compiler.steps import Launch
from vkarray._compiler.symbolic import code, structural_key
from vkarray._compiler.trace import Trace
from vkarray._storage.layout import Layout


def write_dispatches(
    trace: Trace,
    plan: Plan,
    launches: Sequence[Launch],
    memories: Mapping[int, str],
    label: Callable[[frozenset[int]], Any],
    launcher: Any,
) -> str:
    """Append the code that allocates memory and packs each launch's constants to a trace.

    Returns a Python expression for the list of dispatches. `memories` maps each slot that outlives
    the graph to the expression for its `Memory`. The generated code can also use the graph's scalar
    `arguments`, and `allocate(memory, size)`. That allocates a block for `memory`, or a temporary
    block if it is `None`. `size` is a byte count for a Buffer, and (item size, *extents) for a
    texture.
    """
    # Looking a kernel up adds guards (checks on the sizes, which end the traced function if they
    # fail). All of those must come before the first allocation.
    compiled = [kernels.compiled(plan.op, plan.device, launch) for launch in launches]
    needs_no_split = all(launcher.fits_one_dispatch(x.groups, x.cost) for x in compiled)
    last_uses = {slot: n for n, x in enumerate(compiled) for slot in (*x.writes, *x.reads)}
    blocks: dict[int, str] = {}
    free_blocks: dict[Hashable, list[str]] = {}  # by size: blocks of dead temporaries

    def block(slot: int) -> str:
        """The variable that holds a slot's block. The first use emits its allocation."""
        if slot not in blocks:
            layout = plan.allocations.get(slot)
            free = free_blocks.get(_size_key(layout)) if layout and slot not in memories else None
            blocks[slot] = free.pop() if free else f"b{slot}"
            if layout is None:
                trace.write(f"b{slot} = {memories[slot]}.block")
            elif blocks[slot] == f"b{slot}":
                size = code(trace, _allocation_size(layout))
                trace.write(f"b{slot} = allocate({memories.get(slot)}, {size})")
        return blocks[slot]

    for launch_index, (launch, compiled_launch) in enumerate(zip(launches, compiled, strict=True)):
        constants = []
        for x in compiled_launch.buffers:
            constants.append(
                f"{block(x.slot)}.address + {code(trace, x.offset)}".removesuffix(" + 0")
            )
        for scalar in compiled_launch.scalars:
            encode = trace.name(glsl.encoder(plan.op, scalar.dtype))
            constants.append(f"{encode}(arguments[{scalar.slot}])")
        # The rest is packed on a line of its own, which `memoizing.py` can often skip.
        per_call, rest = compiled_launch.constants.split_formats(len(constants))
        values = (
            code(trace, n) if _is_integer(n) else trace.name(n)
            for n in compiled_launch.constant_values
        )
        trace.write(f"c{launch_index} = {trace.name(rest.pack)}({', '.join(values)})")
        # A dispatch is (kernel, packed constants, workgroups, cost, written blocks, read blocks,
        # label).
        fields = [
            trace.name(compiled_launch.kernel),
            f"{trace.name(per_call.pack)}({', '.join(constants)}) + c{launch_index}",
            code(trace, compiled_launch.groups),
            code(trace, compiled_launch.cost),
            *(
                f"({''.join(f'{block(slot)}, ' for slot in slots)})"
                for slots in (compiled_launch.writes, compiled_launch.reads)
            ),
            trace.name(label(launch.origins)),
        ]
        trace.write(f"d{launch_index} = {', '.join(fields)}")
        for slot in {*compiled_launch.writes, *compiled_launch.reads}:
            if last_uses[slot] == launch_index and slot not in memories:
                free_blocks.setdefault(_size_key(plan.allocations[slot]), []).append(blocks[slot])
    for slot in memories.keys() & plan.allocations.keys():
        block(slot)  # an empty result has no kernel, but must have memory
    dispatch_list = f"[{', '.join(f'd{launch_index}' for launch_index in range(len(launches)))}]"
    return dispatch_list if needs_no_split else f"{trace.name(launcher.split)}({dispatch_list})"


def _is_integer(number: Any) -> bool:
    return not isinstance(number, float | bytes)


def _allocation_size(layout: Layout) -> Any:
    extents = layout.extents
    return (
        layout.size * layout.dtype.itemsize
        if extents is None
        else (layout.dtype.itemsize, *extents)
    )


def _size_key(layout: Layout) -> Hashable:
    """Equal for two layouts only if they need the same allocation at all symbolic sizes."""
    size = _allocation_size(layout)
    return tuple(map(structural_key, size)) if isinstance(size, tuple) else structural_key(size)
