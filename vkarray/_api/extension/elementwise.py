"""`vk.ops.elementwise`: defines a fusible elementwise operator from one GLSL expression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, device_for
from vkarray._api.extension.expression_operator import ExpressionOperator, operand_names
from vkarray._api.extension.expressions import Formula, Module, expression_text
from vkarray._api.extension.text import Text, TextOrPath
from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._dispatch import registry
from vkarray._dispatch.operator import Operator
from vkarray._dispatch.schema import Result, Schema
from vkarray._kernels.elementwise import assign, cast
from vkarray._runtime.device import Device
from vkarray._tensor.tensor import VkTensor

# The attributes that a pickle needs, in the order of the constructor's arguments.
_PICKLED_ATTRIBUTES = ("name", "_operands", "_texts", "_kinds", "_result_dtype")


class _Function:
    """Pickles of the first release hold compiled functions of this class, which are ignored."""

    def __init__(self, *_: object) -> None:
        pass


class Elementwise(ExpressionOperator):
    """An operator defined by `elementwise`.

    It takes its operands by position or by name, and an optional `out`.

    >>> lerp = vk.ops.elementwise("example::lerp", "a, b, t", "a + (b - a) * t")
    >>> out = vk.empty(2, dtype="float32")
    >>> lerp(vk.asarray([0, 4], "float32"), b=8, t=0.5, out=out).tolist()
    [4.0, 6.0]
    """

    __module__ = "vkarray.ops"

    def __init__(
        self,
        name: str,
        operands: Sequence[str],
        texts: Sequence[Text],
        kinds: str,
        result: DTypeLike | None,
    ) -> None:
        schema = Schema(self._result, None, None, (), elementwise=True)
        super().__init__(name, schema, operands, kinds, [result], {"out": None})
        self._texts = texts  # the helpers, if there are any, and then the expression
        self._result_dtype = result
        self._check_compiles()
        # A lazy kernel's work is deferred, so that it can be fused with its neighbours.
        registry.lazy_kernel(self)(self._lower)

    def _is_safe_under_mask(self, *args: Any) -> bool:
        """Whether `f(x[mask])` may also be evaluated at the elements that the mask leaves out.

        A loop might never end on such a value.
        """
        return not any(text.has_loop for text in self._texts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PICKLED_ATTRIBUTES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Elementwise.__init__(self, *(state[name] for name in _PICKLED_ATTRIBUTES))

    def __call__(
        self, /, *args: TensorLike, out: VkTensor | None = None, **named: TensorLike
    ) -> VkTensor:
        args = self._bind(args, named, out)
        result: VkTensor = Operator.__call__(self, *args) if out is None else self.into(out, *args)
        return result

    def _result(self, *args: Any) -> Result:
        device = device_for(*args)
        dtype = self._resolve(device, self._result_dtype, self._common_dtype(device, args))
        tensors = [x for x in args if isinstance(x, VkTensor)]
        return Result(shapes.broadcast(self.name, *(x.shape for x in tensors)), dtype)

    def _lower(self, plan: Plan, out: Operand, *args: Operand | Scalar) -> None:
        """The operator's kernel: add the expression to the plan as one elementwise step."""
        common = self._common_dtype(plan.device, args)
        module = self._module(plan.device, common)
        assign(plan, out, module.apply(plan, "expression", [cast(x, common) for x in args]))

    def _compile(self, device: Device | None, common: DType, features: frozenset[str]) -> Module:
        *helpers, expression = self._texts
        result = self._resolve(device, self._result_dtype, common)
        formulas = {
            "expression": Formula(expression, dict.fromkeys(self._operands, common), result)
        }
        return Module(
            self.name,
            helpers,
            formulas,
            {"T": common},
            result,
            features,
            has_complex=self._has_complex,
        )


def elementwise(
    name: str,
    operands: str | Sequence[str],
    expression: str,
    *,
    kinds: str = "f",
    result: DTypeLike | None = None,
    helpers: TextOrPath | None = None,
    replace: bool = False,
) -> Elementwise:
    """Define the operator `"namespace::name"`, which computes a GLSL expression at each element.

    `operands` has the operands' names, as in `"x, y"`. They broadcast, and promote to one dtype as
    in NumPy. `kinds` lists the kinds of dtype that the expression is written for, out of "biufc";
    other dtypes are cast to one of those if that is safe. The result has that dtype, unless
    `result` gives another, or is "real" for the dtype of its real part. `helpers` is GLSL for the
    expression to use, as a string or a `Path`. In both, `T` is the operands' type, functions such
    as `exp` are vkarray's accurate versions, and complex arithmetic is NumPy's. `replace` allows a
    name that is already defined. docs/operators.md has the details.

    `CompileError` is raised here if the expression compiles for no dtype. Otherwise it is raised by
    a call with a dtype for which it does not compile.

    >>> leaky = vk.ops.elementwise("example::leaky", "x, slope", "x > 0 ? x : slope * x")
    >>> leaky(vk.asarray([-2, 3], "float32"), 0.25).tolist()
    [-0.5, 3.0]
    >>> step = vk.ops.elementwise("example::step", "z", "z * z + 1j", kinds="c", replace=True)
    >>> step(vk.asarray([1 + 2j], "complex64")).tolist()
    [(-3+5j)]
    """
    registry.check_name("elementwise", name)
    texts = [] if helpers is None else [Text.of(name, "helpers", helpers)]
    texts.append(expression_text(name, "expression", expression))
    operator = Elementwise(name, operand_names(operands), texts, kinds, result)
    registry.add_operator("elementwise", operator, replace=replace)
    return operator
