"""The functions of CUDA's runtime that count, choose, describe and wait for devices."""

from vkarray._core.errors import VulkanError as CUDARuntimeError
from vkarray._cupy.devices import (
    deviceSynchronize,
    getDevice,
    getDeviceCount,
    getDeviceProperties,
    memGetInfo,
    setDevice,
)

__all__ = [
    "CUDARuntimeError",
    "deviceSynchronize",
    "getDevice",
    "getDeviceCount",
    "getDeviceProperties",
    "memGetInfo",
    "setDevice",
]
