"""The `ufunc` class, and its subclasses for one to three operands and for two results."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Self, SupportsIndex, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkarray._api.arguments import TensorLike, as_tensors
from vkarray._api.operands import append_unit_axes
from vkarray._api.statistics.reduction_calls import AxesLike
from vkarray._api.ufuncs import ufunc_calls, ufunc_methods
from vkarray._api.ufuncs.overrides import overridable
from vkarray._api.ufuncs.ufunc_calls import Loop, Model
from vkarray._tensor import deferral
from vkarray._tensor.deferral import plain_types
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

Output: TypeAlias = VkTensor | NDArray[Any] | tuple[VkTensor | NDArray[Any] | None, ...] | None


class Options(TypedDict, total=False):
    where: TensorLike
    casting: str
    order: str
    dtype: DTypeLike | None
    subok: bool
    signature: str | tuple[DTypeLike | None, ...] | None


class ufunc:
    """An elementwise function, such as `vk.add` or `vk.sin`.

    Operands broadcast, and promote as in NumPy 2. `out` receives the result, cast as `casting`
    allows, and only where `where` is true; without `out` the other elements are 0. `dtype` or
    `signature` chooses the dtypes to compute in. `order` may ask for a column-major result, and
    `subok` has no effect.
    """

    __module__ = "vkarray"
    signature = None

    def __init__(
        self,
        name: str,
        doc: str,
        compute: Callable[..., Any] | None = None,
        model: Model | None = None,
    ) -> None:
        """`compute` defaults to the operator `name`, and `model` to NumPy's ufunc `name`.

        The model is the ufunc that this one imitates. It is never called, but supplies the number
        of operands, the identity and the dtype rules.
        """
        model = model or getattr(np, name)
        operator = None if compute else getattr(ops, name)
        # Bound methods are faster to call than the operator object. `single` and `pair` are its
        # fast paths for one and two operands.
        self._compute: Callable[..., Any] = compute or getattr(ops, name).__call__
        self._single: Callable[..., Any] = compute or getattr(ops, name).single
        self._pair: Callable[..., Any] = compute or getattr(ops, name).pair
        self._loop = Loop(name, model, self._compute, operator)
        self.__name__ = self.__qualname__ = name
        # A model that is not NumPy's has a `home`: the public module that exports the ufunc.
        self.__module__, self.__doc__ = getattr(model, "home", "vkarray"), doc
        self.__signature__ = _signature(model.nin)
        self.nin, self.nout, self.nargs = model.nin, model.nout, model.nargs
        self.identity = model.identity
        # The ufunc to pass to `__array_ufunc__`. Other libraries recognize NumPy's by identity.
        self._known_as: Any = model if isinstance(model, np.ufunc) else self

    def _call(self, args: Sequence[Any], out: Any, options: Any) -> Any:
        """The slow path, for keywords and for operands that may override the call."""
        result = deferral.call(self._known_as, "__call__", args, {**options, "out": out})
        if result is not deferral.NOT_DEFERRED:
            return result
        if out is None and not options and self.nout == 1:
            return self._compute(*args)
        return ufunc_calls.call(self._loop, args, out, options)

    @classmethod
    def composed(cls, function: Callable[..., Any]) -> Self:
        """A decorator that makes a ufunc from a function written with other operators.

        The operands are first cast to the dtypes that NumPy's ufunc of the same name computes in.
        """

        def compute(*args: Any) -> Any:
            return function(*ufunc_calls.promote_operands(instance._loop, args))

        instance = cls(function.__name__, inspect.getdoc(function) or "", compute)
        return instance

    def __repr__(self) -> str:
        return f"<vkarray.ufunc '{self.__name__}'>"

    def __reduce__(self) -> str:
        return self.__name__

    @overridable("array")
    def reduce(
        self,
        array: TensorLike,
        axis: AxesLike = 0,
        dtype: DTypeLike | None = None,
        out: VkTensor | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: TensorLike = True,
    ) -> VkTensor:
        """Reduce the elements along `axis` at which `where` is true, starting from `initial`.

        An associative function uses a tree reduction. Any other takes one step for each element.
        """
        return ufunc_methods.reduce(self._loop, array, axis, dtype, out, keepdims, initial, where)

    @overridable("array")
    def accumulate(
        self,
        array: TensorLike,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: VkTensor | None = None,
    ) -> VkTensor:
        """The cumulative results of `reduce` along `axis`."""
        return ufunc_methods.accumulate(self._loop, array, axis, dtype, out)

    @overridable("array", "indices")
    def reduceat(
        self,
        array: TensorLike,
        indices: TensorLike,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: VkTensor | None = None,
    ) -> VkTensor:
        """`reduce` over the slice from each index to the next, and from the last to the end.

        If an index is not below the next, its result is the element at that index. This waits for
        the device.
        """
        return ufunc_methods.reduceat(self._loop, array, indices, axis, dtype, out)

    @overridable("a", "b")
    def outer(
        self, a: TensorLike, b: TensorLike, /, out: Output = None, **options: Unpack[Options]
    ) -> Any:
        """The function of every pair of elements, in shape `a.shape + b.shape`."""
        op = f"{self.__name__}.outer"
        if self.nin != 2:
            raise ValueError(f"{op}: needs a function of two operands")
        a, b = as_tensors(op, a, b)
        if out is None and not options:
            return self._compute(append_unit_axes(a, b.ndim), b)
        return ufunc_calls.call(self._loop, (append_unit_axes(a, b.ndim), b), out, options)

    @overridable("a", "indices", "b")
    def at(self, a: VkTensor, indices: Any, b: TensorLike | None = None, /) -> None:
        """`a[indices] = self(a[indices], b)`, applied once for each occurrence of an index."""
        ufunc_methods.at(self._loop, a, indices, b)


def _signature(operand_count: int) -> inspect.Signature:
    """The signature that `help` shows. `__call__` takes `**options` instead, which is faster."""
    parameter = inspect.Parameter
    names = ["x"] if operand_count == 1 else [f"x{n + 1}" for n in range(operand_count)]
    return inspect.Signature(
        [
            *(parameter(name, parameter.POSITIONAL_ONLY) for name in names),
            parameter("out", parameter.POSITIONAL_OR_KEYWORD, default=None),
            *(
                parameter(name, parameter.KEYWORD_ONLY, default=default)
                for name, default in ufunc_calls.DEFAULTS.items()
            ),
        ]
    )


class Unary(ufunc):
    """A ufunc of one operand."""

    def __call__(
        self, x: TensorLike, /, out: Output = None, **options: Unpack[Options]
    ) -> VkTensor:
        # The fast path. `plain_types` are those that never override `__array_ufunc__`.
        if out is None and not options and type(x) in plain_types:
            return self._single(x)  # type: ignore[no-any-return]
        return self._call((x,), out, options)  # type: ignore[no-any-return]


class Binary(ufunc):
    """A ufunc of two operands."""

    def __call__(
        self, x1: TensorLike, x2: TensorLike, /, out: Output = None, **options: Unpack[Options]
    ) -> VkTensor:
        if out is None and not options and type(x1) in plain_types and type(x2) in plain_types:
            return self._pair(x1, x2)  # type: ignore[no-any-return]
        return self._call((x1, x2), out, options)  # type: ignore[no-any-return]


class Ternary(ufunc):
    """A ufunc of three operands."""

    def __call__(
        self,
        x1: TensorLike,
        x2: TensorLike,
        x3: TensorLike,
        /,
        out: Output = None,
        **options: Unpack[Options],
    ) -> VkTensor:
        return self._call((x1, x2, x3), out, options)  # type: ignore[no-any-return]


class TwoOutputs(ufunc):
    """A ufunc with two results. Output arrays may follow the operands, or be the tuple `out`."""

    def __call__(
        self, *args: TensorLike | None, out: Output = None, **options: Unpack[Options]
    ) -> tuple[VkTensor, VkTensor]:
        operands, outs = args[: self.nin], args[self.nin :]
        if not self.nin <= len(args) <= self.nargs or (outs and out is not None):
            raise TypeError(
                f"{self.__name__}: takes {self.nin} operands and up to two outputs, given once"
            )
        targets = (*outs, None)[:2] if outs else out  # a missing second output is `None`
        return self._call(operands, targets, options)  # type: ignore[no-any-return]
