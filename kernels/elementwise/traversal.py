"""How threads walk an elementwise result: axes, tiles, and the way each operand is reached."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vkarray._core import shapes
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.expression import Position
from vkarray._dispatch.operands import Operand
from vkarray._storage.placement import channels_first

# Below this many elements a call is all overhead, so one shader serves every stride and alignment.
_SMALL = 2048
# `tile_sides` has four bits for each of this many innermost axes.
_TILED_AXES = 7
# A tile's widest innermost side, as a power of two. Images are stored in 2-D blocks, and a
# transposed operand needs runs of its own innermost axis.
_TEXTURE_SIDE = 3
_TRANSPOSED_SIDE = 2
# From this many elements a GPU has threads to spare.
_LARGE = 1 << 21
# Arithmetic of more weight than this hides the wait for memory.
_LIGHT = 50


class Mode(enum.StrEnum):
    STRIDED = "STRIDED"  # four separate elements
    VECTOR = "VECTOR"  # four aligned neighbours in a Buffer
    SPLAT = "SPLAT"  # one element for all four lanes
    TEXEL = "TEXEL"


@dataclass(frozen=True)
class Traversal:
    shape: Shape
    lane_axis: int
    strides: Sequence[Shape]  # of each operand, over `shape`
    modes: Sequence[Mode]
    sides: Shape  # a tile's threads along each axis, as powers of two
    turns: int = 1  # a tile is this many times longer than its threads reach...
    turn_axis: int = 0  # ...along this axis

    @property
    def interleaved(self) -> bool:
        return not {Mode.VECTOR, Mode.TEXEL} & set(self.modes)

    @property
    def tiles(self) -> Shape:
        counts = _thread_counts(self.shape, self.lane_axis)
        spans = [1 << side for side in self.sides]
        spans[self.turn_axis] *= self.turns
        return tuple(map(ceil_div, counts, spans))


def traverse(operands: Sequence[Operand | Position], threads: int) -> Traversal:
    """Plan the walk over the first operand, a result, to whose shape the others broadcast."""
    out = operands[0]
    assert isinstance(out, Operand)
    strides = [
        x.strides if isinstance(x, Position) else x.broadcast_to(out.shape).strides
        for x in operands
    ]
    if any(
        is_whole_texture(x) and x.shape == out.shape for x in operands if isinstance(x, Operand)
    ):
        return by_texels(out.shape, operands, strides, threads)
    assert not out.is_texture, "a texture is written whole"
    return _by_strides(out.shape, operands, strides, threads)


def wanted_turns(elements: int, operands: Sequence[Operand], weight: int) -> int:
    """Two on a GPU where four narrow elements a thread would keep too few bytes in flight."""
    narrow = all(x.dtype.itemsize <= 2 for x in operands)
    return 2 if narrow and elements >= _LARGE and weight <= _LIGHT else 1


def in_turns(walk: Traversal, turns: int) -> Traversal:
    """The walk with tiles that many times longer, along the innermost axis that has room."""
    for axis, tiles in reversed(list(enumerate(walk.tiles))):
        if turns > 1 and ceil_div(tiles, turns) * turns <= 1.1 * tiles:
            return replace(walk, turns=turns, turn_axis=axis)
    return walk


def is_whole_texture(x: Operand) -> bool:
    return x.is_texture and x.dense and x.shape == x.layout.shape


def by_texels(
    shape: Shape, operands: Sequence[Operand | Position], strides: Sequence[Shape], threads: int
) -> Traversal:
    rank = 4 if len(shape) > 2 else 2
    padded = channels_first(shape)[-rank:]
    strides = [(0,) * (rank - len(shape)) + each for each in strides]

    def mode(x: Operand | Position, steps: Shape) -> Mode:
        if isinstance(x, Operand) and is_whole_texture(x):
            same_packing = (x.ndim > 2) == (rank == 4)
            if same_packing and channels_first(x.shape)[-rank:][1] == padded[1]:
                return Mode.TEXEL
        return buffer_mode(x, padded, steps, 1) if math.prod(shape) >= _SMALL else Mode.STRIDED

    modes = [mode(x, steps) for x, steps in zip(operands, strides, strict=True)]
    sides = _tile(_thread_counts(padded, 1), threads, _TEXTURE_SIDE)
    return Traversal(padded, 1, strides, modes, sides)


def _by_strides(
    shape: Shape, operands: Sequence[Operand | Position], strides: Sequence[Shape], threads: int
) -> Traversal:
    # Walk in the order of the result's memory.
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[0][axis]))
    shape, strides = shapes.merge_axes(_take(shape, order), [_take(s, order) for s in strides])
    small = math.prod(shape) < _SMALL
    crossing = None if small else _crossing_axis(strides)
    if crossing is not None:
        order = [axis for axis in range(len(shape) - 1) if axis != crossing]
        order += [crossing, len(shape) - 1]
        shape, strides = _take(shape, order), [_take(s, order) for s in strides]

    # Ranks are rounded up, so that there are few shaders.
    padding = shapes.ceil_pow2(len(shape)) - len(shape) if small or len(shape) != 3 else 0
    shape, strides = (1,) * padding + shape, [(0,) * padding + each for each in strides]
    lane_axis = len(shape) - 1
    if not small and shape[-1] % 4 and shape[-1] < 16 <= shape[-2]:
        lane_axis -= 1  # short rows would leave lanes idle
    modes = [buffer_mode(x, shape, s, lane_axis) for x, s in zip(operands, strides, strict=True)]
    if small or modes[0] is not Mode.VECTOR:
        modes = [Mode.STRIDED] * len(operands)
    widest = threads if crossing is None else _TRANSPOSED_SIDE
    sides = _tile(_thread_counts(shape, lane_axis), threads, widest)
    return Traversal(shape, lane_axis, strides, modes, sides)


def _take(values: Shape, order: Sequence[int]) -> Shape:
    return tuple(values[axis] for axis in order)


def _crossing_axis(strides: Sequence[Shape]) -> int | None:
    """The axis along which some transposed operand is contiguous."""
    for steps in strides:
        if abs(steps[-1]) > 1 and 1 in map(abs, steps):
            return [abs(step) for step in steps].index(1)
    return None


def buffer_mode(x: Operand | Position, shape: Shape, strides: Shape, lane_axis: int) -> Mode:
    if strides[lane_axis] == 0 and shape[lane_axis] > 1:
        return Mode.SPLAT
    others = [s for axis, s in enumerate(strides) if axis != lane_axis and shape[axis] > 1]
    aligned = isinstance(x, Operand) and x.aligned and all(stride % 4 == 0 for stride in others)
    return Mode.VECTOR if aligned and strides[lane_axis] == 1 else Mode.STRIDED


def _thread_counts(shape: Shape, lane_axis: int) -> Shape:
    return tuple(ceil_div(n, 4) if axis == lane_axis else n for axis, n in enumerate(shape))


def _tile(counts: Shape, threads: int, widest: int) -> Shape:
    """Share out a workgroup's threads, innermost axis first, leaving few of them idle."""
    sides = [0] * len(counts)
    left = threads.bit_length() - 1
    innermost = len(counts) - 1
    axes = range(innermost, max(innermost - _TILED_AXES, -1), -1)
    for tolerated_waste in (1.1, 1.4, 2.0):
        for axis in axes:
            while left and 1 << sides[axis] < counts[axis]:
                side = 2 << sides[axis]
                waste = ceil_div(counts[axis], side) * side / counts[axis]
                too_wide = axis == innermost and sides[axis] >= widest and tolerated_waste < 2
                # Fewer than eight neighbours would waste memory sectors instead.
                too_narrow = axis == innermost and side <= 8
                if too_wide or (waste > tolerated_waste and not too_narrow):
                    break
                sides[axis] += 1
                left -= 1
    return tuple(sides)
