"""Rotary position embedding, in one dispatch for Buffers of any strides."""

from vkarray._compiler import glsl
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.indexing.strided_loop import StridedLoop
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor


def _result(x: VkTensor, cos: VkTensor, sin: VkTensor, *, interleaved: bool) -> Result:
    op = "rotary_embedding"
    dtypes.require_kind(op, "x", x.dtype, "f")
    if not x.ndim or x.shape[-1] % 2:
        raise ValueError(f"{op}: x has shape {x.shape}, but needs a last axis of even length")
    pairs_shape = (*x.shape[:-1], x.shape[-1] // 2)
    for name, factor in (("cos", cos), ("sin", sin)):
        dtypes.require_kind(op, name, factor.dtype, "f")
        if not shapes.broadcasts_to(factor.shape, pairs_shape):
            raise ValueError(
                f"{op}: {name} has shape {factor.shape}, but must broadcast to {pairs_shape} "
                f"for x of shape {x.shape}"
            )
    return Result(x.shape, x.dtype)


rotate = define("vkarray::rotary_embedding", result=_result, weights=(1, 2))


@rotate.kernel(Storage.BUFFER, planned=True)
def rotate_pairs(
    plan: Plan, out: Operand, x: Operand, cos: Operand, sin: Operand, *, interleaved: bool
) -> None:
    y, half = plan.contiguous_target(out), x.shape[-1] // 2
    pairs_shape = (*x.shape[:-1], half)
    # In elements of the last axis: the distance between pairs, and between the two halves of a
    # pair.
    pair_stride, pair_offset = (2, 1) if interleaved else (1, half)
    # The shader has one thread per pair, and finds its offset in each operand from these strides.
    loop = StridedLoop.over(
        pairs_shape,
        x=(*x.strides[:-1], pair_stride * x.strides[-1]),
        y=(*y.strides[:-1], pair_stride),
        cos=cos.broadcast_to(pairs_shape).strides,
        sin=sin.broadcast_to(pairs_shape).strides,
    )
    plan.launch(
        "nn/rotary.comp",
        shapes.ceil_div(loop.count, plan.threads),
        reads={"x": x, "cos": cos, "sin": sin},
        writes={"y": y},
        values={
            **loop.values,
            "x_pair_offset": pair_offset * x.strides[-1],
            "y_pair_offset": pair_offset,
        },
        defines={**loop.defines, "real_t": glsl.type_of(dtypes.accumulator(x.dtype))},
        strict=True,
    )
