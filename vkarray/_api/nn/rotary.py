"""Rotary position embedding."""

from vkarray._api.arguments import TensorLike, as_tensors
from vkarray._api.joining import stack
from vkarray._core import dtypes, shapes
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor

__all__ = ["rotary_embedding"]


def rotary_embedding(
    x: TensorLike, cos: TensorLike, sin: TensorLike, *, interleaved: bool = False
) -> VkTensor:
    """Turn each pair `(a, b)` of the last axis into `(a * cos - b * sin, a * sin + b * cos)`.

    `x` is (..., D), and `cos` and `sin` broadcast to (..., D / 2). Pair i is elements i and
    i + D / 2 or, if `interleaved`, 2i and 2i + 1. The result has the dtype of `x`; float16 is
    computed in float32.
    """
    op = "rotary_embedding"
    x, cos, sin = as_tensors(op, x, cos, sin)
    dtypes.require_kind(op, "x", x.dtype, "f")
    if not x.ndim or x.shape[-1] % 2:
        raise ValueError(f"{op}: x has shape {x.shape}, but needs a last axis of even length")
    half = x.shape[-1] // 2
    pairs = (*x.shape[:-1], half)
    for name, factor in (("cos", cos), ("sin", sin)):
        dtypes.require_kind(op, name, factor.dtype, "f")
        if not shapes.broadcasts_to(factor.shape, pairs):
            raise ValueError(
                f"{op}: {name} has shape {factor.shape}, but must broadcast to {pairs} "
                f"for x of shape {x.shape}"
            )
    cos, sin = (each.astype(dtypes.accumulator(x.dtype), copy=False) for each in (cos, sin))
    # A view of the caller's texture would move it.
    flat = x.to_storage(Storage.BUFFER)
    a, b = (
        (flat[..., ::2], flat[..., 1::2]) if interleaved else (flat[..., :half], flat[..., half:])
    )
    turned = [each.astype(x.dtype, copy=False) for each in (a * cos - b * sin, a * sin + b * cos)]
    return stack(turned, axis=-1 if interleaved else -2).reshape(x.shape).to_storage(x.storage)
