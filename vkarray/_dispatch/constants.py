"""A shader's constants, `p`: their GLSL block, and the bytes that fill it."""

import struct
from typing import Any, TypeAlias

import numpy as np

from vkarray._dispatch import glsl
from vkarray._dispatch.operands import Divisor, Scalar

# A Python int is a size, stride or position, of GLSL type `index_t`. A NumPy scalar keeps its type.
Value: TypeAlias = int | Divisor | tuple[int, ...] | tuple[Divisor, ...] | np.generic | Scalar


def reach(value: Value) -> int:
    """The largest index in a value."""
    if isinstance(value, tuple):
        return max(map(reach, value), default=0)
    if isinstance(value, Divisor):
        return value.value
    return abs(value) if isinstance(value, int) else 0


class Constants:
    """A std430 block. Add what changes from call to call first: `varying` packs that prefix."""

    def __init__(self, wide: bool) -> None:
        self._index = "q" if wide else "i"
        self._varying = "<"
        self.members: list[str] = []
        self.data = bytearray()

    @property
    def varying(self) -> struct.Struct:
        return struct.Struct(self._varying)

    def _append(self, declaration: str, alignment: int, data: bytes) -> int:
        padding = -len(self.data) % alignment
        self.data += bytes(padding) + data
        self.members.append(declaration)
        return padding

    def add_step(self) -> None:
        padding = self._append("index_t step", 8, bytes(struct.calcsize(self._index)))
        self._varying += f"{padding}x{self._index}"

    def add_address(self, name: str) -> None:
        self._varying += f"{self._append(f'uvec2 {name}', 8, bytes(8))}xQ"

    def add_scalar(self, name: str, scalar: Scalar) -> None:
        kind, size = glsl.constant_type(scalar.dtype)
        self._varying += f"{self._append(f'{kind} {name}', size, bytes(size))}x{size}s"

    def add_fixed_address(self, name: str, address: int) -> None:
        self._append(f"uvec2 {name}", 8, struct.pack("<Q", address))

    def add(self, name: str, value: Any) -> None:
        if isinstance(value, np.generic):
            kind, size = glsl.constant_type(value.dtype)
            self._append(f"{kind} {name}", size, glsl.encoder(name, value.dtype)(value))
            return
        items = value if isinstance(value, tuple) else (value,)
        suffix = f"[{len(items)}]" if isinstance(value, tuple) else ""
        size = struct.calcsize(self._index)
        if isinstance(items[0], Divisor):
            kind, numbers = "Divisor", [n for item in items for n in (item.value, item.magic)]
            data = struct.pack("<" + (self._index + self._index.upper()) * len(items), *numbers)
        else:
            kind, data = "index_t", struct.pack(f"<{len(items)}{self._index}", *items)
        self._append(f"{kind} {name}{suffix}", size, data)

    def declaration(self, spilled: bool) -> str:
        body = "".join(f"    {member};\n" for member in self.members)
        if not spilled:
            return f"layout(push_constant, std430) uniform Constants {{\n{body}}} p;"
        return (
            f"layout(buffer_reference, std430) readonly buffer Constants {{\n{body}}};\n"
            "layout(push_constant) uniform Spilled { Constants p; };"
        )
