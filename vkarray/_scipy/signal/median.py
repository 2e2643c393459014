"""Median filters that pad with zeros."""

from __future__ import annotations

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._core import shapes
from vkarray._scipy.ndimage.rank_filters import median_filter
from vkarray._scipy.parameters import on_host, warn
from vkarray._tensor.tensor import VkTensor

__all__ = ["medfilt", "medfilt2d"]


def _window_shape(op: str, x: VkTensor, kernel_size: TensorLike | None) -> shapes.Shape:
    if x.dtype.kind not in "iu" and x.dtype.char not in "fd":
        raise ValueError(f"{op}: takes integers, float32 and float64, not {x.dtype}")
    sizes = on_host(3 if kernel_size is None else kernel_size)
    if sizes.shape not in ((), (x.ndim,)) or (sizes % 2 != 1).any() or (sizes < 1).any():
        raise ValueError(
            f"{op}: kernel_size must be a positive odd size, or one for each axis of shape "
            f"{x.shape}, not {kernel_size}"
        )
    return tuple(map(int, sizes)) if sizes.ndim else (int(sizes),) * x.ndim


def medfilt(volume: TensorLike, kernel_size: TensorLike | None = None) -> VkTensor:
    """The median of the box around each element, with zeros outside. NaN counts as the largest.

    `kernel_size` is one odd size, by default 3, or one for each axis. It warns if that exceeds the
    size of `volume`.

    >>> vk.scipy.signal.medfilt([1, 2, 99, 4, 5]).tolist()
    [1, 2, 4, 5, 4]
    """
    x = vk.atleast_1d(as_tensor("medfilt", volume))
    window = _window_shape("medfilt", x, kernel_size)
    if any(reach > size for reach, size in zip(window, x.shape, strict=True)):
        warn("medfilt", f"kernel_size {window} exceeds the shape {x.shape}, so zeros fill it")
    return median_filter(x, window, mode="constant")


def medfilt2d(input: TensorLike, kernel_size: TensorLike | None = 3) -> VkTensor:
    """`medfilt` of a matrix."""
    x = as_tensor("medfilt2d", input)
    if x.ndim != 2:
        raise ValueError(f"medfilt2d: the input must be a matrix, but has shape {x.shape}")
    return median_filter(x, _window_shape("medfilt2d", x, kernel_size), mode="constant")
