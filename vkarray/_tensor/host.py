"""Copies between NumPy arrays and tensors: upload, download and reading one element.

This module cannot import `VkTensor`, so the functions that make a tensor take that class as `cls`.
"""

import math
import struct
from collections.abc import Sequence
from numbers import Number
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkarray._core import activity, dtypes, shapes
from vkarray._core.concurrency import collector_paused
from vkarray._core.dtypes import DType
from vkarray._core.errors import ArgumentError, OperandTypeError
from vkarray._core.nesting import require_acyclic
from vkarray._graph import recording
from vkarray._graph.graph import Graph, graph_of
from vkarray._graph.tensors import (
    Tensor,
    TensorBase,
    TensorHooks,
    memory_of,
    new_tensor,
    resolve,
    tensor_type,
    type_of_new,
)
from vkarray._runtime.device import Device, narrow_dtype, promote_on_device
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage
from vkarray._storage.layout import Layout
from vkarray._tensor import narrowing, views
from vkarray._tensor.base_ops import ops

# By dtype: a function of a buffer and an offset, which gives a number or its two complex parts.
_UNPACK = {
    np.dtype(letter): struct.Struct({"F": "2f", "D": "2d"}.get(letter, letter)).unpack_from
    for letter in "?bhilqBHILQefdFD"
}


def allocate(cls: type[Tensor], layout: Layout) -> Tensor:
    """An uninitialised tensor."""
    graph = graph_of(layout.device)
    return _tensor_on(cls, graph.stream.run_exclusive(graph.new_memory, layout.bin), layout)


def _tensor_on(cls: type[Tensor], memory: Any, layout: Layout) -> Tensor:
    return cast(Tensor, new_tensor(type_of_new(layout), memory, layout.shape, layout.strides))


def check_fits(op: str, shape: shapes.Shape, dtype: DType, device: Device) -> None:
    """Raise if the device cannot hold such a tensor, before the host does any work for it."""
    layouts.place_cached(op, device, shape, dtype, Storage.BUFFER)


def upload(
    cls: type[Tensor],
    op: str,
    values: Any,
    device: Device,
    preference: str,
    dtype: DType | None = None,
    cast_to: DTypeLike | None = None,
) -> Tensor:
    """A tensor with the values of anything that NumPy can make an array of.

    `op` names the caller in errors. `preference` is the storage to use if the tensor fits it.
    `cast_to` is the dtype that the caller will cast to, which may make a `PrecisionWarning` moot.
    """
    if first_tensor(values) is not None:
        return views.to_storage(_stack_items(cls, op, values, device, dtype, cast_to), preference)
    # A range or a broadcast array is small on the host until it is converted.
    if isinstance(values, range):
        range_dtype = narrow_dtype(device, dtypes.INT64) if dtype is None else dtype
        check_fits(op, (len(values),), range_dtype, device)
    elif dtype is not None and isinstance(values, np.ndarray):
        check_fits(op, values.shape, dtype, device)
    try:
        array, is_dtype_inferred = _as_array(op, values, dtype), dtype is None
    except ValueError as error:
        if "__array__ method not producing" not in str(error):
            raise
        return _upload_wrapper(cls, op, values, device, preference, dtype)
    if dtype is None:
        dtype = narrow_dtype(device, dtypes.as_dtype(op, array.dtype))
    layout = layouts.place_cached(op, device, array.shape, dtype, preference)
    if is_dtype_inferred:
        _check_narrowing(op, array, dtype)
        if array.dtype != dtype and dtype.kind in "fc":
            source = values if isinstance(values, list | tuple | Number) else array
            narrowing.warn_if_narrowed(op, source, device, cast_to)
    if array.dtype != dtype:
        with collector_paused(), np.errstate(over="ignore"):  # see `concurrency.set_in_block`
            array = np.asarray(array, dtype, order="C")
    array = np.asarray(array, order="C")
    if dtype == dtypes.BOOL:
        array = np.asarray(array.view(np.uint8) != 0)  # a view of other bytes can hold any value
    buffer_layout = layouts.place_cached(op, device, layout.shape, dtype, Storage.BUFFER)
    recorder, graph = recording.current(), graph_of(device)
    tensor: Tensor = graph.stream.run_exclusive(
        _copy_to_device, cls, array, buffer_layout, recorder
    )
    # Under capture, keep the upload intact and hand out a copy, since every replay starts from it.
    if recorder or layout.extents:  # only a texture has extents
        tensor = ops.copy(tensor, storage=layout.storage)
        if not recorder:  # a lazy copy would keep the temporary Buffer alive
            graph.stream.run_exclusive(graph.flush_if_needed, [tensor._memory])
    return tensor


def _upload_wrapper(
    cls: type[Tensor], op: str, values: Any, device: Device, preference: str, dtype: DType | None
) -> Tensor:
    """`upload` for objects whose `__array__` gives a tensor, which NumPy refuses."""
    if isinstance(values, list | tuple):
        return views.to_storage(_stack_items(cls, op, values, device, dtype), preference)
    wrapped = values.__array__() if hasattr(values, "__array__") else None
    if not isinstance(wrapped, cls):
        raise ArgumentError(
            f"{op}: the __array__ method in a {type(values).__name__} gives no array"
        )
    return upload(cls, op, wrapped, device, preference, dtype)


def _copy_to_device(
    cls: type[Tensor],
    array: NDArray[Any],
    buffer_layout: Layout,
    recorder: recording.Recorder | None,
) -> Tensor:
    graph = graph_of(buffer_layout.device)
    if recorder:
        recorder.require_device(buffer_layout.device)
        graph.flush_if_needed(())
        block = recorder.unused_block(buffer_layout.bin)
        memory = memory_of(block, graph.context.pool.lend(block))
    else:
        memory = graph.new_memory(buffer_layout.bin)
    transfers = graph.context.transfers
    transfers.counts["uploads"] += 1
    transfers.counts["bytes_uploaded"] += array.nbytes
    with activity.span("upload", size=array.nbytes):
        transfers.upload(memory.block, array.reshape(-1).view(np.uint8))
    return _tensor_on(cls, memory, buffer_layout)


def first_tensor(values: Any) -> Any:
    """The first tensor in a nested list, or `None`.

    Only the first list at each depth is searched. NumPy downloads a tensor anywhere else.
    """
    outermost = values
    for depth in range(shapes.MAX_RANK):
        if not isinstance(values, list | tuple) or not values:
            return None
        if TensorHooks.cls in (types := set(map(type, values))):
            if depth or len(types) > 1:  # `_stack_items` recurses into the other items
                require_acyclic("asarray", outermost)
            return next(x for x in values if type(x) is TensorHooks.cls)
        values = values[0]
    require_acyclic("asarray", outermost)
    return None


def _stack_items(
    cls: type[Tensor],
    op: str,
    items: Sequence[Any],
    device: Device,
    dtype: DType | None,
    cast_to: DTypeLike | None = None,
) -> Tensor:
    """Upload a list that contains tensors, without downloading them."""

    def on_device(item: Any) -> Any:
        is_on_device = isinstance(item, cls) and item._type.device is device
        if is_on_device:
            return item
        return upload(cls, op, item, device, Storage.BUFFER, dtype, cast_to)

    rows = [on_device(item) for item in items]
    row_shapes = list(dict.fromkeys(row.shape for row in rows))
    if len(row_shapes) > 1:
        raise ValueError(f"{op}: a list holds items of shapes {row_shapes[0]} and {row_shapes[1]}")
    if dtype is None:
        dtype = promote_on_device(device, *{row.dtype for row in rows})
    result = allocate(
        cls, layouts.place_cached(op, device, (len(rows), *row_shapes[0]), dtype, Storage.BUFFER)
    )
    for number, row in enumerate(rows):
        target: Any = result
        target[number, ...] = row
    return result


def _as_array(op: str, values: Any, dtype: DType | None) -> NDArray[Any]:
    if hasattr(values, "_mask") and isinstance(values, np.ndarray) and np.ma.is_masked(values):
        raise ValueError(f"{op}: the array has masked elements; fill them first")
    if hasattr(type(values), "tocsr"):
        raise TypeError(
            f"{op}: a {type(values).__name__} is a sparse matrix. Keep it sparse with "
            "vkarray.scipy.sparse.csr_array, or make it dense with its toarray()"
        )
    try:
        array = np.asarray(values, dtype)
    except (ValueError, OverflowError, TypeError) as error:
        require_acyclic(op, values)
        error.args = (f"{op}: {error}",)
        raise
    if array.dtype.kind == "O" and array.size and all(isinstance(x, Number) for x in array.flat):
        too_wide = (x for x in array.flat if type(x) is int and not -(1 << 63) <= x < 1 << 64)
        if array is not values and (integer := next(too_wide, None)):
            raise OverflowError(f"{op}: integer {integer} does not fit in 64 bits")
        raise OperandTypeError(
            f"{op}: the numbers, such as {array.flat[0]!r}, are Python objects (dtype object); "
            "convert them with vk.asarray(values, dtype)"
        )
    if array.dtype.kind not in "biufc":
        type_name = type(values).__name__
        hint = ". vk.array leaves text and dates to NumPy" if array.dtype.kind in "SUMm" else ""
        raise OperandTypeError(
            f"{op}: a {type_name} of dtype {array.dtype} is no array of numbers{hint}"
        )
    return array


def _check_narrowing(op: str, array: NDArray[Any], dtype: DType) -> None:
    if dtype.kind in "iu" and dtype.itemsize < array.dtype.itemsize and array.size:
        for value in (array.min(), array.max()):
            if not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
                raise OverflowError(
                    f"{op}: {value} does not fit in {dtype}, the widest such dtype "
                    "on a device without shaderInt64"
                )


def _check_readable(x: TensorBase) -> None:
    if recording.current():
        raise RuntimeError(
            f"capture: the function reads a tensor (shape {x.shape}, {x.dtype}) on the host, which "
            "a replay could not repeat. float, bool, item, printing and np.asarray do that, and "
            "so does an operator whose result's size or whose errors depend on values"
        )


def download(x: TensorBase) -> NDArray[Any]:
    """A new, writeable array with the values of `x`, which keeps its storage."""
    if recording.recorders:
        _check_readable(x)
    x_type = resolve(x)._type
    if x_type.storage is not Storage.BUFFER or not (x_type.whole or x._layout.contiguous):
        x = ops.copy(x, storage=Storage.BUFFER)
    graph = graph_of(x_type.device)
    if activity.open_profiles:
        with activity.span("download", size=x.size * x_type.dtype.itemsize):
            return graph.stream.run_exclusive(_copy_to_host, x, graph)
    return graph.stream.run_exclusive(_copy_to_host, x, graph)


def download_strided(x: TensorBase) -> NDArray[Any]:
    """A read-only array with the strides of `x`, on a copy of the whole allocation under `x`."""
    if resolve(x)._type.whole:
        array = download(x)
    else:
        graph, memory = graph_of(x.device), x._memory
        graph.stream.run_exclusive(graph.flush_if_needed, [memory])
        bytes_type = tensor_type(x.device, dtypes.UINT8, 1)
        allocation = download(new_tensor(bytes_type, memory, (memory.block.bin.size,), (1,)))
        array = np.ndarray(x.shape, x.dtype, allocation, x._offset, x.strides)
    array.flags.writeable = False  # since a write would not reach the tensor
    return array


def item(x: TensorBase, *, is_index: bool = False) -> Any:
    """The only element of `x`, as a Python number.

    With `is_index`, a value that the host has cached is returned without waiting for the
    device-side errors of other calls.
    """
    x_type = x._type
    if x_type.storage is not Storage.BUFFER or x_type.masked or recording.recorders:
        return download(x).item()
    graph = graph_of(x_type.device)
    if activity.open_profiles:
        with activity.span("download", size=x_type.dtype.itemsize):
            return graph.stream.run_exclusive(_read_item, x, graph, is_index)
    return graph.stream.run_exclusive(_read_item, x, graph, is_index)


def _read_item(x: TensorBase, graph: Graph, is_index: bool) -> Any:
    memory, offset, x_type = x._memory, x._offset, x._type
    transfers = graph.context.transfers
    transfers.counts["downloads"] += 1
    transfers.counts["bytes_downloaded"] += x_type.itemsize
    # An `x[i]` that is not computed yet, and so has no block, can be read straight from `x`.
    source, start = (memory.block is None and graph.source_of_element(memory)) or (memory, 0)
    if source is memory:
        graph.flush_if_needed((source,))
    # The host caches a page of memory that is read repeatedly, as in a loop over elements.
    data_and_offset = transfers.cached_page(source.block, start + offset)
    if data_and_offset is None or (not is_index and graph.may_raise):
        if graph.structure.may_raise:
            graph.flush_for_host_read(source)
        data_and_offset = transfers.cache_page_on_reread(source.block, start + offset)
    if data_and_offset is None:
        if source is not memory:
            graph.flush_if_needed((memory,))
        data_and_offset = transfers.read(memory.block, offset, x_type.itemsize)
    parts = _UNPACK[x_type.dtype](*data_and_offset)
    return parts[0] if len(parts) == 1 else complex(*parts)


def _copy_to_host(x: TensorBase, graph: Graph) -> NDArray[Any]:
    shape, dtype, memory, transfers = x._shape, x._type.dtype, x._memory, graph.context.transfers
    nbytes = math.prod(shape) * dtype.itemsize
    transfers.counts["downloads"] += 1
    transfers.counts["bytes_downloaded"] += nbytes
    graph.flush_for_host_read(memory)
    if nbytes <= transfers.max_read_bytes:  # it fits one staging buffer
        return np.ndarray(shape, dtype, *transfers.read(memory.block, x._offset, nbytes)).copy()
    array = np.empty(shape, dtype)
    transfers.download(memory.block, x._offset, array.reshape(-1).view(np.uint8))
    return array
