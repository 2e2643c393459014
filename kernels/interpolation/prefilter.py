"""The spline prefilter, which turns samples into the coefficients of the B-spline through them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, contiguous_strides
from vkarray._dispatch.registry import define
from vkarray._kernels.interpolation.boundaries import MODES, spline_period

# For each order: the B-spline at the integers, up to a factor, as a polynomial in z + 1/z.
_SAMPLED_SPLINES = {2: (1, 6), 3: (1, 4), 4: (1, 76, 228), 5: (1, 26, 64)}
# The bytes of results for each thread. More would spread the cost of its halos, but take registers.
_THREAD_BYTES = 64


def _poles_and_gains(order: int) -> tuple[list[float], list[float]]:
    """The filter's impulse response is the sum of `gain * pole ** abs(k)`: partial fractions."""
    spline = _SAMPLED_SPLINES[order]
    if len(spline) == 2:
        roots = [-float(spline[1])]
    else:
        far = -(spline[1] + math.sqrt(spline[1] ** 2 - 4 * spline[2])) / 2
        roots = [spline[2] / far, far]
    poles = [2 / (root - math.sqrt(root * root - 4)) for root in roots]
    residues = np.polyval(spline, 2) / np.polyval(np.polyder(spline), roots)
    return poles, [float(r / (pole - 1 / pole)) for r, pole in zip(residues, poles, strict=True)]


def _filter_axis(
    plan: Plan, out: Operand, x: Operand, axis: int, order: int, mode: str, cval: Scalar | None
) -> None:
    """Both operands are contiguous and aligned. `out` is longer along `axis` if it is padded."""
    real = dtypes.real_part(out.dtype)
    poles, gains = _poles_and_gains(order)
    suffix = "lf" if real == dtypes.FLOAT64 else ""
    halo = math.log(np.finfo(real).eps / 4) / math.log(-poles[0])
    size, length = x.shape[axis], out.shape[axis]
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    items = max(_THREAD_BYTES // out.dtype.itemsize, 8)
    # A line of the last axis starts up to 3 elements early, at an aligned address.
    chunks = ceil_div(length + (3 if inner == 1 and size % 4 else 0), items)
    plan.launch(
        "interpolation/prefilter.comp",
        ceil_div(outer * chunks * inner, plan.threads),
        reads={"x": x},
        writes={"result": out},
        values={
            "cval": cval.cast(out.dtype) if cval else out.dtype.type(0),
            "mode": MODES.index(mode),
            "outer": outer,
            "size": size,
            "inner": Divisor(inner),
            "pad": (length - size) // 2,
            "period": spline_period(mode, length),
            "chunks": Divisor(chunks),
        },
        defines={
            "real_t": glsl.type_of(real),
            "POLE_COUNT": len(poles),
            "POLES": ", ".join(f"{pole!r}{suffix}" for pole in poles),
            "GAINS": ", ".join(f"{gain!r}{suffix}" for gain in gains),
            "HALO": 4 * math.ceil(halo / 4),
            "ITEMS": items,
            "IS_LAST_AXIS": inner == 1,
        },
    )


def prefilter(
    plan: Plan,
    out: Operand,
    x: Operand,
    axes: Sequence[int],
    order: int,
    mode: str,
    cval: Scalar | None = None,
) -> None:
    """Filter `x` along `axes` into `out`, which is contiguous, aligned and of an inexact dtype.

    `out` may be longer at both ends of those axes, by a multiple of 4. `x` is then padded with
    `cval` if the mode is "grid-constant", and else with its nearest sample.
    """
    axes = sorted(axis for axis in axes if out.shape[axis] > 1)
    if not axes:
        plan.copy(out, x)
        return
    x = plan.contiguous(x)
    buffers = [out, plan.temporary(out.shape, out.dtype)] if len(axes) > 1 else [out]
    # The passes alternate between the two buffers, and the last one writes `out`.
    for remaining, axis in reversed(list(enumerate(axes))):
        shape = (*x.shape[:axis], out.shape[axis], *x.shape[axis + 1 :])
        filtered = buffers[remaining % 2].view(shape, contiguous_strides(shape))
        _filter_axis(plan, filtered, x, axis, order, mode, cval)
        x = filtered


spline_filter = define("vkarray::_spline_filter", result=lambda x, *, dtype, **_: (x.shape, dtype))


@spline_filter.kernel("buffer", planned=True)
def _spline_filter(
    plan: Plan,
    out: Operand,
    x: Operand,
    *,
    dtype: DType,
    axes: tuple[int, ...],
    order: int,
    mode: str,
) -> None:
    prefilter(plan, plan.contiguous_target(out), x, axes, order, mode)
