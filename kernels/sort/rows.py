"""Stable sort of rows: a merge sort in shared memory for short rows, else an LSD radix sort.

Each radix pass makes a histogram of each tile's digits, scans the histograms into offsets, and
scatters. These are separate dispatches, so no workgroup waits on another.
"""

import numpy as np

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, floor_pow2
from vkarray._runtime.device import Device, narrow_dtype

# Offsets and positions within a row have 32 bits.
MAX_ROW_LENGTH = (1 << 32) - 1

# A digit is one byte.
DIGITS = 256
# The most elements per thread, in the merge sort and in the radix sort.
_MERGE_ITEMS = 8
# With 15 or more, the scatter takes 50% longer on an H100.
_RADIX_ITEMS = 12
# Roughly the registers that the scatter needs for its digits' counts, and for each item.
_COUNT_REGISTERS, _REGISTERS_PER_ITEM = 32, 18
# Each subgroup of the scatter needs its own histogram in shared memory. Any device holds this many.
_MIN_HISTOGRAMS = 8
# The histograms that one workgroup sums or scans.
_FAN_IN = 32
_KINDS = {"b": "BOOL", "i": "SIGNED", "u": "UNSIGNED", "f": "FLOAT", "c": "COMPLEX"}


def key_defines(dtype: DType, *, signed_zeros: bool = False) -> dict[str, object]:
    """The defines that describe a dtype to shaders/sort/key.glsl."""
    kind_codes = {f"KIND_{name}": ord(kind) for kind, name in _KINDS.items()}
    key = {"KEY_KIND": ord(dtype.kind), "KEY_BYTES": dtype.itemsize}
    return {**kind_codes, **key, "SIGNED_ZEROS": int(signed_zeros)}


def index_dtype(device: Device) -> DType:
    return narrow_dtype(device, dtypes.INT64)


def sort_rows(
    plan: Plan,
    x: Operand,
    *,
    values: Operand | None = None,
    order: Operand | None = None,
    descending: bool = False,
    pivots: Operand | None = None,
) -> None:
    """Sort along the last axis into `values`, `order` or both. All operands must be contiguous.

    With `pivots`, a few elements of each row, the elements between two pivots may stay unsorted.
    """
    results = {"sorted": values and values.bits, "order": order}
    writes = {name: result for name, result in results.items() if result}
    flip = np.uint32(0xFFFFFFFF if descending else 0)  # a mask that reverses the keys' order
    items = _items_per_thread(plan, x.dtype, plan.threads, _MERGE_ITEMS)
    if x.shape[-1] <= plan.threads * items:
        _merge_sort(plan, x, writes, flip, items)
    else:
        _radix_sort(plan, x, writes, flip, pivots)


def _items_per_thread(
    plan: Plan, dtype: DType, threads: int, max_items: int, reserved_bytes: int = 0
) -> int:
    """How many elements per thread fit in shared memory, besides `reserved_bytes`."""
    free_bytes = plan.shared_bytes - reserved_bytes
    return min(max_items, free_bytes // (threads * max(dtype.itemsize, 4)))


def _defines(plan: Plan, dtype: DType, items: int) -> dict[str, object]:
    # Unrolling keeps the items in registers, but a software driver takes seconds to compile it.
    loops = "dont_unroll" if plan.device.kind == "cpu" else "unroll"
    return {**key_defines(dtype), "ITEMS": items, "ITEM_LOOPS": loops, "DIGITS": DIGITS}


def _merge_sort(
    plan: Plan, x: Operand, writes: dict[str, Operand], flip: Value, items: int
) -> None:
    length = x.shape[-1]
    tile = plan.threads * items // length * length
    plan.launch(
        "sort/merge_sort.comp",
        ceil_div(x.size, tile),
        reads={"x": x.bits},
        writes=writes,
        values={"size": x.size, "tile": tile, "columns": Divisor(length), "flip": flip},
        defines=_defines(plan, x.dtype, items),
    )


def _radix_sort(
    plan: Plan, x: Operand, writes: dict[str, Operand], flip: Value, pivots: Operand | None
) -> None:
    length, passes = x.shape[-1], 1 if pivots else x.dtype.itemsize
    if length > MAX_ROW_LENGTH:
        raise ValueError(f"{plan.op}: cannot sort {length} elements; the limit is {MAX_ROW_LENGTH}")
    # Histograms take up to half of shared memory, so that narrow subgroups still get large tiles.
    histograms = max(floor_pow2(plan.shared_bytes // 2 // (4 * DIGITS)), _MIN_HISTOGRAMS)
    threads = min(plan.threads, histograms * plan.subgroup)
    subgroups = threads // plan.subgroup
    # The scatter's other shared arrays: `subgroup_counts`, `shifts` and `subgroup_totals`.
    reserved_bytes = 4 * (subgroups * DIGITS + DIGITS + subgroups)
    words = min(_RADIX_ITEMS, (plan.registers - _COUNT_REGISTERS) // _REGISTERS_PER_ITEM)
    max_items = _items_per_thread(
        plan, x.dtype, threads, max(words * 4 // max(x.dtype.itemsize, 4), 1), reserved_bytes
    )
    # Smaller tiles may need less padding. A tile's overhead is about the cost of one item.
    choices = max_items, ceil_div(2 * max_items, 3)
    items = min(choices, key=lambda count: ceil_div(length, threads * count) * (count + 1))
    rows, tiles = x.size // length, ceil_div(length, threads * items)
    defines = _defines(plan, x.dtype, items)
    pivot_reads = {"pivots": pivots.bits} if pivots else {}
    if pivots:
        defines["PIVOTS"] = pivots.shape[-1]
    levels = _histogram_levels(plan, rows, tiles)

    # Passes alternate between two sets of buffers, and the last writes the results.
    source = x.bits
    buffers = [{"sorted": plan.temporary(x.shape, source.dtype)}] if passes > 1 else []
    if passes > 2:
        buffers.append({"sorted": writes.get("sorted") or plan.temporary(x.shape, source.dtype)})
    if "order" in writes:
        for buffer in buffers:
            buffer["order"] = plan.temporary(x.shape, dtypes.UINT32)
    # Each element's original index.
    origins = levels[0]  # a placeholder: the first pass computes the indices itself

    common: dict[str, Value] = {"columns": length, "tiles": Divisor(tiles), "flip": flip}
    for byte in range(passes):
        values = {**common, "byte": byte}
        targets = writes if byte == passes - 1 else buffers[byte % 2]
        plan.launch(
            "sort/histogram.comp",
            rows * tiles,
            reads={"x": source, **pivot_reads},
            writes={"counts": levels[0]},
            values=values,
            defines=defines,
            threads=threads,
        )
        _counts_to_offsets(plan, levels)
        plan.launch(
            "sort/scatter.comp",
            rows * tiles,
            reads={"x": source, "offsets": levels[0], "origins": origins, **pivot_reads},
            writes=targets,
            values=values,
            defines=defines,
            threads=threads,
        )
        source, origins = targets.get("sorted", source), targets.get("order", origins)


def _histogram_levels(plan: Plan, rows: int, tiles: int) -> list[Operand]:
    """Allocate a histogram per tile, then one per `_FAN_IN` of those, and so on."""
    level = plan.temporary((rows, tiles, DIGITS), dtypes.UINT32)
    return [
        level,
        *(_histogram_levels(plan, rows, ceil_div(tiles, _FAN_IN)) if tiles > _FAN_IN else ()),
    ]


def _counts_to_offsets(plan: Plan, levels: list[Operand]) -> None:
    """Scan the histograms of `levels[0]` in place, by an upsweep and a downsweep."""
    counts, *upper_levels = levels
    rows, histograms, _ = counts.shape
    blocks = ceil_div(histograms, _FAN_IN)

    def launch(reads: dict[str, Operand], writes: dict[str, Operand]) -> None:
        plan.launch(
            "sort/offsets.comp",
            rows * blocks,
            reads=reads,
            writes=writes,
            values={"tables": histograms, "blocks": Divisor(blocks)},
            defines={"DIGITS": DIGITS, "FAN_IN": _FAN_IN},
        )

    if upper_levels:
        launch({"counts": counts}, {"sums": upper_levels[0]})
        _counts_to_offsets(plan, upper_levels)
    launch({"starts": upper_levels[0]} if upper_levels else {}, {"counts": counts})
