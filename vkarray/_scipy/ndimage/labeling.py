"""Connected components, and the boxes that enclose them."""

from __future__ import annotations

from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import cast_to, pad_shape, with_shape
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._scipy.ndimage.arguments import Output, output_dtype, store_output
from vkarray._scipy.ndimage.structures import (
    MIN_RANK,
    PackedStructure,
    as_binary_image,
    as_structure,
    check_pixel_count,
    upload_runs,
)
from vkarray._tensor import host
from vkarray._tensor.ops import list_ops, ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["find_objects", "label"]


def label(input: TensorLike, structure: TensorLike | None = None, output: Output = None) -> Any:
    """Number the connected groups of nonzero elements from 1, in order of their first elements.

    Returns the int32 labels and their count, or only the count if `output` is an array. `structure`
    says which neighbours are connected. It must be symmetric, with size 3 along each axis. The
    count is an `int`, so this waits for the device.

    >>> labels, count = vk.scipy.ndimage.label([[1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 0]])
    >>> print(labels, count)
    [[1 1 0 2]
     [0 0 2 2]
     [3 0 0 0]] 3
    """
    op = "label"
    x = as_binary_image(op, input)
    check_pixel_count(op, x)
    structure = as_structure(structure, x.ndim)
    if structure.shape != (3,) * x.ndim:
        error = ValueError if structure.ndim == x.ndim else RuntimeError
        raise error(f"{op}: structure has shape {structure.shape}, but needs {(3,) * x.ndim}")
    neighbors = PackedStructure.of(structure, (1,) * x.ndim)
    if not neighbors.is_symmetric:
        raise ValueError(f"{op}: structure must be symmetric, not {structure.tolist()}")
    is_array = isinstance(output, VkTensor | np.ndarray)
    if isinstance(output, VkTensor | np.ndarray) and output.shape != x.shape:
        raise ValueError(f"{op}: output has shape {output.shape}, but needs {x.shape}")
    dtype = dtypes.INT32 if output is None else output_dtype(op, output, x)

    labels, count = x, 0
    if x.size:
        rows = with_shape(x, x.shape or (1,))
        runs = upload_runs(op, neighbors.earlier_runs, x.device)
        labels, counts = list_ops._label_rows(
            ops._pack_rows(rows), runs, width=rows.shape[-1], joined=neighbors.joined
        )
        count = int(host.download(counts)[0])
    if count > _max_exact_integer(dtype):
        raise RuntimeError(f"{op}: insufficient bit-depth in {dtype} for {count} labels")
    labels = store_output(op, with_shape(labels, x.shape).astype(dtype, copy=not x.size), output)
    return count if is_array else (labels, count)


def _max_exact_integer(dtype: DType) -> int:
    if dtype.kind in "fc":
        return 2 << int(np.finfo(dtype).nmant)
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def find_objects(input: TensorLike, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """For each label from 1 to `max_label`, the slices of the smallest box that holds it.

    A label that does not occur gets `None`. By default `max_label` is the largest label. This waits
    for the device.

    >>> vk.scipy.ndimage.find_objects([0, 3, 3, 1])
    [(slice(3, 4, None),), None, (slice(1, 3, None),)]
    """
    op = "find_objects"
    x = as_tensor(op, input)
    count = shapes.as_int(op, "max_label", max_label)
    dtypes.require_kind(op, "input", x.dtype, "biu" if count < 1 else "biuf")
    if count < 1:
        if not x.size:
            raise ValueError(f"{op}: input (shape {x.shape}) is empty, so it needs max_label")
        count = max(int(x.max()), 0)
    shape = pad_shape(x.shape, MIN_RANK)
    labels = x if x.dtype.kind in "iu" else cast_to(x, dtypes.INT64)
    boxes = host.download(ops._bounding_boxes(with_shape(labels, shape), count=count))
    starts, stops = (shape - boxes[..., 0]).tolist(), boxes[..., 1].tolist()
    padding = len(shape) - x.ndim
    return [
        tuple(map(slice, start[padding:], stop[padding:])) if stop[0] else None
        for start, stop in zip(starts, stops, strict=True)
    ]
