"""Order statistics and partitions of long rows, by an MSD radix select instead of a sort.

A pass counts one byte of the keys that can still have a wanted rank, and then picks each rank's
byte from those counts. One workgroup does all the passes over a row, unless that would leave the
GPU idle. The input is only read, and the host never learns the values.
"""

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div
from vkarray._kernels.elementwise import Literal, assign
from vkarray._kernels.sort.rows import DIGITS, MAX_ROW_LENGTH, key_defines

# Each rank has a histogram in shared memory. Any device holds this many.
_MAX_RANKS = 15
# Shorter rows are sorted, since their histograms would cost more than their elements.
_MIN_LENGTH, _MIN_LENGTH_PER_RANK = 512, 128
# The bytes that each thread has in flight.
_BATCH_BYTES = 64
# Larger tiles need fewer global atomics, so they grow once each core has this many workgroups.
_GROUPS_PER_CORE = 8
_MAX_TILE = 1 << 16
# One workgroup takes a row of this length in less time than the dispatches of separate passes do.
_SHORT_ROW = 1 << 14


def should_select(length: int, ranks: int) -> bool:
    """Whether to select `ranks` order statistics from rows of this length, rather than sort."""
    min_length = max(_MIN_LENGTH, ranks * _MIN_LENGTH_PER_RANK)
    return 0 < ranks <= _MAX_RANKS and min_length <= length <= MAX_ROW_LENGTH


def select_rows(plan: Plan, result: Operand, x: Operand, ranks: Operand) -> None:
    """Store `take_along_axis(sort(x), ranks)`. All three are matrices with contiguous rows.

    `x` must be aligned, and `ranks` in range and uint32. -0.0 counts as less than 0.0. A NaN loses
    its payload, and the parts of a complex number the sign of a zero.
    """
    (rows, length), key_bytes = x.shape, x.dtype.itemsize
    max_batch = 1 if plan.device.kind == "cpu" else _BATCH_BYTES // (4 * max(key_bytes, 4))
    batch = max_batch if length > 2 * max_batch * plan.threads else 1
    defines = {
        **key_defines(x.dtype, signed_zeros=x.dtype.kind == "f"),
        "DIGITS": DIGITS,
        "RANKS": ranks.shape[1],
    }
    rows_fill_device = rows >= 1.5 * plan.cores
    if length <= (_MAX_TILE if rows_fill_device else _SHORT_ROW):
        plan.launch(
            "sort/select_row.comp",
            rows,
            reads={"x": x.bits, "ranks": ranks},
            writes={"selected": result.bits},
            values={"columns": length, "ranks_stride": ranks.strides[0]},
            defines={**defines, "BATCH": batch},
            cost=x.size * key_bytes * key_bytes,
        )
        return

    step = 4 * batch * plan.threads
    tiles = ceil_div(length, min(max(x.size // (_GROUPS_PER_CORE * plan.cores), step), _MAX_TILE))
    tile = ceil_div(length, tiles * step) * step
    tiles = ceil_div(length, tile)
    prefixes, remaining = (plan.temporary(ranks.shape, each) for each in (x.dtype, dtypes.UINT32))
    last_useful = plan.temporary((rows, tiles), dtypes.INT32)
    counts = plan.temporary((ranks.size, DIGITS), dtypes.UINT32)
    assign(plan, counts, Literal(0, dtypes.UINT32))
    for byte in reversed(range(key_bytes)):
        plan.launch(
            "sort/select_count.comp",
            rows * tiles,
            reads={"x": x.bits, "prefixes": prefixes.bits},
            writes={"counts": counts, "last_useful": last_useful},
            values={"columns": length, "tile": tile, "tiles": Divisor(tiles), "byte": byte},
            defines={**defines, "BATCH": batch},
        )
        plan.launch(
            "sort/select_digit.comp",
            rows,
            reads={"ranks": ranks},
            writes={
                "counts": counts,
                "remaining": remaining,
                "prefixes": prefixes.bits,
                "x": result.bits,
            },
            values={"byte": byte, "ranks_stride": ranks.strides[0]},
            defines=defines,
        )
