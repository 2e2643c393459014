"""The cross product: one elementwise pass for each of its three components."""

from vkarray._core import dtypes, shapes
from vkarray._dispatch.operands import Operand
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import apply, assign
from vkarray._runtime.device import narrowed
from vkarray._tensor.tensor import VkTensor


def _result(x1: VkTensor, x2: VkTensor, *, axis: int) -> Result:
    rests = []
    for x in (x1, x2):
        rest = list(x.shape)
        if rest.pop(shapes.as_axis("cross", axis, x.ndim)) != 3:
            raise ValueError(
                f"cross: both operands need 3 elements on axis {axis}, "
                f"but the shapes are {x1.shape} and {x2.shape}"
            )
        rests.append(tuple(rest))
    shape = list(shapes.broadcast("cross", *rests))
    shape.insert(axis % (len(shape) + 1), 3)
    dtype = narrowed(x1.device, dtypes.promote(x1, x2))
    dtypes.require_kind("cross", "the product", dtype, "iufc")
    return Result(tuple(shape), dtype)


cross = define("vkarray::_cross", result=_result)


@cross.kernel("buffer", planned=True)
def _cross(plan: Plan, out: Operand, x1: Operand, x2: Operand, *, axis: int) -> None:
    def component(x: Operand, i: int) -> Operand:
        shape, strides = list(x.shape), list(x.strides)
        shape.pop(axis)
        step = strides.pop(axis)
        return x.view(shape, strides, i % 3 * step)

    for i in range(3):
        forward = apply(plan, "multiply", component(x1, i + 1), component(x2, i + 2))
        backward = apply(plan, "multiply", component(x1, i + 2), component(x2, i + 1))
        assign(plan, component(out, i), apply(plan, "subtract", forward, backward))
