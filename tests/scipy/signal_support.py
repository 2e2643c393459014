"""Compares the functions of `vkarray.scipy.signal` with SciPy's."""

import numpy as np
import scipy.signal
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import random_array
from vkarray._runtime.device import default_device, narrow_dtype

STORAGES = st.sampled_from(["buffer", "texture2d", "texture3d"])


@st.composite
def signals(draw, sizes, dtypes=("float32",)):
    """A host array, the axis along which it has one of `sizes`, and a storage."""
    shape = draw(st.lists(st.integers(1, 3), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, draw(sizes))
    x = random_array(shape, draw(st.sampled_from(dtypes)))
    return x, axis - draw(st.sampled_from([0, x.ndim])), draw(STORAGES)


def agree(got, expected):
    """Integers must be equal, and floats close relative to the largest."""
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            agree(*pair)
        return
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape
    assert got.dtype == narrow_dtype(default_device(), expected.dtype)
    if got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, expected.astype(got.dtype))
    else:
        largest = abs(expected[np.isfinite(expected)]).max(initial=np.finfo(got.dtype).tiny)
        tolerance = (2 if got.dtype == np.float16 else 200) * np.finfo(got.dtype).eps * largest
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)


def agrees(name, *arguments, storage="buffer", on_host=(), **options):
    """Call both with these arguments. Arrays are uploaded, but for the positions `on_host`."""
    expected = getattr(scipy.signal, name)(*arguments, **options)
    uploaded = [
        vk.asarray(x, storage=storage) if isinstance(x, np.ndarray) and i not in on_host else x
        for i, x in enumerate(arguments)
    ]
    tensors = [x for x in uploaded if isinstance(x, vk.VkTensor)]
    before = [(x.storage, x.tobytes()) for x in tensors]
    got = getattr(vk.scipy.signal, name)(*uploaded, **options)
    assert all(isinstance(x, vk.VkTensor) for x in (got if type(got) is tuple else [got]))
    agree(got, expected)
    assert [(x.storage, x.tobytes()) for x in tensors] == before
