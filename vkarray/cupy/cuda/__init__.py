"""Devices, streams, events and memory pools, by CuPy's names. They are Vulkan's, not CUDA's."""

from vkarray._cupy.devices import Device as Device
from vkarray._cupy.devices import is_available as is_available
from vkarray._cupy.memory import MemoryPool as MemoryPool
from vkarray._cupy.memory import PinnedMemoryPool as PinnedMemoryPool
from vkarray._cupy.memory import alloc_pinned_memory as alloc_pinned_memory
from vkarray._cupy.memory import set_allocator as set_allocator
from vkarray._cupy.memory import set_pinned_memory_allocator as set_pinned_memory_allocator
from vkarray._cupy.streams import *
from vkarray.cupy.cuda import device as device
from vkarray.cupy.cuda import memory as memory
from vkarray.cupy.cuda import runtime as runtime
from vkarray.cupy.cuda import stream as stream
