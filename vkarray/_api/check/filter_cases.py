"""Cases for the filters of `vkarray.scipy.ndimage`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import vkarray as vk
from vkarray._api.check.case import Array, Case, Cases, Data, Family


def filters(data: Data) -> Cases:
    ndimage = vk.scipy.ndimage
    # Rows that are read four elements at a time, and rows that are not.
    for x in (data.whole(37, 72), data.whole(37, 71)):
        yield Case(
            "correlate",
            lambda _, x, weights: ndimage.correlate(x, weights),
            [x, data.whole(3, 7)],
            lambda x, weights: (_windows(x, 3, 7) @ weights.ravel()).astype(x.dtype),
        )
    # Quarters are summed exactly, and then truncated in an integer result.
    yield Case(
        "correlate1d",
        lambda _, x: ndimage.correlate1d(x, [0.25, 0.5, 0.25], axis=0),
        [data.whole(37, 71)],
        lambda x: (_windows(x, 3, 1) @ [0.25, 0.5, 0.25]).astype(x.dtype),
    )
    yield Case(
        "maximum_filter",
        lambda _, x: ndimage.maximum_filter1d(x, 9, axis=0),
        [data.normal(37, 71)],
        lambda x: _windows(x, 9, 1).max(axis=-1),
        ulps=0,
    )
    for size in (3, 11, 29):  # a sorting network, a bisection and a radix selection
        yield _median(data.normal(13, 21), size)


def _median(x: Array, size: int) -> Case:
    return Case(
        f"{size}x{size} median_filter",
        lambda _, x: vk.scipy.ndimage.median_filter(x, size),
        [x],
        lambda x: np.sort(_windows(x, size, size))[..., size * size // 2],
        ulps=0,
    )


def _windows(x: Array, *shape: int) -> Array:
    """The flattened window of odd `shape` around each element, in the mode "reflect"."""
    padded = np.pad(x, [(size // 2, size // 2) for size in shape], "symmetric")
    return sliding_window_view(padded, shape).reshape(*x.shape, -1)


FAMILIES = [Family(filters, ("float32", "float64", "int16"))]
