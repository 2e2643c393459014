"""How a reduction walks its input: the lines, the steps along each, and the threads that share one.

A line is the elements that make one result. shaders/reduce/team.glsl pictures the threads.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vkarray._core import shapes
from vkarray._core.shapes import Shape, ceil_div, ceil_pow2
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._storage.placement import channels_first

# Up to this many elements a call is all overhead, so one plain shader serves most layouts.
SMALL = 2048
# A texel's three coordinates must fit side by side in one 32-bit index.
_TEXEL_BITS = 30
# Neighbouring columns that a workgroup reads together.
_COLUMNS = 32
# A team grows only while each member keeps this many steps.
_MEMBER_STEPS = 4
# Joining a team's States costs more than a step does, so once there are this many threads...
_BUSY_THREADS = 1 << 19
# ...each keeps up to this many steps...
_LONG_STEPS = 32
# ...though this many still read side by side, or half as many if each loads four elements.
_NEIGHBOURS = 4
# A line is cut into parts for the sake of this many workgroups, enough for the largest devices...
_BUSY_GROUPS = 4096
# ...if each thread would take more steps than this, since the parts cost a second dispatch.
_UNCUT_STEPS = 32
# No thread takes more steps than this, which bounds the rounding error of its running sum.
_MOST_STEPS = 128


class Axis(NamedTuple):
    """A size, and what one step along it adds to each field of a shader's `Place`."""

    size: int
    offset: int
    number: int
    lane: int = 0


@dataclass(frozen=True)
class Lanes:
    """The axis along which one step takes several elements: four in one load, or all its few."""

    kept: bool
    size: int
    number: int
    width: int = 4


@dataclass(frozen=True)
class Walk:
    kept: Sequence[Axis]
    reduced: Sequence[Axis]
    lanes: Lanes | None = None
    texel_bits: dict[str, int] = field(default_factory=dict)

    @property
    def lines(self) -> int:
        return math.prod(axis.size for axis in self.kept)

    @property
    def steps(self) -> int:
        return math.prod(axis.size for axis in self.reduced)

    @property
    def small(self) -> bool:
        return self.lines * self.steps * (4 if self.lanes else 1) <= SMALL

    @property
    def columns(self) -> int:
        """How many lines lie side by side in memory, closer than the steps of one."""
        if not self.kept or not self.reduced:
            return 1
        nearest = _distance(self.reduced[-1])
        return math.prod(axis.size for axis in self.kept if _distance(axis) < nearest)

    def describe(self) -> tuple[dict[str, Value], dict[str, object]]:
        """The values and the defines that shaders/reduce/axes.glsl and its callers read."""
        kept, reduced = self._padded(self.kept), self._padded(self.reduced)
        sizes, offsets, numbers, lane_steps = zip(*kept, *reduced, strict=True)
        values: dict[str, Value] = {
            "sizes": tuple(Divisor(max(size, 1)) for size in sizes),
            "offsets": offsets,
            "numbers": numbers,
            "lines": self.lines,
            "steps": self.steps,
            **self.texel_bits,
        }
        lanes = self.lanes
        if lanes:
            values |= {"lanes": lane_steps, "lane_size": lanes.size, "lane_number": lanes.number}
        defines: dict[str, object] = {
            "KEPT": len(kept),
            "REDUCED": len(reduced),
            "LANES": 4 if lanes else 1,
            "LANE_WIDTH": lanes.width if lanes else 1,
            "LANES_KEPT": bool(lanes and lanes.kept),
            "RAGGED": bool(lanes and not lanes.kept and (self.small or lanes.size % lanes.width)),
            "TEXELS": bool(self.texel_bits),
            "UNROLLED": not self.small and self.steps > 1,
        }
        return values, defines

    def _padded(self, axes: Sequence[Axis]) -> list[Axis]:
        """Ranks are rounded up, so that there are few shaders."""
        least = (4 if self.texel_bits else 2) if self.small else 1
        return [Axis(1, 0, 0)] * (ceil_pow2(max(len(axes), least)) - len(axes)) + list(axes)


def _distance(axis: Axis) -> float:
    """A broadcast axis counts as the outermost, since it is no use for coalescing."""
    return abs(axis.offset) or math.inf


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """The fewest axes that visit the same places, in the order of memory."""
    if not axes:
        return []
    sizes, *strides = zip(*sorted(axes, key=_distance, reverse=True), strict=True)
    shape, joined = shapes.merge_axes(sizes, strides)
    return [Axis(*each) for each in zip(shape, *joined, strict=True)]


def _numbered(shape: Shape, offsets: Shape, group: Sequence[int], numbered: bool) -> list[Axis]:
    numbers = shapes.dense_strides(tuple(shape[axis] for axis in group))
    pairs = zip(group, numbers, strict=True)
    return [Axis(shape[axis], offsets[axis], number * numbered) for axis, number in pairs]


def _in_quads(axes: Sequence[Axis], at: int, offset: int, kept: bool) -> tuple[list[Axis], Lanes]:
    """The axes with one of them walked four elements, and `offset`, at a time."""
    size, _, number, _ = axes[at]
    quads = Axis(ceil_div(size, 4), offset, 4 * number, 4 if size % 4 else 0)
    return merged([*axes[:at], quads, *axes[at + 1 :]]), Lanes(kept, size, number)


def _texel_bits(x: Operand) -> tuple[int, int, int]:
    n, c, h, w = channels_first(x.shape)
    sides = (w, h, n * ceil_div(c, 4)) if x.ndim > 2 else (ceil_div(w, 4), h, 1)
    x_bits, y_bits, z_bits = ((side - 1).bit_length() for side in sides)
    return x_bits, y_bits, z_bits


def is_walkable(x: Operand) -> bool:
    """Whether `walk` can take `x` where it is."""
    whole = x.dense and x.shape == x.layout.shape
    return not x.is_texture or (whole and sum(_texel_bits(x)) <= _TEXEL_BITS)


def walk(x: Operand, axes: Collection[int], *, numbered: bool = False) -> Walk:
    """The walk that reduces `axes`. Only if `numbered` does it know each element's index."""
    groups = [axis for axis in range(x.ndim) if axis not in axes], sorted(axes)
    if x.is_texture:
        return _by_texels(x, *groups, numbered)
    kept = merged(_numbered(x.shape, x.strides, groups[0], True))
    reduced = merged(_numbered(x.shape, x.strides, groups[1], numbered))
    plain = Walk(kept, reduced)
    unaligned = [axis for axis in (*kept, *reduced) if axis.offset % 4]
    # Wider elements keep enough bytes in flight one at a time.
    if plain.small or not x.aligned or x.dtype.itemsize > 4 or len(unaligned) != 1:
        return plain
    if unaligned[0].offset != 1:
        return plain
    if unaligned[0] in kept:
        kept, lanes = _in_quads(kept, kept.index(unaligned[0]), 4, True)
    else:
        reduced, lanes = _in_quads(reduced, reduced.index(unaligned[0]), 4, False)
    return Walk(kept, reduced, lanes)


def with_short_axis_whole(walked: Walk) -> Walk:
    """Let one step take all of a last axis of two or three, as points have.

    A thread then finds its place once for them, and computes once what they have in common.
    """
    if walked.lanes or walked.small or not walked.kept or not walked.reduced:
        return walked
    for axes in (walked.kept, walked.reduced):
        if axes[-1].offset == 1 and axes[-1].size in (2, 3):
            is_kept = axes is walked.kept
            rest, lanes = _in_quads(axes, len(axes) - 1, 4, is_kept)
            lanes = replace(lanes, width=lanes.size)
            return Walk(rest, walked.reduced, lanes) if is_kept else Walk(walked.kept, rest, lanes)
    return walked


def _by_texels(x: Operand, keeps: Sequence[int], reduces: Sequence[int], numbered: bool) -> Walk:
    """A texture is a strided array of texels, once their coordinates are packed into an offset."""
    x_bits, y_bits, _ = _texel_bits(x)
    plane = 1 << x_bits + y_bits
    row = x.ndim - 2
    # An image keeps each pair of rows together, so threads that read along them take both.
    in_pairs = x.size > SMALL and row >= 0 and x.shape[row] % 2 == 0
    paired = int(in_pairs and (row in keeps or row + 1 in reduces))
    image = ceil_div(channels_first(x.shape)[1], 4) * plane
    offsets = (image, plane, 1 << x_bits, 1 << paired)[-x.ndim :]
    packed = x.ndim - (3 if x.ndim > 2 else 1)
    kept = _numbered(x.shape, offsets, keeps, True)
    reduced = _numbered(x.shape, offsets, reduces, numbered)
    if paired:
        axes, at = (kept, keeps.index(row)) if row in keeps else (reduced, reduces.index(row))
        size, offset, number, _ = axes[at]
        axes[at] = Axis(size // 2, 2 * offset, 2 * number)
        axes.append(Axis(2, 1, number))
    if packed in keeps:
        kept, lanes = _in_quads(kept, keeps.index(packed), offsets[packed], True)
    else:
        reduced, lanes = _in_quads(reduced, reduces.index(packed), offsets[packed], False)
    bits = {"x_bits": x_bits, "y_bits": y_bits - paired, "paired": paired}
    return Walk(merged(kept), merged(reduced), lanes, bits)


@dataclass(frozen=True)
class Teams:
    """How workgroups share out a walk."""

    size: int
    columns: int
    tiles: int  # the workgroups that cover every line once
    parts: int
    part_steps: int

    @property
    def groups(self) -> int:
        return self.tiles * self.parts

    def cut(self, steps: int, part_steps: int) -> "Teams":
        return replace(self, parts=ceil_div(steps, part_steps), part_steps=part_steps)

    def describe(self) -> dict[str, Value]:
        """The values that shaders/reduce/team.glsl reads."""
        return {
            "tiles": Divisor(self.tiles),
            "team_bits": self.size.bit_length() - 1,
            "inner_bits": self.columns.bit_length() - 1,
            "part_steps": self.part_steps,
        }


def seat_teams(walked: Walk, steps: int, members: int, threads: int) -> Teams:
    """Teams of about `members` threads, or as many as fit, for uncut lines of `steps`."""
    columns = min(ceil_pow2(walked.columns), _COLUMNS, threads)
    size = min(ceil_pow2(members), threads // columns)
    return Teams(size, columns, ceil_div(walked.lines, threads // size), 1, steps)


def busy_members(walked: Walk) -> int:
    """The size of team that gives the largest devices enough threads."""
    return ceil_div(_BUSY_THREADS, walked.lines)


def form_teams(walked: Walk, threads: int) -> Teams:
    """Teams that keep the device busy, and every thread's share of a line short."""
    steps = walked.steps
    neighbours = _NEIGHBOURS // 2 if walked.lanes else _NEIGHBOURS
    fewest = max(ceil_div(steps, _LONG_STEPS), ceil_div(neighbours, walked.columns))
    enough = max(fewest, busy_members(walked))
    whole = seat_teams(walked, steps, min(ceil_div(steps, _MEMBER_STEPS), enough), threads)
    each = ceil_div(steps, whole.size)
    if each <= _UNCUT_STEPS:
        return whole
    busy = ceil_pow2(ceil_div(each, ceil_div(_BUSY_GROUPS, whole.tiles)))
    return whole.cut(steps, whole.size * min(max(busy, _UNCUT_STEPS // 2), _MOST_STEPS))
