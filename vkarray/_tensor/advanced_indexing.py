"""Advanced indexing: turns a key with arrays into a call of the gather or scatter kernel."""

import math
from typing import NamedTuple, cast

import numpy as np

from vkarray._core import shapes
from vkarray._core.shapes import Shape
from vkarray._dispatch.operator import InlineCache, remember
from vkarray._graph.tensors import Tensor, TensorBase
from vkarray._storage.kinds import Storage
from vkarray._tensor import host, keys
from vkarray._tensor.base_ops import ops
from vkarray._tensor.compaction import Compaction, position_dtype
from vkarray._tensor.keys import AdvancedIndex, Array, Selection

# The most bytes that a thread moves at once.
MAX_ACCESS_BYTES = 16

_row_signatures: InlineCache = {}


class Axis(NamedTuple):
    """An axis of `x` that an index array indexes."""

    number: int
    size: int
    stride: int  # in elements


class IndexPattern(NamedTuple):
    """Maps each position of `shape` to an element of `x`.

    The element's offset is `start + dot(position, strides) + sum(index * axis.stride)`, where the
    sum is over `axes`, and `start` and the index arrays are given at each call.
    """

    op: str
    shape: Shape
    strides: Shape
    axes: tuple[Axis, ...]
    indices_end: int  # the indices broadcast to the axes of `shape` before this one
    # A power of two that divides `start`, so that a scatter can use wide stores.
    start_alignment: int
    known_in_range: bool  # whether the indices need no bounds check
    distinct: bool = False  # whether they are also known to differ, and none is negative
    from_end: bool = True  # whether a negative index counts from the end, or is out of range


def read(op: str, x: Tensor, selection: Selection, compaction: Compaction | None = None) -> Tensor:
    """`x[key]`. Pass the `compaction` of the key's only mask if it has been computed already."""
    first, *others = selection.advanced
    if first.is_mask and not others and not selection.shape:
        compaction = compaction or Compaction(_mask(x, first))
        return compaction.elements(x, first.strides, selection.start)
    pattern, indices = resolve(op, x, selection, compaction)
    return gather(x, selection.start, indices, pattern)


def gather_rows(x: Tensor, indices: Tensor) -> Tensor:
    """`x[indices]`, the commonest advanced index, where `x` is not empty."""
    rank, shape, strides = indices._type.rank, x._shape, x._strides
    # The result's shape and strides, and then those of the indexed axis.
    sizes = indices._shape + shape[1:], (0,) * rank + strides[1:], shape[:1], strides[:1]
    key = x._type, indices._type
    if (signature := _row_signatures.get(key)) is None:
        keys.check_rank(rank + len(shape) - 1)
        attrs = dict(zip(("shape", "strides", "sizes", "steps"), sizes, strict=True))
        form = "index", (0,), rank, True  # as in `gather`
        signature = ops._gather.signature(key[0], int, key[1], has_out=False, form=form, **attrs)
        remember(_row_signatures, [key], signature)
    return signature.call(x, 0, indices, *sizes)  # type: ignore[no-any-return]


def gather(x: Tensor, start: int, indices: list[Tensor], pattern: IndexPattern) -> Tensor:
    if 0 in pattern.shape and not pattern.known_in_range:
        ops._check_indices(*indices, pattern=pattern)  # an empty result runs no kernel
    axis_numbers, indexed_sizes, indexed_strides = zip(*pattern.axes, strict=True)
    # `form` is the part of the pattern that selects the kernel. The sizes may vary between calls.
    form = pattern.op, axis_numbers, pattern.indices_end, pattern.from_end
    return ops._gather(
        x, start, *indices,
        form=form, shape=pattern.shape, strides=pattern.strides,
        sizes=indexed_sizes, steps=indexed_strides,
    )  # fmt: skip


def fill(x: TensorBase, selection: Selection, value: TensorBase) -> None:
    """`x[key] = value` for a key with one mask, and a value that is constant along the mask."""
    (entry,) = selection.advanced
    mask, position = _mask(x, entry), entry.position
    ops._fill_masked.into(
        x,
        x,
        mask,
        value,
        shape=selection.shape[:position] + entry.sizes + selection.shape[position:],
        strides=selection.strides[:position] + entry.strides + selection.strides[position:],
        start=selection.start,
        mask_axis=position,
    )


def resolve(
    op: str, x: Tensor, selection: Selection, compaction: Compaction | None = None
) -> tuple[IndexPattern, list[Tensor]]:
    """The pattern and the index tensors for a key. A mask needs a wait for the device."""
    per_axis: list[tuple[Axis, Array]] = []
    known_in_range = True
    for entry in selection.advanced:
        if entry.is_mask:
            per_axis += _mask_indices(x, entry, compaction)
        else:
            per_axis.append((Axis(entry.axis, entry.sizes[0], entry.strides[0]), entry.array))
            known_in_range &= isinstance(entry.array, np.ndarray)
    index_shape = broadcast(op, *(array.shape for _, array in per_axis))
    indices = [on_device(op, x, array, axis, used=0 not in index_shape) for axis, array in per_axis]
    position = selection.position
    keys.check_rank(len(selection.shape) + len(index_shape))
    pattern = IndexPattern(
        op,
        shape=selection.shape[:position] + index_shape + selection.shape[position:],
        strides=selection.strides[:position]
        + (0,) * len(index_shape)
        + selection.strides[position:],
        axes=tuple(axis for axis, _ in per_axis),
        indices_end=position + len(index_shape),
        start_alignment=math.gcd(selection.start, MAX_ACCESS_BYTES),
        known_in_range=known_in_range or 0 in index_shape,
        distinct=len(selection.advanced) == 1 and selection.advanced[0].is_mask,
    )
    return pattern, indices


def broadcast(op: str, *index_shapes: Shape) -> Shape:
    try:
        return index_shapes[0] if len(index_shapes) == 1 else shapes.broadcast(op, *index_shapes)
    except ValueError as error:
        raise IndexError(*error.args) from None


def on_device(op: str, x: Tensor, indices: Array, axis: Axis, *, used: bool) -> Tensor:
    """The indices as a tensor. Those that no kernel will check are checked here, on the host.

    As in NumPy, an array that is not `used` because the result is empty may hold anything.
    """
    if not isinstance(indices, np.ndarray):
        # A kernel checks used indices, unless their axis is empty. Of unused ones, NumPy checks
        # only a 0-d index.
        needs_host_check = not axis.size if used else not indices.ndim
        if not needs_host_check:
            return cast(Tensor, indices)
        indices = host.download(indices)
    host.check_fits(op, indices.shape, position_dtype(axis.size), x.device)
    if used or not indices.ndim:
        for index in (int(indices.max()), int(indices.min())):
            if not -axis.size <= index < axis.size:
                raise IndexError(keys.out_of_bounds(op, index, axis.number, axis.size))
    return host.upload(type(x), op, indices, x.device, Storage.BUFFER, position_dtype(axis.size))


def _mask(x: Tensor, entry: AdvancedIndex) -> Tensor:
    if isinstance(entry.array, np.ndarray):
        return host.upload(type(x), "index", entry.array, x.device, Storage.BUFFER)
    return cast(Tensor, entry.array)


def _mask_indices(
    x: TensorBase, entry: AdvancedIndex, compaction: Compaction | None
) -> list[tuple[Axis, Array]]:
    """A mask as index arrays. Axes that are contiguous with each other in `x` share one array."""
    mask = _mask(x, entry)
    sizes, (strides,) = shapes.merge_axes(entry.sizes, [entry.strides])
    sizes, strides = sizes or (1,), strides or (0,)
    coordinates = (compaction or Compaction(mask)).coordinates(sizes, position_dtype(mask.size))
    merged_axes = zip(sizes, strides, coordinates, strict=True)
    return [(Axis(entry.axis, size, stride), array) for size, stride, array in merged_axes]
