"""Strategies and comparisons for the tests of ndimage's filters."""

import numpy as np
import scipy.ndimage
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import vkarray as vk
from tests.support.helpers import random_array
from tests.support.skips import device_dtype, missing_dtypes, supported_dtypes
from vkarray.scipy import ndimage

# Each mode, with its name in `np.pad`.
PADDINGS = {
    "reflect": "symmetric",
    "constant": "constant",
    "nearest": "edge",
    "mirror": "reflect",
    "wrap": "wrap",
}
MODES = st.sampled_from([*PADDINGS, "grid-constant", "grid-mirror", "grid-wrap"])
SEEDS = st.integers(0, 1000)


def dtypes(kinds):
    """SciPy's filters take no float16."""
    return [x for x in map(np.dtype, supported_dtypes()) if x.kind in kinds and x != "float16"]


def exact_dtypes(kinds):
    """Integer results with fractional weights match SciPy's only in float64."""
    return [x for x in dtypes(kinds) if x.kind in "fc" or np.dtype(float) not in missing_dtypes()]


@st.composite
def images(draw, choices):
    """A host array and an equal tensor, of any storage or strides."""
    shape = tuple(draw(st.lists(st.sampled_from([5, 1, 2, 8, 17]), min_size=1, max_size=3)))
    dtype = draw(st.sampled_from(choices))
    x = random_array(shape, dtype, draw(SEEDS))
    if dtype.kind in "iu" and dtype.itemsize > 2:  # C leaves an overflowing cast undefined
        x >>= 8 * dtype.itemsize - 12
    storage = draw(st.sampled_from(["buffer", "texture2d", "texture3d", "strided"]))
    if storage == "strided":
        return x, vk.asarray(x.T[::-1].copy())[::-1].T
    return x, vk.asarray(x, storage=storage)


def draw_window(draw, rank):
    """The shape of a window, and the arguments that place it."""
    axes = sorted(draw(st.sets(st.integers(0, rank - 1), min_size=1)))
    shape = tuple(draw(st.integers(1, 5)) for _ in axes)
    origin = [draw(st.integers(-(n // 2), (n - 1) // 2)) for n in shape]
    cval = draw(st.sampled_from([0, 3, 1.5]))
    return shape, {"axes": axes, "origin": origin, "mode": draw(MODES), "cval": cval}


def draw_footprint(draw, shape):
    footprint = random_array(shape, bool, draw(SEEDS))
    footprint.flat[draw(st.integers(0, footprint.size - 1))] = True
    return footprint


def assert_matches(got, expected, *, epsilons=0):
    """Floats may differ by `epsilons`, relative to the largest value or to 1."""
    assert isinstance(got, vk.VkTensor)
    assert (got.shape, got.dtype) == (expected.shape, device_dtype(expected.dtype))
    if got.dtype.kind in "fc" and epsilons:
        scale = abs(expected[np.isfinite(expected)]).max(initial=1)
        atol = epsilons * float(np.finfo(got.dtype).eps) * float(scale)
        np.testing.assert_allclose(got.to_numpy(), expected, rtol=0, atol=atol)
    else:
        # SciPy leaves any byte in a bool array.
        wanted = expected.view(np.uint8) != 0 if expected.dtype == bool else expected
        np.testing.assert_array_equal(got.to_numpy(), wanted)


def compare(name, image, *args, epsilons=0, **options):
    x, tensor = image if isinstance(image, tuple) else (image, vk.asarray(image))
    expected = getattr(scipy.ndimage, name)(x, *args, **options)
    assert_matches(getattr(ndimage, name)(tensor, *args, **options), expected, epsilons=epsilons)


def all_windows(x, shape, mode):
    """The window around each element, flattened. SciPy's own errs far from a small image."""
    padded = np.pad(x, [(n // 2, (n - 1) // 2) for n in shape], PADDINGS[mode])
    return sliding_window_view(padded, shape).reshape(*x.shape, -1)
