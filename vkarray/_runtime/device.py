"""Device discovery and selection, and the handling of fork and exit."""

import atexit
import ctypes
import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import numpy as np

from vkarray._core import dtypes, settings
from vkarray._core.concurrency import ContextStack, at_fork, new_lock
from vkarray._core.dtypes import DType
from vkarray._core.errors import NoDeviceError, VulkanError
from vkarray._runtime import capabilities
from vkarray._runtime.binding import Handle
from vkarray._runtime.context import Context, unusable_reason
from vkarray._runtime.instance import Instance
from vkarray._runtime.remedies import remedy
from vkarray._runtime.stream import FORKED


class Device:
    """A Vulkan device. There is one object for each, so devices compare, hash and pickle by value.

    It has a `name`, a `kind`, a `driver` and its `index` in `vk.devices()`. `limits` and `features`
    map Vulkan's names to their values, as lowered by `VKARRAY_LIMITS`. Get one from `vk.devices()`
    or from a tensor's `device`. Inside `with device:`, new tensors are made on it.

    >>> device = vk.devices()[0]
    >>> vk.zeros(3, device=device).device == device
    True
    >>> device.limits["maxComputeWorkGroupInvocations"] >= 128
    True
    """

    __module__ = "vkarray"

    def __init__(self, index: int, physical: Handle, offers: capabilities.Capabilities) -> None:
        """`offers` is the device's limits and features. Users get devices from `vk.devices()`."""
        self.index = index
        self.name = offers.name
        self.kind = offers.kind
        self.driver = offers.driver
        self.limits: Mapping[str, Any] = MappingProxyType(offers.limits)
        self.features: Mapping[str, bool] = MappingProxyType(offers.features)
        self._physical = physical
        self._capabilities = offers
        self._context: Context | None = None

    def __repr__(self) -> str:
        return f"Device({self.index}, {self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_device, (self.index, self.name)

    def __enter__(self) -> Self:
        _chosen.push(self)
        return self

    def __exit__(self, *_: object) -> None:
        _chosen.pop()

    @property
    def id(self) -> int:
        """CuPy's name for `index`."""
        return self.index

    @property
    def mem_info(self) -> tuple[int, int]:
        """The bytes that vkarray has not taken, and the total. Other programs are not counted."""
        device_context = context(self)
        total = device_context.heap.size
        return max(total - device_context.pool.reserved, 0), total

    def use(self) -> Self:
        """Make new tensors on this device, in this thread, until any enclosing `with` ends."""
        _chosen.replace_top(self)
        return self

    def synchronize(self) -> None:
        """`vk.synchronize` for this device alone."""
        context(self).synchronize()


DeviceLike: TypeAlias = Device | int | str | None

_chosen: ContextStack[Device] = ContextStack("vkarray.devices")


class _ProcessState:
    """Process-wide state, filled in by the first use of a device."""

    # The lock is re-entrant. If a finalizer re-enters discovery, its result is the one kept.
    lock = new_lock()
    instance: Instance | None = None
    devices: tuple[Device, ...] = ()
    default: Device | None = None
    skipped_devices_reason = ""
    loading = forked = False  # `loading` is set while devices are being discovered


def devices() -> tuple[Device, ...]:
    """Every usable device, best first: discrete, integrated, then the newest software driver."""
    if not _ProcessState.devices:
        if _ProcessState.forked:
            raise VulkanError(FORKED)
        with _ProcessState.lock:
            try:
                _ProcessState.loading = True
                found = _ProcessState.devices or _discover()
                _ProcessState.devices = _ProcessState.devices or found
            finally:
                _ProcessState.loading = False
    return _ProcessState.devices


def skipped_devices_reason() -> str:
    """Why some devices are missing from `devices()`, or an empty string if none is."""
    devices()
    return _ProcessState.skipped_devices_reason


def sort_key(caps: capabilities.Capabilities) -> tuple[int, int]:
    """The sort key of `devices`. GPUs of one kind keep the loader's order."""
    newest_first = -caps.driver_version if caps.kind == "cpu" else 0
    return capabilities.KINDS.index(caps.kind), newest_first


def _discover() -> tuple[Device, ...]:
    instance = _ProcessState.instance or Instance()
    _ProcessState.instance = _ProcessState.instance or instance
    usable, reasons = [], ""
    for physical in instance.physical_devices:
        try:
            caps = capabilities.query(instance.handle, physical)
        except VulkanError as error:  # one broken driver must not hide the others
            reasons += f" A device did not answer ({error})."
            continue
        if reason := caps.unusable_reason or unusable_reason(physical, caps):
            reasons += f" {caps.name} {reason}."
        else:
            usable.append((physical, caps))
    if not usable:
        advice = remedy("device" if reasons else "driver")
        raise NoDeviceError(f"No usable Vulkan device was found.{reasons} {advice}")
    _ProcessState.skipped_devices_reason = reasons.strip()
    usable.sort(key=lambda entry: sort_key(entry[1]))
    return tuple(Device(index, *entry) for index, entry in enumerate(usable))


def select(choice: int | str, candidates: Sequence[Device]) -> Device | None:
    """The device with this index, or the first with this text in its name."""
    text = str(choice).strip().lower()
    by_index = (device for device in candidates if text == str(device.index))
    # A number of one or two digits is only an index. Otherwise "1" would match "H100".
    short_number = text.lstrip("-").isdecimal() and len(text) < 3
    by_name = (device for device in candidates if not short_number and text in device.name.lower())
    return next(by_index, None) or next(by_name, None)


def default_device() -> Device:
    if chosen := _chosen.get():
        return chosen[-1]
    if _ProcessState.default is None:
        choice = settings.text("VKARRAY_DEVICE") or "0"
        _ProcessState.default = select(choice, devices())
        if _ProcessState.default is None:
            raise NoDeviceError(f"VKARRAY_DEVICE={choice!r} matches none of {list(devices())}")
    return _ProcessState.default


def as_device(op: str, device: DeviceLike) -> Device:
    if device is None:
        return default_device()
    if isinstance(device, Device):
        return device
    found = select(device, devices()) if isinstance(device, int | str) else None
    if found is None:
        raise ValueError(f"{op}: device {device!r} matches none of {list(devices())}")
    return found


def restore_device(index: int, name: str) -> Device:
    """The pickled device if this machine has it, else the default one."""
    same = (device for device in devices() if (device.index, device.name) == (index, name))
    return next(same, None) or default_device()


def context(device: Device) -> Context:
    """The device's queue, memory and pipelines, opened on first use."""
    if device._context is None:
        if _ProcessState.forked:
            raise VulkanError(FORKED)
        with _ProcessState.lock:
            ctx = device._context or Context(device._physical, device._capabilities)
            device._context = device._context or ctx
    return device._context


def forked() -> bool:
    """Whether this process was forked from one that had used Vulkan, and so cannot use it."""
    return _ProcessState.forked


def open_contexts() -> list[Context]:
    return [device._context for device in _ProcessState.devices if device._context]


def narrow_dtype(device: Device, dtype: DType) -> DType:
    """`dtype`, or its 32-bit fallback if the device lacks it.

    Use this for inferred dtypes, and `require_dtype` for one that the user passed.
    """
    feature, fallback = dtypes.OPTIONAL.get(dtype, (None, dtype))
    return fallback if feature and not device.features[feature] else dtype


def promote_on_device(device: Device, *values: Any) -> DType:
    """The common dtype on a device of tensors, numbers, dtypes and Python's number types."""
    kinds = [x if isinstance(x, np.dtype | type) else dtypes.dtype_of(x) for x in values]
    dtype = dtypes.promote_kinds(kinds)
    supported = narrow_dtype(device, dtype)
    if supported == dtypes.INT32 and any(kind == dtypes.UINT32 for kind in kinds):
        raise TypeError(
            f"uint32 and signed integers meet in int64, which needs the feature shaderInt64; "
            f"{device} lacks it, so cast one of them"
        )
    return supported


def require_dtype(op: str, device: Device, dtype: DType) -> DType:
    """Return a dtype that the user passed, or raise `TypeError` if the device lacks it."""
    if narrow_dtype(device, dtype) != dtype:
        feature = dtypes.OPTIONAL[dtype][0]
        raise TypeError(f"{op}: dtype {dtype} needs the feature {feature}, which {device} lacks")
    return dtype


class _Closer:
    """Closes the devices after all `atexit` handlers have run, when `atexit` drops this object.

    An ordinary handler would run before those registered earlier, which may still compute or join
    threads that do.
    """

    armed = False  # set once `atexit` has run its handlers

    def arm(self) -> None:
        self.armed = True

    def __del__(self) -> None:
        if self.armed and not _ProcessState.forked:
            # The lock is never released, so that no daemon thread can open a device.
            _ProcessState.lock.acquire(timeout=5)
            for each in open_contexts():
                each.close()


# Load libc now. If another thread was in dlopen at the fork, glibc aborts a child that calls it.
_libc: Any = ctypes.CDLL(None) if hasattr(os, "fork") else None


def _skip_driver_exit_handlers() -> None:
    """Make a forked child exit without running the driver's C exit handlers.

    They would wait for the parent's threads, or destroy its device. glibc runs the most recent
    handler first, so `_exit` ends the child, with its status, as soon as Python has finalized.
    """
    if hasattr(_libc, "on_exit"):
        _libc.on_exit(_libc._exit, None)


def _after_fork() -> None:
    _ProcessState.forked |= _ProcessState.loading or _ProcessState.instance is not None
    if _ProcessState.forked:
        _skip_driver_exit_handlers()
    for each in open_contexts():
        each.stream.poison(VulkanError(FORKED))


atexit.register(_Closer().arm)
at_fork(after_in_child=_after_fork)
