"""Launches softmax and normalisation shaders that hold rows in registers (shaders/nn/row.glsl)."""

import math
from collections.abc import Mapping

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div, ceil_pow2, floor_pow2
from vkarray._runtime.vendors import data_bytes_per_thread
from vkarray._storage.placement import channels_first

# An item is one load of four elements. These are numbers of items per thread.
_MIN_ITEMS = 2  # for a few rows, where latency dominates
_DEFAULT_ITEMS = 4
_TEXTURE_OR_FLOAT16_ITEMS = 8
# Memory is read in sectors of this many bytes.
_SECTOR_BYTES = 32


def _max_threads(plan: Plan) -> int:
    return min(floor_pow2(plan.max_threads), 512)


def _max_items_per_workgroup(plan: Plan, x: Operand, stride: int) -> int:
    item_bytes = 4 * dtypes.accumulator(x.dtype).itemsize
    if plan.subgroup >= 64 and stride > 1:
        item_bytes *= 2  # AMD's compiler keeps the address of each strided element in registers
    return _max_threads(plan) * data_bytes_per_thread(plan.registers) // item_bytes


def _row_length_and_stride(x: Operand, axes: range) -> tuple[int, int]:
    """The length of a row, and the stride between its elements in a contiguous Buffer."""
    return math.prod(x.shape[axes.start : axes.stop]), math.prod(x.shape[axes.stop :])


def fit_in_registers(plan: Plan, x: Operand, axes: range) -> bool:
    """Whether the rows along `axes` fit in registers, in a layout that `launch` supports."""
    columns, stride = _row_length_and_stride(x, axes)
    interleaved = min(ceil_pow2(stride), _SECTOR_BYTES // x.dtype.itemsize, plan.subgroup)
    if stride > 1 and x.is_texture:
        return False
    return 0 < interleaved * ceil_div(columns, 4) <= _max_items_per_workgroup(plan, x, stride)


def launch(
    plan: Plan,
    shader: str,
    y: Operand,
    x: Operand,
    axes: range,
    *,
    parameters: Mapping[str, Operand | None] = {},
    writes: Mapping[str, Operand] = {},
    values: Mapping[str, Value] = {},
    defines: Mapping[str, object] = {},
    strict: bool = False,
) -> None:
    """Compute `y` from `x`. Each parameter's upper-case name is a define: 1 if it is given."""
    columns, stride = _row_length_and_stride(x, axes)
    max_threads, max_items = _max_threads(plan), _max_items_per_workgroup(plan, x, stride)
    rows, is_last_axis = x.size // columns, axes.start == x.ndim - 1
    # From rank 3, a texel holds four channels, so its components belong to four different rows.
    four_rows = x.is_texture and is_last_axis and x.ndim > 2 and columns <= max_items
    texture = four_rows or (x.is_texture and is_last_axis and x.ndim <= 2)
    values = {**values, "columns": columns}
    if texture:
        n, channels, height, _ = channels_first(x.shape)
        rows = n * ceil_div(channels, 4) * height
        values |= {"height": Divisor(height), "channels": channels}
        values |= {"quads": Divisor(ceil_div(channels, 4))}
    else:
        x, y = plan.contiguous(x), plan.contiguous_target(y)
    if stride > 1:
        values["stride"] = Divisor(stride)

    items_per_row = columns if four_rows else ceil_div(columns, 4)
    # Adjacent threads take rows that are adjacent in memory. A sector of a texture covers two.
    max_interleaved = max_items // ceil_pow2(items_per_row)
    interleaved = min(2 if texture else ceil_pow2(stride), plan.subgroup, max_interleaved)
    if interleaved == max_interleaved and interleaved * x.dtype.itemsize >= 4 * _SECTOR_BYTES:
        # With full registers only one workgroup fits a core, and nothing hides its load latency.
        interleaved //= 2
    items_per_thread = (
        _TEXTURE_OR_FLOAT16_ITEMS if texture or x.dtype.itemsize == 2 else _DEFAULT_ITEMS
    )
    if rows <= plan.cores:
        items_per_thread = _MIN_ITEMS
    items_per_thread = min(items_per_thread, max_items // max_threads)
    threads_per_row = min(
        ceil_pow2(ceil_div(items_per_row, items_per_thread)), max_threads // interleaved
    )
    threads = max(interleaved * threads_per_row, plan.threads)
    plan.launch(
        shader,
        ceil_div(rows, threads // threads_per_row),
        threads=threads,
        reads={"x": x}
        | {name: _prepare_parameter(plan, p, x) for name, p in parameters.items() if p},
        writes={"y": y, **writes},
        values=values | {"rows": rows},
        defines={
            "THREADS_PER_ROW": threads_per_row,
            "INTERLEAVED_ROWS": interleaved,
            # rounded up to even, to compile fewer shaders
            "ITEMS": 2 * ceil_div(items_per_row, 2 * threads_per_row),
            "TEXTURE": texture,
            "FOUR_ROWS": four_rows,
            "STRIDED": stride > 1,
            "VECTOR": not texture and stride == 1 and columns % 4 == 0,
            **{name.upper(): p is not None for name, p in parameters.items()},
            **defines,
        },
        strict=strict,
    )


def _prepare_parameter(plan: Plan, parameter: Operand, x: Operand) -> Operand:
    """The parameter as a contiguous Buffer. It is cast only if its accumulator differs from x's."""
    dtype = dtypes.accumulator(x.dtype)
    return plan.contiguous(
        parameter, None if dtypes.accumulator(parameter.dtype) == dtype else dtype
    )
