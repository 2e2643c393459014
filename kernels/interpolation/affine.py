"""Affine maps from a result's indices to coordinates, and the tables that shaders read them from.

A table has a row for each coordinate: the matrix's row, the shift, the offset, and the origin,
which is the coordinate at index 0. Its entries are floats, or fixed-point numbers of four uint32
words. Those are as exact as float64, which many devices lack and most compute slowly.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape

_FRACTION_BITS = 96
_MAX_FIXED = 2.0**30
# With entries that are multiples of this, no step rounds in either format.
_EXACT_STEP = 2.0**-10


class AffineMap(NamedTuple):
    """`offsets + matrix @ (index + shifts)`, where only a diagonal matrix has shifts.

    Either of the two vectors could absorb the other, but the coordinates would round differently.
    """

    matrix: Sequence[Sequence[float]]
    shifts: Sequence[float]
    offsets: Sequence[float]

    @property
    def is_diagonal(self) -> bool:
        return all(
            len(row) == len(self.matrix) and not any(row[:axis]) and not any(row[axis + 1 :])
            for axis, row in enumerate(self.matrix)
        )

    def float_table(self, dtype: DType) -> NDArray[Any]:
        rows = [[*row, shift, offset, 0] for row, shift, offset in zip(*self, strict=True)]
        with np.errstate(over="ignore"):
            return np.array(rows, dtype)

    def fixed_table(self, shape: Shape) -> NDArray[np.uint32] | None:
        """For a result of `shape`, or `None` if its coordinates are too large or not finite."""
        rows = [(*row, shift, offset) for row, shift, offset in zip(*self, strict=True)]
        return _fixed_table(tuple(rows), shape)


@functools.lru_cache(maxsize=64)
def _fixed_table(rows: tuple[tuple[float, ...], ...], shape: Shape) -> NDArray[np.uint32] | None:
    """The origin's lowest word is the margin: how far an estimate may be from float64's result.

    It is in units of 2^-32. Each term of a shader's estimate, and each step to another row, may
    lose a unit or two. Each step in float64 may lose 2^-53 of the largest sum.
    """
    numbers = []
    for axis, (*scales, shift, offset) in enumerate(rows):
        reach = abs(offset) + abs(shift)
        for scale, size in zip(scales, shape, strict=True):
            reach += abs(scale) * (size + abs(shift))
        if not reach < _MAX_FIXED or max(shape) > _MAX_FIXED:
            return None
        entries = [*scales, shift, offset, offset + shift * scales[axis] if shift else offset]
        is_exact = not any(entry % _EXACT_STEP for entry in entries)
        margin = 0 if is_exact else (len(shape) + 2) * (16 + int(reach * 2.0**-19))
        numbers += [int(entry * 2.0**_FRACTION_BITS) for entry in entries]
        numbers[-1] = numbers[-1] >> 32 << 32 | margin
    packed = b"".join([number.to_bytes(16, "little", signed=True) for number in numbers])
    return np.frombuffer(packed, "<u4")
