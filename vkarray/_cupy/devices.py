"""`cupy.cuda.Device`, and the functions of `cupy.cuda.runtime` that ask about devices."""

from __future__ import annotations

import operator
from typing import Any

from vkarray._core.errors import NoDeviceError
from vkarray._runtime import device as runtime


class _DeviceType(type):
    def __call__(cls, device: Any = None) -> runtime.Device:
        is_number = hasattr(device, "__index__")
        return runtime.as_device("Device", operator.index(device) if is_number else device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, runtime.Device)


class Device(metaclass=_DeviceType):
    """`Device(n)` is `vk.devices()[n]`, and `Device()` is the current device.

    A `vk.Device` has CuPy's `id`, `use`, `synchronize` and `mem_info`, and works in a `with`.
    """

    __module__ = "vkarray.cupy.cuda"


def getDeviceCount() -> int:
    """The length of `vk.devices()`, which includes software drivers, or 0 if there is no device."""
    try:
        return len(runtime.devices())
    except NoDeviceError:
        return 0


def is_available() -> bool:
    """Whether there is a usable Vulkan device."""
    return getDeviceCount() > 0


def getDevice() -> int:
    """The index of the current device."""
    return runtime.default_device().index


def setDevice(device: int) -> None:
    """Make this the current device, in this thread."""
    runtime.as_device("setDevice", operator.index(device)).use()


def deviceSynchronize() -> None:
    """Wait for all queued work on the current device."""
    runtime.default_device().synchronize()


def memGetInfo() -> tuple[int, int]:
    """The current device's `mem_info`."""
    return runtime.default_device().mem_info


def getDeviceProperties(device: int) -> dict[str, Any]:
    """Those of CUDA's properties that Vulkan has too. As in CuPy, the name is `bytes`."""
    found = runtime.as_device("getDeviceProperties", operator.index(device))
    return {
        "name": found.name.encode(),
        "totalGlobalMem": found.mem_info[1],
        "multiProcessorCount": found._capabilities.cores,
        "warpSize": found.limits["subgroupSize"],
        "maxThreadsPerBlock": found.limits["maxComputeWorkGroupInvocations"],
        "sharedMemPerBlock": found.limits["maxComputeSharedMemorySize"],
        "integrated": int(found.kind == "integrated"),
    }
