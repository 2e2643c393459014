"""The iteration space of a reduction or scan, and how threads are assigned to it.

A row is the set of input elements that are reduced to one result. The kept axes select a row, and
the reduced axes run along it. A step is one load: an element, or a vector of up to four. A thread
group is the threads of a workgroup that share a row; see shaders/reduce/thread_group.glsl.

Sizes may be symbolic: comparing them records a guard, a check that later calls must pass to reuse
the result (see symbolic.py). An `unguarded` function is called again for each size instead.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.steps import Reduce
from vkarray._compiler.symbolic import fixed, unguarded
from vkarray._core import shapes
from vkarray._core.shapes import Shape, ceil_div, ceil_pow2
from vkarray._storage.placement import channels_first

# Up to this many elements, launch overhead dominates, so one generic shader serves most layouts.
SMALL = 2048
# A texel's three coordinates are packed as bit fields, which must fit in one 32-bit index.
_TEXEL_BITS = 30
# A workgroup reads at most this many rows that are adjacent in memory together, for coalescing.
_MAX_COLUMNS = 32
# A thread group grows only while each thread still has at least this many steps.
_MIN_THREAD_STEPS = 4
# This many threads saturate the largest GPU.
_SATURATING_THREADS = 1 << 19
# On a saturated GPU each thread takes up to this many steps, since combining results across threads
# costs more than a step.
_SATURATED_THREAD_STEPS = 8
# Even then, this many threads read adjacent elements, or half as many if each loads a vector.
_MIN_COALESCED_THREADS = 4
# Split long rows until there are this many workgroups, enough to fill the largest GPU.
_TARGET_WORKGROUPS = 4096
# Split a row only if each thread would take more steps than this, since it costs a second dispatch.
_MAX_UNSPLIT_STEPS = 32
# No thread takes more steps than this, which bounds the rounding error of its running sum.
_MAX_THREAD_STEPS = 128


class Axis(NamedTuple):
    """A loop axis: its size, and what a step along it adds to each field of a GLSL `Location`.

    `offset` is the stride in the input. `index_stride` is the stride in the result for a kept axis,
    and in the row for a reduced one. `vector_coord` is 4 on a vectorised axis whose last vector is
    partial, and otherwise 0.
    """

    size: int
    offset: int
    index_stride: int
    vector_coord: int = 0


@dataclass(frozen=True)
class VectorAxis:
    """The axis along which a step loads several elements: four, or all of a short axis."""

    # Whether it is a kept axis, so that each component belongs to a different row.
    kept: bool
    size: int
    # The `Axis.index_stride` from one component to the next.
    index_stride: int
    # The number of components that are used.
    width: int = 4


@dataclass(frozen=True)
class IterationSpace:
    """The kept and the reduced loop axes, each outermost first, and any vectorised axis.

    `texel_bits` is empty for a Buffer. For a texture it says how an offset packs a texel's
    coordinates.
    """

    kept: Sequence[Axis]
    reduced: Sequence[Axis]
    vector: VectorAxis | None = None
    texel_bits: dict[str, int] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return math.prod(axis.size for axis in self.kept)

    @property
    def steps(self) -> int:
        return math.prod(axis.size for axis in self.reduced)

    @property
    def small(self) -> bool:
        return self.rows * self.steps * (4 if self.vector else 1) <= SMALL

    @property
    def columns(self) -> int:
        """How many rows are interleaved in memory, as the columns of a row-major matrix are."""
        if not self.kept or not self.reduced:
            return 1
        reduced_stride = memory_distance(self.reduced[-1])
        return math.prod(axis.size for axis in self.kept if memory_distance(axis) < reduced_stride)

    def shader_arguments(self) -> tuple[dict[str, Value], dict[str, object]]:
        """The values and the defines that shaders/reduce/axes.glsl and its callers read."""
        kept, reduced = self._pad_rank(self.kept), self._pad_rank(self.reduced)
        sizes, offsets, index_strides, vector_coord_strides = zip(*kept, *reduced, strict=True)
        # Nothing is divided by the outermost size of either list.
        sizes = tuple(1 if at in (0, len(kept)) else size for at, size in enumerate(sizes))
        values: dict[str, Value] = {
            "sizes": tuple(Divisor(max(size, 1)) for size in sizes),
            "offset_strides": offsets,
            "index_strides": index_strides,
            "rows": self.rows,
            "steps": self.steps,
            **self.texel_bits,
        }
        vector = self.vector
        if vector:
            values |= {
                "vector_coord_strides": vector_coord_strides,
                "vector_axis_size": vector.size,
                "vector_index_stride": vector.index_stride,
            }
        defines: dict[str, object] = {
            "KEPT": len(kept),
            "REDUCED": len(reduced),
            "VECTOR_SIZE": 4 if vector else 1,
            "USED_COMPONENTS": vector.width if vector else 1,
            "VECTOR_ACROSS_ROWS": bool(vector and vector.kept),
            "PARTIAL_VECTORS": bool(vector and (self.small or vector.size % vector.width)),
            "TEXELS": bool(self.texel_bits),
            "UNROLLED": not self.small and self.steps > 1,
        }
        return values, defines

    def _pad_rank(self, axes: Sequence[Axis]) -> list[Axis]:
        """Round the rank up with axes of size 1, so that there are fewer shader variants."""
        min_rank = (4 if self.texel_bits else 2) if self.small else 1
        return [Axis(1, 0, 0)] * (ceil_pow2(max(len(axes), min_rank)) - len(axes)) + list(axes)


def memory_distance(axis: Axis) -> float:
    """The sort key for memory order. A broadcast axis is outermost, since it cannot coalesce."""
    return abs(axis.offset) or math.inf


def _merge_axes(axes: Sequence[Axis]) -> list[Axis]:
    """Sort axes into memory order, and merge those that are contiguous with each other."""
    if not axes:
        return []
    sizes, *strides = zip(*sorted(axes, key=memory_distance, reverse=True), strict=True)
    shape, merged_strides = shapes.merge_axes(sizes, strides)
    return [Axis(*each) for each in zip(shape, *merged_strides, strict=True)]


def _make_axes(shape: Shape, strides: Shape, axes: Sequence[int], with_indices: bool) -> list[Axis]:
    """Loop axes for some of a tensor's axes. Index strides are 0 unless `with_indices`."""
    index_strides = shapes.contiguous_strides(tuple(shape[axis] for axis in axes))
    pairs = zip(axes, index_strides, strict=True)
    return [
        Axis(shape[axis], strides[axis], index_stride * with_indices)
        for axis, index_stride in pairs
    ]


def _vectorize_axis(
    axes: Sequence[Axis], at: int, offset: int, is_kept: bool
) -> tuple[list[Axis], VectorAxis]:
    """Make `axes[at]` advance by four elements per step, with the stride `offset`."""
    size, _, index_stride, _ = axes[at]
    vectors = Axis(ceil_div(size, 4), offset, 4 * index_stride, 4 if size % 4 else 0)
    return _merge_axes([*axes[:at], vectors, *axes[at + 1 :]]), VectorAxis(
        is_kept, size, index_stride
    )


def _texel_bits(x: Operand) -> tuple[int, int, int]:
    """The bits that a texel's x, y and z coordinates each need."""
    n, c, h, w = channels_first(x.shape)
    sides = (w, h, n * ceil_div(c, 4)) if x.ndim > 2 else (ceil_div(w, 4), h, 1)
    x_bits, y_bits, z_bits = ((side - 1).bit_length() for side in sides)
    return x_bits, y_bits, z_bits


def can_read_directly(x: Operand) -> bool:
    """Whether a reduction can read `x` directly, without first copying it to a Buffer."""
    return not x.is_texture or (x.is_whole and sum(_texel_bits(x)) <= _TEXEL_BITS)


def iteration_space(
    x: Operand, axes: Collection[int], *, with_indices: bool = False
) -> IterationSpace:
    """The iteration space for reducing `axes`.

    `with_indices` tracks each element's index in its row.
    """
    kept_axes, reduced_axes = [axis for axis in range(x.ndim) if axis not in axes], sorted(axes)
    if x.is_texture:
        return _by_texels(x, kept_axes, reduced_axes, with_indices)
    kept = _merge_axes(_make_axes(x.shape, x.strides, kept_axes, with_indices=True))
    reduced = _merge_axes(_make_axes(x.shape, x.strides, reduced_axes, with_indices))
    unvectorized = IterationSpace(kept, reduced)
    # Elements of 8 bytes or more keep enough bytes in flight without vector loads.
    if x.dtype.itemsize > 4 or unvectorized.small or not x.aligned:
        return unvectorized
    # Vector loads need one contiguous axis, and all other strides to be multiples of 4.
    unaligned = [axis for axis in (*kept, *reduced) if axis.offset % 4]
    if len(unaligned) != 1 or unaligned[0].offset != 1:
        return unvectorized
    if unaligned[0] in kept:
        kept, vector = _vectorize_axis(kept, kept.index(unaligned[0]), 4, is_kept=True)
    else:
        reduced, vector = _vectorize_axis(reduced, reduced.index(unaligned[0]), 4, is_kept=False)
    return IterationSpace(kept, reduced, vector)


def space_of(step: Reduce) -> IterationSpace:
    with_indices = step.reduction.index_dtype is not None
    return _vectorize_short_axis(iteration_space(step.x, step.axes, with_indices=with_indices))


def _vectorize_short_axis(space: IterationSpace) -> IterationSpace:
    """Load a whole innermost axis of size 2 or 3, such as xyz coordinates, in one step.

    A thread then computes the address, and any subexpressions that the elements share, only once.
    """
    if space.vector or not space.kept or not space.reduced or space.small:
        return space
    for axes in (space.kept, space.reduced):
        if axes[-1].offset == 1 and 2 <= axes[-1].size <= 3:
            is_kept = axes is space.kept
            vectorized_axes, vector = _vectorize_axis(axes, len(axes) - 1, 4, is_kept)
            vector = replace(vector, width=fixed(vector.size))
            return (
                IterationSpace(vectorized_axes, space.reduced, vector)
                if is_kept
                else IterationSpace(space.kept, vectorized_axes, vector)
            )
    return space


def _by_texels(
    x: Operand, kept_axes: Sequence[int], reduced_axes: Sequence[int], with_indices: bool
) -> IterationSpace:
    """Treat a texture as a strided array of texels, with their coordinates packed in an offset."""
    x_bits, y_bits, _ = _texel_bits(x)
    plane_stride = 1 << x_bits + y_bits
    y_axis = x.ndim - 2
    # An image stores texels with y = 2k and y = 2k + 1 together, so threads should read both. The
    # y axis is then split in two, of sizes (H / 2, 2).
    can_pair = x.size > SMALL and y_axis >= 0 and x.shape[y_axis] % 2 == 0
    pairs_rows = int(can_pair and (y_axis in kept_axes or y_axis + 1 in reduced_axes))
    batch_stride = ceil_div(channels_first(x.shape)[1], 4) * plane_stride
    strides = (batch_stride, plane_stride, 1 << x_bits, 1 << pairs_rows)[-x.ndim :]
    # A texel holds four channels, or four columns if there is no channel axis.
    packed_axis = x.ndim - (3 if x.ndim > 2 else 1)
    kept = _make_axes(x.shape, strides, kept_axes, with_indices=True)
    reduced = _make_axes(x.shape, strides, reduced_axes, with_indices)
    if pairs_rows:
        axes, at = (
            (kept, kept_axes.index(y_axis))
            if y_axis in kept_axes
            else (reduced, reduced_axes.index(y_axis))
        )
        size, offset, index_stride, _ = axes[at]
        axes[at] = Axis(size // 2, 2 * offset, 2 * index_stride)
        axes.append(Axis(2, 1, index_stride))
    if packed_axis in kept_axes:
        kept, vector = _vectorize_axis(
            kept, kept_axes.index(packed_axis), strides[packed_axis], is_kept=True
        )
    else:
        reduced, vector = _vectorize_axis(
            reduced, reduced_axes.index(packed_axis), strides[packed_axis], is_kept=False
        )
    bits = {"x_bits": x_bits, "y_bits": y_bits - pairs_rows, "pairs_rows": pairs_rows}
    return IterationSpace(_merge_axes(kept), _merge_axes(reduced), vector, bits)


class ThreadGroups(NamedTuple):
    """How the rows, and the steps along them, are divided among workgroups and threads."""

    size_bits: int  # log2 of the number of threads that share a row
    # log2 of the number of adjacent rows that adjacent threads read.
    column_bits: int
    tiles: int  # the number of workgroups that cover every row once
    # Each row is split across this many workgroups, which take `split_steps` steps each.
    splits: int
    split_steps: int

    @property
    def workgroups(self) -> int:
        return self.tiles * self.splits

    def split(self, steps: int, split_steps: int) -> "ThreadGroups":
        return self._replace(splits=ceil_div(steps, split_steps), split_steps=split_steps)

    def shader_arguments(self) -> dict[str, Value]:
        """The values that shaders/reduce/thread_group.glsl reads."""
        return {
            "tiles": Divisor(self.tiles),
            "group_bits": self.size_bits,
            "column_bits": self.column_bits,
            "split_steps": self.split_steps,
        }


def unsplit_groups(
    rows: int, columns: int, steps: int, group_size: int, threads: int
) -> ThreadGroups:
    """Groups of about `group_size` threads, or as many as fit. Each takes a whole row."""
    column_bits = (min(columns, _MAX_COLUMNS, threads) - 1).bit_length()
    size_bits = (min(group_size or 1, threads >> column_bits) - 1).bit_length()
    return ThreadGroups(size_bits, column_bits, -(-rows // (threads >> size_bits)), 1, steps)


def saturating_group_size(rows: int) -> int:
    """The thread group size at which `rows` rows saturate the largest GPU."""
    return -(-_SATURATING_THREADS // rows)


def thread_groups(space: IterationSpace, threads: int) -> ThreadGroups:
    """Choose thread groups that fill the device and give each thread few steps."""
    coalesced = _MIN_COALESCED_THREADS // 2 if space.vector else _MIN_COALESCED_THREADS
    chosen = _choose_groups(space.rows, space.columns, space.steps, coalesced, threads)
    return ThreadGroups(*chosen)


@unguarded(low=0)
def _choose_groups(rows: int, columns: int, steps: int, coalesced: int, threads: int) -> Shape:
    """The fields of `ThreadGroups`. `coalesced` is how many threads should read adjacent memory."""
    # The smallest group that gives each thread few steps, coalesces its loads and fills the GPU.
    sufficient_size = max(
        -(-steps // _SATURATED_THREAD_STEPS), -(-coalesced // columns), saturating_group_size(rows)
    )
    group_size = min(-(-steps // _MIN_THREAD_STEPS), sufficient_size)
    unsplit = unsplit_groups(rows, columns, steps, group_size, threads)
    thread_steps = -(-steps >> unsplit.size_bits)
    if thread_steps <= _MAX_UNSPLIT_STEPS:
        return unsplit
    split_thread_steps = ceil_pow2(
        ceil_div(thread_steps, ceil_div(_TARGET_WORKGROUPS, unsplit.tiles))
    )
    split_thread_steps = min(max(split_thread_steps, _MAX_UNSPLIT_STEPS // 2), _MAX_THREAD_STEPS)
    return unsplit.split(steps, split_thread_steps << unsplit.size_bits)


def partials_space(splits: int, results: int) -> IterationSpace:
    """The iteration space over a split reduction's partial States, of shape (splits, results)."""
    return IterationSpace(_merge_axes([Axis(results, 1, 1)]), [Axis(splits, results, 0)])
