"""Spline interpolation at given coordinates, and under affine maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike, as_tensor, first_device
from vkarray._core import shapes
from vkarray._core.shapes import ShapeLike
from vkarray._kernels.interpolation.affine import AffineMap
from vkarray._scipy.ndimage.arguments import Output, output_dtype, per_axis, store_output
from vkarray._scipy.ndimage.resampling import as_image, interpolate
from vkarray._scipy.ndimage.splines import spline_mode, spline_order
from vkarray._scipy.parameters import as_finite, as_float, on_host, warn
from vkarray._tensor.tensor import VkTensor

__all__ = ["affine_transform", "map_coordinates", "rotate", "shift", "zoom"]


def map_coordinates(
    input: TensorLike,
    coordinates: TensorLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> VkTensor:
    """The spline of `order`, 0 to 5, through `input`, at the points `coordinates[:, ...]`.

    | `mode` | Beyond the edges, a b c continues as |
    |---|---|
    | "constant" | `cval`, from just past the last sample |
    | "grid-constant" | samples of `cval`, which are interpolated too |
    | "nearest" | c c c |
    | "mirror" | b a b |
    | "reflect", "grid-mirror" | c b a |
    | "wrap" | b c b, as if a lay on c |
    | "grid-wrap" | a b c |

    The result has the input's dtype, unless `output` is another or an array. Integers are rounded
    and saturate. With `prefilter=False`, `input` holds the spline's coefficients. A coordinate that
    is not finite gives `cval`, except that in "nearest" an infinite one gives the edge, and that in
    "nearest" and "grid-constant" NaN gives NaN above order 0.

    >>> image = vk.asarray([[0, 2], [4, 6]], "float32")
    >>> vk.scipy.ndimage.map_coordinates(image, [[0.5, 1, 2], [0.5, 1, 0]], order=1).tolist()
    [3.0, 6.0, 0.0]
    """
    op = "map_coordinates"
    x = as_image(op, input, coordinates, output)
    points = as_tensor(op, coordinates, x.device)
    if points.dtype.kind == "c":
        raise TypeError(f"{op}: coordinates must be real, not {points.dtype}")
    if points.shape[:1] != (x.ndim,):
        raise RuntimeError(
            f"{op}: coordinates (shape {points.shape}) must have a row for each axis of input "
            f"(shape {x.shape})"
        )
    return interpolate(op, x, points, points.shape[1:], output, order, mode, cval, prefilter)


def _floats(op: str, name: str, value: Any, count: int) -> list[float]:
    items = per_axis(op, name, value, count)
    if any(type(item) is not float and np.iterable(item) for item in items):
        raise RuntimeError(f"{op}: {name} must have one number for each axis, not {value}")
    return [as_float(op, name, item) for item in items]


def _diagonal(scales: list[float], shifts: list[float], offsets: list[float]) -> AffineMap:
    matrix = [[0.0] * len(scales) for _ in scales]
    for axis, scale in enumerate(scales):
        matrix[axis][axis] = scale
    return AffineMap(matrix, shifts, offsets)


def _affine_map(op: str, matrix: NDArray[Any], offset: Any, rank: int, out_rank: int) -> AffineMap:
    if matrix.shape in ((rank, rank + 1), (rank + 1, rank + 1)):
        if len(matrix) > rank and matrix[rank].tolist() != [0] * rank + [1]:
            raise ValueError(
                f"{op}: the last row of a homogeneous matrix must be {[0] * rank + [1]}, "
                f"not {matrix[rank].tolist()}"
            )
        matrix, offset = matrix[:rank, :rank], matrix[:rank, rank].tolist()
    offsets = _floats(op, "offset", offset, rank)
    if matrix.shape == (rank, out_rank):
        return AffineMap(matrix.tolist(), [0.0] * rank, offsets)
    if matrix.shape != (rank,) or rank != out_rank:
        raise RuntimeError(
            f"{op}: a matrix of shape {matrix.shape} does not map the result's {out_rank} axes to "
            f"the input's {rank}"
        )
    # SciPy shifts first and then scales, which rounds in its own way. A scale of 0 cannot do that.
    pairs = list(zip(matrix.tolist(), offsets, strict=True))
    shifts = [offset / scale if scale else 0.0 for scale, offset in pairs]
    return _diagonal(matrix.tolist(), shifts, [0.0 if scale else offset for scale, offset in pairs])


def affine_transform(
    input: TensorLike,
    matrix: TensorLike,
    offset: TensorLike = 0.0,
    output_shape: ShapeLike | None = None,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> VkTensor:
    """The result at `index` is `input` interpolated at `matrix @ index + offset`.

    A 1-D `matrix` is a diagonal. One with a column more than `input` has axes holds the offset
    there, and may end with the row of a homogeneous matrix. The host reads a `matrix` or `offset`
    that is a tensor. `map_coordinates` describes the other arguments.

    >>> image = vk.asarray([[1, 2], [3, 4]], "uint8")
    >>> vk.scipy.ndimage.affine_transform(image, [[0, 1], [1, 0]]).tolist()
    [[1, 3], [2, 4]]
    """
    op = "affine_transform"
    x = as_image(op, input, output, matrix)
    if output_shape is None:
        output_shape = output.shape if isinstance(output, VkTensor | np.ndarray) else x.shape
    shape = shapes.as_shape(op, output_shape)
    entries = np.asarray(on_host(matrix), np.float64)
    mapping = _affine_map(op, entries, offset, x.ndim, len(shape))
    return interpolate(op, x, mapping, shape, output, order, mode, cval, prefilter)


def shift(
    input: TensorLike,
    shift: TensorLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> VkTensor:
    """`input` moved toward higher indices by `shift`: one distance, or one for each axis.

    `map_coordinates` describes the other arguments.

    >>> vk.scipy.ndimage.shift(vk.asarray([2, 4, 8], "float32"), 0.5, order=1).tolist()
    [0.0, 3.0, 6.0]
    """
    op = "shift"
    x = as_image(op, input, output)
    shifts = [-distance for distance in _floats(op, "shift", shift, x.ndim)]
    mapping = _diagonal([1.0] * x.ndim, shifts, [0.0] * x.ndim)
    return interpolate(op, x, mapping, x.shape, output, order, mode, cval, prefilter)


def zoom(
    input: TensorLike,
    zoom: TensorLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> VkTensor:
    """`input` resized by the factor `zoom`, or by one for each axis. Sizes are rounded to even.

    The first and last samples keep their places, or with `grid_mode` the pixels' outer edges do.
    `map_coordinates` describes the other arguments.

    >>> vk.scipy.ndimage.zoom(vk.asarray([0, 3], "float32"), 2, order=1).round(3).tolist()
    [0.0, 1.0, 2.0, 3.0]
    """
    op = "zoom"
    x = as_image(op, input, output)
    factors = per_axis(op, "zoom", zoom, x.ndim)
    for factor in factors:  # which keep their types, since a float32 product rounds differently
        as_finite(op, "zoom", factor)
    sizes = [round(size * factor) for size, factor in zip(x.shape, factors, strict=True)]
    shape = shapes.as_shape(op, tuple(sizes))
    if prefilter and all(factor == 1 for factor in factors):
        spline_order(op, order)
        spline_mode(op, mode)
        dtype = output_dtype(op, output, x, is_complex=x.dtype.kind == "c")
        return store_output(op, x.astype(dtype), output)
    if grid_mode and mode in ("constant", "wrap"):
        warn(op, f"It is recommended to use mode = grid-{mode} with grid_mode=True")
    ends, half = (0, 0.5) if grid_mode else (1, 0.0)
    scales = [
        (old - ends) / (new - ends) if new != ends else 1.0
        for old, new in zip(x.shape, shape, strict=True)
    ]
    mapping = _diagonal(scales, [half] * x.ndim, [-half] * x.ndim)
    return interpolate(op, x, mapping, shape, output, order, mode, cval, prefilter)


def _cos_and_sin(degrees: float) -> tuple[float, float]:
    """Exact at right angles, since whole quarter turns are taken out first."""
    turn = abs(degrees) % 360
    quarters = math.floor(turn / 90 + 0.5)
    rest = math.radians(turn - 90 * quarters)
    cos, sin = math.cos(rest), math.sin(rest)
    for _ in range(quarters):
        cos, sin = -sin, cos
    return cos, -sin if degrees < 0 else sin


def _rotation_plane(op: str, axes: Sequence[int], rank: int) -> tuple[int, ...]:
    given = on_host(axes).ravel().tolist()
    plane = {int(axis) % rank for axis in given if axis in range(-rank, rank)}
    if len(given) != 2 or len(plane) != 2:
        raise ValueError(f"{op}: axes must be two of the input's {rank} axes, not {given}")
    return tuple(sorted(plane))


def rotate(
    input: TensorLike,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> VkTensor:
    """`input` turned about its centre by `angle` degrees, in each plane of the two `axes`.

    With `reshape`, the result grows to hold all of the input. Right angles lose no edge.
    `map_coordinates` describes the other arguments.

    >>> vk.scipy.ndimage.rotate(vk.asarray([[1, 2], [3, 4]], "uint8"), 90).tolist()
    [[2, 4], [1, 3]]
    """
    op = "rotate"
    x = as_tensor(op, input, first_device(output))
    plane = _rotation_plane(op, axes, x.ndim)
    cos, sin = _cos_and_sin(as_finite(op, "angle", angle))
    height, width = sides = [x.shape[axis] for axis in plane]
    if reshape:
        sides = [
            int(abs(cos) * height + abs(sin) * width + 0.5),
            int(abs(sin) * height + abs(cos) * width + 0.5),
        ]
    # NumPy's product, since it may fuse, and SciPy's offsets come from it.
    centre = np.array([[cos, sin], [-sin, cos]]) @ [(side - 1) / 2 for side in sides]
    offsets = [(height - 1) / 2 - float(centre[0]), (width - 1) / 2 - float(centre[1])]
    shape, matrix = list(x.shape), [[0.0] * x.ndim, [0.0] * x.ndim]
    for axis, side, column in zip(plane, sides, [(cos, -sin), (sin, cos)], strict=True):
        shape[axis] = side
        matrix[0][axis], matrix[1][axis] = column
    mapping = AffineMap(matrix, [0.0, 0.0], offsets)
    return interpolate(op, x, mapping, tuple(shape), output, order, mode, cval, prefilter, plane)
