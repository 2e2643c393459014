"""The spline prefilter, and the arguments that it shares with interpolation."""

from __future__ import annotations

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor, first_device
from vkarray._api.operands import cast_to
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._kernels.interpolation import prefilter
from vkarray._kernels.interpolation.boundaries import MODES
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.ndimage.arguments import Output, output_dtype, store_output
from vkarray._tensor.tensor import VkTensor

__all__ = ["spline_filter", "spline_filter1d"]


def spline_order(op: str, order: int, lowest: int = 0) -> int:
    order = shapes.as_int(op, "order", order)
    if not lowest <= order <= 5:
        raise RuntimeError(f"{op}: the spline order must be from {lowest} to 5, not {order}")
    return order


def spline_mode(op: str, mode: str) -> str:
    """One of `MODES`. "grid-mirror" is another name for "reflect"."""
    names = (*MODES, "grid-mirror")
    if not isinstance(mode, str) or mode not in names:
        raise RuntimeError(f"{op}: mode must be one of {', '.join(names)}, not {mode!r}")
    return "reflect" if mode == "grid-mirror" else mode


def work_dtype(x: VkTensor, result: DType, order: int) -> DType:
    """The dtype to compute in.

    Integer results take float64, since in float32 some would round to the other neighbour. Order 0
    only copies, and float32 holds every integer of 16 bits.
    """
    is_wide = any(each in (dtypes.FLOAT64, dtypes.COMPLEX128) for each in (x.dtype, result))
    is_wide |= result.kind in "biu" and (order > 0 or result.itemsize > 2)
    if x.dtype.kind == "c":
        return dtypes.COMPLEX128 if is_wide else dtypes.COMPLEX64
    return narrow_dtype(x.device, dtypes.FLOAT64) if is_wide else dtypes.FLOAT32


def _filtered(
    op: str, x: VkTensor, order: int, axes: tuple[int, ...], output: Output, mode: str
) -> VkTensor:
    # The default must work on a device without float64, where `float` means float32.
    requested = float if output is np.float64 else output
    dtype = output_dtype(op, requested, x, is_complex=x.dtype.kind == "c")
    mode = spline_mode(op, mode)
    if order < 2 or not axes:
        return store_output(op, x.astype(dtype), output)
    work = work_dtype(x, dtype, order)
    # SciPy truncates an integer result after each axis.
    for some in [axes] if dtype.kind in "fc" else [(axis,) for axis in axes]:
        x = prefilter.spline_filter(x, dtype=work, axes=some, order=order, mode=mode)
        x = cast_to(x, dtype)
    return store_output(op, x, output)


def spline_filter1d(
    input: TensorLike,
    order: int = 3,
    axis: int = -1,
    output: Output = np.float64,
    mode: str = "mirror",
) -> VkTensor:
    """The coefficients of the B-splines that pass through the samples along `axis`.

    Orders 0 and 1 give a copy. The result is float64 unless `output` says otherwise, or the device
    lacks it. A NaN or an infinity spoils the few dozen results around it, and not its whole line.

    >>> vk.scipy.ndimage.spline_filter1d(vk.asarray([0, 1, 0]), output="float32").round(3).tolist()
    [-1.0, 2.0, -1.0]
    """
    op = "spline_filter1d"
    order, x = spline_order(op, order), as_tensor(op, input, first_device(output))
    axes = (shapes.as_axis(op, axis, x.ndim),) if order > 1 else ()
    return _filtered(op, x, order, axes, output, mode)


def spline_filter(
    input: TensorLike, order: int = 3, output: Output = np.float64, mode: str = "mirror"
) -> VkTensor:
    """`spline_filter1d` along every axis, for an `order` from 2 to 5.

    To interpolate one image many times, filter it once and pass `prefilter=False`.
    """
    op = "spline_filter"
    order, x = spline_order(op, order, lowest=2), as_tensor(op, input, first_device(output))
    return _filtered(op, x, order, tuple(range(x.ndim)), output, mode)
