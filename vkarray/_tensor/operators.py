"""Python's operator methods, made from the name of the built-in that each calls."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from vkarray._core.errors import OperandTypeError
from vkarray._tensor.ops import compare, ops, power
from vkarray._tensor.overrides import wrappers
from vkarray._tensor.upward import api

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor

Method: TypeAlias = Callable[["VkTensor", Any], "VkTensor"]


class _Table(dict[str, Any]):
    """`ops` by key, which is quicker than `getattr`."""

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, getattr(ops, name))


_table = _Table()


def forward(name: str) -> Method:
    def method(self: "VkTensor", other: Any, /) -> Any:
        if type(other) in wrappers:
            return NotImplemented
        try:
            return power(self, other) if name == "pow" else _table[name].pair(self, other)
        except OperandTypeError:
            return NotImplemented

    return method


def reflected(name: str) -> Method:
    def method(self: "VkTensor", other: Any, /) -> Any:
        try:
            return _table[name].pair(other, self)
        except OperandTypeError:
            return NotImplemented

    return method


def product(*, reflect: bool) -> Method:
    """`*`, which repeats a list by a 0-d integer result, as it does by NumPy's integers."""

    def method(self: "VkTensor", other: Any, /) -> Any:
        if self._layout.scalar and isinstance(other, list | tuple) and self.dtype.kind in "iu":
            return other * int(self)
        if type(other) in wrappers:
            return NotImplemented
        try:
            return ops.multiply.pair(other, self) if reflect else ops.multiply.pair(self, other)
        except OperandTypeError:
            return NotImplemented

    return method


def in_place(name: str) -> Method:
    def method(self: "VkTensor", other: Any, /) -> Any:
        if self._layout.scalar:
            return NotImplemented  # Python then rebinds the name, as it does for a NumPy scalar
        try:
            return (
                power(self, other, self) if name == "pow" else _table[name].into(self, self, other)
            )
        except OperandTypeError:
            return NotImplemented

    return method


def comparison(name: str) -> Method:
    def method(self: "VkTensor", other: Any, /) -> Any:
        if type(other) in wrappers:
            return NotImplemented
        try:
            return compare(name, self, other)
        except OperandTypeError:
            if name in ("equal", "not_equal") and (other is None or isinstance(other, str)):
                found = api.full_like(self, name == "not_equal", bool)  # as `x[x != None]` needs
                return found if found.ndim else found[()]
            return NotImplemented

    return method
