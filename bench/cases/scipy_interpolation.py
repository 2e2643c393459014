"""Spline interpolation against `cupyx.scipy.ndimage`. Cubic cases include the prefilter."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness import Case, normal
from bench.libraries import Library


def _rotation(rank: int, side: int) -> Any:
    """Half a radian about the centre in the plane of each two adjacent axes, with its offset."""
    matrix, cos, sin = np.eye(rank), math.cos(0.5), math.sin(0.5)
    for axis in range(rank - 1):
        matrix[:, axis : axis + 2] @= np.array([[cos, sin], [-sin, cos]])
    return np.c_[matrix, (1 - matrix.sum(axis=1)) * side / 2]


def _case(function: str, order: int, shape: tuple[int, ...], argument: Any) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        call = getattr(library.scipy("ndimage"), function)
        x = library.upload(normal(*shape))
        # CuPy wants its matrix on the device, and the others on the host.
        uploads = library.name == "cupy" and isinstance(argument, np.ndarray)
        given = library.upload(argument) if uploads else argument
        return lambda: call(x, given, order=order, mode="mirror")

    name = f"{function} order {order} {'x'.join(map(str, shape))}"
    # CuPy's coordinates are float32, which costs it a thousandth of a pixel.
    return Case(name, prepare, 0.6, ("cupy",), moved_bytes=8 * math.prod(shape), tolerance=1e-3)


def cases(small: bool) -> Iterator[Case]:
    side, edge = (128, 24) if small else (4096, 256)
    yield _case("affine_transform", 3, (side,) * 2, _rotation(2, side))
    yield _case("affine_transform", 3, (edge,) * 3, _rotation(3, edge))
    yield _case("affine_transform", 3, (side // 16,) * 2, _rotation(2, side // 16))
    yield _case("affine_transform", 1, (side,) * 2, _rotation(2, side))
    yield _case("zoom", 1, (side,) * 2, 1.5)
