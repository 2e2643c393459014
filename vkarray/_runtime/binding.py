"""The raw Vulkan binding, loaded on first use.

The `vulkan` package's wrappers cost six times the calls they wrap and let nested structs dangle,
so the runtime uses its cffi `lib` and builds structs here.
"""

import re
import weakref
from typing import Any, TypeAlias

from vkarray._core.concurrency import cached_property
from vkarray._core.errors import DeviceLostError, NoDeviceError, OutOfMemoryError, VulkanError
from vkarray._runtime import software

Handle: TypeAlias = Any  # cffi data has no static type

DRIVER_ADVICE = (
    "Install your GPU's Vulkan driver, or run on the CPU: install vkarray's `software` extra, "
    "then run `python -m vkarray setup` (no root needed)."
)


class Binding:
    """Vulkan's functions and constants, as attributes under their C names."""

    def __init__(self) -> None:
        self._referents: weakref.WeakKeyDictionary[Handle, list[Any]] = weakref.WeakKeyDictionary()

    @cached_property
    def _package(self) -> Any:
        software.preload()
        try:
            import vulkan
        except OSError:
            raise NoDeviceError(f"No Vulkan loader is installed. {DRIVER_ADVICE}") from None
        return vulkan

    @cached_property
    def ffi(self) -> Any:
        return self._package.ffi

    def __getattr__(self, name: str) -> Any:
        if not name.lower().startswith("vk"):
            raise AttributeError(name)
        value = getattr(self._package.lib, name, None)
        if value is None:
            value = getattr(self._package, name)
        setattr(self, name, value)
        return value

    def new(self, struct: str, **fields: Any) -> Handle:
        """A pointer to a struct with its `sType` set, which keeps what it points to alive.

        A string or a list in a pointer field becomes a C array.
        """
        ctype = self.ffi.typeof(struct)
        members = dict(ctype.fields)
        pointer = self.ffi.new(f"{struct}*")
        if "sType" in members:
            words = re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+|\d", struct.removeprefix("Vk"))
            pointer.sType = getattr(self, "VK_STRUCTURE_TYPE_" + "_".join(words).upper())
        kept = self._referents[pointer] = []
        for name, value in fields.items():
            member = members[name].type
            if member.kind == "struct" and isinstance(value, self.ffi.CData):
                kept.append(value)
                value = value[0]
            elif member.kind == "pointer":
                value = self._to_pointer(member, value, kept)
            setattr(pointer, name, value)
        return pointer

    def _to_pointer(self, ctype: Any, value: Any, kept: list[Any]) -> Handle:
        if isinstance(value, str):
            value = self.ffi.new("char[]", value.encode())
        elif isinstance(value, list):
            items = [self._to_pointer(ctype.item, item, kept) for item in value]
            value = self.ffi.new(self.ffi.getctype(ctype.item, "[]"), items)
        kept.append(value)
        return value

    def create(self, function: str, handle_type: str, *args: Any) -> Handle:
        """Call a `vkCreate*` or `vkAllocateMemory` function and return the new handle."""
        handle = self.ffi.new(f"{handle_type}*")
        self.call(function, *args, self.ffi.NULL, handle)
        return handle[0]

    def listed(self, function: str, item_type: str, *args: Any) -> Handle:
        """The C array that a count-then-fill function lists."""
        count = self.ffi.new("uint32_t*")
        self.call(function, *args, count, self.ffi.NULL)
        items = self.ffi.new(f"{item_type}[]", count[0])
        self.call(function, *args, count, items)
        return items

    def call(self, function: str, *args: Any) -> None:
        result = getattr(self, function)(*args)
        if result is not None and result < 0:
            raise self.error(function, result)

    def error(self, function: str, result: int) -> Exception:
        name = self.ffi.string(self.ffi.cast("VkResult", result))
        message = f"{function} failed with {name}"
        if name == "VK_ERROR_DEVICE_LOST":
            return DeviceLostError(f"{message}; restart the process to use the device again")
        if name.endswith(("_DEVICE_MEMORY", "_HOST_MEMORY", "_TOO_MANY_OBJECTS")):
            return OutOfMemoryError(message)
        return VulkanError(message)

    def text(self, characters: Handle) -> str:
        return str(self.ffi.string(characters).decode(errors="replace"))


api = Binding()
