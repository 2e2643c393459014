"""`x[mask]`, whose length is read only when something needs it."""

import copy
import pickle
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vkarray as vk
from tests.support.helpers import dispatches, random_array
from tests.support.skips import device_dtype
from vkarray._tensor import masking

VALUES = random_array((9, 7))


def selected():
    x = vk.asarray(VALUES)
    return x[x > 0]


@pytest.mark.parametrize(
    "use",
    [
        len, list, copy.copy, lambda x: pickle.loads(pickle.dumps(x)), np.asarray, np.sort,
        np.cumsum, np.max, np.std, np.unique, np.flip, np.shape, lambda x: x[1:], lambda x: x[-1],
        lambda x: x @ x, lambda x: x[x > 1], lambda x: x.reshape(1, -1), lambda x: x[:, None] * x,
        lambda x: np.concatenate([x, x]), lambda x: x + np.arange(len(x)), lambda x: x.nbytes,
    ],
)  # fmt: skip
def test_whatever_needs_the_length_gets_it(use):
    assert_allclose(np.asarray(use(selected())), use(VALUES[VALUES > 0]), rtol=1e-5)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "any", "all", "count_nonzero"])
def test_elementwise_work_and_sums_do_not_wait(name):
    x = vk.asarray(VALUES)
    vk.synchronize()
    before = vk.stats()["submissions"]
    got = getattr(vk, name)(vk.sqrt(x[x > 0]) + 0.5)
    assert vk.stats()["submissions"] == before
    assert_allclose(got, getattr(np, name)(np.sqrt(VALUES[VALUES > 0]) + 0.5), rtol=1e-5)


def test_a_selection_keeps_its_values_when_its_sources_change():
    x = vk.asarray(VALUES)
    mask = x > 0
    chosen = x[mask]
    x *= 0
    mask[0] = ~mask[0]
    assert_array_equal(chosen, VALUES[VALUES > 0])


def test_other_lengths_raise_at_the_call():
    x = vk.arange(6)
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        x[x > 2] + x[x < 2]
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        x[x > 2] = x[x < 2]
    assert x.tolist() == [0, 1, 2, 3, 4, 5]


def test_an_element_that_is_left_out_raises_nothing():
    x = vk.asarray([2, -1, 3])
    assert (2 ** x[x > 0]).tolist() == [4, 8]


def test_masks_from_deep_formulas_are_compared_in_linear_time():
    def doubled(x):
        for _ in range(45):
            x = x + x
        return x

    x = vk.arange(4.0)
    y = x.copy()
    y[doubled(x) > 0] = x[doubled(x) > 0] * 2
    assert y.tolist() == [0, 2, 4, 6]


def test_a_replay_that_changes_a_mask():
    x, mask = vk.arange(4), vk.asarray([True, True, False, False])
    flip = vk.capture(lambda m: vk.logical_not(m, out=m))
    flip(mask), flip(mask)
    with pytest.raises(ValueError, match="add") as kept:  # whose traceback keeps the selection
        x[mask] + vk.ones(3)
    flip(mask)
    assert kept and x[mask].tolist() == [2, 3]


def test_a_masked_update_can_be_captured():
    @vk.capture
    def step(z):
        z[z < 3] = z[z < 3] + 1

    z = vk.arange(5)
    for _ in range(2):
        step(z)
    with dispatches() as counted:
        step(z)
    assert (z.tolist(), counted()) == ([3, 3, 3, 3, 4], 1)


SCATTERS = {
    "number": lambda x, i, j, v, m: x.__setitem__((i[m], j[m]), 7),
    "duplicates": lambda x, i, j, v, m: x.__setitem__((i[m], j[m]), v[m] * 2),
    "reversed view": lambda x, i, j, v, m: x[::-1, 2].__setitem__(i[m], j[m]),
    "its own rows": lambda x, i, j, v, m: x.__setitem__(i[:, 0][m[:, 0]], x[m[:, 0]]),
    "one index": lambda x, i, j, v, m: x.__setitem__(i[0, :1][m[0, :1]], 7),
    "none selected": lambda x, i, j, v, m: x.__setitem__((i[v > 99], j[v > 99]), 7),
}


@pytest.mark.parametrize("storage", ["buffer", "texture2d"])
@pytest.mark.parametrize("scatter", SCATTERS.values(), ids=SCATTERS)
def test_a_scatter_through_selected_indices_does_not_wait(scatter, storage):
    rng, mask = np.random.default_rng(0), VALUES > 0
    mask[0, 0] = False
    # The indices that are left out are out of range.
    i, j = (np.where(mask, rng.integers(-3, 3, mask.shape), 99).astype("int32") for _ in "ij")
    arrays = [-VALUES, i, j, VALUES, mask]
    tensors = [vk.asarray(a, storage=storage) for a in arrays]
    with mock.patch.object(masking, "Compaction", side_effect=AssertionError):
        scatter(*tensors)
    scatter(*arrays)
    assert_array_equal(tensors[0], arrays[0])


def test_a_scatter_checks_the_selected_indices_and_their_count():
    x, i = vk.zeros(4), vk.asarray([0, 9, -1, 2])
    with pytest.raises(IndexError, match="9"):
        x[i[i >= 0]] = 1
        x.tolist()
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        x[i[i < 1]] = i[i < 9]
    assert x.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("storage", ["buffer", "texture2d"])
@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex64"])
def test_the_mean_of_selected_rows(dtype, axis, storage):
    values, rows = (VALUES * 4).astype("int8").astype(dtype), VALUES[:, 0] > 0
    x = vk.asarray(values, storage="buffer" if dtype == "complex64" else storage)
    got, wanted = x[vk.asarray(rows, storage=storage)].mean(axis), values[rows].mean(axis)
    assert got.dtype == device_dtype(wanted.dtype)
    assert_allclose(got, wanted, rtol=1e-3)


def test_the_mask_of_a_mean_is_not_stored():
    x = vk.asarray(random_array((1 << 17,)))
    with dispatches() as counted:
        got = x[(x > 0) & (x < 1)].mean()
    assert counted() == 2  # the partial sums and counts, and then their totals
    assert 0 < float(got) < 1


def test_a_masked_store_checks_its_number():
    x = vk.zeros(2, "int8")
    with pytest.raises(OverflowError, match="^assignment: .*200"):
        x[x == 0] = 200
    with pytest.raises(ValueError, match="NaN"):
        x[x == 0] = float("nan")
    x[x == 0] = 2.7
    assert x.tolist() == [2, 2]
