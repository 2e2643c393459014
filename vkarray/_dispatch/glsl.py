"""How dtypes and numbers look to a shader."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from vkarray._core.dtypes import FLOAT16, DType

# Narrow dtypes compute in 32 bits, so no shader needs 8- or 16-bit arithmetic.
_TYPES = {
    "bool": "bool",
    **dict.fromkeys(("int8", "int16", "int32"), "int"),
    **dict.fromkeys(("uint8", "uint16", "uint32", "void8", "void16", "void32"), "uint"),
    "int64": "int64_t",
    "uint64": "uint64_t",
    "float16": "float",
    "float32": "float",
    "float64": "double",
    "complex64": "vec2",
    "complex128": "dvec2",
    "void64": "uvec2",
    "void128": "uvec4",
}
_FORMATS = {"bool": "I", "int": "i", "uint": "I", "int64_t": "q", "uint64_t": "Q"}
_FORMATS |= {"float": "f", "double": "d", "vec2": "2f", "dvec2": "2d"}


def type_of(dtype: DType) -> str:
    """The GLSL type in which a dtype is computed."""
    return _TYPES[dtype.name]


def constant_type(dtype: DType) -> tuple[str, int]:
    """The GLSL type of a push constant, and its size, which is also its alignment."""
    name = type_of(dtype)
    return "uint" if name == "bool" else name, struct.calcsize("<" + _FORMATS[name])


def encoder(op: str, dtype: DType) -> Callable[[Any], bytes]:
    """A function from a number to its push constant, rounded and range-checked as NumPy does."""
    pack = struct.Struct("<" + _FORMATS[type_of(dtype)]).pack

    def rounded(value: Any) -> Any:
        with np.errstate(over="ignore"):
            return dtype.type(value)

    def encode_complex(value: Any) -> bytes:
        return bytes(rounded(value).tobytes())

    def encode_float(value: Any) -> bytes:
        try:
            return pack(value)
        except (OverflowError, struct.error):
            return pack(rounded(value))

    if dtype.kind == "b":
        return lambda value: pack(bool(value))
    if dtype.kind == "c":
        return encode_complex
    if dtype.kind == "f":
        return (lambda value: pack(rounded(value))) if dtype == FLOAT16 else encode_float

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max

    def encode_integer(value: Any) -> bytes:
        value = int(value)
        if not low <= value <= high:
            raise OverflowError(f"{op}: Python integer {value} is out of bounds for {dtype}")
        return pack(value)

    return encode_integer
