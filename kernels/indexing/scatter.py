"""Scatter: assignment through masks and index arrays. A texture stays a texture.

An `IndexPattern` describes the elements that are assigned: their shape, and the axes of `x` that
the index arrays run along. `start` is the offset in `x` to which the indices are added.
"""

from vkarray._compiler.expression import cast, where
from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.registry import define, lazy_kernel
from vkarray._kernels.indexing.bounds import (
    AxisIndices,
    bounds_error,
    check_bounds,
    ravel_indices,
    zeroed_uint32,
)
from vkarray._kernels.indexing.gather_scatter import launch_gather_scatter
from vkarray._tensor.advanced_indexing import IndexPattern

# The hash table of `_keep_last` has two slots per index, and a slot's number has 32 bits.
_MAX_KEEP_LAST_INDICES = (1 << 31) - 1

# It writes to its first operand, which the others must not overlap.
scatter = define("vkarray::_scatter", result=lambda *_, **__: [], key_operand=0)
# It writes to its first operand in place.
fill_masked = define(
    "vkarray::_fill_masked", result=lambda x, *_, **__: (x.shape, x.dtype), elementwise=True
)


@scatter.kernel(*STORAGES, planned=True)
def _scatter(
    plan: Plan,
    _: list[Operand],
    x: Operand,
    start: Scalar,
    values: Operand,
    *indices: Operand,
    pattern: IndexPattern,
    masked: bool = False,
) -> None:
    """With `masked`, the last of `indices` is a mask, which says which of the others to use."""
    indices, mask = (indices[:-1], indices[-1]) if masked else (indices, None)
    if 0 in pattern.shape:
        check_bounds(plan, pattern, indices)
        return
    values = _in_dtype_of(plan, x, values).broadcast_to(pattern.shape)
    # A single index has no duplicates, and can be checked as it is used, so one dispatch is enough.
    is_single_index = len(indices) == 1 and indices[0].size == 1 and not masked
    # Every index is checked before any element is written, so that a bad one changes nothing.
    bad_index = None if pattern.known_in_range or is_single_index else zeroed_uint32(plan, ())
    if is_single_index or (pattern.distinct and len(indices) == 1):
        axis_indices = AxisIndices(indices[0], pattern.axes[0])
    else:
        axis_indices = ravel_indices(plan, pattern, indices, bad_index, mask)
    strides_along_indices = values.strides[
        pattern.indices_end - axis_indices.indices.ndim : pattern.indices_end
    ]
    # The order of duplicate indices matters only if their values can differ.
    if any(strides_along_indices) and not (pattern.distinct or is_single_index):
        _keep_last(plan, axis_indices)
    launch_gather_scatter(
        plan,
        "indexing/scatter.comp",
        pattern,
        axis_indices,
        start,
        reads={"values": values.bits} | ({"bad_index": bad_index} if bad_index else {}),
        writes={"x": _writable(plan, x).bits},
        defines={"HAS_BAD_INDEX_FLAG": bad_index is not None, "CHECKS_BOUNDS": is_single_index},
        device_error=bounds_error(pattern.op, axis_indices.indices, axis_indices.axis),
    )


@lazy_kernel(fill_masked, sizes=["shape", "strides", "start"])
def _fill_masked(
    plan: Plan,
    x: Operand,
    _: Operand,
    mask: Operand,
    value: Operand | Scalar,
    *,
    shape: Shape = (),
    strides: Shape = (),
    start: int = 0,
    mask_axis: int = 0,
) -> None:
    """Fill `x`, or its view by `shape`, `strides` and `start`. The mask starts at `mask_axis`."""
    shape, strides = shape or x.shape, strides or x.strides
    if 0 in shape:
        return
    is_whole_tensor = (shape, strides, start) == (x.shape, x.strides, 0)
    view = x if is_whole_tensor else _writable(plan, x).view(shape, strides, start)
    trailing_axes = len(shape) - mask_axis - mask.ndim
    mask = mask.view(mask.shape + (1,) * trailing_axes, mask.strides + (0,) * trailing_axes)
    plan.copy(view, where(mask, cast(value, x.dtype), view))


def _keep_last(plan: Plan, axis_indices: AxisIndices) -> None:
    """Among duplicate indices, set all but the last to -1, so that the last write wins.

    The table that finds them has a slot per element of the axis, or two per index if that is fewer.
    """
    flat_indices = axis_indices.indices
    if flat_indices.size > _MAX_KEEP_LAST_INDICES:
        raise ValueError(
            f"index: cannot assign differing values through {flat_indices.size} indices; "
            f"the limit is {_MAX_KEEP_LAST_INDICES}"
        )
    slots = min(axis_indices.axis.size, 2 * flat_indices.size)
    table = zeroed_uint32(plan, (slots,))
    # The first launch fills the table, and the second marks the indices that lost their slot.
    for claiming in (True, False):
        written, read = ("table", "flat_indices") if claiming else ("flat_indices", "table")
        operands = {"table": table, "flat_indices": flat_indices}
        plan.launch(
            "indexing/keep_last.comp",
            ceil_div(flat_indices.size, plan.threads),
            reads={read: operands[read]},
            writes={written: operands[written]},
            values={
                "count": flat_indices.size,
                "slots": slots,
                "hashed": int(slots < axis_indices.axis.size),
            },
            defines={"CLAIMING": claiming},
            cost=flat_indices.size * 256,  # atomics at random addresses
        )


def _in_dtype_of(plan: Plan, x: Operand, value: Operand) -> Operand:
    return value if value.dtype == x.dtype else plan.contiguous(value, x.dtype)


def _writable(plan: Plan, x: Operand) -> Operand:
    """A texture cannot be written one element at a time, so write to a Buffer copy of it."""
    return plan.contiguous_target(x, load=True) if x.is_texture else x
