"""Attention against a float64 NumPy reference, and against PyTorch."""

import numpy as np
import pytest
from helpers import random_array

import vkarray as vk
from vkarray.nn import scaled_dot_product_attention as attention

# Values are about 1. float16 rounds the result, and on matrix units the weights too.
TOLERANCE = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-13}


def reference(query, key, value, attn_mask=None, *, is_causal=False, scale=None, key_length=None):
    q, k, v = (np.asarray(x, np.float64) for x in (query, key, value))
    if min(q.ndim, k.ndim) > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], axis=-3) for x in (k, v))
    queries, keys = np.arange(q.shape[-2])[:, None], np.arange(k.shape[-2])
    seen, lead = np.ones(len(keys), bool), 0
    if key_length is not None:
        lengths = np.asarray(key_length).astype(int)
        lengths = lengths.reshape(lengths.shape + (1,) * (q.ndim - lengths.ndim))
        seen, lead = keys < lengths, lengths - len(queries)
        k, v = (np.where(seen.mT, x, 0) for x in (k, v))
    if is_causal:
        seen = seen & (keys <= queries + lead)
    scores = q @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        mask = np.asarray(attn_mask)
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask)
    scores = np.where(seen, scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
        total = weights.sum(-1, keepdims=True)
        return weights / np.where(total == 0, 1, total) @ v


def operands(query, key, value_depth=None, dtype="float32"):
    shapes = query, key, (*key[:-1], key[-1] if value_depth is None else value_depth)
    return [random_array(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def check(*arrays, storage="buffer", **options):
    result = attention(*(vk.asarray(x, storage=storage) for x in arrays), **options)
    wanted = reference(*arrays, **options)
    assert (result.shape, result.dtype) == (wanted.shape, arrays[0].dtype)
    np.testing.assert_allclose(result, wanted, rtol=0, atol=TOLERANCE[result.dtype.name])
    return result


SHAPES = [
    ((2, 8, 1, 64), (2, 2, 300, 64), 64),
    ((1, 6, 1, 64), (1, 2, 700, 64), 64),
    ((2, 4, 70, 64), (2, 2, 70, 64), 64),
    ((1, 2, 45, 64), (1, 2, 131, 64), 64),
    ((1, 2, 131, 64), (1, 1, 45, 64), 64),
    ((3, 5, 7), (3, 9, 7), 5),
    ((4, 300), (6, 300), 270),
]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("query", "key", "value_depth"), SHAPES, ids=str)
def test_matches_numpy(query, key, value_depth, dtype):
    for is_causal in (False, True):
        check(*operands(query, key, value_depth, dtype), is_causal=is_causal)


@pytest.mark.parametrize("queries", [1, 40])
def test_key_length_hides_the_rest_of_a_cache(queries, storage):
    q, k, v = operands((3, 4, queries, 64), (3, 2, 200, 64), dtype="float16")
    for length in (0, 77, [200, 1, 33]):
        real = np.arange(200)[:, None] < np.reshape(length, (-1, 1, 1, 1))
        cache = [np.where(real, x, np.nan) for x in (k, v)]
        for given in (length, vk.asarray(length, dtype="int32")):
            for is_causal in (False, True):
                check(q, *cache, key_length=given, is_causal=is_causal, storage=storage)


@pytest.mark.parametrize("queries", [2, 40])
@pytest.mark.parametrize("kind", ["bool", "float16"])
def test_masks_broadcast(queries, kind):
    arrays = operands((2, 4, queries, 64), (2, 2, 50, 64), dtype="float16")
    for shape in [(50,), (queries, 1), (4, queries, 50), (2, 1, 1, 50), (2, 4, queries, 50)]:
        check(*arrays, random_array(shape, kind))
        check(*arrays, random_array(shape, kind), is_causal=True)
