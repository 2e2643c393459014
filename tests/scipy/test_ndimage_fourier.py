"""ndimage's Fourier filters, against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.filter_checks import compare, dtypes, images
from tests.support.helpers import random_array
from vkarray.scipy import ndimage

NAMES = ["fourier_gaussian", "fourier_uniform", "fourier_ellipsoid", "fourier_shift"]


@pytest.mark.long
@given(images(dtypes("iufc")), st.sampled_from(NAMES), st.data())
def test_any_spectrum(image, name, data):
    shape = image[0].shape
    lengths = [data.draw(st.sampled_from([2.5, 0, 1.5, 7])) for _ in shape]
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    n = data.draw(st.sampled_from([-1, 2 * shape[axis] - 1]))
    compare(name, image, lengths, n, axis, epsilons=32)


@pytest.mark.parametrize("name", NAMES)
def test_full_and_half_spectra(name):
    x = random_array((6, 7), "complex64")
    compare(name, x, (2.5, 4), epsilons=16)
    compare(name, x, (2.5, 4), 10, 0, epsilons=16)
    assert getattr(ndimage, name)(x[:0], 2).shape == (0, 7)


@pytest.mark.parametrize("shape", [(9,), (4, 5, 6)])
@pytest.mark.parametrize("size", [0.01, 0.7, 5])
def test_segments_and_balls(shape, size):
    compare("fourier_ellipsoid", random_array(shape), size, epsilons=16)


@pytest.mark.parametrize("size", [0, -2])
def test_a_box_without_a_size_keeps_only_the_mean(size):
    compare("fourier_uniform", random_array((6, 7), "complex64"), (size, 3), epsilons=16)


@pytest.mark.needs("float64")
def test_a_long_shift_keeps_its_phase():
    compare("fourier_shift", np.ones(1001, np.complex64), 123456.7, epsilons=4)


def test_errors():
    x = np.ones(4, np.complex64)
    with pytest.raises(RuntimeError, match="fourier_gaussian: output type not supported: float32"):
        ndimage.fourier_gaussian(x, 1, output=np.float32)
    with pytest.raises(NotImplementedError, match=r"fourier_ellipsoid: .* up to 3 axes"):
        ndimage.fourier_ellipsoid(x.reshape(1, 1, 2, 2), 1)
