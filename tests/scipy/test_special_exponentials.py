"""`logsumexp`, `softmax` and `log_softmax` against SciPy."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.skips import device_dtype, in_device_precision
from vkarray.scipy import special
from vkarray.testing import shapes, tensors

INF, NAN = np.inf, np.nan


def check(name, x, **options):
    on_host = {k: np.asarray(v) if isinstance(v, vk.VkTensor) else v for k, v in options.items()}
    with np.errstate(all="ignore"):
        wanted = getattr(scipy.special, name)(np.asarray(x), **on_host)
    got = getattr(special, name)(x, **options)
    pairs = zip(got, wanted, strict=True) if options.get("return_sign") else [(got, wanted)]
    for ours, theirs in pairs:
        assert (ours.shape, ours.dtype) == (theirs.shape, device_dtype(theirs.dtype))
        tolerance = 8 * np.finfo(ours.dtype).eps
        np.testing.assert_allclose(np.asarray(ours), theirs, tolerance, tolerance)


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
@given(data=st.data(), shape=shapes(min_dims=2, max_dims=2, min_side=1))
def test_matches_scipy(name, data, shape):
    elements = st.sampled_from([-1000, -3, 0, 0, 0.5, 1, 2, 1000, -INF, INF, NAN])
    x = data.draw(tensors("float32", shape, elements=elements))
    check(name, x, axis=data.draw(st.sampled_from([None, 0, -1, (1, 0)])))


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
@pytest.mark.parametrize("dtype", ["int16", "float16", "complex64"])
def test_dtypes(name, dtype):
    x = np.array([[1, -2, 3], [0, 0, 1]]) + (2j * np.arange(3) if dtype == "complex64" else 0)
    check(name, x.astype(dtype), axis=1)


@pytest.mark.parametrize("return_sign", [False, True])
def test_weights(return_sign):
    rows = [
        ([1, 2, 3], [1, 0.5, 2]),
        ([1, 2, 3], [1, 1, -2]),  # a negative sum
        ([1, 1, 0], [1, -1, 0]),  # a sum of 0
        ([1, 1, 0], [1, -1, 3]),  # the largest terms cancel
        ([NAN, INF, 1], [0, 0, 1]),
        ([INF, 1, 1], [-1, 1, 1]),
        ([INF, INF, 1], [-1, 1, 1]),
        ([-INF, -INF, -INF], [1, 1, 1]),
        ([1000, 999, 0], [-1, 0.5, 1e-3]),
    ]
    a, b = np.float32(rows).transpose(1, 0, 2)
    check("logsumexp", a, b=b, axis=1, keepdims=True, return_sign=return_sign)
    z = np.complex64([1 + 3j, 2 - 2.5j, 2 + 3j])
    check("logsumexp", z, b=b[:2], axis=1, return_sign=return_sign)


def test_small_terms_are_not_rounded_away():
    result = special.logsumexp(np.float32([0, -40]))
    np.testing.assert_allclose(float(result), np.exp(-40), rtol=1e-6)


def test_numbers_and_empty_arrays():
    check("logsumexp", np.float32(2), b=3, keepdims=True)
    check("logsumexp", in_device_precision(np.array(2.0)))
    check("logsumexp", np.zeros((2, 0), "f"), axis=1, return_sign=True)
    check("logsumexp", np.zeros((0, 2), "f"), axis=1)
    check("softmax", np.float32(2))
    check("log_softmax", np.zeros((0, 2), "f"), axis=1)
    assert special.logsumexp(0, b=np.float32([1, 0])).dtype == "float32"
    assert vk.isscalar(special.logsumexp(np.float32([1, 2])))


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
def test_errors_name_the_function(name):
    with pytest.raises(np.exceptions.AxisError, match=name):
        getattr(special, name)(vk.ones(3), axis=1)
    arguments = (vk.ones(3), None, vk.ones(2)) if name == "logsumexp" else (vk.ones(0),)
    with pytest.raises(ValueError, match=name):
        getattr(special, name)(*arguments)
