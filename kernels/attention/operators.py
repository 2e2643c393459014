"""Scaled dot-product attention in the style of FlashAttention: the scores are never stored.

In grouped-query attention, `gqa_ratio` query heads share one key/value (KV) head, and their queries
are processed together. Long key sequences may be split across workgroups (split-KV), and a second
launch then combines the partial results.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from vkarray._compiler import glsl
from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.attention import tiling as attention_tiling
from vkarray._kernels.attention.tiling import VECTOR_SIZE, Sizes
from vkarray._runtime.device_errors import DeviceError
from vkarray._tensor.tensor import VkTensor

OP = "scaled_dot_product_attention"
BAD_LENGTH = OP + ": key_length is {value}, but must be from 0 to {bound}, the length of key"

# The result columns that one workgroup of combine_splits.comp computes.
_COMBINE_COLUMNS = 32
# A large GPU does about this many multiplications in the time that it moves a byte. It converts
# arithmetic into the unit of a launch's `cost`, which is bytes moved.
_MULTIPLIES_PER_BYTE = 16


class NewToken(NamedTuple):
    """What shaders/attention/new_token.glsl adds to a launch of decode.comp."""

    reads: dict[str, Operand]
    defines: dict[str, object]
    error: DeviceError


def _leading_shape(query: Shape, key: Shape, value: Shape) -> tuple[Shape, int]:
    """The result's axes before its last two, and the number of query heads per KV head."""
    described = f"query has shape {query}, key {key} and value {value}"
    if min(map(len, (query, key, value))) < 2:
        raise ValueError(f"{OP}: {described}, but each needs a length and a depth")
    if query[-1] != key[-1]:
        raise ValueError(f"{OP}: {described}, but query and key must have one depth")
    if key[-2] != value[-2]:
        raise ValueError(f"{OP}: {described}, but key and value must have one length")
    try:
        kv_leading, gqa_ratio = shapes.broadcast(OP, key[:-2], value[:-2]), 1
        heads, key_heads = (axes[-1] if axes else 1 for axes in (query[:-2], kv_leading))
        if 0 < key_heads < heads and heads % key_heads == 0:
            kv_leading, gqa_ratio = (*kv_leading[:-1], heads), heads // key_heads
        return shapes.broadcast(OP, query[:-2], kv_leading), gqa_ratio
    except ValueError:
        raise ValueError(
            f"{OP}: {described}, but their leading axes must broadcast, except that the heads of "
            "query may be a multiple of the others'"
        ) from None


def _batch_shape(leading: Shape, gqa_ratio: int) -> Shape:
    """The axes before the heads. A single leading axis is the batch, unless heads are grouped."""
    return leading if len(leading) == gqa_ratio == 1 else leading[:-1]


def _result(
    query: VkTensor,
    key: VkTensor,
    value: VkTensor,
    mask: VkTensor | None,
    lengths: VkTensor | int | None,
    _scale: float,
    *,
    causal: bool,
) -> Result:
    for name, x in (("query", query), ("key", key), ("value", value)):
        dtypes.require_kind(OP, name, x.dtype, "f")
    leading, gqa_ratio = _leading_shape(query.shape, key.shape, value.shape)
    if mask is not None:
        dtypes.require_kind(OP, "attn_mask", mask.dtype, "bf")
        scores_shape = (*leading, query.shape[-2], key.shape[-2])
        if not shapes.broadcasts_to(mask.shape, scores_shape):
            raise ValueError(
                f"{OP}: attn_mask has shape {mask.shape}, which does not broadcast to that of "
                f"the scores, {scores_shape}"
            )
    if isinstance(lengths, VkTensor):
        dtypes.require_kind(OP, "key_length", lengths.dtype, "iu")
        batch = _batch_shape(leading, gqa_ratio)
        if lengths.size != 1 and not shapes.broadcasts_to(lengths.shape, batch):
            raise ValueError(
                f"{OP}: key_length has shape {lengths.shape}, but must be one number or "
                f"broadcast to the batch, {batch} (query has shape {query.shape})"
            )
    return Result((*leading, query.shape[-2], value.shape[-1]), query.dtype)


# `weights` lists the operands whose storage the result does not follow: all but the query.
attention = define(f"vkarray::{OP}", result=_result, weights=(1, 2, 3, 4))


@attention.kernel(*STORAGES, planned=True)
def attend(
    plan: Plan,
    out: Operand,
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None,
    lengths: Operand | Scalar | None,
    scale: Scalar,
    *,
    causal: bool,
    new_token: NewToken | None = None,
) -> None:
    leading, gqa_ratio = _leading_shape(query.shape, key.shape, value.shape)
    (queries, head_dim), keys = query.shape[-2:], key.shape[-2]
    heads_shape = leading or (1,)
    kv_shape = (*heads_shape[:-1], heads_shape[-1] // gqa_ratio)
    sizes = Sizes(math.prod(kv_shape), gqa_ratio * queries, keys, head_dim, value.shape[-1])
    tiling = attention_tiling.choose(plan, sizes, [x.dtype for x in (query, key, value)])
    splits = attention_tiling.count_splits(plan, sizes, tiling)

    # Reading rows of a texture is slow, so it is copied to a Buffer. The exception is a KV cache
    # that only one tile reads, because the copy would cover its whole capacity.
    if lengths is None or sizes.rows > tiling.rows:
        key, value = (plan.contiguous(x) if x.is_texture else x for x in (key, value))
    if query.is_texture and sizes.rows > tiling.rows:
        query = plan.contiguous(query)
    reads = {"query": _group_by_kv_head(query, heads_shape, gqa_ratio)}
    reads |= {
        "key": _group_by_kv_head(key, kv_shape, 1),
        "value": _group_by_kv_head(value, kv_shape, 1),
    }
    per_operand = {
        name: {"ACCESS": "attention/vector_loader.glsl", "VECTORIZED": _is_vectorizable(x)}
        for name, x in reads.items()
    }
    if mask is not None and keys:
        reads["mask"] = _group_by_kv_head(
            mask.broadcast_to((*heads_shape, queries, keys)), heads_shape, gqa_ratio
        )
    if isinstance(lengths, Operand):
        lengths = plan.contiguous(lengths) if lengths.is_texture else lengths
        reads["lengths"] = _lengths_by_kv_head(lengths, _batch_shape(leading, gqa_ratio), kv_shape)

    accumulator = dtypes.accumulator(out.dtype)
    query_tiles = ceil_div(sizes.rows, tiling.rows)
    value_tiles = ceil_div(sizes.value_dim, tiling.tile_dv)
    is_uneven = causal and query_tiles > 1  # whether a head's tiles differ in their work
    bands = attention_tiling.count_bands(sizes, key.dtype) if is_uneven else sizes.kv_heads
    band_heads = ceil_div(sizes.kv_heads, bands)
    values = _strides(kv_shape, reads) | {
        "scale": scale.cast(accumulator),
        "keys": lengths.cast(dtypes.INT32) if isinstance(lengths, Scalar) else keys,
        "capacity": keys,
        "causal": int(causal),
        "align_bottom_right": int(lengths is not None),
        "kv_heads": sizes.kv_heads,
        "rows": sizes.rows,
        "queries": queries,
        "head_dim": head_dim,
        "value_dim": sizes.value_dim,
        "gqa_ratio": Divisor(gqa_ratio),
        "band_heads": Divisor(band_heads),
        "query_tiles": Divisor(query_tiles),
        "value_tiles": Divisor(value_tiles),
        "splits": Divisor(splits),
    }
    result, is_split = plan.contiguous_target(out), splits > 1
    writes = _partials(plan, result, splits) if is_split else {"result": result}
    groups = bands * band_heads * splits * query_tiles * value_tiles
    elements_read = ceil_div(keys + 1, splits) * (head_dim + tiling.tile_dv)
    bytes_per_group = elements_read * ceil_div(
        tiling.rows * accumulator.itemsize, _MULTIPLIES_PER_BYTE * 4
    )
    error = DeviceError(ValueError, BAD_LENGTH) if "lengths" in reads else None
    if new_token:
        reads, error = reads | new_token.reads, new_token.error
        # Without these unused ones, the push constants fit in 256 bytes.
        del values["keys"], values["lengths_batch_strides"]
        writes |= {"key": reads["key"], "value": reads["value"]}
    plan.launch(
        tiling.shader,
        groups,
        threads=tiling.threads,
        reads=reads,
        writes=writes,
        values=values,
        defines={
            **_arithmetic_defines(accumulator),
            **tiling.defines,
            "TILE_Q": tiling.rows,
            "TILE_DV": tiling.tile_dv,
            "SPLIT": is_split,
            "LOCKSTEP": plan.device.kind == "cpu",
            "RESULT_VEC4": sizes.value_dim % 4 == 0,
            "MASK": "mask" in reads,
            "ADDITIVE_MASK": mask is not None and mask.dtype.kind == "f",
            "LENGTHS": "lengths" in reads,
            **(new_token.defines if new_token else {"APPEND": False}),
        },
        per_operand=per_operand,
        strict=accumulator == dtypes.FLOAT64,
        device_error=error,
        cost=groups * bytes_per_group,
    )
    if is_split:
        _combine_splits(plan, result, writes)


def _arithmetic_defines(accumulator: DType) -> dict[str, object]:
    double = accumulator == dtypes.FLOAT64
    return {"real": glsl.type_of(accumulator), "DOUBLE": double, "FAST_EXP": not double}


def _group_by_kv_head(x: Operand, heads_shape: Shape, gqa_ratio: int) -> Operand:
    """Broadcast `x` to `heads_shape`, and view it as (..., KV heads, gqa_ratio, length, depth)."""
    x = x.broadcast_to((*heads_shape, *x.shape[-2:]))
    shape = (*heads_shape[:-1], heads_shape[-1] // gqa_ratio, gqa_ratio, *x.shape[-2:])
    strides = (*x.strides[:-3], x.strides[-3] * gqa_ratio, *x.strides[-3:])
    # An axis of size 1 may have any stride. Zero it, so that it cannot fail the alignment check.
    return replace(
        x, shape=shape, strides=tuple(s * (n > 1) for n, s in zip(shape, strides, strict=True))
    )


def _lengths_by_kv_head(lengths: Operand, batch: Shape, kv_shape: Shape) -> Operand:
    """View the key lengths with the same axes as `_group_by_kv_head` gives the keys."""
    per_batch = (lengths.view((), ()) if lengths.size == 1 else lengths).broadcast_to(batch)
    padding = len(kv_shape) - len(batch) + 2
    return _group_by_kv_head(
        per_batch.view(batch + (1,) * padding, per_batch.strides + (0,) * padding), kv_shape, 1
    )


def _is_vectorizable(x: Operand) -> bool:
    """Whether every row of `x` can be read with aligned loads of `VECTOR_SIZE` elements."""
    *outer_strides, column_stride = x.strides
    return (
        x.aligned
        and column_stride == 1
        and not any(n % VECTOR_SIZE for n in (*outer_strides, x.shape[-1]))
    )


def _strides(kv_shape: Shape, reads: dict[str, Operand]) -> dict[str, Value]:
    """The push constants for the coalesced batch axes, and for each operand's strides."""
    sizes, strides = shapes.merge_axes(kv_shape, [x.strides[:-3] for x in reads.values()])
    # Always pass at least two axes (batch and heads), so that fewer shaders are compiled.
    padding = max(0, 2 - len(sizes))
    values: dict[str, Value] = {"sizes": tuple(map(Divisor, (1,) * padding + sizes))}
    for (name, x), batch_strides in zip(reads.items(), strides, strict=True):
        values[f"{name}_batch_strides"] = (0,) * padding + batch_strides
        if name != "lengths":
            head_stride, values[f"{name}_row_stride"], values[f"{name}_column_stride"] = x.strides[
                -3:
            ]
            values |= {f"{name}_head_stride": head_stride} if name in ("query", "mask") else {}
    return values


def _partials(plan: Plan, result: Operand, splits: int) -> dict[str, Operand]:
    """Temporaries for each row and split: the unnormalised output, and the softmax max and sum."""
    accumulator, rows = dtypes.accumulator(result.dtype), math.prod(result.shape[:-1])
    return {
        "result": plan.temporary((rows, splits, result.shape[-1]), accumulator),
        "stats": plan.temporary((rows, splits, 2), accumulator),
    }


def _combine_splits(plan: Plan, result: Operand, partials: dict[str, Operand]) -> None:
    rows, splits, value_dim = partials["result"].shape
    value_tiles = ceil_div(value_dim, _COMBINE_COLUMNS)
    plan.launch(
        "attention/combine_splits.comp",
        rows * value_tiles,
        reads={"sums": partials["result"], "stats": partials["stats"]},
        writes={"result": result},
        values={"value_tiles": Divisor(value_tiles), "splits": splits, "value_dim": value_dim},
        defines={**_arithmetic_defines(partials["result"].dtype), "COLUMNS": _COMBINE_COLUMNS},
        strict=result.dtype == dtypes.FLOAT64,
    )
