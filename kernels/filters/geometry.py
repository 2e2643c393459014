"""How a window lies on an image, and how the image continues past its edges."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor
from vkarray._core.shapes import Shape


class Mode(enum.IntEnum):
    """A boundary mode. shaders/filters/boundary.glsl has the same numbers."""

    CONSTANT = 0  # k k | a b c | k k
    NEAREST = 1  # a a | a b c | c c
    WRAP = 2  # b c | a b c | a b
    REFLECT = 3  # b a | a b c | c b
    MIRROR = 4  # c b | a b c | b a

    def period(self, size: int) -> int:
        """The distance at which a periodic extension of an axis repeats."""
        return {Mode.REFLECT: 2 * size, Mode.MIRROR: max(2 * size - 2, 1)}.get(self, size)


class Window(NamedTuple):
    """A box of taps, with a size for each axis of the image."""

    shape: Shape
    before: Shape  # the number of taps before the one that lies on the result's element
    mode: Mode


class Axis(NamedTuple):
    size: int
    taps: int
    before: int


def merged_axes(shape: Shape, window: Window) -> list[Axis]:
    """The axes of a contiguous image, at least one. Neighbours with one tap each are merged."""
    axes: list[Axis] = []
    for axis in map(Axis, shape, window.shape, window.before):
        if axes and axis.taps == axes[-1].taps == 1:
            axes[-1] = Axis(axes[-1].size * axis.size, 1, 0)
        else:
            axes.append(axis)
    return axes or [Axis(1, 1, 0)]


def boundary_values(axes: Sequence[Axis], mode: Mode) -> dict[str, Value]:
    """The constants of boundary.glsl, and `before`."""
    return {
        "shape": tuple(Divisor(axis.size) for axis in axes),
        "periods": tuple(
            Divisor(mode.period(axis.size) if axis.taps > 1 else axis.size) for axis in axes
        ),
        "before": tuple(axis.before for axis in axes),
        "mode": int(mode),
    }
