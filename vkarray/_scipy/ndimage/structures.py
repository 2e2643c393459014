"""Structuring elements. They are small and steer the kernels, so they live on the host."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._core import dtypes, shapes
from vkarray._runtime.device import Device
from vkarray._scipy.parameters import on_host
from vkarray._storage.kinds import Storage
from vkarray._tensor import host
from vkarray._tensor.tensor import VkTensor

__all__ = ["generate_binary_structure"]

# Images of lower rank are treated as having this one, so that they share a shader.
MIN_RANK = 3
# Labels and flat indices are int32.
MAX_PIXELS = 2**31 - 64


def generate_binary_structure(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """The neighbours that differ from the centre along at most `connectivity` axes.

    The result has size 3 along each axis. It is a NumPy array, as structures are read on the host.

    >>> print(vk.scipy.ndimage.generate_binary_structure(2, 1).astype(int))
    [[0 1 0]
     [1 1 1]
     [0 1 0]]
    """
    rank = max(shapes.as_int("generate_binary_structure", "rank", rank), 0)
    moved_axes = (np.indices((3,) * rank) != 1).sum(axis=0)
    return np.asarray(moved_axes <= max(connectivity, 1))


def as_structure(structure: TensorLike | None, rank: int) -> NDArray[np.bool_]:
    """The argument `structure` on the host. The default connects pixels that share a face."""
    if structure is None:
        return _cross(rank)
    return on_host(structure).astype(bool, copy=False)


@functools.cache
def _cross(rank: int) -> NDArray[np.bool_]:
    return generate_binary_structure(rank, 1)


def as_binary_image(op: str, image: TensorLike, device: Device | None = None) -> VkTensor:
    """An image of which only zero and nonzero matter. Host data is uploaded as bool."""
    if not isinstance(image, VkTensor | list | tuple) and np.asarray(image).dtype.kind in "iuf":
        image = np.asarray(image) != 0
    x = as_tensor(op, image, device)
    dtypes.require_kind(op, "input", x.dtype, "biuf")
    return x


def check_pixel_count(op: str, x: VkTensor) -> None:
    if x.size > MAX_PIXELS:
        raise ValueError(f"{op}: input has shape {x.shape}; the limit is {MAX_PIXELS} elements")


class PackedStructure(NamedTuple):
    """A structuring element in the forms that kernels/morphology takes."""

    runs: NDArray[np.int32]
    size: int
    has_center: bool
    is_symmetric: bool
    # For connected components: whether it has the left neighbour, and the other earlier ones.
    joined: bool
    earlier_runs: NDArray[np.int32]

    @staticmethod
    def of(structure: NDArray[np.bool_], center: tuple[int, ...]) -> PackedStructure:
        return _pack_structure(structure.tobytes(), structure.shape, center)


@functools.lru_cache(32)
def _pack_structure(data: bytes, shape: shapes.Shape, center: tuple[int, ...]) -> PackedStructure:
    offsets = np.argwhere(np.frombuffer(data, bool).reshape(shape)) - np.array(center, int)
    offsets = np.pad(offsets, [(0, 0), (max(MIN_RANK - len(shape), 0), 0)])
    # They are sorted, so the first half of a symmetric set comes before the centre.
    earlier = offsets[: len(offsets) // 2]
    is_left = ~earlier[:, :-1].any(axis=1) & (earlier[:, -1] == -1)
    return PackedStructure(
        runs=_runs(offsets),
        size=len(offsets),
        has_center=not offsets.any(axis=1).all(),
        is_symmetric=np.array_equal(offsets, -offsets[::-1]),
        joined=bool(is_left.any()),
        earlier_runs=_runs(earlier[~is_left]),
    )


def _runs(offsets: NDArray[Any]) -> NDArray[np.int32]:
    """Sorted offsets as a table of horizontal runs: each one's first offset, then its length."""
    steps = np.diff(offsets, axis=0, prepend=offsets[:1])
    starts_run = steps[:, :-1].any(axis=1) | (steps[:, -1] != 1)
    starts_run[::32] = True  # a run must fit in a word
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=len(offsets))
    return np.column_stack([offsets[starts], lengths]).astype(np.int32)


def upload_runs(op: str, runs: NDArray[np.int32], device: Device) -> VkTensor:
    return host.upload(VkTensor, op, runs, device, Storage.BUFFER)
