"""The built-in operators by name, typed for `VkTensor`: `ops.add(x, y)`."""

from collections.abc import Callable
from typing import Any, Protocol, cast

from vkarray._dispatch.registry import namespaces
from vkarray._tensor.tensor import VkTensor


class TensorOperator(Protocol):
    """`single` and `pair` are fast calls with one and two arguments. `into` writes to `out`."""

    def __call__(self, *args: Any, **attrs: Any) -> VkTensor: ...
    def single(self, x: Any) -> VkTensor: ...
    def pair(self, a: Any, b: Any) -> VkTensor: ...
    def signature(self, *types: Any, has_out: bool = False, **attrs: Any) -> Any: ...
    def into(self, out: VkTensor, /, *args: Any, **attrs: Any) -> VkTensor: ...


class _Operators(Protocol):
    def __getattr__(self, name: str) -> TensorOperator: ...


class _ListOperators(Protocol):
    def __getattr__(self, name: str) -> Callable[..., list[VkTensor]]: ...


ops = cast(_Operators, namespaces["vkarray"])
# The same table, for the operators that return a list.
list_ops = cast(_ListOperators, namespaces["vkarray"])
