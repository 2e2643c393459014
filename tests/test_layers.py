"""The layers of `vkarray.nn` against plain float64 NumPy, and against PyTorch if it is there."""

import math

import numpy as np
import pytest
from helpers import STORAGES, dispatches, edge_values, merging, random_array

import vkarray as vk
from vkarray import nn

TOLERANCE = {"float16": 1e-3, "float32": 4e-6, "float64": 1e-14}
FLOATS = list(TOLERANCE)
# Each storage and each dtype, with fewer shaders than all the pairs would take.
KINDS = [
    ("texture3d", "float32"),
    ("texture2d", "float16"),
    ("buffer", "float32"),
    ("buffer", "float64"),
]


def assert_close(actual, wanted, dtype, scale=1):
    """`scale` is the size of the terms that were added."""
    assert (actual.shape, actual.dtype) == (wanted.shape, dtype)
    tolerance = TOLERANCE[np.dtype(dtype).name]
    np.testing.assert_allclose(np.asarray(actual), wanted, rtol=tolerance, atol=tolerance * scale)


def gelu_tanh_reference(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def log_softmax_reference(x, axis):
    shifted = x.astype(float) - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


ACTIVATIONS = {
    "relu": (nn.relu, lambda x: np.maximum(x, 0)),
    "silu": (nn.silu, lambda x: x / (1 + np.exp(-x))),
    "gelu": (nn.gelu, lambda x: x * (np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2)),
    "gelu_tanh": (lambda x: nn.gelu(x, "tanh"), gelu_tanh_reference),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize(("storage", "dtype"), list(zip(STORAGES, FLOATS, strict=True)))
def test_activations(name, storage, dtype):
    a = np.r_[edge_values(dtype), np.linspace(-9, 9, 73), -13.24, 20.625].astype(dtype)
    function, reference = ACTIVATIONS[name]
    with np.errstate(all="ignore"):
        wanted = reference(a.astype(float))
    result = function(vk.asarray(a, storage=storage))
    assert_close(result, wanted, dtype)
    assert result.storage == storage


def test_relu_takes_integers():
    assert nn.relu(np.array([-128, 0, 127], np.int8)).tolist() == [0, 0, 127]


def test_activations_merge():
    x = vk.asarray(random_array((3, 5)))
    with merging(True, at_once=True), dispatches() as count:
        y = nn.silu(nn.gelu(nn.relu(x + 1)))
    assert count() == 1
    assert y.shape == x.shape


@pytest.mark.parametrize(("storage", "dtype"), KINDS)
@pytest.mark.parametrize("axis", [-1, 1])
def test_softmax(storage, dtype, axis):
    a = random_array((2, 5, 3, 7), dtype) * 4 + 1000
    x, wanted = vk.asarray(a, storage=storage), log_softmax_reference(a, axis)
    assert_close(nn.log_softmax(x, axis), wanted, dtype)
    assert_close(nn.softmax(x, axis), np.exp(wanted), dtype, scale=1e-3)
    assert x.storage == nn.softmax(x, axis).storage == storage


def test_softmax_of_special_values():
    inf, nan = np.inf, np.nan
    a = np.array([[0, -inf, 0], [-inf] * 3, [inf, 1, 2], [1, nan, 2], [0, -200, -inf]], np.float32)
    wanted = np.array([[0.5, 0, 0.5], *[[nan] * 3] * 3, [1, 0, 0]])
    assert_close(nn.softmax(a), wanted, "float32")
    half = math.log(0.5)
    wanted = np.array([[half, -inf, half], *[[nan] * 3] * 3, [0, -200, -inf]])
    assert_close(nn.log_softmax(a), wanted, "float32")


def test_float16_is_summed_in_float32():
    x = vk.full(70_000, 300, dtype=vk.float16)
    assert_close(nn.log_softmax(x), np.full(x.shape, -math.log(x.size)), "float16")
    assert_close(nn.rms_norm(x), np.ones(x.shape), "float16")


def test_empty_and_0d_input():
    for shape in [(0, 3), (3, 0)]:
        for function in (nn.softmax, nn.log_softmax, nn.rms_norm, nn.gelu):
            assert function(vk.zeros(shape, dtype=vk.float32)).shape == shape
    assert float(nn.softmax(np.float32(3))) == 1
    assert float(nn.log_softmax(np.float32(3), 0)) == 0
    assert nn.linear(vk.ones((2, 0)), vk.ones((1, 0)), [3.0]).tolist() == [[3], [3]]
    assert nn.embedding([], vk.ones((4, 3))).shape == (0, 3)


@pytest.mark.parametrize(("storage", "dtype"), KINDS)
def test_rms_norm(storage, dtype):
    a, weight = random_array((2, 5, 3, 7), dtype), random_array(7, "float32", 1)
    x, wide = vk.asarray(a, storage=storage), a.astype(float)
    wanted = wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 0.1)
    assert_close(nn.rms_norm(x, eps=0.1), wanted, dtype)
    assert_close(nn.rms_norm(x, weight, eps=0.1), wanted * weight, dtype)


@pytest.mark.parametrize(("storage", "dtype"), KINDS)
def test_linear(storage, dtype):
    a, w, b = (random_array(s, dtype, n) for n, s in enumerate([(3, 2, 9), (5, 9), (5,)]))
    x, weight = vk.asarray(a, storage=storage), vk.asarray(w, storage=storage)
    wanted = a.astype(float) @ w.astype(float).T
    assert_close(nn.linear(x, weight, b), wanted + b, dtype, scale=4)
    assert_close(nn.linear(a[0, 0], weight), wanted[0, 0], dtype, scale=4)
    assert weight.storage == storage


def test_embedding(storage):
    table, rows = random_array((6, 5)), np.array([[5, 0, 2], [2, 2, 1]], np.int32)
    weight = vk.asarray(table, storage=storage)
    for indices in (rows, vk.asarray(rows, storage=storage), 3):
        np.testing.assert_array_equal(nn.embedding(indices, weight), table[np.asarray(indices)])
    assert weight.storage == storage
    for wrong in (6, -1):
        for indices in ([0, wrong], vk.asarray([0, wrong], dtype=vk.int32)):
            with pytest.raises(IndexError, match=f"embedding: index {wrong} .* size 6"):
                np.asarray(nn.embedding(indices, weight))


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.relu([1j]), TypeError, "relu: .*complex"),
        (lambda: nn.silu([1]), TypeError, "silu: x has dtype int"),
        (lambda: nn.gelu(ones(1), "erf"), ValueError, "gelu: approximate is 'erf'"),
        (lambda: nn.softmax(ones(2), 1), ValueError, "softmax: axis 1"),
        (lambda: nn.log_softmax([True]), TypeError, "log_softmax: x has dtype bool"),
        (lambda: nn.rms_norm(ones(2, 3), ones(2)), ValueError, r"rms_norm: weight .*\(2,\)"),
        (lambda: nn.rms_norm(ones(2), eps=-1), ValueError, "rms_norm: eps is -1"),
        (lambda: nn.linear(ones(2, 3), ones(3, 4)), ValueError, r"linear: .*\(2, 3\).*\(3, 4\)"),
        (lambda: nn.linear(ones(4), ones(3, 4), ones(4)), ValueError, r"linear: bias .*\(4,\)"),
        (lambda: nn.embedding([0.5], ones(2, 2)), TypeError, "embedding: indices .*float"),
        (lambda: nn.embedding([0], ones(2)), ValueError, r"embedding: weight .*\(2,\)"),
    ],
)
def test_errors_name_the_operator_and_the_values(call, error, words):
    with pytest.raises(error, match=words):
        call()


def assert_equals_pytorch(name, *arrays, ours=None, **options):
    """`ours` stands for `options` where PyTorch names them differently."""
    torch = pytest.importorskip("torch")
    wanted = getattr(torch.nn.functional, name)(*map(torch.from_numpy, arrays), **options).numpy()
    result = getattr(nn, name)(*arrays, **(options if ours is None else ours))
    assert_close(result, wanted, wanted.dtype, scale=10)


def test_rows_equal_pytorch():
    x, weight, bias = random_array((3, 4, 7)) * 3, random_array((5, 7), seed=1), random_array(5)
    for name in ("relu", "silu", "gelu"):
        assert_equals_pytorch(name, x)
    assert_equals_pytorch("gelu", x, approximate="tanh")
    assert_equals_pytorch("rms_norm", x, ours={}, normalized_shape=(7,), eps=1e-6)
    assert_equals_pytorch("linear", x, weight, bias)
    assert_equals_pytorch("embedding", np.array([[4, 0], [1, 1]]), weight)
    x[0, 0, :3], x[1, :, 0] = (np.inf, -np.inf, np.nan), -np.inf
    for name in ("softmax", "log_softmax"):
        assert_equals_pytorch(name, x, ours={"axis": 1}, dim=1)
