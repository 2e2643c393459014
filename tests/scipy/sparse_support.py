"""Random sparse matrices, and their comparison with SciPy's."""

import numpy as np
import scipy.sparse
from hypothesis import strategies as st

import vkarray as vk
from tests.support.skips import device_dtype
from vkarray.scipy import sparse

FORMATS = ("csr", "csc", "coo")
CLASSES = [f"{format}_{kind}" for format in FORMATS for kind in ("array", "matrix")]


def small_integers(rng, shape, dtype):
    """Their sums and products are exact, in any order."""
    values = rng.integers(-3, 4, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-3, 4, shape)
    return values.astype(dtype)


def host_matrix(name, shape, dtype="float32", count=None, seed=0):
    """One of SciPy's matrices, with unsorted entries, duplicates and stored zeros."""
    rng = np.random.default_rng(seed)
    count = min(shape) and (2 * max(shape) if count is None else count)
    data = small_integers(rng, count, dtype)
    rows, columns = (rng.integers(0, max(size, 1), count, np.int32) for size in shape)
    cls = getattr(scipy.sparse, name)
    if name.startswith("coo"):
        return cls((data, (rows, columns)), shape=shape)
    major, minor, size = (rows, columns, shape[0]) if name[2] == "r" else (columns, rows, shape[1])
    return cls((data, minor, np.searchsorted(np.sort(major), np.arange(size + 1))), shape=shape)


def matrices(shape=None, dtype="float32"):
    sides = st.sampled_from([4, 7, 1, 0])
    shapes = st.tuples(sides, sides) if shape is None else st.just(shape)
    counts, seeds = st.sampled_from([12, 40, 0]), st.integers(0, 99)
    return st.builds(host_matrix, st.sampled_from(CLASSES), shapes, st.just(dtype), counts, seeds)


def on_device(x):
    if scipy.sparse.issparse(x):
        return getattr(sparse, type(x).__name__)(x)
    return vk.asarray(x) if isinstance(x, np.ndarray) else x


def assert_same(got, expected, rtol=0):
    """The same class, dtype and elements. SciPy's DIA and BSR may be in any format."""
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            np.testing.assert_array_equal(np.asarray(pair[0]), pair[1])
        return
    if scipy.sparse.issparse(expected):
        assert sparse.isspmatrix(got) == scipy.sparse.isspmatrix(expected)
        assert got.format == expected.format or expected.format not in FORMATS
        claims_order = got.has_canonical_format
        got = got.to_scipy()  # which checks the indices only if they are not trusted
        if got.format != "coo":
            got.check_format()
            assert claims_order == got.has_canonical_format
        got, expected = got.toarray(), expected.toarray()
    else:
        assert isinstance(got, vk.VkTensor)
    expected = np.asarray(expected)
    expected = expected.astype(device_dtype(expected.dtype))
    np.testing.assert_allclose(np.asarray(got), expected, rtol, strict=True)


def check(function, *operands, rtol=0):
    """`function` gives on the device what it gives with SciPy."""
    got = function(*map(on_device, operands))
    copies = (x.copy() if hasattr(x, "copy") else x for x in operands)
    assert_same(got, function(*copies), rtol)
