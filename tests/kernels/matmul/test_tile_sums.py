"""Large products of a matrix and a vector, which are summed in tiles and can share a pass."""

import numpy as np
import pytest

import vkarray as vk
from tests.kernels.matmul.test_matmul import check, small_integers
from tests.support.helpers import dispatches, forget_plans, random_array
from vkarray._compiler import cost
from vkarray._kernels.matmul import operators

ROWS, COLUMNS = 301, 283  # several tiles each way, and enough elements to be fused at once


@pytest.fixture(autouse=True, scope="module")
def small_matrices_take_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operators, "_MIN_TILED_BYTES", 1 << 16)
        patch.setattr(operators, "_MIN_TILED_SIDE", 2)
        forget_plans()
        yield
    forget_plans()


def operands(dtype, values=random_array):
    shapes = (ROWS, COLUMNS), COLUMNS, ROWS
    arrays = (values(np.empty(shape).shape, dtype, seed) for seed, shape in enumerate(shapes))
    return [vk.asarray(x, storage="buffer") for x in arrays]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_either_side_and_layout(dtype):
    a, x, y = operands(dtype, small_integers)
    for left, right in [(a, x), (y, a), (a.T, y), (x, a.T), (a[::-1, 1:], x[:0:-1])]:
        check("matmul", left, right)
    check("vecdot", a, a + 1, axis=0)


def test_an_infinity_stays_in_its_row_and_column():
    a, x, y = operands("float32", small_integers)
    a[-1, -1], x[-1], y[-1] = np.inf, 1, 1
    check("matmul", a, x)
    check("matmul", y, a)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_both_sides_share_a_pass_and_keep_their_bits(dtype):
    a, x, y = operands(dtype)
    separate = [np.asarray(a @ x), np.asarray(y @ a)]
    with dispatches() as count:
        together = a @ x, y @ a
    assert count() == 3
    for got, expected in zip(together, separate, strict=True):
        np.testing.assert_array_equal(got, expected)


def test_an_update_of_the_matrix_shares_the_pass():
    a, x, y = operands("float32")
    updated = np.asarray(a) + np.outer(y, x)
    expected = np.asarray(y @ vk.asarray(updated, storage="buffer"))
    with dispatches() as count:
        a += vk.outer(y, x)
        product = y @ a
    assert count() == 2
    np.testing.assert_array_equal(product, expected)
    np.testing.assert_array_equal(a, updated)


def test_an_update_waits_for_the_kernel_that_makes_the_vector(monkeypatch):
    monkeypatch.setattr(cost, "DISPATCH_COST", 0)  # so that `2 * y` is stored, as at large sizes
    a, x, y = operands("float32", small_integers)
    expected = 2 * np.asarray(y) @ (np.asarray(a) + x)
    with dispatches() as count:
        a += x
        product = 2 * y @ a
    assert count() == 3
    np.testing.assert_array_equal(product, expected)

    # Here the vector needs the update, so they keep their order.
    expected = 2 * (np.asarray(a) + x)[:, 0] @ (np.asarray(a) + x)
    a += x
    np.testing.assert_array_equal(2 * a[:, 0] @ a, expected)


def test_dependent_products_and_writes_keep_their_order():
    def program(a, x, y):
        first = (a @ x) @ a
        a[0] += x
        second = y @ a
        a *= 2
        a -= a[::-1].copy()
        return first, second, a @ x, (3 * a) @ x, (a + 1) @ x, y @ (a - 1)

    tensors = operands("float64", small_integers)
    expected = program(*(np.array(x) for x in tensors))
    for got, values in zip(program(*tensors), expected, strict=True):
        np.testing.assert_array_equal(got, values)
