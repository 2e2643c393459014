"""Creation functions that take existing data. `creation` exports them."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from vkarray._api.arguments import chosen_dtype
from vkarray._api.data_types import astype
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._runtime.device import Device, DeviceLike, as_device, narrowed
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage, as_preference
from vkarray._tensor import dlpack, host
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    storage: str | None = None,
) -> VkTensor:
    """A tensor with the values of a tensor, a number, nested lists, a buffer or any other array.

    A tensor is returned as it is unless `copy=True` or another dtype, device or storage is asked
    for. Anything else is always copied, so `copy=False` raises `ValueError` for it. Lists that
    start with a tensor are joined on its device. `bytes` is a buffer of uint8.
    """
    leader = _first_leaf(obj)
    on_device = isinstance(leader, VkTensor)
    target = leader.device if on_device and device is None else as_device("asarray", device)
    wanted = None if dtype is None else chosen_dtype("asarray", target, dtype, dtypes.FLOAT64)
    is_tensor = isinstance(obj, VkTensor)
    preference = obj.storage if is_tensor and storage is None else as_preference("asarray", storage)
    if is_tensor and target is obj.device:
        if copy is None and dtype is None and storage is None:
            return obj  # type: ignore[no-any-return]
        return _converted(obj, obj.dtype if wanted is None else wanted, preference, copy)
    if copy is not None and not copy:
        raise ValueError(f"asarray: a {type(obj).__name__} reaches {target} only as a copy")
    if is_tensor and wanted is not None:
        return astype(obj, wanted, device=target).to_storage(preference)
    if on_device and not is_tensor:
        return _joined(obj, wanted, target).to_storage(preference)
    return host.upload("asarray", _readable(obj), target, preference, wanted)


def _first_leaf(obj: Any) -> Any:
    for _ in range(shapes.MAX_RANK):  # a list may hold itself
        if not isinstance(obj, list | tuple) or not obj:
            break
        obj = obj[0]
    return obj


def _converted(x: VkTensor, dtype: DType, preference: str, copy: bool | None) -> VkTensor:
    placed = layouts.placed("asarray", x.device, x.shape, dtype, preference).storage
    if copy is not None and not copy and (dtype, placed) != (x.dtype, x.storage):
        raise ValueError(
            f"asarray: {x.dtype} in {x.storage} takes a copy to be {dtype} in {placed}"
        )
    if copy or dtype != x.dtype:
        return ops.astype(x, dtype=dtype, storage=placed)
    return x.to_storage(placed)


def _joined(items: Sequence[Any], dtype: DType | None, device: Device) -> VkTensor:
    rows = [asarray(item, dtype, device=device) for item in items]
    found = list(dict.fromkeys(row.shape for row in rows))
    if len(found) > 1:
        raise ValueError(f"asarray: a list holds items of shapes {found[0]} and {found[1]}")
    common = narrowed(device, dtypes.promote_kinds(list({row.dtype for row in rows})))
    shape = (len(rows), *found[0])
    result = host.allocate(layouts.placed("asarray", device, shape, common, Storage.BUFFER))
    for number, row in enumerate(rows):
        result[number, ...] = row
    return result


def _readable(obj: Any) -> Any:
    """`obj` in a form from which NumPy reads its numbers."""
    if isinstance(obj, bytes):
        return memoryview(obj)
    if isinstance(obj, VkTensor) or not hasattr(obj, "__dlpack_device__"):
        return obj
    try:
        return dlpack.imported(obj)
    except (BufferError, TypeError):
        if hasattr(obj, "__array__"):  # which may serve the dtypes and layouts that DLPack lacks
            return obj
        raise


def from_dlpack(
    x: Any,
    /,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    storage: str | None = None,
) -> VkTensor:
    """A tensor with the values of any array that has `__dlpack__`, on the default device.

    Another library's array is copied through the host, so `copy=False` raises `BufferError` for it.
    A tensor stays on its device and is returned as it is, unless the keywords ask for more.
    """
    if not (hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__")):
        raise AttributeError(
            f"from_dlpack: a {type(x).__name__} lacks __dlpack__ or __dlpack_device__"
        )
    is_tensor = isinstance(x, VkTensor)
    target = x.device if is_tensor and device is None else as_device("from_dlpack", device)
    if copy is not None and not copy and not (is_tensor and x.device is target):
        raise BufferError(f"from_dlpack: a {type(x).__name__} reaches {target} only as a copy")
    if is_tensor:
        return asarray(x, device=target, copy=copy, storage=storage)
    preference = as_preference("from_dlpack", storage)
    return host.upload("from_dlpack", dlpack.imported(x), target, preference)
