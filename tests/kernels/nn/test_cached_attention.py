"""`cached_attention` against NumPy."""

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import random_array
from vkarray._compiler import kernels
from vkarray.nn import cached_attention


def rotated(x, cos, sin, interleaved):
    half = x.shape[-1] // 2
    a, b = (
        (slice(0, None, 2), slice(1, None, 2)) if interleaved else (slice(half), slice(half, None))
    )
    y, x = np.empty_like(x), np.float64(x)
    y[..., a], y[..., b] = x[..., a] * cos - x[..., b] * sin, x[..., a] * sin + x[..., b] * cos
    return y


def check(
    heads=(2,), ratio=2, tokens=1, depths=(16, 16), length=9, capacity=12, dtype="float32",
    rotary="halves", storage="buffer",
):  # fmt: skip
    """Check the result and both caches. Returns the number of dispatches."""
    query = random_array((*heads[:-1], ratio * heads[-1], tokens, depths[0]), dtype, seed=1)
    key, value = (
        random_array((*heads, tokens, n), dtype, seed=2 + i) for i, n in enumerate(depths)
    )
    expected_caches = [random_array((*heads, capacity, n), dtype, seed=n) for n in depths]
    for cache in expected_caches:
        cache[..., length - tokens :, :] = np.nan
    inputs = [vk.asarray(x, storage=storage) for x in (query, key, value, *expected_caches)]
    options = {}
    if rotary:
        angles = random_array((tokens, depths[0] // 2), seed=4)
        cos, sin, interleaved = np.cos(angles), np.sin(angles), rotary == "interleaved"
        query, key = (rotated(x, cos, sin, interleaved) for x in (query, key))
        options = {"cos": vk.asarray(cos), "sin": vk.asarray(sin), "interleaved": interleaved}
    key_length, before = vk.asarray(length), vk.stats()["dispatches"]
    y = cached_attention(*inputs, key_length, **options)
    dispatches = vk.stats()["dispatches"] - before

    tolerance = 20 * np.finfo("float32").eps + 2 * np.finfo(dtype).eps
    for cache, expected, new in zip(inputs[3:], expected_caches, (key, value), strict=True):
        expected[..., length - tokens : length, :] = new
        np.testing.assert_allclose(cache, expected, tolerance, tolerance)
    keys, values = (np.float64(x[..., :length, :]).repeat(ratio, -3) for x in expected_caches)
    weights = np.exp(query @ keys.mT / depths[0] ** 0.5) * np.tri(tokens, length, length - tokens)
    assert y.dtype == dtype
    expected = weights @ values / weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(y, expected, tolerance, tolerance)
    return dispatches


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"length": 1},
        {"length": 12},
        {"heads": (2, 3), "ratio": 5, "dtype": "float16", "rotary": "interleaved"},
        {"depths": (6, 11), "ratio": 1, "rotary": None},
    ],
)
def test_one_token_takes_one_dispatch(options):
    assert check(**options) == 1


@pytest.mark.parametrize("length", [1, 513, 1500])
def test_one_token_with_split_keys(length):
    check(heads=(1,), length=length, capacity=1500)


def test_the_constants_fit_in_256_bytes(monkeypatch):
    """A replay must upload larger ones again for each layer."""
    sizes, compiled = [], kernels.compiled

    def record(*args):
        launch = compiled(*args)
        sizes.append(launch.constants.packer.size)
        return launch

    monkeypatch.setattr(kernels, "compiled", record)
    check(heads=(1,), length=700, capacity=1501)
    assert max(sizes) <= 256


def test_one_token_of_a_large_model():
    check(heads=(8,), ratio=4, depths=(128, 128), length=130, capacity=1024, dtype="float16")


@pytest.mark.parametrize(
    "options",
    [{"tokens": 9}, {"tokens": 3, "heads": (2, 2), "rotary": None}, {"storage": "texture3d"}],
)
def test_several_tokens_or_textures(options):
    check(**options)


def test_an_input_may_be_a_view_of_a_cache():
    keys, values = vk.asarray(random_array((2, 2, 12, 16)), storage="buffer")
    expected = np.asarray(keys)[:, :3].copy()
    cached_attention(keys[:, :3], keys[:, :3], keys[:, :3], keys, values, 4)
    np.testing.assert_array_equal(keys[:, 1:4], expected)
    np.testing.assert_array_equal(values[:, 1:4], expected)


@pytest.mark.parametrize(("tokens", "length"), [(1, 0), (1, 13), (1, -1), (3, 2), (3, 13)])
@pytest.mark.parametrize("convert", [int, vk.asarray])
def test_a_bad_length_raises_and_writes_nothing(tokens, length, convert):
    x = vk.ones((2, tokens, 16), "float32", storage="buffer")
    caches = vk.zeros((2, 2, 12, 16), "float32", storage="buffer")
    with pytest.raises(ValueError, match=f"cached_attention: key_length is {length}, .* to 12"):
        cached_attention(x, x, x, *caches, convert(length)).tolist()
    assert not np.asarray(caches).any()


def test_bad_operands_raise():
    x = vk.ones((2, 1, 16), "float32", storage="buffer")
    keys, values = vk.zeros((2, 2, 12, 16), "float32", storage="buffer")
    for args, options, error, message in [
        ((x, x, x, np.asarray(keys), values, 1), {}, TypeError, "key_cache is a ndarray"),
        ((x, x, x, keys, vk.broadcast_to(x, (2, 12, 16)), 1), {}, ValueError, "read-only"),
        ((x, x, x, keys, keys, 1), {}, ValueError, "share elements"),
        ((x, x.astype("float16"), x, keys, values, 1), {}, TypeError, "key has dtype float16"),
        ((x, x[:1], x, keys, values, 1), {}, ValueError, r"the shapes are .* key \(1, 1, 16\)"),
        ((x, x, x, keys, values, [1, 1]), {}, ValueError, "must be one number"),
        ((x, x, x, keys, values, 1.0), {}, TypeError, "key_length"),
        ((x, x, x, keys, values, 1), {"cos": [1.0]}, TypeError, "together"),
        ((x, x, x, keys, values, 1), {"cos": x, "sin": x}, ValueError, "cos has shape"),
    ]:
        with pytest.raises(error, match=f"cached_attention: .*{message}"):
            cached_attention(*args, **options)
