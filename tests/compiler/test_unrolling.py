"""A short sum over all pairs becomes additions, with the bits of the reduction kernel."""

import numpy as np
import pytest

from bench.cases import programs
from tests.compiler.test_fusion import check, sample
from tests.support.helpers import default_graph, fusing
from tests.support.skips import device_dtype
from vkarray._compiler import unrolling


@pytest.fixture(autouse=True)
def _unroll_small_sums(monkeypatch):
    monkeypatch.setattr(unrolling, "MIN_RESULTS", 1024)
    monkeypatch.setattr(unrolling, "_REGISTERS_PER_LOAD", 1)
    with fusing(True, at_once=True):
        default_graph().structures.clear()  # only a graph's first few variants are fused at once
        yield


@pytest.mark.parametrize(
    ("terms", "dtype"),
    [
        *[(n, "float32") for n in (2, 3, 7, 12, 13, 16)],
        (16, "float64"), (8, "float16"), (5, "int32"),
    ],
)  # fmt: skip
def test_the_order_is_that_of_the_reduction(terms, dtype):
    def program(xp, a, b):
        return xp.sum(a[:, None] * b, axis=-1, dtype=a.dtype).max(axis=1)

    a, b = ((3 * sample(n, terms, seed=n)).astype(device_dtype(np.dtype(dtype))) for n in (61, 52))
    check(program, [a, b], 2, rtol=1e-2)


@pytest.mark.parametrize("axis", [0, 1])
def test_an_outer_axis_with_positions_and_negative_zeros(axis):
    def program(xp, a, b):
        weights = xp.expand_dims(xp.arange(6, dtype="float32"), (1 - axis, 2))
        return xp.sum(a * b * weights, axis=axis, keepdims=True) * 2

    a, b = np.abs(sample(6, 50, 1)), sample(6, 1, 64)
    b[..., 0] = -0.0
    check(program, [np.ascontiguousarray(x.swapaxes(0, axis)) for x in (a, b)], 1)


def test_a_sum_may_overwrite_its_operand():
    def program(xp, a):
        a[...] = xp.sum(a[:, None, :3] * a[None, :, 3:6], axis=-1)
        return a

    check(program, [sample(48, 48)], 3)


def test_the_matrix_of_pairs_is_not_stored():
    """The first dispatch transposes an operand."""
    check(programs.n_body, [sample(70, 3), np.abs(sample(70))], 2, rtol=1e-3)
    check(programs.nearest_centre, [sample(99, 16), sample(20, 16, seed=1)], 2)
