"""The arguments that the filters share: `mode`, `cval`, `origin`, footprints and weights."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_viewable_buffer
from vkarray._core import dtypes, shapes
from vkarray._core.callers import user_stacklevel
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._kernels.filters.geometry import Mode, Window
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.ndimage.arguments import per_axis
from vkarray._scipy.parameters import as_float, on_host
from vkarray._storage.kinds import Storage
from vkarray._tensor import host
from vkarray._tensor.tensor import VkTensor

# One value, or one for each filtered axis.
Ints: TypeAlias = int | Sequence[int]
Floats: TypeAlias = float | Sequence[float]
Modes: TypeAlias = str | Sequence[str]
# Weights that are given on the host stay there until the dtype to compute in is known.
Weights: TypeAlias = VkTensor | NDArray[Any]

_MODES = {mode.name.lower(): mode for mode in Mode} | {
    "grid-constant": Mode.CONSTANT,
    "grid-mirror": Mode.REFLECT,
    "grid-wrap": Mode.WRAP,
}


def as_mode(op: str, mode: object) -> Mode:
    if isinstance(mode, str) and mode in _MODES:
        return _MODES[mode]
    if not isinstance(mode, str) and np.iterable(mode):
        raise RuntimeError(f"{op}: A sequence of modes is not supported by this window: {mode}")
    raise RuntimeError(
        f"{op}: boundary mode not supported: {mode!r} is none of {', '.join(_MODES)}"
    )


def as_real_image(op: str, input: TensorLike) -> VkTensor:
    x = as_tensor(op, input)
    if x.dtype.kind == "c":
        raise TypeError(f"{op}: Complex type not supported, and the input is {x.dtype}")
    return x


def as_cval(op: str, cval: Any, x: VkTensor, window: Window) -> Any:
    """`cval` as a Python number, or 0 if the mode does not use it."""
    number = cval if type(cval) in (int, float) else on_host(cval).item()
    if not isinstance(number, (int, float, complex) if x.dtype.kind == "c" else (int, float)):
        raise TypeError(
            f"{op}: cval must be a number of the input's kind ({x.dtype}), not {cval!r}"
        )
    return number if window.mode is Mode.CONSTANT else 0


def as_weights(op: str, name: str, weights: Any) -> Weights:
    if isinstance(weights, VkTensor) or host.first_tensor(weights) is not None:
        return as_tensor(op, weights)
    array = np.asarray(weights)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{op}: {name} must be numbers, but has dtype {array.dtype}")
    return array


def as_footprint(op: str, footprint: TensorLike, size: Ints | None) -> NDArray[np.bool_]:
    """`footprint` on the host, where its values choose the algorithm. It overrides `size`."""
    if size is not None:
        message = f"ignoring size because footprint is set, in {op}"
        warnings.warn(message, stacklevel=user_stacklevel())
    return on_host(footprint).astype(bool, copy=False)


def on_device(op: str, weights: Weights, x: VkTensor, dtype: DType) -> VkTensor:
    """`weights` on the device of `x`. Only those from the host are converted to `dtype`."""
    if isinstance(weights, VkTensor):
        return weights
    with np.errstate(all="ignore"):
        # A negative float wraps around to an unsigned dtype only by way of a signed one.
        weights = (weights.astype(np.int64) if dtype.kind == "u" else weights).astype(dtype)
    return host.upload(VkTensor, op, weights, x.device, Storage.BUFFER)


def scalar(value: Any, dtype: DType) -> Any:
    """`value` as a NumPy scalar. As in C, it is truncated or wraps around to fit an integer."""
    if not value:
        return dtype.type(value)
    if dtype.kind not in "fc":
        whole = int(value) % (1 << 64) if np.isfinite(float(value)) else 0
        return np.uint64(whole).astype(dtype)
    with np.errstate(over="ignore"):
        return dtype.type(value)


def float_dtype(x: VkTensor, result: DType) -> DType:
    """The dtype to compute in: of 32 bits if that holds the input and suits the result, else 64."""
    real_input, real_result = dtypes.real_part(x.dtype), dtypes.real_part(result)
    fits_input = real_input.itemsize <= (4 if real_input.kind == "f" else 2)
    is_narrow = fits_input and real_result.kind == "f" and real_result.itemsize <= 4
    if x.dtype.kind == "c":
        return narrow_dtype(x.device, dtypes.COMPLEX64 if is_narrow else dtypes.COMPLEX128)
    return narrow_dtype(x.device, dtypes.FLOAT32 if is_narrow else dtypes.FLOAT64)


def pass_dtype(result: DType) -> DType:
    """The dtype between a filter's passes. SciPy's booleans hold any byte, so terms can cancel."""
    return dtypes.UINT8 if result == dtypes.BOOL else result


def are_whole(weights: Weights) -> bool:
    """Whether `weights` are known to be integers, without a read from the device."""
    if weights.dtype.kind != "f":
        return True
    if isinstance(weights, VkTensor):
        return False
    return bool((np.rint(weights) == weights).all() and float(abs(weights).max()) < 1 << 31)


def reversed_taps(weights: Weights) -> Weights:
    """`weights`, reversed along every axis."""
    viewable = as_viewable_buffer(weights) if isinstance(weights, VkTensor) else weights
    return viewable[(slice(None, None, -1),) * weights.ndim + (...,)]


def flipped_origin(origin: int, taps: int) -> int:
    """The origin of a window that is reversed, so that the same tap lies on the element."""
    return -origin - (taps % 2 == 0)


def _taps_before(op: str, taps: int, origin: int) -> int:
    if not 0 <= (before := taps // 2 + shapes.as_int(op, "origin", origin)) < taps:
        raise ValueError(f"{op}: invalid origin: it puts the centre at tap {before} of {taps}")
    return before


def line_window(op: str, rank: int, axis: int, size: int, origin: int, mode: str) -> Window:
    """A window of `size` taps along one axis."""
    axis, size = shapes.as_axis(op, axis, rank), shapes.as_int(op, "size", size)
    if size < 1:
        raise RuntimeError(f"{op}: incorrect filter size: {size} is less than 1")
    shape, before = [1] * rank, [0] * rank
    shape[axis], before[axis] = size, _taps_before(op, size, origin)
    return Window(tuple(shape), tuple(before), as_mode(op, mode))


def line_windows(
    op: str, rank: int, axes: Sequence[int], size: Ints, origin: Ints, mode: Modes
) -> list[Window]:
    """The passes of a box filter: a window for each of `axes` whose size is above 1."""
    sizes = per_axis(op, "size", size, len(axes))
    origins = per_axis(op, "origin", origin, len(axes))
    modes = per_axis(op, "mode", mode, len(axes))
    return [
        line_window(op, rank, axis, int(taps), shift, name)
        for axis, taps, shift, name in zip(axes, sizes, origins, modes, strict=True)
        if as_float(op, "size", taps) > 1
    ]


def spread_window(
    op: str, name: str, shape: Shape, rank: int, axes: Sequence[int], origin: Ints
) -> tuple[Shape, list[int]]:
    """A window's shape and origins, with an item for each axis of the image.

    As in SciPy, the window's axes are `axes` in increasing order. The origins follow the order
    given, unless that names every axis.
    """
    if len(shape) != len(axes) or 0 in shape:
        raise RuntimeError(
            f"{op}: {name}.ndim ({len(shape)}) must match len(axes) ({len(axes)}), and no axis "
            f"may be empty; its shape is {shape}"
        )
    origins = per_axis(op, "origin", origin, len(axes))
    if len(axes) == rank:
        return shape, origins
    sizes, shifts = (
        dict(zip(sorted(axes), shape, strict=True)),
        dict(zip(axes, origins, strict=True)),
    )
    return tuple(sizes.get(a, 1) for a in range(rank)), [shifts.get(a, 0) for a in range(rank)]


def box_window(op: str, shape: Shape, origins: Sequence[int], mode: Modes) -> Window:
    """The window for the results of `spread_window`."""
    before = [_taps_before(op, taps, origin) for taps, origin in zip(shape, origins, strict=True)]
    return Window(shape, tuple(before), as_mode(op, mode))
