"""The registry of elementwise functions. Each entry defines an operator for all storages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.expression import Apply, Expression, Literal, cast, opaque
from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._dispatch.registry import define, lazy_kernel
from vkarray._dispatch.schema import Result
from vkarray._runtime.device import Device, default_device, narrow_dtype, require_dtype
from vkarray._runtime.device_errors import DeviceError
from vkarray._tensor.tensor import VkTensor

# A type resolution rule. It takes the operands' dtypes, with `int`, `float` or `complex` for a
# Python number, and returns the dtype that each is cast to, followed by the result's.
Typing: TypeAlias = Callable[[Sequence[DType | type]], Sequence[DType]]


@dataclass(frozen=True)
class Function:
    """The arguments of `define_function`, which describes them."""

    name: str
    arity: int
    sources: Mapping[str, str]
    typing: Typing
    device_errors: Mapping[str, DeviceError]

    def source(self, dtype: DType) -> str | None:
        """The file for a dtype: the one listed under its name, else under its kind."""
        by_kind = (path for kinds, path in self.sources.items() if _matches_kind(kinds, dtype.kind))
        return self.sources.get(glsl.name_of(dtype)) or next(by_kind, None)

    def resolve(self, device: Device, operand_types: Sequence[DType | type]) -> list[DType]:
        """The dtypes that the operands are cast to on `device`, followed by the result's."""
        if len(operand_types) != self.arity:
            raise TypeError(f"{self.name}: takes {self.arity} operands, not {len(operand_types)}")
        # A Python number adopts a tensor's dtype. If all are Python numbers, use the default
        # dtypes.
        if all(isinstance(each, type) for each in operand_types):
            operand_types = [np.dtype(each) for each in operand_types]
        try:
            resolved = [dtypes.as_dtype(self.name, each) for each in self.typing(operand_types)]
        except TypeError:
            resolved = []
        # The source file is chosen by the last operand's dtype, which comes just before the
        # result's.
        if not resolved or self.source(resolved[-2]) is None:
            listed = " and ".join(str(getattr(each, "__name__", each)) for each in operand_types)
            raise TypeError(f"{self.name}: is not defined for {listed}")
        is_uint32 = [each == dtypes.UINT32 for each in operand_types]
        if any(is_uint32) and dtypes.INT64 in resolved and not device.features["shaderInt64"]:
            # No narrower dtype holds both operands. A comparison can do without one.
            if resolved[-1] != dtypes.BOOL:
                require_dtype(self.name, device, dtypes.INT64)
            resolved[:-1] = [dtypes.UINT32 if each else dtypes.INT32 for each in is_uint32]
        return [narrow_dtype(device, each) for each in resolved]


FUNCTIONS: dict[str, Function] = {}


def _matches_kind(kinds: str, kind: str) -> bool:
    """Whether `kinds` is a string of dtype kinds, not a dtype's name, and includes `kind`."""
    return kind in kinds and set(kinds) <= set("biufc")


def _promote(device: Device, x: Expression, dtype: DType) -> Expression:
    """Cast `x`, and hide from the driver any constant zero that the cast introduces.

    A driver may fold arithmetic with such a zero, which loses NaN and the sign of zero.
    """
    result = cast(x, dtype)
    if result is x or not isinstance(result, Apply):
        return result
    if dtype.kind == "c":
        return result if x.dtype.kind == "c" else opaque(result)
    if dtype.kind == "f" and x.dtype.kind == "b":
        width = max(32, 8 * dtype.itemsize)
        if not device.limits[f"shaderSignedZeroInfNanPreserveFloat{width}"]:
            return opaque(result)
    return result


def apply(plan: Plan, name: str, *args: Expression) -> Expression:
    """Apply a registered function to expressions, with the type promotion of its operator."""
    function = FUNCTIONS[name]
    operand_types = [x.weak if isinstance(x, Scalar) and x.weak else x.dtype for x in args]
    *cast_dtypes, result_dtype = function.resolve(plan.device, operand_types)
    args = tuple(
        _promote(plan.device, x, dtype) for x, dtype in zip(args, cast_dtypes, strict=True)
    )
    # Only a comparison leaves one operand signed and one unsigned. `a < b` becomes `compare(a, b) <
    # 0`, and so on.
    if sorted(dtype.kind for dtype in cast_dtypes) == ["i", "u"]:
        signed_index = [dtype.kind for dtype in cast_dtypes].index("i")
        comparison = Apply(
            "op_compare", "elementwise/mixed_signs.glsl", args, dtypes.INT32, generic=signed_index
        )
        return apply(plan, name, comparison, Literal(np.int32(0)))
    source = function.source(cast_dtypes[-1])
    assert source is not None
    # A function for one dtype has a suffix, since fusion may put it in a shader with the generic
    # one.
    dtype_name = glsl.name_of(cast_dtypes[-1])
    symbol = f"op_{name}_{dtype_name}" if dtype_name in function.sources else f"op_{name}"
    return Apply(
        symbol,
        source,
        args,
        result_dtype,
        device_error=function.device_errors.get(cast_dtypes[-1].kind),
    )


def assign(plan: Plan, out: Operand, value: Expression) -> None:
    """Store `value`, broadcast and cast, in `out`. Operands may have any storage and strides."""
    plan.copy(out, value)


def define_function(
    name: str,
    sources: Mapping[str, str],
    typing: np.ufunc | tuple[int, Typing] | None = None,
    *,
    check: Callable[..., None] | None = None,
    device_errors: Mapping[str, DeviceError] = {},
) -> None:
    """Define the operator `vkarray::<name>`, computed by the GLSL function `op_<name>`.

    `sources` maps dtype kinds (such as "iu") or one dtype's name to the file of shaders/ that
    defines the function, generically for a type `T`. It is looked up with the dtype that the last
    operand is cast to. A function for one dtype is named `op_<name>_<dtype>`.

    `typing` is a ufunc whose type resolution to follow, by default NumPy's of the same name, or a
    pair (arity, rule). `check` is called with the arguments of every call. `device_errors` maps a
    dtype kind to the error that the function's `report` raises.
    """
    typing = typing or getattr(np, name)
    if isinstance(typing, np.ufunc):
        ufunc = typing
        typing = ufunc.nin, lambda operand_types: ufunc.resolve_dtypes((*operand_types, None))
    assert typing is not None
    function = FUNCTIONS[name] = Function(name, typing[0], sources, typing[1], device_errors)

    def result(*args: Any) -> Result:
        tensors = [x for x in args if isinstance(x, VkTensor)]
        device = tensors[0].device if tensors else default_device()
        dtype = function.resolve(device, [dtypes.dtype_of(x) for x in args])[-1]
        return Result(shapes.broadcast(name, *(x.shape for x in tensors)), dtype)

    def cannot_raise(*args: Any) -> bool:
        """Whether no input can cause a device-side error. `check` has validated scalars already."""
        return not (isinstance(args[-1], VkTensor) and args[-1].dtype.kind in device_errors)

    operator = define(f"vkarray::{name}", result=result, check=check, elementwise=True)
    # An operator on `x[mask]` may also compute the unselected elements, if those cannot raise.
    operator._is_safe_under_mask = cannot_raise  # type: ignore[method-assign]

    @lazy_kernel(operator)
    def kernel(plan: Plan, out: Operand, *args: Operand | Scalar) -> None:
        assign(plan, out, apply(plan, name, *args))
