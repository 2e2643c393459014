"""Public names for devices, storages, errors and profiling."""

from vkarray._core.errors import (
    DeviceLostError,
    HostFallbackWarning,
    NoDeviceError,
    OutOfMemoryError,
    PrecisionWarning,
    TransferWarning,
    VulkanError,
)
from vkarray._core.transfer_guard import transfer_guard
from vkarray._graph.graph import flush
from vkarray._runtime import device
from vkarray._runtime.device import Device
from vkarray._runtime.profiling import profile, stats
from vkarray._storage.kinds import Storage, default_storage

__all__ = [
    "Device",
    "DeviceLostError",
    "HostFallbackWarning",
    "NoDeviceError",
    "OutOfMemoryError",
    "PrecisionWarning",
    "Storage",
    "TransferWarning",
    "VulkanError",
    "default_storage",
    "devices",
    "empty_cache",
    "flush",
    "profile",
    "stats",
    "synchronize",
    "transfer_guard",
]


def devices() -> list[Device]:
    """Every usable device, best first: discrete, integrated, then the newest software driver.

    >>> vk.zeros(3).device in vk.devices()
    True
    """
    return list(device.devices())


def synchronize() -> None:
    """Wait for all queued work on every device, and raise any error that its kernels found.

    >>> x = vk.ones(1000) * 2  # returns before the device has run it
    >>> vk.synchronize()
    """
    for context in device.open_contexts():
        context.synchronize()


def empty_cache() -> None:
    """Return the pooled memory that no tensor uses to the driver. This waits for queued work.

    >>> x = vk.ones(1_000_000)
    >>> del x  # its memory goes to the pool
    >>> vk.empty_cache()
    """
    for context in device.open_contexts():
        context.empty_cache()
