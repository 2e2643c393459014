"""Attention with the heads of Llama 3 8B: decoding one token, and a causal pass over a prompt."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import Case, normal, scale_size
from bench.libraries import Library

_HEAD_SIZE = 128


def _numpy_attention(query: Any, key: Any, value: Any, causal: bool) -> NDArray[np.float32]:
    (_, heads, queries, _), keys = query.shape, key.shape[2]
    masked = ~np.tri(queries, keys, dtype=bool) & causal
    result = np.empty(query.shape, np.float32)
    for head in range(heads):
        kv_head = head * key.shape[1] // heads
        scores = query[0, head] @ key[0, kv_head].T * _HEAD_SIZE**-0.5
        scores[masked] = -np.inf
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        result[0, head] = weights @ value[0, kv_head] / weights.sum(-1, keepdims=True)
    return result


def _attention(
    heads: int, kv_heads: int, queries: int, keys: int, dtype: str, target: float | None = None
) -> Case:
    causal = queries > 1
    shapes = (1, heads, queries, _HEAD_SIZE), *[(1, kv_heads, keys, _HEAD_SIZE)] * 2

    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name not in ("numpy", "vkarray", "torch"):
            return None
        arrays = [normal(*shape, seed=seed).astype(dtype) for seed, shape in enumerate(shapes)]
        if library.name == "numpy":
            query, key, value = (x.astype(np.float32) for x in arrays)
            return lambda: _numpy_attention(query, key, value, causal)
        tensors = [library.upload(x, storage="buffer") for x in arrays]
        if library.name == "vkarray":
            return lambda: library.xp.nn.scaled_dot_product_attention(*tensors, is_causal=causal)
        function = library.xp.nn.functional.scaled_dot_product_attention
        return lambda: function(*tensors, is_causal=causal, enable_gqa=kv_heads < heads)

    mode = "causal" if causal else "decode"
    name = f"attention {mode} {heads}/{kv_heads} heads, {keys} {dtype}"
    moved_bytes = 0 if causal else 2 * kv_heads * keys * _HEAD_SIZE * np.dtype(dtype).itemsize
    # Two matmuls of 2 operations for each multiply-add. A causal mask skips half of them.
    work = {dtype: (2 if causal else 4) * heads * queries * keys * _HEAD_SIZE}
    tolerance = 1e-3 if dtype == "float16" else 1e-5
    return Case(
        name,
        prepare,
        target=target,
        peers=("torch",),
        moved_bytes=moved_bytes,
        tolerance=tolerance,
        work=work,
    )


def cases(small: bool) -> Iterator[Case]:
    for keys in (scale_size(512),) if small else (512, 32768):
        yield _attention(heads=32, kv_heads=8, queries=1, keys=keys, dtype="float16")
    length = scale_size(64) if small else 2048
    yield _attention(heads=32, kv_heads=8, queries=length, keys=length, dtype="float16", target=0.5)
    # PyTorch has no fused float32 kernel for grouped-query attention, so these heads are ungrouped.
    yield _attention(heads=32, kv_heads=32, queries=length, keys=length, dtype="float32")
