"""One call of each shader that uses subgroups, in 32-bit dtypes, sized for 128 lanes or more."""

import numpy as np

import vkarray as vk
from tests.kernels.matmul.test_matmul import check_shapes
from tests.kernels.nn import test_attention as attention
from tests.kernels.nn import test_cached_attention as cached_attention
from tests.kernels.nn import test_conv2d as conv2d
from tests.kernels.nn import test_int4_linear as int4
from tests.kernels.nn import test_recurrent as recurrent
from tests.support import spectral_checks
from tests.support.helpers import random_array
from tests.support.layer_checks import (
    layer_norm_reference,
    log_softmax_reference,
    rms_norm_reference,
)
from vkarray._compiler import kernels
from vkarray._compiler.source import uses_subgroups
from vkarray._kernels.attention import tiling as attention_tiling
from vkarray._kernels.conv2d import packing as conv2d_packing
from vkarray._kernels.conv2d import tiling as conv2d_tiling
from vkarray._kernels.matmul import operators as matmul_operators
from vkarray._kernels.matmul import tiling as matmul_tiling


def reductions():
    a = random_array((3, 700, 5), "int32")
    for axis in (1, (1, 2)):
        np.testing.assert_array_equal(vk.max(vk.asarray(a), axis=axis), a.max(axis))
    for b in (a, a.reshape(3, -1), a.reshape(-1, 75)):
        expected = np.cumsum(b, 1, dtype="int32")
        np.testing.assert_array_equal(vk.cumsum(vk.asarray(b), axis=1, dtype="int32"), expected)


def sorting():
    a = random_array(2500, "uint8")
    np.testing.assert_array_equal(vk.sort(vk.asarray(a)), np.sort(a))
    weights = np.arange(a.size, dtype="int32")
    # Integers would get 64-bit bin numbers, on which lavapipe crashes at subgroup size 16.
    edges = np.arange(0, 257, 8, "float32")
    sums = vk.histogram(a.astype("float32"), edges, weights=weights)[0]
    np.testing.assert_array_equal(sums, np.bincount(a // 8, weights, 32))


def rows():
    a, ones = random_array((3, 1400)), vk.ones(1400, "float32")
    x = vk.asarray(a)
    for result, expected in [
        (vk.nn.softmax(x, -1), np.exp(log_softmax_reference(a, -1))),
        (vk.nn.rms_norm(x, ones, eps=1.0), rms_norm_reference(a, 1)),
        (vk.nn.layer_norm(x, ones, eps=1.0), layer_norm_reference(a, eps=1)[0]),
    ]:
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-7)


def elimination():
    for n in (4, 70):
        a = random_array((2, n, n)) / np.float32(4 * n**0.5) + np.eye(n, dtype="float32")[::-1]
        b, a64 = random_array((2, n, 3)), a.astype(float)
        solution = vk.linalg.solve(vk.asarray(a), vk.asarray(b))
        np.testing.assert_allclose(solution, np.linalg.solve(a64, b), atol=2e-5)
    np.testing.assert_allclose(vk.linalg.det(vk.asarray(a)), np.linalg.det(a64), rtol=2e-5)
    np.testing.assert_allclose(vk.matmul(*vk.scipy.linalg.lu(a, permute_l=True)), a, atol=2e-5)


def small_factorisations():
    x = vk.asarray(random_array((2, 12, 12)))
    spectral_checks.check_qr(x)
    spectral_checks.check_eigh(x)
    spectral_checks.check_svd(x)


def large_factorisations():
    spectral_checks.check_qr(vk.asarray(random_array((140, 6))))
    spectral_checks.check_eigh(vk.asarray(random_array((70, 70))))


def few_queries():
    attention.check(*attention.operands((2, 1, 40), (2, 150, 40)))
    cached_attention.check(depths=(24, 24))


def recurrence():
    weights, x = recurrent.parameters("GRU", 3, 141), random_array((2, 3, 3))
    results = vk.nn.PackedGRU(weights)(vk.asarray(x))
    recurrent.assert_all_close(results, recurrent.reference("GRU", weights, x), "float32")


def int4_rows():
    weight = int4.weight(9, 4480, 32, "buffer")
    for batch in (1, 2):
        int4.check(random_array((batch, 4480)), weight)
    x = random_array((1, 4480))
    int4.check_fused(x, weight, norm_weight=x[0])


def matrix_product():
    check_shapes((33, 70), (70, 35), "float16")


def matrix_and_vector():
    matmul_operators._MIN_TILED_BYTES = matmul_operators._MIN_TILED_SIDE = 2
    check_shapes((259, 1100), (1100,))
    check_shapes((259,), (259, 1100))


def tiled_products():
    matmul_tiling.is_software = lambda _: False
    check_shapes((35, 70), (70, 33), "float16")


def many_queries():
    attention_tiling.is_software = lambda _: False
    for dtype in ("float32", "float16"):
        attention.check(*attention.operands((40, 16), (70, 16), dtype=dtype), is_causal=True)


def convolution():
    conv2d_packing.is_gpu = lambda _: True
    # The smallest subtile, and enough K tiles per split that K is not split.
    conv2d_tiling.choose = lambda _, tilings, *__: (
        min(tilings, key=lambda t: t.subtile_m * t.subtile_n),
        512,
    )
    conv2d.check_exactly(conv2d.FULL_CHUNKS[:1], "buffer", "float16")


MINIMAL = reductions, sorting, rows
QUICK = (
    reductions, sorting, rows, elimination, small_factorisations, large_factorisations,
    few_queries, recurrence, int4_rows, matrix_product, matrix_and_vector,
)  # fmt: skip
# These force the GPU kernels on any device. A software driver compiles them slowly.
TILED = tiled_products, many_queries, convolution


def run(size, calls):
    """Run `calls` at this subgroup size, and return the shaders that used subgroups."""
    assert vk.empty(0).device.limits["subgroupSize"] == size
    shaders, original = set(), kernels.compiled

    def record(op, device, launch):
        if uses_subgroups(launch.shader, launch.generated):
            assert launch.threads % size == 0, launch.shader
            shaders.add(launch.shader)
        return original(op, device, launch)

    kernels.compiled = record
    for call in calls:
        call()
    return shaders
