"""What `elementwise` and `reduction` share: their operands, promotion and compiled modules."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkarray._api.arguments import resolve_dtype
from vkarray._api.extension import vocabulary
from vkarray._api.extension.expressions import COMPLEX_NAMES, KIND_MACROS, Module
from vkarray._api.extension.translation import feature_macros, optional_features
from vkarray._compiler.operands import Operand, Scalar
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.errors import CompileError
from vkarray._dispatch.operator import Operator
from vkarray._dispatch.schema import Schema
from vkarray._runtime.device import Device, narrow_dtype, require_dtype
from vkarray._tensor.tensor import VkTensor

_ALL_FEATURES = frozenset(vocabulary.FEATURE_TOKENS)
_RESERVED_NAMES = frozenset({"T", "BITS", *KIND_MACROS.values(), *feature_macros(_ALL_FEATURES)})
# The dtypes that a new operator is compiled for until one works: one for each GLSL type, the most
# common first.
_TRIAL_DTYPES = tuple(map(np.dtype, ("f4", "i4", "u4", "bool", "c8", "f8", "i8", "u8", "c16")))
_MAX_OPERANDS = 32
# The words for a dtype that follows the operands' dtype.
_RELATIVE_DTYPES: dict[str, Callable[[DType], DType]] = {
    "same": lambda dtype: dtype,
    "real": dtypes.real_part,
}


class ExpressionOperator(Operator):
    """An operator that is defined by GLSL expressions over operands that broadcast together."""

    def __init__(
        self,
        name: str,
        schema: Schema,
        operands: Sequence[str],
        kinds: str,
        dtype_options: Sequence[DTypeLike | None],
        keywords: Mapping[str, Any],
        type_names: Collection[str] = (),
    ) -> None:
        """`dtype_options` are arguments such as `result=`.

        `keywords` are those of a call, with their defaults. `type_names` are the GLSL types that
        the operator provides beside `T`.
        """
        super().__init__(name, schema)
        if not isinstance(kinds, str) or not kinds or not set(kinds.lower()) <= set("biufc"):
            raise ValueError(f"{name}: kinds is {kinds!r}, but must be letters out of 'biufc'")
        self._kinds = kinds.lower()  # the NumPy dtype kinds that the expressions are written for
        option_kinds = [self._resolve(None, x, dtypes.FLOAT32).kind for x in dtype_options]
        self._has_complex = "c" in (*self._kinds, *option_kinds)
        taken = {*_RESERVED_NAMES, *keywords, *type_names}
        _check_operands(name, operands, taken.union(COMPLEX_NAMES if self._has_complex else ()))
        self._operands = operands
        # By the operands' common dtype and the device's optional features.
        self._modules: dict[tuple[DType, frozenset[str]], Module] = {}
        parameter = inspect.Parameter
        self._inputs = [parameter(operand, parameter.POSITIONAL_OR_KEYWORD) for operand in operands]
        options = [parameter(x, parameter.KEYWORD_ONLY, default=keywords[x]) for x in keywords]
        self.__signature__ = inspect.Signature([*self._inputs, *options])

    def _compile(self, device: Device | None, common: DType, features: frozenset[str]) -> Module:
        """The module for operands of the dtype `common`. A trial compile has no `device`."""
        raise NotImplementedError

    def _module(self, device: Device, common: DType) -> Module:
        key = common, optional_features(device)
        if key not in self._modules:
            self._modules[key] = self._compile(device, *key)
        return self._modules[key]

    def _check_compiles(self) -> None:
        """Raise if the operator compiles for no dtype, before its name is registered."""
        errors = []
        for common in (dtype for dtype in _TRIAL_DTYPES if dtype.kind in self._kinds):
            try:
                self._modules[common, _ALL_FEATURES] = self._compile(None, common, _ALL_FEATURES)
            except (CompileError, ValueError) as error:
                errors.append(error)
            else:
                return
        raise errors[0]

    def _bind(self, args: tuple[Any, ...], named: dict[str, Any], out: Any) -> tuple[Any, ...]:
        """Check a call's arguments, and return its operands in order."""
        if named or len(args) != len(self._operands):
            try:
                args = inspect.Signature(self._inputs).bind(*args, **named).args
            except TypeError as error:
                raise TypeError(f"{self.name}({', '.join(self._operands)}): {error}") from None
        if out is not None and not isinstance(out, VkTensor):
            raise TypeError(f"{self.name}: out must be a VkTensor, not {type(out).__name__}")
        return args

    def _common_dtype(self, device: Device, args: Sequence[Any]) -> DType:
        """The dtype that a call's or a kernel's operands are cast to, chosen as for a ufunc."""
        operand_dtypes = [*map(_dtype_of, args)]
        promoted = dtypes.promote_kinds(operand_dtypes)
        candidates = (dtype for dtype in (promoted, *dtypes.ALL) if dtype.kind in self._kinds)
        common = next((dtype for dtype in candidates if np.can_cast(promoted, dtype)), None)
        if common is None:
            dtype_names = " and ".join(
                str(getattr(dtype, "__name__", dtype)) for dtype in operand_dtypes
            )
            raise TypeError(
                f"{self.name}: is not defined for {dtype_names}; its kinds are {self._kinds!r}"
            )
        # Narrowing int64 to int32 would lose uint32 values, so require real int64 support.
        if common == dtypes.INT64 and dtypes.UINT32 in operand_dtypes:
            require_dtype(self.name, device, common)
        return narrow_dtype(device, common)

    def _resolve(self, device: Device | None, option: DTypeLike | None, common: DType) -> DType:
        """The dtype that an argument such as `result=` stands for, given the operands' dtype."""
        if option is None:
            return common
        if isinstance(option, str) and option in _RELATIVE_DTYPES:
            return _RELATIVE_DTYPES[option](common)
        if device is None:
            return dtypes.as_dtype(self.name, option)
        return resolve_dtype(self.name, device, option, common)


def operand_names(operands: str | Sequence[str]) -> list[str]:
    return operands.replace(",", " ").split() if isinstance(operands, str) else list(operands)


def _check_operands(op: str, names: Sequence[str], taken: set[str]) -> None:
    for index, name in enumerate(names):
        vocabulary.check_identifier(op, "operand", name, taken.union(names[:index]))
        if keyword.iskeyword(name):
            raise ValueError(f"{op}: the operand name {name!r} is a keyword of Python")
    if not 1 <= len(names) <= _MAX_OPERANDS:
        raise ValueError(f"{op}: takes 1 to {_MAX_OPERANDS} operands, not {len(names)}")


def _dtype_of(x: Any) -> DType | type:
    """An operand's dtype. A Python number has none of its own (NEP 50), and gives its type."""
    if isinstance(x, Scalar):
        return x.weak or x.dtype
    return x.dtype if isinstance(x, Operand) else dtypes.dtype_of(x)
