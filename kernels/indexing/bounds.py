"""Bounds checks for index arrays, and flattening the indices of several axes into one.

An `IndexPattern` describes one advanced index: the shape that it selects, and the axes of `x` that
its index arrays run along. Reporting an index raises `IndexError` later, on the host.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.registry import define
from vkarray._kernels.elementwise import Literal, assign
from vkarray._kernels.indexing.strided_loop import StridedLoop
from vkarray._runtime.device_errors import DeviceError
from vkarray._tensor.advanced_indexing import Axis, IndexPattern
from vkarray._tensor.compaction import position_dtype
from vkarray._tensor.keys import out_of_bounds


@dataclass(frozen=True)
class AxisIndices:
    """An index array and its axis. Index 0 is `shift` elements past the start of the view."""

    indices: Operand
    axis: Axis
    shift: int = 0

    def strides(self, pattern: IndexPattern) -> Shape:
        """The strides of the indices, broadcast to the pattern's shape."""
        leading = self.indices.broadcast_to(pattern.shape[: pattern.indices_end]).strides
        return leading + (0,) * (len(pattern.shape) - pattern.indices_end)


def bounds_error(op: str, indices: Operand, axis: Axis) -> DeviceError:
    unsigned_bits = 8 * indices.dtype.itemsize if indices.dtype.kind == "u" else 0
    return DeviceError(
        IndexError, out_of_bounds(op, "{value}", axis.number, "{bound}"), unsigned_bits
    )


def zeroed_uint32(plan: Plan, shape: Shape) -> Operand:
    """A zeroed temporary, for counters or for a flag such as `bad_index`."""
    zeros = plan.temporary(shape, dtypes.UINT32)
    assign(plan, zeros, Literal(np.uint32(0)))
    return zeros


def ravel_indices(
    plan: Plan,
    pattern: IndexPattern,
    indices: Sequence[Operand],
    bad_index: Operand | None = None,
    mask: Operand | None = None,
) -> AxisIndices:
    """Combine the indices of several axes into flat indices, like `np.ravel_multi_index`.

    An index that is out of range is reported, is treated as 0, and sets the flag `bad_index`.
    Where `mask` is false, nothing is checked and the flat index is -1.
    """
    shape = shapes.broadcast(pattern.op, *(index_array.shape for index_array in indices))
    _, sizes, strides = zip(*pattern.axes, strict=True)
    low, high = shapes.span(sizes, strides)
    common_stride = math.gcd(*strides) or 1
    flat_axis = Axis(pattern.axes[0].number, (high - low) // common_stride + 1, common_stride)
    flat_indices = plan.temporary(shape, position_dtype(flat_axis.size))
    for i, (index_array, axis) in enumerate(zip(indices, pattern.axes, strict=True)):
        reads = {"indices": index_array} | ({"mask": mask} if mask else {})
        loop = StridedLoop.over(
            shape, **{name: x.broadcast_to(shape).strides for name, x in reads.items()}
        )
        plan.launch(
            "indexing/ravel_indices.comp",
            ceil_div(loop.count, plan.threads),
            reads=reads,
            writes={"flat_indices": flat_indices} | ({"bad_index": bad_index} if bad_index else {}),
            values={
                **loop.values,
                "size": axis.size,
                "stride": axis.stride // common_stride,
                "origin": -low // common_stride,
                "is_first": int(i == 0),
                "extent": flat_axis.size,  # unused, but it makes index_t hold any flat index
            },
            defines={
                **loop.defines,
                "HAS_BAD_INDEX_FLAG": bad_index is not None,
                "HAS_MASK": mask is not None,
                "FROM_END": pattern.from_end,
            },
            device_error=bounds_error(pattern.op, index_array, axis),
        )
    return AxisIndices(flat_indices, flat_axis, low)


def check_bounds(plan: Plan, pattern: IndexPattern, indices: Sequence[Operand]) -> None:
    """Report indices that are out of range, for an operation that moves no elements."""
    if not pattern.known_in_range:
        ravel_indices(plan, pattern, indices)


check_indices = define("vkarray::_check_indices", result=lambda *_, pattern: [])


@check_indices.kernel(*STORAGES, planned=True)
def _check_indices(plan: Plan, _: list[Operand], *indices: Operand, pattern: IndexPattern) -> None:
    check_bounds(plan, pattern, indices)
