"""Scaled dot-product attention."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike
from vkarray._api.nn.arguments import as_operands, number_or_nan
from vkarray._api.queries import shares_memory
from vkarray._graph.tensors import may_overlap
from vkarray._kernels.attention import cached
from vkarray._kernels.attention.operators import BAD_LENGTH, OP
from vkarray._tensor.compaction import position_dtype
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cached_attention", "scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    attn_mask: TensorLike | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    key_length: TensorLike | None = None,
) -> VkTensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, without storing the scores.

    Each of the three has shape (..., heads, length, depth), and the leading axes broadcast. If
    `query` has n times as many heads as the others, each n consecutive query heads share one key
    and value head (grouped-query attention). The result has the dtype of `query`; float16 is summed
    in float32. `scale` defaults to `1 / sqrt(depth)`.

    `attn_mask` broadcasts to (..., heads, queries, keys). A bool mask is true where a query may
    attend to a key, and a floating mask is added to the scores. With `is_causal`, query i attends
    only to keys 0 to i. A query whose keys are all masked gives zeros.

    `key_length` is the number of valid keys in a longer KV cache, either one number or one for each
    batch element. The other keys are never read, and `is_causal` then aligns the last query with
    the last valid key. A length out of range raises `ValueError`; if it is a tensor, that happens
    at the next host read.

    >>> q = k = vk.zeros((2, 4), dtype="float32")
    >>> v = vk.asarray([[2], [4]], dtype="float32")
    >>> vk.nn.scaled_dot_product_attention(q, k, v, is_causal=True).round().tolist()
    [[2.0], [3.0]]
    """
    q, k, v, mask = as_operands(OP, query, key, value, optional=(attn_mask,))
    lengths = key_length
    if not (key_length is None or isinstance(key_length, VkTensor)):
        lengths = _host_lengths(key_length, k)
    factor = _default_scale(q) if scale is None else _as_scale(OP, scale)
    return ops.scaled_dot_product_attention(q, k, v, mask, lengths, factor, causal=bool(is_causal))


def cached_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    key_cache: VkTensor,
    value_cache: VkTensor,
    key_length: TensorLike,
    *,
    cos: TensorLike | None = None,
    sin: TensorLike | None = None,
    interleaved: bool = False,
    scale: float | None = None,
) -> VkTensor:
    """Append T new tokens' keys and values to a KV cache, and give their causal attention to it.

    `query`, `key` and `value` have shape (..., heads, T, depth), and the caches have shape
    (..., heads, capacity, depth). All five have one dtype and the same leading axes, except that
    `query` may have a multiple of the others' heads. `key_length` is one number, and counts the new
    tokens. The call does this, and for one token it needs no more dispatches than the last line:

        query, key = (rotary_embedding(x, cos, sin, interleaved=interleaved) for x in (query, key))
        key_cache[..., key_length - T : key_length, :] = key
        value_cache[..., key_length - T : key_length, :] = value
        scaled_dot_product_attention(
            query, key_cache, value_cache, is_causal=True, scale=scale, key_length=key_length
        )

    `cos` and `sin` broadcast to (T, depth / 2). Without them, nothing is rotated. A `key_length`
    outside T to `capacity` writes nothing and raises `ValueError`; if it is a tensor, that happens
    at the next host read.

    >>> keys, values = vk.zeros((2, 1, 8, 2), dtype="float32", storage="buffer")
    >>> x = vk.ones((1, 1, 2), dtype="float32")
    >>> vk.nn.cached_attention(x, x, 3 * x, keys, values, 1).round().tolist()
    [[[3.0, 3.0]]]
    >>> values[0, :2].tolist()
    [[3.0, 3.0], [0.0, 0.0]]
    """
    op, caches = cached.OP, (key_cache, value_cache)
    for name, cache in zip(("key_cache", "value_cache"), caches, strict=True):
        if not isinstance(cache, VkTensor):
            raise TypeError(f"{op}: {name} is a {type(cache).__name__}, but must be a VkTensor")
        if not cache._type.writeable or cache._type.overlapping:
            raise ValueError(f"{op}: {name} is read-only, or its elements overlap")
    if may_overlap(*caches) and shares_memory(*caches):
        raise ValueError(f"{op}: key_cache and value_cache share elements")
    _, *inputs = as_operands(op, key_cache, query, key, value, key_length, optional=(cos, sin))
    # One thread could otherwise overwrite an input before another has read it.
    q, k, v, length, cos, sin = (
        x.copy() if x is not None and any(may_overlap(x, cache) for cache in caches) else x
        for x in inputs
    )
    if isinstance(key_length, int | np.integer) and min(q.ndim, key_cache.ndim) >= 2:
        capacity = key_cache.shape[-2]
        if not q.shape[-2] <= key_length <= capacity:
            raise ValueError(cached.BAD_LENGTH.format(value=key_length, bound=capacity))
    factor = _default_scale(q) if scale is None else _as_scale(op, scale)
    y: VkTensor = cached.cached_attention(
        q, k, v, *caches, length, cos, sin, factor, interleaved=bool(interleaved)
    )
    return y


def _host_lengths(key_length: Any, key: VkTensor) -> Any:
    """Check a `key_length` that is an int or a host array, so that a bad one raises at the call."""
    lengths = np.asarray(key_length)
    if lengths.dtype.kind not in "iu" and type(key_length) is not int:
        raise TypeError(f"{OP}: key_length is {key_length!r}, but must be of integers")
    if key.ndim < 2:
        return None  # the operator raises for such a key
    for length in lengths.ravel().tolist():
        if not 0 <= length <= key.shape[-2]:
            raise ValueError(BAD_LENGTH.format(value=length, bound=key.shape[-2]))
    return lengths.astype(position_dtype(key.shape[-2])) if lengths.ndim else int(lengths)


def _default_scale(query: VkTensor) -> float:
    return 1 / math.sqrt(query.shape[-1] or 1) if query.ndim else 1.0


def _as_scale(op: str, scale: Any) -> float:
    number = number_or_nan(scale)
    if not math.isfinite(number):
        raise ValueError(f"{op}: scale is {scale!r}, but must be a finite number")
    return number
