"""Reading through arrays of indices."""

from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.indexing.bounds import Picked, bounds_fault, locate
from vkarray._kernels.indexing.moves import move
from vkarray._tensor.picking import Pattern
from vkarray._tensor.tensor import VkTensor


def _gather_result(x: VkTensor, *_: object, pattern: Pattern) -> Result:
    return Result(pattern.shape, x.dtype, x.storage)


gather = define("vkarray::_gather", result=_gather_result, key_operand=0)


@gather.kernel(*STORAGES, planned=True)
def _gather(
    plan: Plan, out: Operand, x: Operand, start: Scalar, *indices: Operand, pattern: Pattern
) -> None:
    single = len(indices) == 1
    picked = Picked(indices[0], pattern.axes[0]) if single else locate(plan, pattern, indices)
    move(
        plan,
        "indexing/gather.comp",
        pattern,
        picked,
        start,
        reads={"x": x.bits},
        writes={"values": plan.dense_target(out).bits},
        fault=bounds_fault(pattern.op, picked.indices, picked.axis),
    )
