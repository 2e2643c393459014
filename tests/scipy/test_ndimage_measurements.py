"""The statistics by label, against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as reference

import vkarray as vk
from tests.support.skips import device_dtype
from vkarray.scipy import ndimage
from vkarray.testing import tensors

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")

INDICES = {"many": [3, 1, 1, 0, 7, -1], "one": 1, "positive": None}
VALUES = ["sum_labels", "mean", "variance", "standard_deviation", "minimum", "maximum", "median"]


def sample(shape=(7, 9), dtype="float32", seed=0):
    """Distinct values, and labels from 0 to 3 that all occur."""
    rng, size = np.random.default_rng(seed), np.prod(shape)
    values = (rng.permutation(size) + 1).reshape(shape).astype(dtype)
    return values, rng.permutation(np.arange(size, dtype="int32") % 4).reshape(shape)


def assert_close(got, expected):
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (device_dtype(expected.dtype), expected.shape)
    tolerance = 32 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
    np.testing.assert_allclose(got.to_numpy(), expected, rtol=tolerance)


def assert_same_statistics(names, values, labels, index):
    on_host = np.asarray(values), None if labels is None else np.asarray(labels)
    for name in names:
        expected = getattr(reference, name)(*on_host, index)
        if name == "median" and np.ndim(index):  # SciPy gives an arbitrary value if it is absent
            expected = np.where(np.isin(index, on_host[1]), expected, np.nan)
        assert_close(getattr(ndimage, name)(values, labels, index), expected)


@pytest.mark.parametrize(
    "dtype", ["uint8", *(pytest.param(x, marks=pytest.mark.long) for x in ("int32", "float64"))]
)
@pytest.mark.parametrize("index", INDICES.values(), ids=INDICES)
@given(shape=st.sampled_from([(40,), (7, 9), (3, 1, 20)]), seed=st.integers(0, 999))
def test_statistics(dtype, index, shape, seed):
    values, labels = sample(shape, dtype, seed)
    assert_same_statistics(VALUES, values, labels, index)
    got, expected = (module.extrema(values, labels, index) for module in (ndimage, reference))
    assert_close(got[0], expected[0])
    assert_close(got[1], expected[1])
    assert got[2] == expected[2] == ndimage.minimum_position(values, labels, index)
    assert got[3] == expected[3] == ndimage.maximum_position(values, labels, index)
    got, expected = (x.center_of_mass(values, labels, index) for x in (ndimage, reference))
    assert type(got) is type(expected)
    np.testing.assert_allclose(got, expected, rtol=8 * np.finfo(device_dtype("float64")).eps)


@pytest.mark.long
@given(
    values=tensors(st.sampled_from(["bool", "int8", "float16", "float32"]), (5, 6)),
    labels=tensors("uint8", (5, 6), elements=st.integers(0, 3)),
)
def test_any_storage_strides_and_values(values, labels):
    assert_same_statistics(["minimum", "maximum"], values, labels, INDICES["many"])


def test_without_labels(storage):
    values, _ = sample(dtype="uint8")
    assert_same_statistics(VALUES, vk.asarray(values, storage=storage), None, None)


def test_labels_that_broadcast_or_are_not_small_integers():
    values, labels = sample()
    assert_same_statistics(["sum", "maximum"], values, labels[0], [[0, 1], [2, 3]])
    assert_same_statistics(["sum"], values, labels * 10**8 - 5, [-5, 3 * 10**8 - 5, 0])
    assert_same_statistics(["sum"], values, labels.astype("float32") / 2, [0.5, 1, 0.75])
    assert ndimage.sum(values, labels, []).shape == (0,)


def test_nan_and_infinity_stay_in_their_labels():
    values, labels = np.float32([1, np.nan, 2, np.inf, 3, 4]), np.int32([1, 1, 2, 2, 3, 3])
    assert_same_statistics(["sum", "minimum", "maximum", "median"], values, labels, [1, 2, 3])


def test_many_labels():
    values = np.random.default_rng(0).integers(0, 256, 50_000, "uint8")
    labels = np.random.default_rng(1).integers(0, 5000, 50_000, "int32")
    assert_same_statistics(["sum", "median"], values, labels, np.arange(5000))


def test_ties():
    values, labels = np.uint8([5, 2, 2, 5]), np.ones(4, "int32")
    assert ndimage.extrema(values, labels, [1])[2:] == ([(1,)], [(3,)])
    assert ndimage.extrema(values, labels, 1)[2:] == ((1,), (0,))


@pytest.mark.parametrize("index", INDICES.values(), ids=INDICES)
def test_histogram(index):
    values, labels = sample(dtype="uint8")
    expected = reference.histogram(values, 3, 53, 5, labels, index)
    if np.ndim(index):
        expected = [np.zeros(5, int) if row is None else row for row in expected]
    assert_close(ndimage.histogram(values, 3, 53, 5, labels, index), expected)


def test_bad_arguments():
    values, labels = sample(dtype="uint8")
    with pytest.raises(ValueError, match=r"^minimum: no element"):
        ndimage.minimum(values, labels, 9)
    with pytest.raises(ValueError, match=r"^mean: "):
        ndimage.mean(values, labels.T)
    with pytest.raises(ValueError, match=r"^histogram: index 1 needs labels"):
        ndimage.histogram(values, 0, 1, 2, index=1)
    with pytest.raises(ValueError, match=r"^histogram: cannot divide"):
        ndimage.histogram(values, 1, 0, 2)


def test_a_python_number_as_index_takes_the_dtype_of_the_labels():
    x = np.float32([1, 2, 4])
    assert ndimage.sum_labels(x, np.float32([0.1, 0.2, 0.1]), 0.1).item() == 5
    assert ndimage.sum_labels(x, np.uint8([1, 1, 2]), 257).item() == 0
