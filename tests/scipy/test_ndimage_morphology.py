"""Binary morphology, `label`, `find_objects` and the distance transform, against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage as reference

import vkarray as vk
from tests.support.helpers import dispatches, run_script, short_dispatches
from tests.support.skips import device_dtype
from vkarray.scipy import ndimage
from vkarray.testing import tensors

# The widths lie around the ends of words and of vectors.
SHAPES = st.builds(
    lambda leading, width: (*leading, width),
    st.lists(st.sampled_from([1, 2, 5, 9]), max_size=3),
    st.sampled_from([1, 2, 3, 16, 31, 32, 33, 64, 75, 132]),
)
DENSITIES = st.sampled_from([0.5, 0.05, 0.3, 0.7, 0.9, 0.995, 1])
LAYOUTS = {
    "buffer": lambda a: vk.asarray(a, storage="buffer"),
    "texture": lambda a: vk.asarray(a, storage="texture3d"),
    "transposed": lambda a: vk.asarray(a.T.copy(), storage="buffer").T,
    "offset": lambda a: vk.asarray(np.append(a.flat[0], a), storage="buffer")[1:].reshape(a.shape),
    "host": lambda a: a,
}
layouts = st.sampled_from(list(LAYOUTS.values()))


def noise(shape, density=0.5, seed=0):
    return np.random.default_rng(seed).random(shape) < density


def images(shapes=SHAPES):
    return st.builds(noise, shapes, DENSITIES, st.integers(0, 999))


def structures(rank, sizes=(1, 2, 3, 4, 5)):
    return images(st.tuples(*[st.sampled_from(sizes)] * rank))


def origins(shape):
    return st.tuples(*(st.integers(-(size // 2), (size - 1) // 2) for size in shape))


def serpentine(size):
    """One path that winds through the whole of a square."""
    path = np.zeros((size, size), bool)
    path[::2] = path[1::4, -1] = path[3::4, 0] = True
    return path


def assert_same(got, expected):
    assert isinstance(got, vk.VkTensor)
    np.testing.assert_array_equal(got.to_numpy(), expected, strict=True)


def assert_same_labels(x, image, structure=None):
    labels, count = ndimage.label(x, structure)
    expected, expected_count = reference.label(image, structure)
    assert_same(labels, expected)
    assert (type(count), count) == (int, expected_count)


def assert_same_distances(got, expected):
    assert got.dtype == device_dtype("float64")
    np.testing.assert_allclose(got.to_numpy(), expected, rtol=4 * np.finfo(got.dtype).eps)


@pytest.mark.parametrize("name", ["erosion", "dilation", "opening", "closing"])
@given(data=st.data(), image=images(), layout=layouts)
def test_erosion_and_dilation(name, data, image, layout):
    axes = data.draw(st.permutations(range(image.ndim)))[: data.draw(st.integers(1, image.ndim))]
    structure = data.draw(structures(len(axes)))
    shift = data.draw(origins([min(structure.shape) - 1 | 1] * len(axes)))
    options = {
        "structure": structure,
        "iterations": data.draw(st.integers(1, 3)),
        "mask": data.draw(st.none() | images(st.just(image.shape))),
        "border_value": data.draw(st.integers(0, 1)),
        "origin": shift,
        "axes": axes,
        "brute_force": True,  # SciPy's other method overruns its memory with a large structure
    }
    expected = getattr(reference, f"binary_{name}")(image, **options)
    assert_same(getattr(ndimage, f"binary_{name}")(layout(image), **options), expected)


@pytest.mark.parametrize("length", [31, 32, 33, 70])
def test_runs_that_span_words(length):
    image, structure = noise((9, 200), 0.01), np.ones((2, length))
    assert_same(
        ndimage.binary_dilation(image, structure), reference.binary_dilation(image, structure)
    )


@given(data=st.data(), image=images())
def test_hit_or_miss(data, image):
    hits, misses = (data.draw(structures(image.ndim, (1, 2, 3))) for _ in range(2))
    first, second = data.draw(origins(hits.shape)), data.draw(origins(misses.shape))
    for options in ({}, {"structure2": misses, "origin2": second}):
        assert_same(
            ndimage.binary_hit_or_miss(image, hits, origin1=first, **options),
            reference.binary_hit_or_miss(image, hits, origin1=first, **options),
        )


@pytest.mark.parametrize("symmetric", [True, False])
@given(data=st.data(), mask=images(), border=st.integers(0, 1))
def test_iterating_until_stable(symmetric, data, mask, border):
    structure = data.draw(structures(mask.ndim, (1, 3, 5)))
    structure[tuple(size // 2 for size in structure.shape)] = True
    if symmetric:
        structure &= np.flip(structure)
    seeds = noise(mask.shape, 0.02, seed=1000)
    options = {"mask": data.draw(st.sampled_from([mask, None])), "border_value": border}
    assert_same(
        ndimage.binary_propagation(seeds, structure, **options),
        reference.binary_dilation(seeds, structure, 0, brute_force=True, **options),
    )
    assert_same(
        ndimage.binary_erosion(~seeds, structure, 0, **options),
        reference.binary_erosion(~seeds, structure, 0, brute_force=True, **options),
    )
    outside = reference.binary_dilation(mask & False, structure, 0, ~mask, None, 1, 0, True)
    assert_same(ndimage.binary_fill_holes(mask, structure), ~outside)


def test_propagation_takes_no_step_for_each_pixel():
    path = serpentine(201)
    seed = np.zeros_like(path)
    seed[-1, -1] = True
    with dispatches() as count:
        reached = ndimage.binary_propagation(seed, mask=path)
    assert_same(reached, path)
    assert count() < 12


@pytest.mark.parametrize("width", [1, 3, 33])
def test_propagation_ignores_the_bits_past_a_row(width):
    seed = np.zeros((2000, width), bool)
    seed[0, 0] = True
    assert ndimage.binary_propagation(seed, [[1], [1], [1]]).sum() == 2000


def test_many_iterations():
    point = np.arange(700) == 0
    assert ndimage.binary_dilation(point, iterations=300).sum() == 301
    assert ndimage.binary_dilation(point, iterations=10**12).all()
    assert ndimage.binary_dilation([1, 0], [1, 0, 1], iterations=301).tolist() == [False, True]
    with pytest.raises(RuntimeError, match="binary_dilation: the image repeats"):
        ndimage.binary_dilation([1, 0], [1, 0, 1], iterations=0)


def test_structures():
    for rank, connectivity in np.ndindex(4, 5):
        np.testing.assert_array_equal(
            ndimage.generate_binary_structure(rank, connectivity),
            reference.generate_binary_structure(rank, connectivity),
            strict=True,
        )
    structure = noise((3, 4), 0.4)
    for iterations in (1, 3):
        expected = reference.iterate_structure(structure, iterations)
        np.testing.assert_array_equal(ndimage.iterate_structure(structure, iterations), expected)
    assert ndimage.iterate_structure(vk.asarray(structure), 2, (1, -1))[1] == [2, -2]


@given(x=tensors(st.sampled_from(["float16", "float32", "int8"]), (6, 7)))
def test_every_nonzero_value_is_foreground(x):
    image = x.to_numpy() != 0
    assert_same_labels(x, image)
    assert_same(ndimage.binary_erosion(x, mask=x), reference.binary_erosion(image, mask=image))


def test_outputs(storage):
    image = noise((9, 40), 0.7)
    x = vk.asarray(image, "float32", storage=storage)
    assert ndimage.binary_erosion(x, mask=x, output=x) is x
    assert_same(x, reference.binary_erosion(image).astype("float32"))
    filled = image.copy()
    assert ndimage.binary_fill_holes(filled, output=filled) is None
    np.testing.assert_array_equal(filled, reference.binary_fill_holes(image))

    expected, count = reference.label(image, output="uint8")
    x = vk.asarray(image, "uint8", storage=storage)
    assert_same(ndimage.label(x, output="uint8")[0], expected)
    assert ndimage.label(x, output=x) == count
    assert_same(x, expected)

    x = vk.asarray(image, device_dtype("float64"), storage=storage)
    indices = np.zeros((2, 9, 40), "int32")
    assert ndimage.distance_transform_edt(x, None, True, True, x, indices) is None
    expected = reference.distance_transform_edt(image, return_indices=True)
    assert_same_distances(x, expected[0])
    np.testing.assert_array_equal(indices, expected[1])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)])
def test_empty_and_scalar_images(shape):
    image = np.ones(shape, bool)
    assert_same_labels(image, image)
    assert_same(ndimage.binary_dilation(image), image)
    assert_same(ndimage.binary_fill_holes(image), image)
    distances, indices = ndimage.distance_transform_edt(~image, return_indices=True)
    assert_same_distances(distances, np.zeros(shape or 1))
    assert_same(indices, np.zeros((distances.ndim, *distances.shape), "int32"))
    assert ndimage.find_objects(image, 1) == reference.find_objects(image, 1)


@pytest.mark.parametrize("connectivity", [1, 2, 4, "any"])
@given(data=st.data(), image=images(), layout=layouts)
def test_label(connectivity, data, image, layout):
    if connectivity == "any":
        structure = data.draw(structures(image.ndim, (3,)))
        structure &= np.flip(structure)
    else:
        structure = reference.generate_binary_structure(image.ndim, connectivity)
    assert_same_labels(layout(image), image, structure)


@pytest.mark.parametrize(
    "image",
    [
        serpentine(601),
        serpentine(601).T.copy(),
        noise((700, 700), 0.593),  # where clusters are largest and most tangled
        noise((60, 70, 80), 0.312),
        np.ones(3_000_000, bool),
        np.ones((200_000, 1), bool),
    ],
    ids=lambda image: str(image.shape),
)
def test_label_of_long_components(image):
    assert_same_labels(image, image)


@given(labels=arrays("int16", SHAPES, elements=st.integers(-2, 9)), count=st.integers(0, 12))
def test_find_objects(labels, count):
    expected = reference.find_objects(labels, count) if count or labels.max() > 0 else []
    assert ndimage.find_objects(labels, count) == expected


@pytest.mark.parametrize("steps", [[1], [0.3], [1, 0.5, 3, 2], [1, 0.107, 2.9, 1e-3]], ids=str)
@given(data=st.data(), image=images(), layout=layouts)
def test_distance_transform(steps, data, image, layout):
    image = np.ascontiguousarray(image.transpose(data.draw(st.permutations(range(image.ndim)))))
    sampling = [data.draw(st.sampled_from(steps)) for _ in image.shape]
    distances, indices = ndimage.distance_transform_edt(layout(image), sampling, True, True)
    expected, expected_indices = reference.distance_transform_edt(image, sampling, True, True)
    assert_same_distances(distances, expected)
    if all(step * 2 % 1 == 0 for step in sampling):  # otherwise rounding decides SciPy's ties
        assert_same(indices, expected_indices)
    elif not image.all():
        assert not image[tuple(indices.to_numpy())].any()
        offsets = (indices.to_numpy() - np.indices(image.shape)).T * sampling
        assert_same_distances(distances, np.linalg.norm(offsets, axis=-1).T)


@pytest.mark.parametrize("shape", [(500, 700), (40, 90, 70), (2, 65536), (3, 300_000), (10**6,)])
def test_distances_to_few_zeros(shape):
    image = np.ones(shape, bool)
    image.flat[np.random.default_rng(0).integers(image.size, size=5)] = False
    distances, indices = ndimage.distance_transform_edt(image, return_indices=True)
    assert_same_distances(distances, reference.distance_transform_edt(image))
    assert_same_distances(distances, np.linalg.norm(indices.to_numpy() - np.indices(shape), axis=0))


def test_launches_that_are_split():
    image = noise((300, 301), 0.6)
    with short_dispatches(1 << 14):
        assert_same_labels(image, image)
        expected = reference.distance_transform_edt(image)
        assert_same_distances(ndimage.distance_transform_edt(image), expected)


@pytest.mark.long
@pytest.mark.needs("int64")
def test_64_bit_indices():
    run_script(
        "from vkarray._compiler import kernels; kernels.NARROW_INDICES = 0\n"
        "from vkarray._api.check.runner import check; assert check(['morphology'])"
    )


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("binary_erosion", {"iterations": 1.5}, TypeError),
        ("binary_erosion", {"structure": [1, 1]}, RuntimeError),
        ("binary_erosion", {"structure": np.ones((0, 3))}, RuntimeError),
        ("binary_erosion", {"origin": 2}, IndexError),
        ("binary_erosion", {"output": np.zeros((20, 40), "complex64")}, TypeError),
        ("binary_opening", {"mask": np.ones(3)}, RuntimeError),
        ("binary_closing", {"axes": (0, 0)}, ValueError),
        ("label", {"structure": [1, 1, 1]}, RuntimeError),
        ("label", {"structure": np.ones((3, 5))}, ValueError),
        ("label", {"structure": np.tri(3)}, ValueError),
        ("label", {"output": "uint8"}, RuntimeError),
        ("label", {"output": np.zeros(3)}, ValueError),
        ("distance_transform_edt", {"sampling": [1, 2, 3]}, RuntimeError),
        ("distance_transform_edt", {"sampling": np.nan}, ValueError),
        ("distance_transform_edt", {"sampling": [1, -1]}, ValueError),
        ("distance_transform_edt", {"return_distances": False}, RuntimeError),
        ("distance_transform_edt", {"indices": np.zeros((2, 20, 40), "int32")}, RuntimeError),
        ("distance_transform_edt", {"distances": np.zeros((20, 40), "float16")}, RuntimeError),
    ],
)
def test_bad_arguments(name, options, error):
    checkerboard = np.indices((20, 40)).sum(axis=0) % 2 == 0
    with pytest.raises(error, match=f"^{name}: "):
        getattr(ndimage, name)(checkerboard, **options)
