"""Reads and checks what the constructors of sparse matrices are given."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

import vkarray as vk
from vkarray._api.arguments import as_tensor, device_for, resolve_dtype
from vkarray._api.operands import as_viewable_buffer, cast_to, require_vector, with_shape
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._graph import recording
from vkarray._runtime.device import Device
from vkarray._scipy.sparse import structure
from vkarray._scipy.sparse.entries import Entries, Pattern, index_dtype
from vkarray._tensor.tensor import VkTensor


class Contents(NamedTuple):
    """All of a matrix but its class."""

    entries: Entries
    swapped: bool  # whether the entries are those of the transpose, as in CSC
    is_vector: bool  # whether it has one axis. It is then held as one row


def is_scalar(x: Any) -> bool:
    if isinstance(x, VkTensor | np.ndarray):
        return x.ndim == 0 and x.dtype.kind in "biufc"
    return isinstance(x, int | float | complex | np.number | np.bool_)


def is_scipy_sparse(x: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(x))


def viewable(x: Any) -> Any:
    """`x`, or a copy if it is a texture, which a view would move to a Buffer."""
    return as_viewable_buffer(x) if isinstance(x, VkTensor) else x


def as_format(op: str, format: Any) -> str:
    if format not in ("csr", "csc", "coo"):
        raise ValueError(
            f"{op}: the format must be 'csr', 'csc' or 'coo', not {format!r}; "
            "to_scipy() gives a matrix on the host, which has SciPy's other formats"
        )
    return str(format)


def value_dtype(op: str, device: Device, dtype: Any, implied: DType = dtypes.FLOAT64) -> DType:
    result = resolve_dtype(op, device, dtype, implied)
    if result == dtypes.FLOAT16:
        raise ValueError(f"{op}: a sparse matrix cannot hold float16, as in SciPy; use float32")
    return result


def as_values(op: str, values: Any, device: Device, dtype: Any = None) -> VkTensor:
    if dtype is not None and isinstance(values, list | tuple):  # 2**63 + 1 must not become a float
        values = vk.asarray(values, value_dtype(op, device, dtype), device=device)
    x = as_viewable_buffer(as_tensor(op, values, device, dtype).to_device(device))
    return x.astype(value_dtype(op, device, dtype, x.dtype), copy=False)


def as_indices(op: str, name: str, values: Any, device: Device) -> VkTensor:
    """A vector of int32 or int64. A value that is out of range stays so."""
    x = as_viewable_buffer(as_tensor(op, values, device).to_device(device))
    require_vector(op, name, x)
    if x.size and x.dtype.kind not in "iu":
        raise ValueError(f"{op}: {name} must be integers, not {x.dtype}")
    return x if x.dtype == dtypes.INT32 else cast_to(x, dtypes.INT64)


def as_sparse_shape(op: str, shape: Any) -> Shape:
    result = shapes.as_shape(op, shape)
    if len(result) not in (1, 2):
        raise ValueError(f"{op}: the shape must have one or two axes, but it is {result}")
    return result


def as_2d(shape: Shape, swapped: bool = False) -> tuple[int, int]:
    rows, columns = (1, *shape)[-2:]
    return (columns, rows) if swapped else (rows, columns)


def read_contents(op: str, format: str, source: Any, shape: Shape | None, dtype: Any) -> Contents:
    """The contents of anything but a matrix of vkarray's. They may not be in `format` yet."""
    if is_scipy_sparse(source):
        source = source if source.format in ("csr", "csc", "coo") else source.tocoo()
        shape = as_sparse_shape(op, source.shape)
        if source.format == "coo":
            if dtype is not None and np.dtype(dtype).kind != source.dtype.kind:
                dtype = None  # the caller casts, after it has summed the duplicates
            return _coordinates(op, source.data, source.coords, shape, dtype)
        arrays = source.data, source.indices, source.indptr
        return _compressed(op, *arrays, shape, dtype, swapped=source.format == "csc")
    if not isinstance(source, tuple):
        x = as_values(op, source, device_for(source), dtype)
        x_shape = as_sparse_shape(op, x.shape)
        return Contents(structure.from_dense(with_shape(x, as_2d(x_shape))), False, x.ndim == 1)
    if all(map(is_scalar, source)):
        shape, device = as_sparse_shape(op, source), device_for()
        data = vk.zeros(0, value_dtype(op, device, dtype))
        rows, columns = (vk.zeros(0, dtypes.INT32) for _ in range(2))
        return Contents(Entries.at(data, rows, columns, as_2d(shape), True), False, len(shape) == 1)
    if len(source) == 2 and np.iterable(source[1]):
        return _coordinates(op, source[0], source[1], shape, dtype)
    if len(source) == 3 and format != "coo":
        data, indices, indptr = source
        return _compressed(op, data, indices, indptr, shape, dtype, swapped=format == "csc")
    forms = "a shape, (data, (row, col))" + ", (data, indices, indptr)" * (format != "coo")
    error = TypeError if format == "coo" else ValueError
    raise error(f"{op}: this tuple of {len(source)} items is none of: {forms}")


def _extent(op: str, indices: VkTensor) -> int:
    if not indices.size:
        raise ValueError(f"{op}: there are no indices to infer the shape from; pass shape=")
    return max(int(indices.max()) + 1, 0)


def _coordinates(op: str, values: Any, coords: Any, shape: Shape | None, dtype: Any) -> Contents:
    device = device_for(values, coords, *(coords if isinstance(coords, list | tuple) else ()))
    data = as_values(op, values, device, dtype)
    if len(coords) not in ((1, 2) if shape is None else (len(shape),)):
        raise ValueError(f"{op}: {len(coords)} arrays of coordinates do not fit shape {shape}")
    axes = [as_indices(op, "the coordinates", each, device) for each in viewable(coords)]
    shape = shape or tuple(_extent(op, each) for each in axes)
    rows = axes[0] if len(axes) == 2 else vk.zeros_like(axes[0])
    pattern = Pattern(as_2d(shape), rows, axes[-1], compressed=False)
    return Contents(_validated(op, data, pattern), False, len(shape) == 1)


def _compressed(
    op: str, values: Any, minor: Any, major: Any, shape: Shape | None, dtype: Any, *, swapped: bool
) -> Contents:
    device = device_for(values, minor, major)
    data = as_values(op, values, device, dtype)
    indices, indptr = (
        as_indices(op, "indices", minor, device),
        as_indices(op, "indptr", major, device),
    )
    shape = shape or as_2d((max(indptr.size - 1, 0), _extent(op, indices)), swapped)
    # As in SciPy, the arrays may have room to spare.
    can_prune = indptr.size and data.shape == indices.shape and not recording.current()
    if can_prune and 0 <= (used := int(indptr[-1])) < indices.size:
        data, indices = data[:used], indices[:used]
    pattern = Pattern(as_2d(shape, swapped), indptr, indices, compressed=True)
    return Contents(_validated(op, data, pattern), swapped, len(shape) == 1)


def _validated(op: str, data: VkTensor, pattern: Pattern) -> Entries:
    """The entries, with indices that are narrowed only after they have been checked."""
    require_vector(op, "data", data)
    entries = Entries(data, pattern).checked(op)
    shape, major, minor = pattern.shape, pattern.major, pattern.minor
    if major.dtype == minor.dtype == index_dtype(data.device, *shape, data.size):
        return entries
    return Entries(data, Pattern.trusted(shape, major, minor, compressed=pattern.compressed))
