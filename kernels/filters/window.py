"""Correlations, means, minima and maxima of the window around each element."""

from __future__ import annotations

import contextlib
import math

from vkarray._compiler import glsl
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, floor_pow2
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.filters.geometry import Axis, Window, boundary_values, merged_axes
from vkarray._tensor.tensor import VkTensor

# The numbers of window.comp's operations. Only "correlate" skips the weights that are zero.
_OPERATIONS = {"correlate": 0, "correlate1d": 0, "mean": 1, "minimum": 2, "maximum": 3}
# The results per thread, for 4-byte values. With 8, a Gaussian takes 30% longer on an H100. Where
# neither vectors nor neighbouring columns can be read, it is 4, which keeps threads' reads close.
_ITEMS = 16
_MIN_COLUMNS = 16
# The most lines that threads run across before they move along them, so that the caches still hold
# the elements that the next threads share.
_STRIP_WIDTH = 64
# The most taps in one launch. This limits a float32 sum's rounding error, and keeps a thread under
# lavapipe's limit on loop iterations.
_LAUNCH_TAPS = 1024
# The same limit for ordered_line.comp, which is not split.
_MAX_ORDERED_TAPS = 1 << 15


def _result(x: VkTensor, *_: object, dtype: DType, **__: object) -> Result:
    return Result(x.shape, dtype, scalar=False)


# Takes (x, cval, weights, footprint), and computes in the dtype of `cval`. The last two have the
# window's size, or are `None`. A minimum subtracts its weights and a maximum adds them; `first_tap`
# is then the index of the footprint's first true element. "correlate1d" and "mean" span one axis.
window_filter = define("vkarray::_window_filter", result=_result, weights=(2, 3))


@window_filter.kernel("buffer", planned=True)
def _window_filter(
    plan: Plan,
    out: Operand,
    x: Operand,
    cval: Scalar,
    weights: Operand | None,
    footprint: Operand | None,
    *,
    operation: str,
    window: Window,
    dtype: DType,
    first_tap: int = 0,
) -> None:
    x, work = plan.contiguous(x), cval.dtype
    reads = {"x": x.bitcast(dtypes.UINT8) if x.dtype == dtypes.BOOL else x}
    if weights:
        reads["weights"] = plan.contiguous(weights, dtypes.real_part(work))
    if footprint:
        reads["footprint"] = plan.contiguous(footprint)
    axes, inner = _spanned_axes(merged_axes(x.shape, window))
    is_exact = operation.startswith("correlate") and work.kind == "f" and dtype.kind in "biu"
    defines: dict[str, object] = {
        "work_t": glsl.type_of(work),
        # C casts a number to a bool array's element as it does to a byte.
        "TO_RESULT(v)": "(to_uint8(v) != 0u)" if dtype == dtypes.BOOL else f"to_{dtype}(v)",
    }
    values = {"cval": cval, **boundary_values(axes, window.mode)}
    writes = {"result": plan.contiguous_target(out)}
    length, taps, before = axes[-1]

    if is_exact and operation == "correlate1d" and taps <= _MAX_ORDERED_TAPS:
        plan.launch(
            "filters/ordered_line.comp",
            ceil_div(x.size, plan.threads),
            reads=reads,
            writes=writes,
            values=values | {"inner": Divisor(inner), "taps": taps, "count": x.size},
            defines=defines,
            strict=True,
            cost=x.size * (taps + 1) * work.itemsize,
        )
        return

    is_vector = inner == 1 and length % 4 == 0
    items = _ITEMS if is_vector or inner >= _MIN_COLUMNS else 4
    words = ceil_div(work.itemsize, 4)
    items = max(floor_pow2(min(items, plan.registers // 8)) // words, 4)
    strip_width, lines = min(inner, _STRIP_WIDTH), x.size // (length * inner)
    strips, line_chunks = ceil_div(inner, strip_width), ceil_div(length, items)
    lead = -before % 4 if is_vector else 0
    row_segments = ceil_div(taps + lead, _LAUNCH_TAPS)
    segments = math.prod(axis.taps for axis in axes[:-1]) * row_segments
    launch_segments = min(max(_LAUNCH_TAPS // taps, 1), segments)
    if is_split := segments > launch_segments:
        writes["partial"] = plan.temporary(x.shape, work)
    values |= {
        "window": tuple(Divisor(axis.taps) for axis in axes),
        "strip_width": Divisor(strip_width),
        "strips": Divisor(strips),
        "line_chunks": Divisor(line_chunks),
        "row_segments": Divisor(row_segments),
        "inner": inner,
        "lines": lines,
        "batch_stride": math.prod(axis.size for axis in axes) * inner,
        "lead": lead,
        "segments": segments,
        "launch_segments": launch_segments,
        "first_tap": first_tap,
    }
    defines |= {
        "OPERATION": _OPERATIONS[operation],
        "AXES": len(axes),
        "ITEMS": items,
        "SEGMENT": _LAUNCH_TAPS,
        "SPLIT": is_split,
        "VECTOR": is_vector,
        "EXACT": is_exact,
        "SKIPS_ZERO": operation == "correlate",
        "MASKED": footprint is not None,
        "STRUCTURED": weights is not None and operation in ("minimum", "maximum"),
        "INTEGER": work.kind in "iu",
        "COMPLEX": work.kind == "c",
        "DIVIDEND": "double" if dtypes.real_part(work) == dtypes.FLOAT64 else "float",
        "TO_INPUT": f"to_{reads['x'].dtype}",
    }
    launches = range(0, segments, launch_segments)
    with plan.repeated(launches) if is_split else contextlib.nullcontext():
        plan.launch(
            "filters/window.comp",
            ceil_div(lines * strips * line_chunks * strip_width, plan.threads),
            reads=reads,
            writes=writes,
            values=values,
            defines=defines,
            strict=True,
            cost=x.size * work.itemsize * (2 + launch_segments * min(taps, _LAUNCH_TAPS) // 16),
        )


def _spanned_axes(axes: list[Axis]) -> tuple[list[Axis], int]:
    """The axes from the first to the last that has several taps, and the size of what follows."""
    spanned = [i for i, axis in enumerate(axes) if axis.taps > 1] or [0]
    end = spanned[-1] + 1
    return axes[spanned[0] : end], math.prod(axis.size for axis in axes[end:])
