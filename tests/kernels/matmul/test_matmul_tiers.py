"""`contraction.multiply`, and every tiling of the SIMT, coopmat and int4 GEMM kernels."""

import itertools

import numpy as np
import pytest

import vkarray as vk
from tests.kernels.matmul.test_matmul import check, check_shapes, small_integers
from tests.kernels.nn import test_int4_linear as int4
from tests.support.helpers import (
    default_graph,
    dispatches,
    forget_plans,
    random_array,
    run_script,
    short_dispatches,
)
from vkarray._compiler import kernels
from vkarray._compiler.constants import flatten
from vkarray._kernels.int4 import gemm as int4_gemm
from vkarray._kernels.matmul import contraction as matmul_contraction
from vkarray._kernels.matmul import operators as matmul
from vkarray._kernels.matmul import tiling as matmul_tiling
from vkarray._kernels.matmul.contraction import multiply
from vkarray._runtime import cooperative
from vkarray._runtime.capabilities import Capabilities
from vkarray._runtime.device import context

# An operator that exposes `multiply`. It writes to its first operand.
_update = vk.ops.define("tiers::update", result=lambda *operands, **options: [])


@_update.kernel("buffer", planned=True)
def _(plan, results, out, a, b, **options):
    multiply(plan, out, a, b, **options)


def check_update(out, a, b, update="=", conjugate_a=False, conjugate_b=False, lower=False):
    before, left, right = map(np.asarray, (out, a, b))
    product = (left.conj() if conjugate_a else left) @ (right.conj() if conjugate_b else right)
    expected = {"=": product, "+=": before + product, "-=": before - product}[update]
    if lower:
        expected = np.where(np.tri(*out.shape[-2:], dtype=bool), expected, before)
    _update(out, a, b, update=update, conjugate_a=conjugate_a, conjugate_b=conjugate_b, lower=lower)
    np.testing.assert_array_equal(np.asarray(out), expected)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(70, 9, 133), (20, 600, 20), (5, 3, 4), (3, 3000, 2), (9, 7, 1), (4, 0, 4)]
)
def test_updates_in_place(m, k, n, lower):
    out = vk.asarray(small_integers((2, n + 1, m + 2), "complex64", seed=2))[:, 1:, 2:].mT
    a, b = (
        vk.asarray(small_integers((2, m, k), "complex64")),
        vk.asarray(small_integers((2, k, n), "complex64", seed=1)),
    )
    check_update(out, a, b, "-=", conjugate_b=True, lower=lower)
    check_update(out, a, b[0], "+=", conjugate_a=True, lower=lower)
    check_update(out, a, b, "=", conjugate_a=True, conjugate_b=True, lower=lower)


@pytest.fixture
def plan_as_gpu(monkeypatch):
    """Plan as if for a GPU, on any device."""
    monkeypatch.setattr(matmul_tiling, "is_software", lambda plan: False)
    monkeypatch.setattr(Capabilities, "cores", matmul_tiling.CALIBRATION_CORES)
    forget_plans()
    yield
    forget_plans()


def each_tiling(monkeypatch, *, all_tilings, k_per_split=None):
    """Yield once with each candidate tiling forced, or only with the smallest.

    `k_per_split` forces split-K. The caller must run a product before the next iteration.
    """
    candidates = []

    def choose(plan, tilings, product, rows, columns):
        if (
            not all_tilings
            and plan.device.kind == "cpu"
            and tilings[0].fragment
            and not product.channels
        ):
            # A software driver takes seconds to compile more than one fragment per subgroup.
            tilings = matmul_tiling.with_fragments(plan, matmul_tiling.SOFTWARE_COOPMAT_TILINGS)
        candidates[:] = sorted(tilings, key=lambda tiling: tiling.tile_m + tiling.tile_n)
        return candidates[min(n, len(candidates) - 1)], min(
            k_per_split or product.k_size, product.k_size
        )

    monkeypatch.setattr(matmul_tiling, "choose", choose)
    for n in itertools.count():
        forget_plans()
        yield
        assert candidates
        if not all_tilings or n + 1 >= len(candidates):
            return


def padded_matrix(shape, dtype, transposed, start=0, seed=0):
    """A matrix whose rows start at multiples of 8 elements, plus `start`, with NaN around it."""
    rows, columns = shape[::-1] if transposed else shape
    padded = np.full((rows + 1, (columns + 16) // 8 * 8), np.nan, dtype)
    padded[:rows, start : start + columns] = small_integers((rows, columns), dtype, seed)
    x = vk.asarray(padded)[:rows, start : start + columns]
    return x.T if transposed else x


# Values for `all_tilings`. Trying them all is a long test.
ALL_TILINGS = [False, pytest.param(True, marks=pytest.mark.long)]


@pytest.mark.parametrize("all_tilings", ALL_TILINGS)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("a_transposed", "b_transposed", "start"),
    [(False, False, 0), (True, True, 0), (True, False, 1)],
)
def test_layouts_and_ragged_edges(
    plan_as_gpu, monkeypatch, all_tilings, dtype, a_transposed, b_transposed, start
):
    sizes = [
        (37, 75, 44),
        (17, 3, 20),
        (32, 64, 32),
        *([(261, 133, 268), (1100, 9, 300)] if all_tilings else []),
    ]
    for _ in each_tiling(monkeypatch, all_tilings=all_tilings):
        for m, k, n in sizes:
            a = padded_matrix((m, k), dtype, a_transposed, start)
            b = padded_matrix((k, n), dtype, b_transposed, start, seed=1)
            with dispatches() as count:
                product = a @ b
            assert count() == 1
            np.testing.assert_array_equal(product, np.asarray(a, "f") @ np.asarray(b, "f"))


@pytest.mark.parametrize("all_tilings", ALL_TILINGS)
@pytest.mark.parametrize(
    ("dtype", "k_per_split"),
    [
        ("float16", None),
        ("complex64", None),
        ("complex64", 64),
        pytest.param("float16", 64, marks=pytest.mark.long),
    ],
)
def test_updates_of_a_triangle_touch_nothing_else(
    plan_as_gpu, monkeypatch, all_tilings, dtype, k_per_split
):
    side = 300 if all_tilings else 68
    for _ in each_tiling(monkeypatch, all_tilings=all_tilings, k_per_split=k_per_split):
        base = vk.asarray(small_integers((2, side + 1, side + 8), dtype))
        before, a = np.asarray(base), vk.asarray(small_integers((2, side, 72), dtype, seed=1))
        check_update(base[:, :-1, 4:-4], a, a.mT, "-=", conjugate_b=True, lower=True)
        before[:, :-1, 4:-4] = np.asarray(base[:, :-1, 4:-4])
        np.testing.assert_array_equal(base, before)


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "int64", "float64", "complex128"])
def test_every_tiling_of_the_other_dtypes(plan_as_gpu, monkeypatch, dtype):
    for _ in each_tiling(monkeypatch, all_tilings=True):
        check_shapes((2, 140, 44), (2, 44, 148), dtype)


def test_a_long_product_is_split_into_whole_waves(monkeypatch):
    monkeypatch.setattr(Capabilities, "cores", 3)
    launcher, sizes = default_graph().launcher, []
    split = launcher.split

    def record(whole):
        parts = split(whole)
        sizes.extend(part[2] for part in parts)
        return parts

    monkeypatch.setattr(launcher, "split", record)
    with short_dispatches(1 << 26):
        check_shapes((640, 20), (20, 640))
    assert all(size % 3 == 0 for size in sizes[:-1])
    assert len(sizes) > 1 or vk.zeros(()).device.kind != "cpu"


def test_the_main_loop_that_fetches_first(plan_as_gpu, monkeypatch):
    tiling = [x for x in matmul_tiling.SIMT_TILINGS[8] if x.fetch_first][-1]
    monkeypatch.setattr(matmul_tiling, "choose", lambda *args: (tiling, args[2].k_size))
    for k_size in (3, 8, 16, 43):
        a, b = (
            padded_matrix(shape, "float64", False, seed=seed)
            for seed, shape in enumerate([(70, k_size), (k_size, 76)])
        )
        np.testing.assert_array_equal(a @ b, np.asarray(a) @ np.asarray(b))


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float16", marks=pytest.mark.long)])
def test_vectors_are_read_four_elements_at_a_time(plan_as_gpu, dtype):
    for k_size in (8, 44, 20_004):
        check_shapes((6, k_size), (k_size,), dtype)
        check_shapes((k_size,), (k_size, 12), dtype)
    check("vecdot", small_integers((20, 8), dtype), small_integers((20, 8), dtype, seed=1), axis=0)
    out = vk.asarray(small_integers((3, 4, 8), dtype))
    check_update(
        out,
        vk.asarray(small_integers((3, 4, 5), dtype)),
        vk.asarray(small_integers((5, 8), dtype))[None],
        "+=",
    )


@pytest.mark.parametrize(
    "shapes",
    [((256, 9000), (9000, 16)), ((40, 16, 16), (40, 16, 16)), ((300, 2), (2, 300))],
    ids=str,
)
def test_the_tilings_that_a_gpu_chooses(plan_as_gpu, shapes):
    check_shapes(*shapes)


@pytest.mark.parametrize("all_tilings", ALL_TILINGS)
@pytest.mark.parametrize("k_per_split", [128, pytest.param(None, marks=pytest.mark.long)])
@pytest.mark.parametrize("dtype", ["float16", pytest.param("float32", marks=pytest.mark.long)])
def test_int4_tiles(plan_as_gpu, monkeypatch, all_tilings, k_per_split, dtype):
    for _ in each_tiling(monkeypatch, all_tilings=all_tilings, k_per_split=k_per_split):
        for features, group_size in [(600, 256), (40, 32)]:
            x, bias = random_array((137, features), dtype), random_array(268, dtype, seed=3)
            int4.check(x, int4.weight(268, features, group_size), bias)


def test_int4_skinny_gemm(plan_as_gpu, monkeypatch):
    """The shader must detect an unexpected fragment layout, such as lavapipe's, and fall back."""
    shapes = require_matrix_shapes(cooperative.KHR)
    if not int4_gemm._SKINNY_SHAPES.intersection(shapes):
        monkeypatch.setattr(int4_gemm, "_SKINNY_SHAPES", set(shapes))
    monkeypatch.setattr(matmul_tiling, "choose", None)  # the tiled GEMM would call it and fail
    for batch, outputs, features, group_size in [
        (5, 21, 32, 32),
        (19, 37, 1184, 64),
        (16, 9, 2304, 256),
    ]:
        x, bias = random_array((batch, features), "float16"), random_array(outputs, seed=3)
        int4.check(x, int4.weight(outputs, features, group_size), bias)


@pytest.mark.parametrize(("weight_scale", "x_scale"), [(1, 1), (1e5, 2**-10), (1e-7, 2**15)])
def test_int4_weights_keep_the_precision_of_float16_beyond_its_range(weight_scale, x_scale):
    w = int4.weight(21, 96, 32, weight_scale=weight_scale)
    expected = np.asarray(w.dequantize()).T * x_scale
    error = np.abs(
        np.asarray(vk.nn.linear_int4(np.eye(96, dtype="float16") * x_scale, w)) - expected
    )
    assert (error <= 2.0**-10 * np.abs(expected).max(axis=0)).all()


@pytest.fixture
def planned_shaders(monkeypatch):
    """A list that records the shader of each product that is planned."""
    original, names = matmul_contraction.launch, []

    def record(plan, grid):
        names.append(grid.shader)
        return original(plan, grid)

    monkeypatch.setattr(matmul_contraction, "launch", record)
    forget_plans()
    return names


def require_matrix_shapes(extension):
    shapes = context(vk.zeros(()).device).pipelines.matrix_shapes(extension)
    if not shapes:
        pytest.skip(f"the device lacks {extension}")
    return shapes


def test_only_float16_uses_cooperative_matrices(planned_shaders):
    require_matrix_shapes(cooperative.KHR)
    for dtype in ("float16", "float32"):
        check_shapes((33, 35), (35, 33), dtype)
    assert [*dict.fromkeys(planned_shaders)] == ["matmul/coopmat.comp", "matmul/simt.comp"]


@pytest.mark.parametrize("storage", ["buffer", "texture3d"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_layers_that_fill_a_gpu(storage, dtype):
    if vk.zeros(()).device.kind == "cpu":
        pytest.skip("too slow on a software driver")
    for features in (520, 521):
        x, w = (
            small_integers((11, 197, features), dtype),
            small_integers((2040, features), dtype, seed=1),
        )
        bias = small_integers((2040,), dtype, seed=2)
        y = vk.nn.linear(vk.asarray(x, storage=storage), w, bias)
        np.testing.assert_array_equal(y, x.astype("f") @ w.astype("f").T + bias)


@pytest.mark.parametrize(("batch", "outputs"), [(16, 14336), (9, 16890), (130, 30000)])
def test_int4_layers_that_fill_a_gpu(batch, outputs):
    if vk.zeros(()).device.kind == "cpu":
        pytest.skip("too slow on a software driver")
    int4.check(random_array((batch, 672), "float16"), int4.weight(outputs, 672, 64))


def test_cooperative_matrices_can_be_turned_off():
    run_script(
        """
        from vkarray._runtime.device import context
        x = vk.asarray(np.full((20, 30), 3, "float16"))
        assert not context(x.device).pipelines.matrix_shapes("VK_KHR_cooperative_matrix")
        assert not x.device.features["cooperativeMatrixWorkgroupScope"]
        assert_matches_numpy(x @ x.T, np.full((20, 20), 270, "float16"))
        """,
        VKARRAY_LIMITS="cooperativeMatrix=0,cooperativeMatrixWorkgroupScope=0",
    )


def check_linear(rows, features, outputs, dtype, bias_dtype=None):
    x, w = (
        small_integers((*rows, features), dtype),
        small_integers((outputs, features), dtype, seed=1),
    )
    bias = np.arange(outputs).astype(bias_dtype or dtype)
    y = vk.nn.linear(vk.asarray(x, storage="buffer"), w, bias)
    np.testing.assert_array_equal(y, (x.astype("float64") @ w.T + bias).astype(dtype))


@pytest.mark.parametrize("all_tilings", ALL_TILINGS)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tiles_add_a_bias_once(plan_as_gpu, monkeypatch, all_tilings, dtype):
    for k_per_split in (None, 64) if all_tilings or dtype == "float32" else (None,):
        for _ in each_tiling(monkeypatch, all_tilings=all_tilings, k_per_split=k_per_split):
            check_linear((3, 11), 136, 300 if all_tilings else 76, dtype)


def test_dot_products_add_a_bias_once(plan_as_gpu):
    for rows, features, outputs in [((), 44, 9), ((2, 3), 20_004, 4), ((300,), 8, 1)]:
        check_linear(rows, features, outputs, "float32", "int32")
    w, bias = small_integers((44, 12)), small_integers((12,), seed=1)
    y = vk.nn.linear(np.ones(44, "float32"), vk.asarray(w).T, bias)
    np.testing.assert_array_equal(y, w.sum(axis=0) + bias)


def test_a_bias_follows_the_outputs_of_broadcast_operands():
    row, bias = vk.asarray(small_integers((8,))), np.arange(20, dtype="float32")
    y = vk.nn.linear(vk.broadcast_to(row, (40, 8)), vk.broadcast_to(row, (20, 8)), bias)
    np.testing.assert_array_equal(y, np.broadcast_to(float(row @ row) + bias, (40, 20)))


def test_a_float16_layer_is_one_dispatch_and_rounds_once():
    x, w = vk.asarray(np.float16([[2048, 1]])), vk.ones((1, 2), "float16")
    bias = vk.asarray(np.float16([-2048]))
    vk.synchronize()
    with dispatches() as count:
        y = vk.nn.linear(x, w, bias)
    assert count() == 1
    assert y.tolist() == [[1]]


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float16", marks=pytest.mark.long)])
def test_a_large_product_copies_misaligned_operands(monkeypatch, dtype):
    monkeypatch.setattr(matmul, "_MIN_MULTIPLIES_FOR_COPY", 0)
    monkeypatch.setattr(matmul, "_MIN_REUSE_FOR_COPY", {np.dtype(dtype): 30})
    forget_plans()
    b = padded_matrix((45, 37), dtype, transposed=False)
    for a, copies in [
        (padded_matrix((33, 45), dtype, transposed=True), 0),
        (padded_matrix((33, 45), dtype, transposed=True, start=1), 1),
        (vk.asarray(small_integers((2, 33, 91), dtype), storage="buffer")[:, ::-1, 1::2], 1),
    ]:
        vk.synchronize()
        with dispatches() as count:
            product = a @ b
        assert count() == 1 + copies
        np.testing.assert_array_equal(product, np.asarray(a, "f") @ np.asarray(b, "f"))
    check_linear((33,), 45, 37, dtype)
    forget_plans()


def test_index_width_depends_on_operand_sizes_not_on_m_n_k(monkeypatch):
    monkeypatch.setattr(kernels, "NARROW_INDICES", 1 << 14)
    monkeypatch.setattr(kernels, "flatten", lambda x, wide: widths.add(wide) or flatten(x, wide))
    widths = set()
    out, a, b = (vk.asarray(small_integers((41, 41), seed=seed)) for seed in range(3))
    check_update(out, a, b, "-=")
    assert widths == {False}
