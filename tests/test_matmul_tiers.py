"""The product that other kernels plan, and each tier of kernels under it."""

import numpy as np
import pytest
from test_matmul import whole

import vkarray as vk
from vkarray._kernels.matmul_contraction import multiply

_update = vk.ops.define("tiers::update", result=lambda *operands, **options: [])


@_update.kernel("buffer", planned=True)
def _(plan, results, out, a, b, **options):
    multiply(plan, out, a, b, **options)


def check_update(out, a, b, update="=", conjugate_a=False, conjugate_b=False, lower=False):
    before, left, right = map(np.asarray, (out, a, b))
    product = (left.conj() if conjugate_a else left) @ (right.conj() if conjugate_b else right)
    wanted = {"=": product, "+=": before + product, "-=": before - product}[update]
    if lower:
        wanted = np.where(np.tri(*out.shape[-2:], dtype=bool), wanted, before)
    _update(out, a, b, update=update, conjugate_a=conjugate_a, conjugate_b=conjugate_b, lower=lower)
    np.testing.assert_array_equal(np.asarray(out), wanted)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(70, 9, 133), (20, 600, 20), (5, 3, 4), (3, 3000, 2), (9, 7, 1), (4, 0, 4)]
)
def test_updates_in_place(m, k, n, lower):
    out = vk.asarray(whole((2, n + 1, m + 2), "complex64", seed=2))[:, 1:, 2:].mT
    a, b = vk.asarray(whole((2, m, k), "complex64")), vk.asarray(whole((2, k, n), "complex64", 1))
    check_update(out, a, b, "-=", conjugate_b=True, lower=lower)
    check_update(out, a, b[0], "+=", conjugate_a=True, lower=lower)
    check_update(out, a, b, "=", conjugate_a=True, conjugate_b=True, lower=lower)
