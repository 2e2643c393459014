"""The signatures, outputs and errors of ndimage's filters."""

import inspect

import numpy as np
import pytest
import scipy.ndimage

import vkarray as vk
from tests.support.filter_checks import (
    assert_matches,
    compare,
)
from tests.support.helpers import random_array
from vkarray.scipy import ndimage

CALLS = {
    "correlate": ([[1, 2, 3]],),
    "gaussian_filter": (1,),
    "uniform_filter": (1,),
    "laplace": (),
    "median_filter": (3,),
    "maximum_filter": (3,),
    "white_tophat": (3,),
}


@pytest.mark.parametrize("name", CALLS)
def test_output_may_overlap_or_be_on_the_host(name):
    x, function = random_array((9, 6)), getattr(ndimage, name)
    expected = getattr(scipy.ndimage, name)(x, *CALLS[name])
    tensor, array = vk.asarray(x), np.empty_like(x)
    function(tensor, *CALLS[name])[...] = 0  # the result is never the input itself
    output = tensor[::-1]
    assert function(tensor, *CALLS[name], output=output) is output
    assert_matches(output, expected, epsilons=8)
    assert function(x, *CALLS[name], output=array) is array
    np.testing.assert_array_equal(array, output.to_numpy())


@pytest.mark.parametrize("name", CALLS)
def test_empty_images(name):
    for shape in ((0, 3), (3, 0)):
        compare(name, np.zeros(shape, np.float32), *CALLS[name])


def test_images_without_axes():
    x = np.array(3, np.float32)
    for name, argument in (("correlate", 2), ("gaussian_filter", 1), ("median_filter", 3)):
        compare(name, x, argument)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("correlate", ([1, 2],), {}),
        ("correlate", ([[1, 2]],), {"origin": (0, 1)}),
        ("correlate", ([[1, 2]],), {"mode": ["wrap", "wrap"]}),
        ("convolve", ([[1j]],), {"cval": 1j}),
        ("convolve", ([[1]],), {"cval": 1j}),
        ("correlate1d", ([],), {}),
        ("correlate1d", ([1],), {"axis": 2}),
        ("correlate1d", ([1],), {"mode": "edge"}),
        ("gaussian_filter", ([1, 1, 1],), {}),
        ("gaussian_filter", (1,), {"order": -1}),
        ("gaussian_filter", (1,), {"radius": 1.5}),
        ("gaussian_filter", (1,), {"axes": (0, -2)}),
        ("gaussian_filter1d", (0,), {}),
        ("gaussian_laplace", (1,), {"size": 3}),
        ("uniform_filter1d", (0,), {}),
        ("uniform_filter", (), {"output": np.empty(3)}),
        ("minimum_filter", (), {}),
        ("minimum_filter", (), {"footprint": [[0]]}),
        ("median_filter", (0,), {}),
        ("rank_filter", (9, 3), {}),
        ("rank_filter", (1.0, 3), {}),
        ("percentile_filter", (101, 3), {}),
        ("grey_dilation", (), {}),
        ("grey_erosion", (), {"structure": [1, 2]}),
    ],
)
def test_errors_have_scipys_types(name, args, options):
    x = np.ones((3, 4), np.float32)
    with pytest.raises(Exception) as expected:
        getattr(scipy.ndimage, name)(x, *args, **options)
    with pytest.raises(expected.type, match=f"^{name}: "):
        getattr(ndimage, name)(x, *args, **options)


def test_size_beside_a_footprint_warns():
    with pytest.warns(UserWarning, match="ignoring size") as caught:
        ndimage.grey_opening(np.ones(4, np.float32), 3, [1, 1])
    assert [each.filename for each in caught] == [__file__]


def test_signatures_are_scipys():
    def parameters(function):
        return [
            (x.name, x.kind, x.default) for x in inspect.signature(function).parameters.values()
        ]

    modules = ("_filters", "grey_morphology")
    ours = {
        k: v for k, v in vars(ndimage).items() if getattr(v, "__module__", "").endswith(modules)
    }
    assert len(ours) == 34
    for name, function in ours.items():
        assert parameters(function) == parameters(getattr(scipy.ndimage, name)), name


def test_the_differences_of_a_boolean_image_cancel_between_passes():
    x = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], bool)
    for function in (ndimage.sobel, ndimage.prewitt):
        edges = function(x)
        assert edges.dtype == bool and not edges[1, 1]
        assert edges.tolist() == (function(x, output="int8") != 0).tolist()
