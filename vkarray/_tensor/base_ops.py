"""The built-in operators by name, for the modules that `VkTensor` itself imports.

Those modules cannot name `VkTensor`, so here a result has the class of the first tensor argument.
The layers above use `ops.py`, which is the same table with exact types.
"""

import math
from typing import Any, Protocol, cast, overload

from vkarray._dispatch.registry import namespaces
from vkarray._graph.tensors import Tensor


class TensorFunction(Protocol):
    @overload
    def __call__(self, x: Tensor, /, *args: Any, **attrs: Any) -> Tensor: ...
    @overload
    def __call__(self, *args: Any, **attrs: Any) -> Any: ...


class _Operator(TensorFunction, Protocol):
    """`single` and `pair` are fast calls with one and two arguments. `into` writes to `out`."""

    def single(self, x: Tensor) -> Tensor: ...
    def pair(self, a: Any, b: Any) -> Any: ...
    def signature(self, *types: Any, has_out: bool = False, **attrs: Any) -> Any: ...
    def into(self, out: Tensor, /, *args: Any, **attrs: Any) -> Tensor: ...


class _Operators(Protocol):
    def __getattr__(self, name: str) -> _Operator: ...


ops = cast(_Operators, namespaces["vkarray"])


def compare(name: str, a: Any, b: Any) -> Any:
    """A comparison, in which a Python integer may lie outside the tensor's dtype."""
    operator: _Operator = getattr(ops, name)
    try:
        return operator.pair(a, b)
    except OverflowError:
        return operator(
            *((math.inf if x > 0 else -math.inf) if type(x) is int else x for x in (a, b))
        )


def power(a: Any, b: Any, out: Any = None) -> Any:
    """`a ** b`. As in NumPy, a square of floats is a product, and a complex root is `sqrt`."""
    operator = ops.pow
    if type(b) in (int, float) and b == 2 and hasattr(a, "dtype") and a.dtype.kind in "fc":
        operator, b = ops.multiply, a
    elif type(b) is float and b == 0.5 and hasattr(a, "dtype") and a.dtype.kind == "c":
        return ops.sqrt(a) if out is None else ops.sqrt.into(out, a)
    return operator.pair(a, b) if out is None else operator.into(out, a, b)
