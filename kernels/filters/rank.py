"""The element of a given rank in the window around each element.

The image is first extended past its edges and turned into integer keys. The selection then depends
on the number of taps: a sorting network, a bisection, or a radix selection.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

from vkarray._compiler.expression import Position, index_dtype
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2, contiguous_strides
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.filters.geometry import Window, boundary_values, merged_axes
from vkarray._tensor.tensor import VkTensor

# A larger network takes too long to compile.
_MAX_NETWORK_WORDS = 81
# Above this, a workgroup for each result is faster than a thread.
_MAX_BISECTION_TAPS = 768
_RADIX_THREADS = 128
# The results in one launch of the radix selection, whose threads are counted in 32 bits.
_RADIX_RESULTS = 1 << 22
_EXTEND_ITEMS = 4
# The top word of infinity, by the size of a float.
_INFINITY_BITS = {2: "0x7c00u", 4: "0x7f800000u", 8: "0x7ff00000u"}


def _result(x: VkTensor, *_: object, **__: object) -> Result:
    return Result(x.shape, x.dtype, scalar=False)


# Takes (x, cval, offsets). `cval` has the dtype of x, which is real. `offsets` has each tap's
# distance from the window's corner, in a contiguous image of shape `x.shape + window.shape - 1`.
# It is `None` if every tap of the window counts.
rank_filter = define("vkarray::_rank_filter", result=_result, weights=(2,))


@rank_filter.kernel("buffer", planned=True)
def _rank_filter(
    plan: Plan,
    out: Operand,
    x: Operand,
    cval: Scalar,
    offsets: Operand | None,
    *,
    window: Window,
    rank: int,
) -> None:
    axes = merged_axes(x.shape, window)
    keys = plan.temporary(tuple(axis.size + axis.taps - 1 for axis in axes), x.dtype).bits
    defines = {"AXES": len(axes), **_key_defines(x.dtype)}
    boundary = boundary_values(axes, window.mode)
    extended = tuple(map(Divisor, keys.shape))
    plan.launch(
        "filters/extend.comp",
        ceil_div(keys.size, plan.threads * _EXTEND_ITEMS),
        reads={"x": plan.contiguous(x)},
        writes={"keys": keys},
        values={"cval": cval, **boundary, "extended": extended, "count": keys.size},
        defines=defines | {"ITEMS": _EXTEND_ITEMS, "ENCODE_X": f"encode_{x.dtype}"},
        strict=True,
    )

    strides = contiguous_strides(keys.shape)
    if offsets is None:  # a small dispatch takes less time than an upload
        offsets = plan.temporary(tuple(axis.taps for axis in axes), index_dtype(keys.size))
        plan.copy(offsets, Position(strides, offsets.dtype))
    taps = offsets.size
    select = functools.partial(
        plan.launch,
        reads={"keys": keys, "offsets": plan.contiguous(offsets)},
        writes={"result": plan.contiguous_target(out).bits},
        values={
            "shape": boundary["shape"],
            "strides": strides,
            "count": x.size,
            "taps": taps,
            "rank": rank,
        },
        defines=defines,
    )
    groups, bytes_per_result = ceil_div(x.size, plan.threads), taps * max(x.dtype.itemsize, 4)
    if bytes_per_result // 4 <= min(_MAX_NETWORK_WORDS, plan.registers * 2 // 3):
        select(
            "filters/rank_network.comp",
            groups,
            defines=defines | {"TAPS": taps, "RANK": rank},
            generated={"network": "\n".join(f"ORDER({a}, {b})" for a, b in sorting_network(taps))},
            cost=x.size * bytes_per_result,
        )
    elif taps <= _MAX_BISECTION_TAPS:
        select("filters/rank_bisect.comp", groups, cost=4 * x.size * bytes_per_result)
    else:
        groups = min(x.size, _RADIX_RESULTS)
        with plan.repeated(range(0, x.size, groups)):
            cost = 4 * groups * bytes_per_result
            select("filters/rank_radix.comp", groups, threads=_RADIX_THREADS, cost=cost)


def _key_defines(dtype: DType) -> dict[str, object]:
    return {
        "KEY_BITS": 8 * dtype.itemsize,
        "IS_SIGNED_KEY": dtype.kind == "i",
        "IS_FLOAT_KEY": dtype.kind == "f",
        "INFINITY_BITS": _INFINITY_BITS.get(dtype.itemsize, "0u"),
    }


def sorting_network(count: int) -> Iterator[tuple[int, int]]:
    """The pairs to put in order, by Batcher's odd-even merge sort."""

    def merge(first: int, size: int, step: int) -> Iterator[tuple[int, int]]:
        if 2 * step >= size:
            yield first, first + step
            return
        yield from merge(first, size, 2 * step)
        yield from merge(first + step, size, 2 * step)
        yield from ((i, i + step) for i in range(first + step, first + size - step, 2 * step))

    def sort(first: int, size: int) -> Iterator[tuple[int, int]]:
        if size > 1:
            yield from sort(first, size // 2)
            yield from sort(first + size // 2, size // 2)
            yield from merge(first, size, 1)

    # The elements that fill a power of two count as infinite, so they would never move.
    return (pair for pair in sort(0, ceil_pow2(count)) if pair[1] < count)
