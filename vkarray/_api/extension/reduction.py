"""`vk.ops.reduction`: defines a fusible reduction from GLSL expressions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, device_for
from vkarray._api.extension.expression_operator import ExpressionOperator, operand_names
from vkarray._api.extension.expressions import Formula, Module, expression_text
from vkarray._api.extension.text import Text, TextOrPath
from vkarray._api.statistics.reduction_calls import AxesLike
from vkarray._compiler import cost, source
from vkarray._compiler.expression import Expression
from vkarray._compiler.iteration_space import can_read_directly
from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._dispatch import registry
from vkarray._dispatch.operator import Operator
from vkarray._dispatch.schema import Result, Schema
from vkarray._kernels.elementwise import assign, cast
from vkarray._kernels.reduce import engine
from vkarray._runtime.device import Device
from vkarray._tensor import pickling
from vkarray._tensor.tensor import VkTensor

_PICKLE_FORMAT = 1
_KEYWORDS = {"axis": None, "keepdims": False, "out": None}


class _Dtypes(NamedTuple):
    operands: DType
    accumulator: DType
    result: DType


class Reduction(ExpressionOperator):
    """An operator defined by `reduction`.

    It takes its operands by position or by name, and optionally `axis`, `keepdims` and `out`.
    """

    def __init__(
        self,
        name: str,
        operands: Sequence[str],
        texts: Mapping[str, Text],
        identity: complex | None,
        kinds: str,
        result: DTypeLike | None,
        accumulator: DTypeLike | None,
    ) -> None:
        """`texts` has "map" and "combine", and may have "helpers" and "finish".

        It has "identity" too, unless that is a number.
        """
        schema = Schema(self._result, None, None, (), elementwise=False)
        super().__init__(name, schema, operands, kinds, [result, accumulator], _KEYWORDS, ["acc_t"])
        self._texts, self._identity = texts, identity
        self._result_dtype, self._accumulator_dtype = result, accumulator
        self._check_compiles()
        registry.lazy_kernel(self)(self._lower)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _PICKLE_FORMAT,
            "name": self.name,
            "operands": self._operands,
            "texts": {role: (text.content, text.origin) for role, text in self._texts.items()},
            "identity": self._identity,
            "kinds": self._kinds,
            "result": self._result_dtype,
            "accumulator": self._accumulator_dtype,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        with pickling.reading("reduction", state, _PICKLE_FORMAT):
            texts = {role: Text(*fields) for role, fields in dict(state["texts"]).items()}
            options = (state[key] for key in ("identity", "kinds", "result", "accumulator"))
            Reduction.__init__(self, state["name"], state["operands"], texts, *options)

    def __call__(
        self,
        /,
        *args: TensorLike,
        axis: AxesLike = None,
        keepdims: bool = False,
        out: VkTensor | None = None,
        **named: TensorLike,
    ) -> VkTensor:
        args = self._bind(args, named, out)
        if axis is not None and type(axis) is not int:
            axis = shapes.as_ints(self.name, "axis", axis)
        result: VkTensor = Operator.__call__(self, *args, axis=axis, keepdims=bool(keepdims))
        if out is not None:
            result = self._assign(out, result)
        return result

    def _dtypes(self, device: Device | None, common: DType) -> _Dtypes:
        result = self._resolve(device, self._result_dtype, common)
        accumulator = dtypes.accumulator(
            result
            if self._accumulator_dtype is None
            else self._resolve(device, self._accumulator_dtype, common)
        )
        # All the texts share one precision for literals and complex numbers.
        if common.kind in "fc" and dtypes.real_part(accumulator) == dtypes.FLOAT64:
            common = np.promote_types(common, dtypes.FLOAT64)
        return _Dtypes(common, accumulator, result)

    def _result(self, *args: Any, axis: AxesLike = None, keepdims: bool = False) -> Result:
        device = device_for(*args)
        dtype = self._dtypes(device, self._common_dtype(device, args)).result
        shape = shapes.broadcast(self.name, *(x.shape for x in args if isinstance(x, VkTensor)))
        axes = shapes.as_axes(self.name, axis, len(shape))
        sizes = (1 if at in axes else n for at, n in enumerate(shape) if keepdims or at not in axes)
        return Result(tuple(sizes), dtype)

    def _lower(
        self,
        plan: Plan,
        out: Operand,
        *args: Operand | Scalar,
        axis: AxesLike = None,
        keepdims: bool = False,
    ) -> None:
        """The operator's kernel. The scheduler fuses its steps: map, reduce and finish."""
        common = self._common_dtype(plan.device, args)
        module = self._module(plan.device, common)
        operand_dtype, accumulator, _ = self._dtypes(plan.device, common)
        value: Expression = module.apply(plan, "map", [cast(x, operand_dtype) for x in args])

        tensors = [x for x in args if isinstance(x, Operand)]
        shape = shapes.broadcast(self.name, *(x.shape for x in tensors))
        # Iterate in the memory order of an operand. If none will do, reduce a temporary, which the
        # scheduler inlines as it does for `(x * y).sum()`.
        guide = next((x for x in tensors if x.shape == shape and can_read_directly(x)), None)
        if guide is None or cost.image_bindings(tensors) > plan.max_images:
            guide = plan.temporary(shape, accumulator)
            assign(plan, guide, value)
            value = guide

        # `finish` is a step of its own, so that it never sees a partial result or a padding row.
        has_finish = "finish" in self._texts
        is_final = accumulator == out.dtype and not has_finish
        totals = out if is_final else plan.temporary(out.shape, accumulator)
        axes = shapes.as_axes(self.name, axis, len(shape))
        engine.reduce(plan, totals, guide, axes, _reduction(plan, module, accumulator), value)
        if not is_final:
            assign(plan, out, module.apply(plan, "finish", [totals]) if has_finish else totals)

    def _compile(self, device: Device | None, common: DType, features: frozenset[str]) -> Module:
        operand_dtype, accumulator, result = self._dtypes(device, common)
        texts = self._texts
        if self._identity is None:
            identity = texts["identity"]
        else:
            identity = Text(_identity_code(self.name, self._identity, accumulator), "the identity")
        operands = dict.fromkeys(self._operands, operand_dtype)
        formulas = {
            "identity": Formula(identity, {}, accumulator),
            "map": Formula(texts["map"], operands, accumulator, padding="identity"),
            "combine": Formula(texts["combine"], dict.fromkeys("ab", accumulator), accumulator),
        }
        if "finish" in texts:
            formulas["finish"] = Formula(texts["finish"], {"a": accumulator}, result)
        return Module(
            self.name,
            [texts["helpers"]] if "helpers" in texts else [],
            formulas,
            {"T": operand_dtype, "acc_t": accumulator},
            result,
            features,
            has_complex=self._has_complex,
        )


def _reduction(plan: Plan, module: Module, accumulator: DType) -> engine.Reduction:
    """The engine's description of a module's `identity` and `combine`."""
    # A bool can be neither shuffled nor stored, so it travels as a uint.
    is_bool = accumulator == dtypes.BOOL
    value_type, device_error = "bool" if is_bool else "T", module.loop_error(plan)
    combined = f"{module.function('combine')}({value_type}(a), {value_type}(b))"
    lines = [
        f'#include "{module.path}"',
        '#include "reduce/shuffle.glsl"',
        '#include "extension/loops.glsl"' if device_error else "",
        f"State identity() {{ return State({module.function('identity')}()); }}",
        "State map(T value, T first, row_index_t index) { return value; }",
        f"State combine(State a, State b) {{ return State({combined}); }}",
        "T finish(State total) {",
        "if (loops_were_truncated()) report(0, 0);" if device_error else "",
        "return total; }",
    ]
    path = module.function("checked_reduction" if device_error else "reduction")
    source.register(path, "\n".join(lines))
    state = dtypes.UINT32 if is_bool else accumulator
    return engine.Reduction(path, accumulator, state, device_error=device_error)


def _identity_code(op: str, number: complex, dtype: DType) -> str:
    """GLSL for a number as `dtype`. For integers and bool, the infinities stand for the limits."""
    if dtype.kind == "c":
        real, imag = (
            _identity_code(op, part, dtypes.real_part(dtype)) for part in (number.real, number.imag)
        )
        return f"complex({real}, {imag})"
    value = number.real
    if not number.imag and dtype.kind == "f":
        with np.errstate(over="ignore"):
            words = np.array([value], dtype.newbyteorder("<")).view("<u4")
        bits = ", ".join(f"{word:#x}u" for word in words)
        return f"uintBitsToFloat({bits})" if len(words) == 1 else f"packDouble2x32(uvec2({bits}))"
    if not number.imag:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        value = {-math.inf: low, math.inf: high}.get(value, value)
        if low <= value <= high and value == int(value):
            suffix = "ul" if dtype.itemsize == 8 else "u"
            return f"acc_t({int(value) % (1 << max(32, 8 * dtype.itemsize)):#x}{suffix})"
    raise ValueError(f"{op}: the identity {number!r} does not fit the accumulator's dtype, {dtype}")


@registry.also_a_namespace
def reduction(
    name: str,
    operands: str | Sequence[str],
    map: str,
    combine: str,
    identity: complex | str,
    *,
    finish: str | None = None,
    kinds: str = "f",
    result: DTypeLike | None = None,
    accumulator: DTypeLike | None = None,
    helpers: TextOrPath | None = None,
    replace: bool = False,
) -> Reduction:
    """Define the operator `"namespace::name"`, which reduces axes with GLSL expressions.

    `map` computes a value from each element's operands. `combine` joins two values, `a` and `b`.
    It must be associative and commutative, and must return the other value if one is `identity`,
    which is a number or an expression. `finish` computes the result from the total, `a`.

    The values have the result's dtype, unless `accumulator` gives another. The other arguments are
    those of `elementwise`. A call takes the operands, which broadcast, and the keywords `axis`,
    `keepdims` and `out`. docs/operators.md has the details.

    >>> distance = vk.ops.reduction(
    ...     "example::distance", "x, y", "(x - y) * (x - y)", "a + b", 0, finish="sqrt(a)"
    ... )
    >>> distance(vk.asarray([[4, 5], [1, 3]], "float32"), 1, axis=1).tolist()
    [5.0, 2.0]
    """
    registry.check_name("reduction", name)
    expressions = {"map": map, "combine": combine} | ({} if finish is None else {"finish": finish})
    number = identity.item() if isinstance(identity, np.generic) else identity
    if isinstance(number, str):
        expressions["identity"] = number
    elif not isinstance(number, int | float | complex):
        raise TypeError(
            f"{name}: the identity must be a number or a str, not {type(identity).__name__}"
        )
    texts = {
        role: expression_text(name, f"{role} expression", code)
        for role, code in expressions.items()
    }
    if helpers is not None:
        texts["helpers"] = Text.of(name, "helpers", helpers)
    operator = Reduction(
        name,
        operand_names(operands),
        texts,
        None if isinstance(number, str) else number,
        kinds,
        result,
        accumulator,
    )
    registry.add_operator("reduction", operator, replace=replace)
    return operator
