"""Raw device memory: allocations, the buffers over them, and images."""

import functools
from dataclasses import dataclass

from vkarray._core.errors import OutOfMemoryError
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.capabilities import Capabilities

# Every dtype is stored as unsigned bits. Float formats would round stores toward zero, flush
# subnormals and rewrite NaNs; these keep every bit, and Vulkan guarantees storage support for them.
_FORMATS = {
    1: "VK_FORMAT_R8G8B8A8_UINT",
    2: "VK_FORMAT_R16G16B16A16_UINT",
    4: "VK_FORMAT_R32G32B32A32_UINT",
}


@dataclass(eq=False)
class Allocation:
    memory: Handle
    size: int
    buffer: Handle = None  # spans the allocation; images' memory has none
    address: int = 0
    mapped: Handle = None


@dataclass(frozen=True)
class ImageNeeds:
    size: int
    alignment: int
    memory_type: int


def _window() -> int:
    """The flags of device memory that the host can read: a PCIe window, or shared memory."""
    return int(api.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | _mappable())


def _mappable() -> int:
    return int(api.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | api.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)


class Heap:
    def __init__(self, physical: Handle, device: Handle, offers: Capabilities) -> None:
        self._physical = physical
        self._device = device
        self._limits = offers.limits | {"maxMemoryAllocationSize": offers.largest_allocation}
        self.allocations_left: int = self._limits["maxMemoryAllocationCount"]
        memory = api.new("VkPhysicalDeviceMemoryProperties")
        api.vkGetPhysicalDeviceMemoryProperties(physical, memory)
        types = memory.memoryTypes[0 : memory.memoryTypeCount]
        self._type_flags = [entry.propertyFlags for entry in types]
        local = self._memory_type(-1, 0, api.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        self.size: int = memory.memoryHeaps[types[local].heapIndex].size
        bounds = {name: self._limits[name] for name in ("maxBufferSize", "maxMemoryAllocationSize")}
        bounds["the device's heap"] = self.size
        self.largest_limit = min(bounds, key=bounds.__getitem__)
        self.largest: int = bounds[self.largest_limit]
        self.has_window = any(flags & _window() == _window() for flags in self._type_flags)
        self.image_limits = functools.cache(self._image_limits)

    def _memory_type(self, allowed: int, required: int, preferred: int) -> int:
        # Vulkan orders the types so that the first match is the plainest.
        fitting = [
            index
            for index, flags in enumerate(self._type_flags)
            if allowed >> index & 1 and flags & required == required
        ]
        if not fitting:
            raise OutOfMemoryError("the device has no such memory")
        return next((i for i in fitting if self._type_flags[i] & preferred), fitting[0])

    def _allocate(self, size: int, memory_type: int, flags: int) -> Handle:
        count = self._limits["maxMemoryAllocationCount"] - self.allocations_left + 1
        for name, wanted in [
            ("maxMemoryAllocationCount", count),
            ("maxMemoryAllocationSize", size),
        ]:
            if wanted > self._limits[name]:
                raise OutOfMemoryError(f"{wanted} exceeds {name} = {self._limits[name]}")
        info = api.new(
            "VkMemoryAllocateInfo",
            pNext=api.new("VkMemoryAllocateFlagsInfo", flags=flags),
            allocationSize=size,
            memoryTypeIndex=memory_type,
        )
        memory = api.create("vkAllocateMemory", "VkDeviceMemory", self._device, info)
        self.allocations_left -= 1
        return memory

    def buffer(self, size: int, *, host: bool = False, window: bool = False) -> Allocation:
        """Addressable memory. It is mapped and coherent on the `host`, or behind the `window`."""
        usage = (
            api.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
            | api.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
            | api.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
            | api.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        )
        required, preferred = 0, api.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        if host or window:
            # Uncached memory reads at a thousandth of the speed.
            preferred = api.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
            required = _window() if window else _mappable()
        info = api.new("VkBufferCreateInfo", size=size, usage=usage)
        result = Allocation(
            None, size, api.create("vkCreateBuffer", "VkBuffer", self._device, info)
        )
        try:
            needs = api.new("VkMemoryRequirements")
            api.vkGetBufferMemoryRequirements(self._device, result.buffer, needs)
            result.memory = self._allocate(
                needs.size,
                self._memory_type(needs.memoryTypeBits, required, preferred),
                api.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
            )
            api.call("vkBindBufferMemory", self._device, result.buffer, result.memory, 0)
            if host or window:
                pointer = api.ffi.new("void**")
                api.call("vkMapMemory", self._device, result.memory, 0, size, 0, pointer)
                result.mapped = api.ffi.buffer(pointer[0], size)
        except BaseException:
            self.free(result)
            raise
        info = api.new("VkBufferDeviceAddressInfo", buffer=result.buffer)
        result.address = api.vkGetBufferDeviceAddress(self._device, info)
        return result

    def image_memory(self, size: int, memory_type: int) -> Allocation:
        return Allocation(self._allocate(size, memory_type, 0), size)

    def free(self, allocation: Allocation) -> None:
        if allocation.buffer is not None:
            api.vkDestroyBuffer(self._device, allocation.buffer, api.ffi.NULL)
        if allocation.memory is not None:
            api.vkFreeMemory(self._device, allocation.memory, api.ffi.NULL)
            self.allocations_left += 1

    def _image_limits(self, itemsize: int, rank: int) -> tuple[tuple[int, ...], int]:
        """The largest extents and byte size that the format allows; zeros if it is unsupported."""
        found = api.new("VkImageFormatProperties")
        result = api.vkGetPhysicalDeviceImageFormatProperties(
            self._physical,
            getattr(api, _FORMATS[itemsize]),
            getattr(api, f"VK_IMAGE_TYPE_{rank}D"),
            api.VK_IMAGE_TILING_OPTIMAL,
            api.VK_IMAGE_USAGE_STORAGE_BIT,
            0,
            found,
        )
        if result < 0:
            return (0,) * rank, 0
        extents = (found.maxExtent.width, found.maxExtent.height, found.maxExtent.depth)
        return extents[:rank], found.maxResourceSize

    def image(self, itemsize: int, extents: tuple[int, ...]) -> tuple[Handle, ImageNeeds]:
        """A storage image of four-element texels, not yet bound to memory."""
        info = api.new(
            "VkImageCreateInfo",
            imageType=getattr(api, f"VK_IMAGE_TYPE_{len(extents)}D"),
            format=getattr(api, _FORMATS[itemsize]),
            extent=(*extents, 1)[:3],
            mipLevels=1,
            arrayLayers=1,
            samples=api.VK_SAMPLE_COUNT_1_BIT,
            tiling=api.VK_IMAGE_TILING_OPTIMAL,
            usage=api.VK_IMAGE_USAGE_STORAGE_BIT,
        )
        image = api.create("vkCreateImage", "VkImage", self._device, info)
        needs = api.new("VkMemoryRequirements")
        api.vkGetImageMemoryRequirements(self._device, image, needs)
        local = api.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        memory_type = self._memory_type(needs.memoryTypeBits, 0, local)
        return image, ImageNeeds(needs.size, needs.alignment, memory_type)

    def bind(self, image: Handle, itemsize: int, rank: int, to: Allocation, offset: int) -> Handle:
        """Give an image its memory, and return its view."""
        api.call("vkBindImageMemory", self._device, image, to.memory, offset)
        info = api.new(
            "VkImageViewCreateInfo",
            image=image,
            viewType=getattr(api, f"VK_IMAGE_VIEW_TYPE_{rank}D"),
            format=getattr(api, _FORMATS[itemsize]),
            subresourceRange=(api.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1),
        )
        return api.create("vkCreateImageView", "VkImageView", self._device, info)

    def destroy(self, image: Handle, view: Handle) -> None:
        if view is not None:
            api.vkDestroyImageView(self._device, view, api.ffi.NULL)
        api.vkDestroyImage(self._device, image, api.ffi.NULL)
