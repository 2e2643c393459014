"""A context: the logical device, with its queue, allocator and pipelines."""

import contextlib
from collections.abc import Callable

from vkarray._core.errors import OutOfMemoryError, VulkanError
from vkarray._runtime import capabilities, cooperative
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.device_errors import ErrorLog
from vkarray._runtime.heap import Heap
from vkarray._runtime.pipelines import Pipelines
from vkarray._runtime.pool import Pool
from vkarray._runtime.secondary import SecondaryPool
from vkarray._runtime.stream import Stream
from vkarray._runtime.subgroups import Subgroups
from vkarray._runtime.transfer import NonCoherentTransfers, Transfers

# Vulkan requires the portability subset to be enabled if the driver has it. We use none of its
# features.
_EXTENSIONS = (
    capabilities.PUSH_DESCRIPTORS,
    capabilities.UNIFORM_CONTROL_FLOW,
    "VK_KHR_portability_subset",
)


class Context:
    def __init__(self, physical: Handle, caps: capabilities.Capabilities) -> None:
        families = _queue_families(physical)
        family = compute_family(families)
        assert family is not None
        self.handle = _create_device(physical, caps, family)
        with api.destroy_on_error(self.handle):
            self.heap = Heap(physical, self.handle, caps)
            self.stream = Stream(self.handle, family, families[family].timestampValidBits, caps)
            self.pool = Pool(self.heap, self.stream)
            self.device_errors = ErrorLog(self.heap, self.stream)
            transfers_class = Transfers if self.heap.staging_is_coherent else NonCoherentTransfers
            self.transfers = transfers_class(self.pool, self.stream, self.device_errors)
            self.pipelines = Pipelines(self.handle, caps, self.stream)
            self.secondary_pool = SecondaryPool(self.handle, family, self.stream)
        # Flushes the lazy graph. The graph is in a higher layer, and replaces this when it is
        # created. Until then it only raises if the device is lost or already in use.
        self.flush: Callable[[], None] = lambda: self.stream.run_exclusive(lambda: None)

    def synchronize(self) -> None:
        self.flush()
        self.stream.run_exclusive(self._synchronize)

    def _synchronize(self) -> None:
        self.stream.finish()
        self.device_errors.raise_any()

    def empty_cache(self) -> None:
        self.flush()
        self.stream.run_exclusive(self.pool.release)
        self.stream.run_exclusive(self.pipelines.destroy_retired)

    def close(self) -> None:
        """Wait for submitted work, before the exiting interpreter unloads the driver.

        The calling thread never releases the lock, so its finalizers can still use the device but
        daemon threads cannot.
        """
        with contextlib.suppress(VulkanError, OutOfMemoryError):
            if self.stream.lock.acquire(timeout=5):
                # Flush now: a late finalizer may read a lazy result when the shader compiler can no
                # longer be imported.
                with contextlib.suppress(Exception):
                    self.flush()
                self.stream.batches.drain()
                self.pipelines.save()
            else:
                self.stream.poison(VulkanError("A daemon thread held the device at exit"))


def unusable_reason(physical: Handle, caps: capabilities.Capabilities) -> str | None:
    """Why a device that has the required features still cannot be used."""
    if compute_family(_queue_families(physical)) is None:
        return "has no queue for compute work"
    # Kernels are compiled for one subgroup size, but SPIR-V 1.6 lets a driver run them at any size
    # in its range.
    smallest, largest = caps.limits["minSubgroupSize"], caps.limits["maxSubgroupSize"]
    # Apple's GPUs always use subgroups of 32. The minimum that MoltenVK reports is only a guess.
    apple = caps.is_moltenvk and caps.name.startswith("Apple")
    if smallest != largest and not Subgroups(caps).has_fixed_size and not apple:
        return f"varies its subgroup size from {smallest} to {largest}, and cannot be held to one"
    return None


def _queue_families(physical: Handle) -> Handle:
    function = "vkGetPhysicalDeviceQueueFamilyProperties"
    return api.enumerate(function, "VkQueueFamilyProperties", physical)


def compute_family(families: Handle) -> int | None:
    """The index of the best queue family for compute: with timestamps, then without graphics.

    A compute-only queue has lower latency, and does not compete with the desktop.
    """

    def penalty(n: int) -> tuple[bool, int]:
        graphics = families[n].queueFlags & api.VK_QUEUE_GRAPHICS_BIT
        return not families[n].timestampValidBits, graphics

    candidates = [
        n for n, each in enumerate(families) if each.queueFlags & api.VK_QUEUE_COMPUTE_BIT
    ]
    return min(candidates, key=penalty, default=None)


def _create_device(physical: Handle, caps: capabilities.Capabilities, family: int) -> Handle:
    features, feature_structs = capabilities.feature_chain(caps.extensions)
    enabled = dict(caps.features)
    # Without device scope, the Vulkan memory model would forbid every atomic on a buffer.
    enabled["vulkanMemoryModel"] &= enabled["vulkanMemoryModelDeviceScope"]
    for name in (*capabilities.REQUIRED_FEATURES, *capabilities.OPTIONAL_FEATURES):
        if enabled[name]:
            setattr(next(each for each in feature_structs if hasattr(each, name)), name, True)
    extensions = [name for name in _EXTENSIONS if name in caps.extensions]
    extensions += caps.matrix_shapes
    queue = api.new(
        "VkDeviceQueueCreateInfo", queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0]
    )
    info = api.new(
        "VkDeviceCreateInfo",
        pNext=features,
        queueCreateInfoCount=1,
        pQueueCreateInfos=queue,
        enabledExtensionCount=len(extensions),
        ppEnabledExtensionNames=extensions,
    )
    _keep_alive = cooperative.enable(info, list(caps.matrix_shapes))
    return api.create("vkCreateDevice", "VkDevice", physical, info)
