"""What every interpolating function does, once it knows its coordinates."""

from __future__ import annotations

from typing import Any

from vkarray._api.arguments import TensorLike, as_tensor, first_device
from vkarray._api.operands import cast_to
from vkarray._core import dtypes
from vkarray._core.shapes import Shape
from vkarray._kernels.interpolation.affine import AffineMap
from vkarray._kernels.interpolation.resample import resample
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.ndimage.arguments import Output, output_dtype, store_output
from vkarray._scipy.ndimage.splines import spline_mode, spline_order, work_dtype
from vkarray._scipy.parameters import as_float
from vkarray._storage.kinds import Storage
from vkarray._tensor import host
from vkarray._tensor.tensor import VkTensor

# One thread sums all the taps of a result, and must finish before a driver's watchdog fires.
_MAX_TAPS = 1 << 16


def as_image(op: str, input: TensorLike, *others: Any) -> VkTensor:
    """`input` as a tensor with at least one axis, on the device of any tensor among `others`."""
    x = as_tensor(op, input, first_device(*others))
    if not x.ndim:
        raise RuntimeError(f"{op}: input must have at least one axis, but it is 0-d")
    return x


def interpolate(
    op: str,
    x: VkTensor,
    coordinates: VkTensor | AffineMap,
    shape: Shape,
    output: Output,
    order: int,
    mode: str,
    cval: complex,
    prefilter: bool,
    axes: tuple[int, ...] | None = None,
) -> VkTensor:
    """The spline through `x` at `coordinates`, which are along `axes`, by default all.

    The result has `shape`, and shares any other axes with `x`.
    """
    order, mode, is_complex = spline_order(op, order), spline_mode(op, mode), x.dtype.kind == "c"
    dtype = output_dtype(op, output, x, shape, is_complex=is_complex)
    work, axes = work_dtype(x, dtype, order), axes or tuple(range(x.ndim))
    if isinstance(cval, str) or (isinstance(cval, complex) and not is_complex):
        raise TypeError(f"{op}: cval must be a number that suits {x.dtype} input, not {cval!r}")
    cval = complex(cval) if is_complex else as_float(op, "cval", cval)
    if not shape:
        raise RuntimeError(f"{op}: the result must have at least one axis, but it would be 0-d")
    if (order + 1) ** len(axes) > _MAX_TAPS:
        raise ValueError(
            f"{op}: order {order} along {len(axes)} axes takes {(order + 1) ** len(axes)} samples "
            f"for each result; the limit is {_MAX_TAPS}"
        )
    if not x.size and all(shape):
        if not mode.endswith("constant"):
            raise ValueError(f"{op}: mode {mode!r} cannot extend an empty input (shape {x.shape})")
        # One sample of `cval` gives the same result.
        x = host.upload(VkTensor, op, cval, x.device, Storage.BUFFER, work)
        x, axes, order = x.reshape((1,) * len(axes)), tuple(range(len(axes))), 0

    if isinstance(coordinates, AffineMap):
        wants_float64 = dtypes.real_part(work) == dtypes.FLOAT64
        table = None if wants_float64 else coordinates.fixed_table(shape)
        if table is None:
            table = coordinates.float_table(narrow_dtype(x.device, dtypes.FLOAT64))
        map = host.upload(VkTensor, op, table, x.device, Storage.BUFFER)
    elif coordinates.dtype.kind == "f" or coordinates.dtype == dtypes.INT32:
        map = coordinates
    else:
        map = cast_to(coordinates, dtypes.INT32 if coordinates.itemsize < 4 else dtypes.FLOAT64)
    result = resample(
        x,
        map,
        cval,
        shape=shape,
        dtype=work if dtype.kind == "c" and not is_complex else dtype,
        work_dtype=work,
        axes=axes,
        is_affine=isinstance(coordinates, AffineMap),
        is_diagonal=isinstance(coordinates, AffineMap) and coordinates.is_diagonal,
        order=order,
        mode=mode,
        needs_prefilter=bool(prefilter) and order > 1,
    )
    return store_output(op, result if result.dtype == dtype else result.astype(dtype), output)
