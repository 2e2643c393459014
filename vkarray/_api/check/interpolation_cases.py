"""Cases for the spline interpolation of `vk.scipy.ndimage`, with NumPy references."""

from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.check.case import Array, Case, Cases, Data, Family

# Sums of these entries come within rounding of half-way points, where order 0 must choose.
_MATRIX, _OFFSET = [[0.1, 0.7], [-0.3, 0.9]], [0.2, 30.6]


def _cubic_coefficients(x: Array) -> Any:
    """Of the periodic spline: a division by the spectrum of the taps 1/6, 4/6, 1/6."""
    rows, columns = ((2 + np.cos(2 * np.pi * np.fft.fftfreq(size))) / 3 for size in x.shape)
    return np.fft.ifft2(np.fft.fft2(x) / np.outer(rows, columns)).real


def _nearest(x: Array) -> Any:
    i, j = np.indices(x.shape)
    coordinates = [start + i * a + j * b for (a, b), start in zip(_MATRIX, _OFFSET, strict=True)]
    indices = np.floor(np.add(coordinates, 0.5)).astype(int)
    return x.flat[np.ravel_multi_index(tuple(indices), x.shape, "clip")]


def splines(data: Data) -> Cases:
    ndimage, image = vk.scipy.ndimage, data.normal(67, 131)
    yield Case(
        "spline_filter",
        lambda _, x: ndimage.spline_filter(x, output=x.dtype, mode="grid-wrap"),
        [image],
        _cubic_coefficients,
        noise=32,
    )
    yield Case("rotate", lambda _, x: ndimage.rotate(x, 90), [image], np.rot90, noise=32)
    yield Case(
        "affine_transform",
        lambda _, x: ndimage.affine_transform(x, _MATRIX, _OFFSET, order=0, mode="nearest"),
        [image],
        _nearest,
        ulps=0,
    )
    yield Case(
        "map_coordinates",
        lambda _, x, at: ndimage.map_coordinates(x, at, order=1, mode="nearest"),
        [data.normal(50), data.normal(1, 3000, scale=30)],
        lambda x, at: np.interp(at[0], np.arange(len(x)), x),
        noise=8,
    )


FAMILIES = [Family(splines, ("float32", "float64"))]
