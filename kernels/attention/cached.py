"""Attention of new tokens that also rotates them and appends them to a KV cache.

For one token, decode.comp does all three, because a dependent dispatch would take longer than the
first two do. For more tokens they are separate steps.
"""

import math

from vkarray._compiler import glsl
from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.attention import tiling as attention_tiling
from vkarray._kernels.attention.operators import NewToken, attend
from vkarray._kernels.indexing.strided_loop import StridedLoop
from vkarray._kernels.nn.rotary import rotate_pairs
from vkarray._runtime.device_errors import DeviceError
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor

OP = "cached_attention"
BAD_LENGTH = (
    OP + ": key_length is {value}, but must be from the number of new tokens to {bound}, the "
    "length of the caches"
)


def _result(
    query: VkTensor,
    key: VkTensor,
    value: VkTensor,
    key_cache: VkTensor,
    value_cache: VkTensor,
    length: VkTensor,
    cos: VkTensor | None,
    sin: VkTensor | None,
    _scale: float,
    *,
    interleaved: bool,
) -> Result:
    tensors = {"query": query, "key": key, "value": value}
    tensors |= {"key_cache": key_cache, "value_cache": value_cache}
    dtypes.require_kind(OP, "query", query.dtype, "f")
    for name, x in tensors.items():
        if x.dtype != query.dtype:
            raise TypeError(f"{OP}: {name} has dtype {x.dtype}, but query has {query.dtype}")
    if not _shapes_agree(*(x.shape for x in tensors.values())):
        described = ", ".join(f"{name} {x.shape}" for name, x in tensors.items())
        raise ValueError(
            f"{OP}: the shapes are {described}, but must be (..., n * H, T, D), (..., H, T, D), "
            "(..., H, T, E), (..., H, C, D) and (..., H, C, E), with T at most C, "
            "and none of H, D and E zero"
        )
    dtypes.require_kind(OP, "key_length", length.dtype, "iu")
    if length.size != 1:
        raise ValueError(f"{OP}: key_length has shape {length.shape}, but must be one number")
    tokens, depth = query.shape[-2:]
    if (cos is None) != (sin is None):
        raise TypeError(f"{OP}: cos and sin must be given together")
    for name, factor in (("cos", cos), ("sin", sin)):
        if factor is not None:
            dtypes.require_kind(OP, name, factor.dtype, "f")
            if depth % 2 or not shapes.broadcasts_to(factor.shape, (tokens, depth // 2)):
                raise ValueError(
                    f"{OP}: {name} has shape {factor.shape}, but must broadcast to (T, D / 2) for "
                    f"a query of shape (..., T, D) with an even D (shape {query.shape})"
                )
    return Result((*query.shape[:-1], value.shape[-1]), query.dtype)


def _shapes_agree(*all_shapes: shapes.Shape) -> bool:
    if min(map(len, all_shapes)) < 3:
        return False
    query, key, value, key_cache, value_cache = all_shapes
    *batch, heads, tokens, depth = key
    capacity = key_cache[-2]
    return (
        query == (*batch, query[-3], tokens, depth)
        and 0 < heads <= query[-3]
        and query[-3] % heads == 0
        and value[:-1] == key[:-1]
        and key_cache == (*batch, heads, capacity, depth)
        and value_cache == (*batch, heads, capacity, value[-1])
        and tokens <= capacity
        and min(depth, value[-1]) > 0
    )


cached_attention = define(f"vkarray::{OP}", result=_result, weights=(1, 2, 3, 4, 5, 6, 7))


@cached_attention.kernel(Storage.BUFFER, planned=True)
def _cached_attention(
    plan: Plan,
    out: Operand,
    query: Operand,
    key: Operand,
    value: Operand,
    key_cache: Operand,
    value_cache: Operand,
    length: Operand,
    cos: Operand | None,
    sin: Operand | None,
    scale: Scalar,
    *,
    interleaved: bool,
) -> None:
    error, new_token = DeviceError(ValueError, BAD_LENGTH), None
    if _is_one_dispatch(plan, query, value_cache):
        reads = {"new_key": plan.contiguous(key), "new_value": plan.contiguous(value)}
        if cos and sin:
            pairs = 1, query.shape[-1] // 2
            reads["cos"], reads["sin"] = (
                plan.contiguous(x.broadcast_to(pairs)) for x in (cos, sin)
            )
        defines = {"APPEND": True, "ROTARY": "cos" in reads, "INTERLEAVED": interleaved}
        new_token = NewToken(reads, {**defines, "KEY_DTYPE": glsl.name_of(key.dtype)}, error)
    else:
        if cos and sin:
            query, key = (_rotated(plan, x, cos, sin, interleaved) for x in (query, key))
        _append(plan, key_cache, key, length, error)
        _append(plan, value_cache, value, length, error)
    operands = query, key_cache, value_cache, None, length, scale
    attend(plan, out, *operands, causal=True, new_token=new_token)


def _is_one_dispatch(plan: Plan, query: Operand, value_cache: Operand) -> bool:
    """Whether there is one token, and decode.comp takes each row of it in a single pass."""
    (tokens, head_dim), (*heads_shape, capacity, value_dim) = query.shape[-2:], value_cache.shape
    rows = query.shape[-3] // heads_shape[-1]
    sizes = attention_tiling.Sizes(math.prod(heads_shape), rows, capacity, head_dim, value_dim)
    tiling = attention_tiling.choose(plan, sizes, [query.dtype] * 3)
    is_decode = tiling.shader == "attention/decode.comp"
    return tokens == 1 and is_decode and max(head_dim, value_dim) <= tiling.tile_dv


def _rotated(plan: Plan, x: Operand, cos: Operand, sin: Operand, interleaved: bool) -> Operand:
    result = plan.temporary(x.shape, x.dtype)
    rotate_pairs(plan, result, x, cos, sin, interleaved=interleaved)
    return result


def _append(plan: Plan, cache: Operand, x: Operand, length: Operand, error: DeviceError) -> None:
    loop = StridedLoop.over(x.shape, x=x.strides, cache=cache.strides)
    values = {"tokens": x.shape[-2], "capacity": cache.shape[-2], "row_stride": cache.strides[-2]}
    plan.launch(
        "attention/append.comp",
        shapes.ceil_div(loop.count, plan.threads),
        reads={"x": x.bits, "key_length": length},
        writes={"cache": cache.bits},
        values={**loop.values, **values},
        defines=loop.defines,
        device_error=error,
        cost=2 * x.size * x.dtype.itemsize,
    )
