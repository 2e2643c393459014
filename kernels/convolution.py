"""Direct convolution of two tensors of the same rank.

The taps (the filter's elements) are divided into ranges, the splits. Each thread sums one split for
a few consecutive results, and a reduction then adds the splits.
"""

import itertools
import math
from collections.abc import Iterator

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.reduce.engine import reduce, total
from vkarray._tensor.tensor import VkTensor

# The results per thread, and the taps that it handles at a time. With 8, long filters gain 7% on an
# H100, but short ones take nearly twice as long.
_RESULTS_PER_THREAD = 4
# Taps are summed in blocks of this size before they are added to a total, to limit rounding error.
_BLOCK_TAPS = 128
# Splits are sized to give about this many threads. The maximum keeps a thread under lavapipe's
# limit on loop iterations.
_TARGET_THREADS = 1 << 18
_MAX_SPLIT_TAPS = 32 * _BLOCK_TAPS
# The most multiplications in one dispatch, which must finish well before a driver's watchdog fires.
_MAX_PRODUCTS = 1 << 34


def _result(x: VkTensor, taps: VkTensor, *, start: Shape, shape: Shape) -> Result:
    return Result(shape, x.dtype)


# Returns the part of the full convolution that has this `shape`, from the index `start` on. The
# operands must be non-empty and have the same dtype.
convolve = define("vkarray::_convolve", result=_result)


def _slabs(shape: Shape, max_size: int) -> Iterator[tuple[Shape, Shape]]:
    """The first index and the shape of contiguous parts of `shape`, in order."""
    steps = [max(max_size // math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
    ranges = [range(0, size, step) for size, step in zip(shape, steps, strict=True)]
    for corner in itertools.product(*ranges):
        yield (
            corner,
            tuple(min(each.step, each.stop - i) for each, i in zip(ranges, corner, strict=True)),
        )


@convolve.kernel("buffer", planned=True)
def _convolve(
    plan: Plan, out: Operand, x: Operand, taps: Operand, *, start: Shape, shape: Shape
) -> None:
    if out.dtype == dtypes.BOOL:
        x, taps = plan.contiguous(x, dtypes.FLOAT32), plan.contiguous(taps, dtypes.FLOAT32)
    x, taps = plan.contiguous(x), plan.contiguous(taps)
    out = (out if out.ndim == 1 else plan.contiguous_target(out)).reshape(out.size)
    per_dispatch = min(out.size, max(_MAX_PRODUCTS // taps.size, 1))
    taps_per_thread = ceil_div(
        taps.size * ceil_div(per_dispatch, _RESULTS_PER_THREAD), _TARGET_THREADS
    )
    split_taps = min(ceil_div(taps_per_thread, _BLOCK_TAPS) * _BLOCK_TAPS, _MAX_SPLIT_TAPS)
    splits = ceil_div(taps.size, split_taps)
    writes_out = splits == 1 and out.contiguous and out.dtype == x.dtype
    sums = (
        None
        if writes_out
        else plan.temporary((splits * per_dispatch,), dtypes.accumulator(x.dtype))
    )

    first = 0
    for corner, slab in _slabs(shape, per_dispatch):
        count = math.prod(slab)
        results = out.narrow(0, first, count)
        first += count
        grid = (*slab[:-1], ceil_div(slab[-1], _RESULTS_PER_THREAD))
        partial = sums.narrow(0, 0, splits * count).reshape(splits, count) if sums else results
        plan.launch(
            "signal/convolve.comp",
            ceil_div(math.prod(grid) * splits, plan.threads),
            reads={"x": x, "taps": taps},
            writes={"sums": partial},
            values={
                "x_shape": x.shape,
                "tap_shape": tuple(map(Divisor, taps.shape)),
                "tap_count": taps.size,
                "start": tuple(a + b for a, b in zip(start, corner, strict=True)),
                "count": count,
                "row_size": slab[-1],
                "grid": tuple(map(Divisor, grid)),
                "split_taps": split_taps,
                "splits": splits,
            },
            defines={"RANK": x.ndim, "ITEMS": _RESULTS_PER_THREAD, "BLOCK": _BLOCK_TAPS},
            cost=count * (taps.size // 4 + 2 * x.dtype.itemsize),
        )
        if sums:
            reduce(plan, results, partial, [0], total(partial.dtype))
