"""Python's operators on tensors: `x + y` calls the built-in operator `add`, and so on."""

from collections.abc import Callable
from numbers import Number
from operator import eq, ne
from typing import Any, Self

import numpy as np

from vkarray._core.errors import OperandTypeError
from vkarray._dispatch.operator import InlineCache, remember
from vkarray._graph.tensors import Tensor, TensorBase, TensorType
from vkarray._tensor import deferral
from vkarray._tensor.base_ops import compare, ops, power
from vkarray._tensor.fallback import on_host
from vkarray._tensor.public_api import api

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_NUMBER_TYPES = {bool, int, float, complex, *(np.dtype(x).type for x in "?bhilqBHILQefdFD")}


def _apply_operator(name: str, a: Any, b: Any, out: TensorBase | None = None) -> Any:
    """The general path of a binary operator. At least one of `a` and `b` is a tensor."""
    x: Any
    x, other = (a, b) if isinstance(a, TensorBase) else (b, a)
    if type(other) not in deferral.plain_types:
        result = deferral.operate(name, a, b, out)
        if result is not deferral.NOT_DEFERRED:
            return result
    is_repeat_count = name == "multiply" and x._type.scalar and x.dtype.kind in "iu"
    if is_repeat_count and isinstance(other, list | tuple):
        return other * int(x)  # as with NumPy's integers
    try:
        if name == "divmod":
            return ops.floor_divide(a, b), ops.remainder(a, b)
        if name == "pow":
            return power(a, b, out)
        if name in _COMPARISONS:
            return compare(name, a, b)
        operator = getattr(ops, name)
        return operator.pair(a, b) if out is None else operator.into(out, a, b)
    except OperandTypeError:
        if name not in ("equal", "not_equal"):
            return NotImplemented
    if other is None or isinstance(other, str):
        filled = api.full_like(x, name == "not_equal", bool)  # as `x[x != None]` needs
        return filled if filled.ndim else filled[()]
    # Python would go on to compare identities, which is wrong for a `Fraction` or a sparse matrix.
    if isinstance(other, Number) or hasattr(other, "toarray"):
        return on_host(f"numpy.{name}", eq if name == "equal" else ne, (x, other), {})
    return NotImplemented


# Loops spend their time in the methods that `forward`, `reflected` and `in_place` make. So each has
# an inline cache of `Signature`s: the handlers of earlier calls with the same argument types.


def _apply_and_remember(
    cache: InlineCache, name: str, a: Any, b: Any, out: TensorBase | None = None
) -> Any:
    """`_apply_operator`, which also caches the signature if the operands are tensors or numbers."""
    types = [x._type if isinstance(x, TensorBase) else type(x) for x in (a, b)]
    result = _apply_operator(name, a, b, out)
    if all(isinstance(x, TensorType) or x in _NUMBER_TYPES for x in types):
        has_out = out is not None
        signature = getattr(ops, name).signature(*types, *types[:has_out], has_out=has_out)
        remember(cache, types, signature)
    return result


def forward(name: str) -> Callable[[Tensor, Any], Tensor]:
    cache: InlineCache = {}

    def method(self: TensorBase, other: Any, /) -> Any:
        try:
            signature = cache[self._type][other._type if type(other) is type(self) else type(other)]
        except KeyError:
            pass
        else:
            try:
                return signature.call(self, other)
            except OverflowError:  # a comparison with an integer out of range is still defined
                pass
        return _apply_and_remember(cache, name, self, other)

    return method


def reflected(name: str) -> Callable[[Tensor, Any], Tensor]:
    cache: InlineCache = {}

    def method(self: TensorBase, other: Any, /) -> Any:
        try:
            signature = cache[type(other)][self._type]
        except KeyError:
            pass
        else:
            return signature.call(other, self)
        return _apply_and_remember(cache, name, other, self)

    return method


def in_place(name: str) -> Callable[[Tensor, Any], Tensor]:
    cache: InlineCache = {}

    def method(self: TensorBase, other: Any, /) -> Any:
        if self._type.scalar:
            return NotImplemented  # Python then rebinds the name, as it does for a NumPy scalar
        try:
            signature = cache[self._type][other._type if type(other) is type(self) else type(other)]
        except KeyError:
            pass
        else:
            return signature.call(self, other, self)
        return _apply_and_remember(cache, name, self, other, self)

    return method


class Operators(TensorBase):
    __slots__ = ()

    def __pos__(self) -> Self:
        return ops.positive.single(self)

    def __neg__(self) -> Self:
        return ops.negative.single(self)

    def __abs__(self) -> Self:
        return ops.abs.single(self)

    def __invert__(self) -> Self:
        return ops.bitwise_invert.single(self)

    def __divmod__(self, other: Any, /) -> tuple[Self, Self]:
        return _apply_operator("divmod", self, other)  # type: ignore[no-any-return]

    def __rdivmod__(self, other: Any, /) -> tuple[Self, Self]:
        return _apply_operator("divmod", other, self)  # type: ignore[no-any-return]

    # `**` has no inline cache, since the exponent's value picks the operator.
    def __pow__(self, other: Any, /) -> Self:
        return _apply_operator("pow", self, other)  # type: ignore[no-any-return]

    def __rpow__(self, other: Any, /) -> Self:
        return _apply_operator("pow", other, self)  # type: ignore[no-any-return]

    def __ipow__(self, other: Any, /) -> Self:
        if self._type.scalar:
            return NotImplemented
        return _apply_operator("pow", self, other, self)  # type: ignore[no-any-return]

    __eq__ = forward("equal")  # type: ignore[assignment]
    __ne__ = forward("not_equal")  # type: ignore[assignment]
    __lt__ = forward("less")
    __le__ = forward("less_equal")
    __gt__ = forward("greater")
    __ge__ = forward("greater_equal")

    __add__ = forward("add")
    __sub__ = forward("subtract")
    __mul__ = forward("multiply")
    __truediv__ = forward("divide")
    __floordiv__ = forward("floor_divide")
    __mod__ = forward("remainder")
    __matmul__ = forward("matmul")
    __and__ = forward("bitwise_and")
    __or__ = forward("bitwise_or")
    __xor__ = forward("bitwise_xor")
    __lshift__ = forward("bitwise_left_shift")
    __rshift__ = forward("bitwise_right_shift")

    __radd__ = reflected("add")
    __rsub__ = reflected("subtract")
    __rmul__ = reflected("multiply")
    __rtruediv__ = reflected("divide")
    __rfloordiv__ = reflected("floor_divide")
    __rmod__ = reflected("remainder")
    __rmatmul__ = reflected("matmul")
    __rand__ = reflected("bitwise_and")
    __ror__ = reflected("bitwise_or")
    __rxor__ = reflected("bitwise_xor")
    __rlshift__ = reflected("bitwise_left_shift")
    __rrshift__ = reflected("bitwise_right_shift")

    __iadd__ = in_place("add")
    __isub__ = in_place("subtract")
    __imul__ = in_place("multiply")
    __itruediv__ = in_place("divide")
    __ifloordiv__ = in_place("floor_divide")
    __imod__ = in_place("remainder")
    __imatmul__ = in_place("matmul")
    __iand__ = in_place("bitwise_and")
    __ior__ = in_place("bitwise_or")
    __ixor__ = in_place("bitwise_xor")
    __ilshift__ = in_place("bitwise_left_shift")
    __irshift__ = in_place("bitwise_right_shift")
