"""Evaluates a B-spline at coordinates that come from an array or from an affine map."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ceil_div, contiguous_strides
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.interpolation.boundaries import MODES, spline_period
from vkarray._kernels.interpolation.prefilter import prefilter
from vkarray._tensor.tensor import VkTensor

# The prefilter has no exact form for these modes, so SciPy first pads each axis by this much.
_PADDING = {"nearest": 12, "grid-constant": 12}
# A subgroup takes a patch of 2^4 columns and a few rows. Under a rotation, one long row of the
# result would read from many cache lines.
_COLUMN_BITS = 4
# A thread takes up to this many results and taps, which share its setup, while enough threads
# remain to fill a large GPU.
_MAX_ITEMS = 8
_MAX_THREAD_TAPS = 1024
_MIN_THREADS = 1 << 19
# Under a diagonal map it takes this many columns too, which halves a zoom's time on an H100. The
# taps of a result must fit in this many bytes, since more would spill on small GPUs.
_COLUMNS = 4
_MAX_COLUMN_BYTES = 64
# Two axes are unrolled if their taps take no more bytes than this.
_MAX_UNROLLED_BYTES = 144


def _tile_bits(shape: Shape, threads: int) -> tuple[int, ...]:
    """The base-2 logarithms of the sides of a workgroup's tile."""
    bits, left, last = [0] * len(shape), threads.bit_length() - 1, len(shape) - 1
    others = range(last - 1, -1, -1)
    limits = [(last, _COLUMN_BITS), *((axis, 2) for axis in others)]
    for axis, limit in limits + [(axis, left) for axis in (*others, last)]:
        more = min(limit, left, (shape[axis] - 1).bit_length() - bits[axis])
        bits[axis] += more
        left -= more
    return tuple(bits)


def _result(*_: VkTensor, shape: Shape, dtype: DType, **__: Any) -> Result:
    return Result(shape, dtype)


# Interpolates along `axes` of a non-empty x, and computes in `work_dtype`. The result shares any
# other axes with x. `map` is an affine map's table if `is_affine`, and else the coordinates.
resample = define("vkarray::_resample", result=_result)


@resample.kernel("buffer", planned=True)
def _resample(
    plan: Plan,
    out: Operand,
    x: Operand,
    map: Operand,
    cval: Scalar,
    *,
    shape: Shape,
    dtype: DType,
    work_dtype: DType,
    axes: tuple[int, ...],
    is_affine: bool,
    is_diagonal: bool,
    order: int,
    mode: str,
    needs_prefilter: bool,
) -> None:
    sizes, pad = tuple(x.shape[axis] for axis in axes), 0
    if needs_prefilter:
        pad = _PADDING.get(mode, 0)
        padded = tuple(size + 2 * pad * (axis in axes) for axis, size in enumerate(x.shape))
        samples, x = x, plan.temporary(padded, work_dtype)
        prefilter(plan, x, samples, axes, order, mode, cval)
    if not is_affine:  # one shader serves every rank of the result
        shape = (out.size // shape[-1], shape[-1])
    strides = contiguous_strides(x.shape)
    batch_strides = [0] * len(shape)
    for axis in set(range(x.ndim)) - set(axes):
        batch_strides[axis] = strides[axis]
    tap_count, row_axis = (order + 1) ** len(axes), max(len(shape) - 2, 0)
    max_results = min(out.size // _MIN_THREADS, _MAX_THREAD_TAPS // tap_count)
    columns_fit = max_results >= _COLUMNS and tap_count * work_dtype.itemsize <= _MAX_COLUMN_BYTES
    columns = _COLUMNS if is_diagonal and len(shape) > 1 and columns_fit else 1
    # A tap has a weight and an offset in registers. With many, a loop over rows would spill.
    one_row = 2 * (order + 1) * len(axes) > plan.registers // 4
    items = 1 if one_row else max(min(_MAX_ITEMS, max_results // columns), 1)
    grid = (*shape[:-1], ceil_div(shape[-1], columns))
    tile_bits = _tile_bits(grid, plan.threads)
    groups = [ceil_div(size, 1 << bits) for size, bits in zip(grid, tile_bits, strict=True)]
    groups[row_axis] = ceil_div(groups[row_axis], items)
    values: dict[str, Value] = {
        "cval": cval.cast(work_dtype),
        "mode": MODES.index(mode),
        "pad": pad,
        "sizes": sizes,
        "strides": tuple(strides[axis] for axis in axes),
        "periods": tuple(spline_period(mode, size) for size in sizes),
        "count": out.size,
        "shape": shape,
        "batch_strides": tuple(batch_strides),
        "tile_bits": tile_bits,
        "groups_along": tuple(Divisor(count) for count in groups),
        "items": items,
    }
    if dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        values |= {"lowest": dtype.type(limits.min), "highest": dtype.type(limits.max)}
    real = dtypes.real_part(work_dtype)
    coordinate = dtypes.FLOAT64 if map.dtype == dtypes.FLOAT64 else dtypes.FLOAT32
    plane_bytes = (order + 1) ** 2 * work_dtype.itemsize
    plan.launch(
        "interpolation/resample.comp",
        math.prod(groups),
        reads={"x": plan.contiguous(x), "map": plan.contiguous(map)},
        writes={"result": plan.contiguous_target(out)},
        values=values,
        defines={
            "value_t": glsl.type_of(work_dtype),
            "real_t": glsl.type_of(real),
            "REAL_BITS": 8 * real.itemsize,
            "coordinate_t": glsl.type_of(coordinate),
            "COORDINATE_BITS": 8 * coordinate.itemsize,
            "IS_AFFINE": is_affine,
            "IS_FIXED": map.dtype == dtypes.UINT32,
            "IS_INTEGER": map.dtype == dtypes.INT32,
            "RANK": len(axes),
            "OUT_RANK": len(shape),
            "ROW_AXIS": row_axis,
            "COLUMNS": columns,
            "ONE_ROW": one_row,
            "ORDER": order,
            "FACTORIAL": math.factorial(order),
            "TAP_COUNT": tap_count,
            "UNROLLED_AXES": min(len(axes), 2 if plane_bytes <= _MAX_UNROLLED_BYTES else 1),
            "HAS_CVAL_TAPS": mode == "grid-constant",
            "KEEPS_DTYPE": x.dtype == dtype,
            "RESULT_IS_BOOL": dtype.kind == "b",
            "RESULT_IS_INTEGER": dtype.kind in "iu",
        },
        strict=True,
        cost=out.size * (tap_count + 8) * work_dtype.itemsize // 4,
    )
