"""Upsampling, FIR filtering and downsampling in one step."""

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.reduce.engine import reduce, total
from vkarray._kernels.signal.axes import as_signals
from vkarray._tensor.tensor import VkTensor

# Longer sums are split, which keeps a thread under lavapipe's limit on loop iterations.
_MAX_SPLIT_TAPS = 4096


def _result(x: VkTensor, taps: VkTensor, *, axis: int, length: int, **_: int) -> Result:
    return Result((*x.shape[:axis], length, *x.shape[axis + 1 :]), x.dtype)


# Upsamples `x` along `axis`, convolves it with `taps`, and returns `length` elements: every
# `down`-th from `start` on. The operands must be non-empty and have the same dtype.
upfirdn = define("vkarray::_upfirdn", result=_result)


@upfirdn.kernel("buffer", planned=True)
def _upfirdn(
    plan: Plan,
    out: Operand,
    x: Operand,
    taps: Operand,
    *,
    axis: int,
    up: int,
    down: int,
    start: int,
    length: int,
) -> None:
    x, results = as_signals(plan, x, axis), plan.contiguous_target(out).reshape(out.size)
    outer, size, inner = x.shape
    phase_taps = ceil_div(taps.size, up)
    splits = ceil_div(phase_taps, _MAX_SPLIT_TAPS)
    sums = plan.temporary((splits, out.size), x.dtype) if splits > 1 else results
    plan.launch(
        "signal/upfirdn.comp",
        ceil_div(sums.size, plan.threads),
        reads={"x": x, "taps": plan.contiguous(taps)},
        writes={"sums": sums},
        values={
            "count": sums.size,
            "outer": Divisor(outer),
            "result_size": Divisor(length),
            "inner": Divisor(inner),
            "size": size,
            "x_strides": x.strides,
            "tap_count": taps.size,
            "split_taps": _MAX_SPLIT_TAPS,
            "up": Divisor(up),
            "down": down,
            "start": start,
            # The shader does not read this, but gets 64-bit indices if it is large.
            "max_position": (min(up, length) - 1) * down + start,
        },
        cost=out.size * (phase_taps + 2) * x.dtype.itemsize,
    )
    if splits > 1:
        reduce(plan, results, sums, [0], total(x.dtype))
