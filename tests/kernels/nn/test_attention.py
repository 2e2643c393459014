"""Attention against a float64 NumPy reference, and against PyTorch."""

import gc

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import (
    dispatches,
    forget_plans,
    random_array,
    run_script,
    short_dispatches,
)
from tests.support.layer_checks import ones
from vkarray._kernels.attention import tiling as attention_tiling
from vkarray.nn import scaled_dot_product_attention as attention

# Values are about 1. float16 rounds the result, and with cooperative matrices the probabilities
# too.
TOLERANCE = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-13}


def reference(query, key, value, attn_mask=None, *, is_causal=False, scale=None, key_length=None):
    q, k, v = (np.asarray(x, np.float64) for x in (query, key, value))
    if min(q.ndim, k.ndim) > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], axis=-3) for x in (k, v))
    queries, keys = np.arange(q.shape[-2])[:, None], np.arange(k.shape[-2])
    visible, diagonal = np.ones(len(keys), bool), 0
    if key_length is not None:
        lengths = np.asarray(key_length).astype(int)
        lengths = lengths.reshape(lengths.shape + (1,) * (q.ndim - lengths.ndim))
        visible, diagonal = keys < lengths, lengths - len(queries)
        k, v = (np.where(visible.mT, x, 0) for x in (k, v))
    if is_causal:
        visible = visible & (keys <= queries + diagonal)
    scores = q @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        mask = np.asarray(attn_mask)
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask)
    scores = np.where(visible, scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
        total = weights.sum(-1, keepdims=True)
        return weights / np.where(total == 0, 1, total) @ v


def operands(query, key, value_depth=None, dtype="float32"):
    """Random query, key and value. `query` and `key` are shapes."""
    shapes = query, key, (*key[:-1], key[-1] if value_depth is None else value_depth)
    return [random_array(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def check(*arrays, storage="buffer", **options):
    result = attention(*(vk.asarray(x, storage=storage) for x in arrays), **options)
    wanted = reference(*arrays, **options)
    assert (result.shape, result.dtype) == (wanted.shape, arrays[0].dtype)
    np.testing.assert_allclose(result, wanted, rtol=0, atol=TOLERANCE[result.dtype.name])
    return result


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Plan as for a GPU. A software driver would use only decode.comp, with one subgroup."""
    if vk.zeros(()).device.kind == "cpu":
        monkeypatch.setattr(attention_tiling, "is_software", lambda _: False)
        monkeypatch.setattr(attention_tiling, "_COOPMAT_KEYS", 16)  # quicker to compile
    forget_plans()
    yield
    forget_plans()


# The shapes of query and key, and the depth of value.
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


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("depth", "value_depth"), [(128, 128), (80, 80), (192, 128), (256, 256), (20, 7), (512, 512)]
)
def test_the_depths_of_real_models(depth, value_depth, dtype):
    for queries, keys in [(1, 5000), (3, 1000), (9, 2000), (300, 333)]:
        arrays = operands((1, 8, queries, depth), (1, 2, keys, depth), value_depth, dtype)
        check(*arrays, is_causal=True, key_length=keys - 5)


def test_leading_axes_broadcast():
    for shapes in [
        ((2, 3, 4, 3, 8), (3, 2, 5, 8), (2, 1, 1, 5, 8)),
        ((3, 8), (2, 4, 5, 8), (5, 8)),
        ((2, 1, 3, 8), (1, 4, 5, 8), (1, 4, 5, 8)),
    ]:
        check(*(random_array(shape, seed=seed) for seed, shape in enumerate(shapes)))


def test_storages_and_mixed_dtypes(storage):
    q, k, v = operands((2, 6, 9, 10), (2, 3, 11, 10))
    mask = random_array((6, 9, 11), bool)
    result = check(q, k.astype("float16"), v.astype("float16"), mask, storage=storage, scale=-0.4)
    assert result.storage == storage


@pytest.mark.parametrize(
    "index", [np.s_[:, :30], np.s_[::-1, 39:9:-1, :, ::-1]], ids=["cut", "flip"]
)
def test_views_are_read_in_place(index):
    arrays = operands((2, 40, 4, 64), (2, 40, 2, 64), dtype="float16")
    views = [vk.asarray(x, storage="buffer")[index].swapaxes(1, 2) for x in arrays]
    with dispatches() as count:
        result = attention(*views, is_causal=True)
    assert count() == 1
    np.testing.assert_allclose(result, reference(*views, is_causal=True), atol=TOLERANCE["float16"])


def check_masks(queries, mask_dtype, depth=64, dtype="float16"):
    arrays = operands((2, 4, queries, depth), (2, 2, 50, depth), dtype=dtype)
    for shape in [(50,), (queries, 1), (4, queries, 50), (2, 1, 1, 50), (2, 4, queries, 50)]:
        check(*arrays, random_array(shape, mask_dtype))
        check(*arrays, random_array(shape, mask_dtype), is_causal=True)


@pytest.mark.parametrize("queries", [2, 40])
@pytest.mark.parametrize("mask_dtype", ["bool", "float16"])
def test_masks_broadcast(queries, mask_dtype):
    check_masks(queries, mask_dtype)


def check_special_scores(queries, dtype, depth=16):
    """The query is zero, so the scores equal the mask. Its first five rows have special values."""
    q, k, v = operands((queries, depth), (300, depth), dtype=dtype)
    mask = np.zeros((queries, 300), np.float32)
    mask[0] = -np.inf
    mask[1] = np.finfo(np.float32).min
    mask[2, 170], mask[3, 170] = np.nan, np.inf
    mask[4, :200] = -np.inf
    mask[5:] = np.arange(300) * np.resize([0.2, -1, 30, 1e30], (queries - 5, 1))
    result = np.asarray(check(q * 0, k, v, mask))
    assert not result[0].any()
    assert np.isnan(result).all(axis=1).nonzero()[0].tolist() == [2, 3]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_special_scores(dtype):
    check_special_scores(9, dtype)


def test_huge_scores_do_not_overflow():
    q, k, v = operands((2, 4, 70, 64), (2, 2, 70, 64), dtype="float16")
    check(q.round() * 1024, k.round() * 1024, v, scale=1024)


def test_empty_operands():
    for query, key in [((2, 0, 8), (2, 5, 8)), ((0, 3, 8), (0, 5, 8)), ((2, 3, 0), (2, 5, 0))]:
        check(*operands(query, key, 8))
    no_keys = operands((2, 30, 8), (2, 0, 8))
    assert not check(*no_keys, np.ones((30, 0), bool)).any()
    assert not check(*no_keys, key_length=0).any()


def check_cache(queries, storage="buffer", depth=64, dtype="float16"):
    """Attend to a KV cache of 200 keys, whose unused rows are NaN so that reading one shows."""
    q, k, v = operands((3, 4, queries, depth), (3, 2, 200, depth), dtype=dtype)
    for length in (0, 77, [200, 1, 33]):
        is_valid = np.arange(200)[:, None] < np.reshape(length, (-1, 1, 1, 1))
        cache = [np.where(is_valid, x, np.nan) for x in (k, v)]
        key_length = vk.asarray(length, dtype="int32")
        for is_causal in (False, True):
            check(q, *cache, key_length=key_length, is_causal=is_causal, storage=storage)


@pytest.mark.parametrize("queries", [1, 40])
def test_key_length_hides_the_rest_of_a_cache(queries, storage):
    check_cache(queries, storage)


def test_forms_of_key_length():
    arrays = operands((2, 3, 8), (2, 9, 8))
    for length in [4, np.uint8(4), [4, 6], vk.asarray([4]), vk.asarray([4, 0, 6], dtype="u1")[::2]]:
        check(*arrays, key_length=length, is_causal=True)


def test_a_captured_step_follows_key_length():
    q, k, v = operands((1, 8, 20, 64), (1, 2, 20, 64), dtype="float16")
    caches = [vk.full((1, 2, 500, 64), np.nan, dtype="float16", storage="buffer") for _ in "kv"]
    position = vk.zeros(1, dtype="int32")

    @vk.capture
    def step(query, *new_rows):
        for cache, new in zip(caches, new_rows, strict=True):
            cache[:, :, position] = new
        position[...] += 1
        return attention(query, *caches, is_causal=True, key_length=position)

    steps = [step(*(x[:, :, n : n + 1].copy() for x in (q, k, v))) for n in range(20)]
    wanted = reference(q, k, v, is_causal=True)
    np.testing.assert_allclose(vk.concat(steps, axis=2), wanted, atol=TOLERANCE["float16"])


@pytest.mark.parametrize("length", [-1, 10, 2**32 + 3])
def test_a_bad_key_length_is_reported(length):
    arrays = operands((2, 3, 8), (2, 9, 8))
    message = f"attention: key_length is {length}, but must be from 0 to 9"
    for key_length in (length, [3, length]):
        with pytest.raises(ValueError, match=message):
            attention(*arrays, key_length=key_length)
    with pytest.raises(ValueError, match=message):
        np.asarray(attention(*arrays, key_length=vk.asarray([3, length])))
    check(*arrays, key_length=9)


@pytest.mark.parametrize(("queries", "keys", "depth"), [(1, 300_000, 8), (4, 32_768, 128)])
def test_a_long_sequence(queries, keys, depth):
    q, k, v = operands((queries, depth), (keys, depth))
    v[-5:] += 1000  # so that the last keys count
    check(q, k, v)


@pytest.mark.parametrize("length", [512, 2048])
def test_memory_is_linear_in_the_sequence(length):
    x, mask = vk.ones((1, 1, length, 8), dtype="float32"), vk.ones(length, dtype=bool)
    # A capture keeps its temporaries alive, so they count in bytes_in_use.
    step = vk.capture(lambda: attention(x, x, x, mask, is_causal=True))
    gc.collect()
    vk.synchronize()
    before = vk.stats()["bytes_in_use"]
    result = step()
    vk.synchronize()
    assert result.nbytes <= vk.stats()["bytes_in_use"] - before <= 24 * result.nbytes


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize(("queries", "dtype"), [(1, "float16"), (40, "float16"), (40, "float32")])
class TestTheShadersOfAGpu:
    def test_cache(self, queries, dtype):
        check_cache(queries, depth=16, dtype=dtype)

    def test_masks(self, queries, dtype):
        check_masks(queries, "float32", depth=16, dtype=dtype)
        check_special_scores(max(queries, 9), dtype)

    def test_odd_depths(self, queries, dtype):
        check(*operands((2, 3, queries, 11), (2, 1, 45, 11), 5, dtype), is_causal=True)


def test_the_last_band_of_heads_may_be_shorter(monkeypatch):
    monkeypatch.setattr(attention_tiling, "_BAND_BYTES", 3 * 21 * 16 * 4)  # three heads
    forget_plans()
    check(*operands((7, 21, 8), (7, 21, 8)), is_causal=True)
    forget_plans()


def test_work_too_long_for_one_dispatch():
    arrays = [vk.asarray(x, storage="buffer") for x in operands((7, 3, 64), (7, 23, 64))]
    with short_dispatches(12_000), dispatches() as count:
        result = attention(*arrays)
    assert 1 < count() < 7
    np.testing.assert_allclose(result, reference(*arrays), atol=TOLERANCE["float32"])


def test_a_small_device():
    source = """
        from tests.kernels.nn.test_attention import attention_tiling, check, check_cache, operands
        attention_tiling.is_software = lambda _: False
        check_cache(1, depth=128)
        check(*operands((4, 50, 128), (2, 60, 128), dtype="float16"), is_causal=True)
    """
    limits = "maxComputeWorkGroupInvocations=128,maxComputeSharedMemorySize=16384"
    run_script(source, VKARRAY_LIMITS=f"{limits},shaderFloat64=0,shaderInt64=0,shaderFloat16=0")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"query": ones(8)}, ValueError, "needs a length and a depth"),
        ({"key": ones(2, 2, 5, 7)}, ValueError, r"key \(2, 2, 5, 7\).*one depth"),
        ({"value": ones(2, 2, 6, 8)}, ValueError, "one length"),
        ({"query": ones(2, 3, 3, 8)}, ValueError, "may be a multiple"),
        ({"query": ones(3, 4, 3, 8)}, ValueError, "must broadcast"),
        ({"value": ones(2, 2, 5, 8, dtype=int)}, TypeError, "value has dtype int64"),
        ({"attn_mask": ones(3, 5, dtype=int)}, TypeError, "attn_mask has dtype int64"),
        ({"attn_mask": ones(5, 3)}, ValueError, r"\(5, 3\).*\(2, 4, 3, 5\)"),
        ({"key_length": 2.0}, TypeError, "key_length is 2.0"),
        ({"key_length": True}, TypeError, "key_length is True"),
        ({"key_length": [1, 2, 3]}, ValueError, r"key_length has shape \(3,\)"),
        ({"key": ones(8), "key_length": [1, 2]}, ValueError, "needs a length and a depth"),
        ({"scale": np.nan}, ValueError, "scale is nan"),
        ({"scale": 10**400}, ValueError, "scale is 1000"),
    ],
)
def test_errors(changes, error, message):
    good = {"query": ones(2, 4, 3, 8), "key": ones(2, 2, 5, 8), "value": ones(2, 2, 5, 8)}
    with pytest.raises(error, match=f"scaled_dot_product_attention: .*{message}"):
        attention(**good | changes)


@pytest.mark.models
@pytest.mark.parametrize(("query", "key", "value_depth"), SHAPES[:-1], ids=str)
def test_equals_pytorch(query, key, value_depth, storage):
    import torch

    arrays, scores = operands(query, key, value_depth), (query[-2], key[-2])
    visible = random_array(scores, bool)
    visible[0] = False
    masks = [[], [], [visible], [np.where(visible, random_array(scores), -np.inf)]]
    for mask, options in zip(masks, [{"scale": 0.3}, {"is_causal": True}, {}, {}], strict=True):
        inputs = [*arrays, *mask]
        wanted = torch.nn.functional.scaled_dot_product_attention(
            *map(torch.from_numpy, inputs), enable_gqa=True, **options
        )
        result = attention(*(vk.asarray(x, storage=storage) for x in inputs), **options)
        np.testing.assert_allclose(result, wanted.numpy(), atol=TOLERANCE["float32"])
