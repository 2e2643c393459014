"""Files saved by earlier versions still load.

Never regenerate the files in tests/data. Add a new file for a new format.
"""

import pickle

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import ROOT
from tests.support.skips import in_device_precision

DATA = ROOT / "tests" / "data"
VALUES = np.arange(-2, 4).reshape(2, 3)
NEXT_SAMPLES = [0.5809862558848758, 0.7841630771372124]


def load_pickle(name):
    return pickle.loads((DATA / f"{name}.pickle").read_bytes())


def assert_tensor_equal(x, expected):
    assert isinstance(x, vk.VkTensor)
    np.testing.assert_array_equal(np.asarray(x), expected, strict=True)


def test_tensors():
    stored = load_pickle("VkTensor_format_1")
    assert stored["texture"].storage == "texture3d"
    assert_tensor_equal(stored.pop("texture"), VALUES.astype("float32"))
    assert_tensor_equal(stored.pop("0-d"), np.float32(2.5))
    assert_tensor_equal(stored.pop("empty"), np.zeros((0, 3), "int16"))
    assert_tensor_equal(stored.pop("view"), VALUES.astype("int32").T[::-1])
    assert len(stored) == 9
    for dtype, x in stored.items():
        assert_tensor_equal(x, in_device_precision(VALUES.astype(dtype)))


@pytest.mark.parametrize(("version", "shift"), [(1, 0), (2, -1)])
def test_int4_weights(version, shift):
    packed = np.arange(64).reshape(2, 32) * 3
    levels = np.stack([packed >> 4, packed & 15], -1).reshape(2, 64) - 8
    scales, offsets = np.repeat([[[0.5, 0.25], [2, 1]], [[1, -1], [0, 3]]], 32, axis=-1)
    expected = np.roll(levels * scales + offsets, shift, axis=1).astype("float32")
    assert_tensor_equal(load_pickle(f"Int4Weight_format_{version}").dequantize(), expected)


@pytest.mark.needs("float64")
def test_generators_resume_from_their_saved_state():
    kinds = vk.random.Generator, vk.random.RandomState
    for stored, kind in zip(load_pickle("generators_format_1"), kinds, strict=True):
        fresh = kind(7)
        fresh.random(3)
        assert type(stored) is kind
        assert stored.random(2).tolist() == fresh.random(2).tolist() == NEXT_SAMPLES


def test_sparse_matrices():
    stored = load_pickle("sparse_format_1")
    assert_tensor_equal(stored.pop("vector").toarray(), VALUES[0].astype("float32"))
    assert len(stored) == 6
    for name, matrix in stored.items():
        assert type(matrix) is getattr(vk.scipy.sparse, name)
        assert_tensor_equal(matrix.toarray(), VALUES.astype("float32"))


def test_a_users_reduction():
    norm = load_pickle("Reduction_format_1")
    assert norm(vk.asarray([3, 4], "float32")).item() == 5


def test_other_objects():
    stored = load_pickle("objects")
    assert stored.pop("device") in vk.devices()
    assert stored.pop("storage") is vk.Storage.TEXTURE_2D
    assert stored.pop("ufunc") is vk.add
    assert stored.pop("function") is vk.linalg.norm
    assert (stored.pop("finfo").eps, stored.pop("iinfo").min) == (2**-23, -128)
    assert stored.pop("poly1d")(2) == 11
    assert stored.pop("counts").counts.tolist() == [2, 1, 1]
    assert float(stored.pop("slogdet").logabsdet) == pytest.approx(np.log(2))
    assert len(stored) == 6
    for name, series in stored.items():
        expected = getattr(np.polynomial, name)([1, 2, 3], domain=[0, 4])(3)
        assert float(series(3)) == pytest.approx(expected)


def test_numpy_files():
    assert_tensor_equal(vk.load(DATA / "saved.npy"), VALUES.astype("float32"))
    with vk.load(DATA / "saved.npz") as archive:
        assert_tensor_equal(archive["arr_0"], VALUES.astype("int8"))
        assert_tensor_equal(archive["named"], VALUES.astype("float16"))
