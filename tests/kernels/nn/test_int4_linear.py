"""`linear_int4` against the product with the dequantised weight."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import random_array, run_script, short_dispatches
from vkarray._kernels.int4 import gemm as int4_gemm
from vkarray._kernels.int4 import linear as int4_linear
from vkarray.nn import Int4Weight, linear_int4, quantize_int4

# A row count for each kernel: single GEMV, batched GEMV and GEMM.
BATCHES = (1, 7, 70)


def weight(outputs, features, group_size=128, storage="auto", weight_scale=1):
    """A random `Int4Weight`."""
    return quantize_int4(
        random_array((outputs, features), seed=2) * weight_scale, group_size, storage
    )


def rounds_weights(y):
    """Whether this many float16 rows use cooperative matrices, which round weights to float16."""
    return (
        y.device.features["cooperativeMatrix"] and y.size > int4_gemm.MAX_GEMV_BATCH * y.shape[-1]
    )


def check(x, w, bias=None):
    """Allows float32 rounding in the sums, and one rounding to the result's dtype."""
    y = linear_int4(x, w, bias)
    a, matrix = (np.asarray(array).astype("float64") for array in (x, w.dequantize()))
    shift = 0 if bias is None else np.asarray(bias).astype("float64")
    expected = a @ matrix.T + shift
    assert (y.shape, y.dtype) == (expected.shape, x.dtype)
    info = np.finfo(x.dtype)
    bound = 2.0**-20 * (np.abs(a) @ np.abs(matrix).T + np.abs(shift))
    bound += np.abs(expected) * float(info.eps) / 2 + float(info.smallest_subnormal)
    if x.dtype == "float16" and y.size > 0 and rounds_weights(y):
        # Each weight is off by under 2^-10 of its row's largest, and these errors add at random.
        error_scale = np.linalg.norm(a, axis=-1, keepdims=True) * np.abs(matrix).max(
            axis=1, initial=0
        )
        bound += 3 * 2.0**-10 * error_scale
    assert (np.abs(np.asarray(y) - expected) <= bound).all()
    return y


@pytest.mark.parametrize(
    ("dtype", "storage", "weight_scale", "ragged"),
    [("float16", "texture2d", 1, False), ("float32", "buffer", 1e9, True)],
)
@pytest.mark.parametrize("batches", [(1, 1), (2, 20), (60, 140)])
@given(data=st.data())
def test_any_sizes(dtype, storage, weight_scale, ragged, batches, data):
    # If `ragged`, the last block of 32 features is partial, and there is a bias.
    features = 32 * data.draw(st.integers(1, 40)) - ragged * data.draw(st.integers(1, 31))
    outputs = data.draw(st.integers(1, 140))
    w = weight(
        outputs, features, data.draw(st.sampled_from([32, 64, 128, 256])), storage, weight_scale
    )
    x = random_array((data.draw(st.integers(*batches)), features), dtype)
    check(x, w, random_array(outputs, dtype, seed=3) if ragged else None)


@pytest.mark.parametrize(("batch", "outputs"), [(130, 8200), (1, 40001)])
def test_sizes_that_fill_a_large_gpu(batch, outputs):
    check(random_array((batch, 96), "float16"), weight(outputs, 96, 32))


@pytest.mark.parametrize("outputs", [4, 33])
def test_the_last_rows_are_kept(outputs):
    check(random_array((1, 4096), "float16"), weight(outputs, 4096))


def test_gemv_with_several_passes_and_an_odd_number_of_subgroups():
    check(random_array((1, 14336 - 64), "float16"), weight(9, 14336 - 64))


@pytest.mark.parametrize("batch", BATCHES)
def test_a_short_last_group(batch):
    check(random_array((batch, 4304), "float16"), weight(9, 4304, 64))


@pytest.mark.parametrize("batch", BATCHES)
def test_one_hot_rows_give_the_dequantized_weights_exactly(batch):
    w, x = weight(21, 96, 32), np.eye(96, dtype="float32")[-batch:]
    np.testing.assert_array_equal(linear_int4(x, w), np.asarray(w.dequantize()).T[-batch:])


@pytest.mark.parametrize("batch", BATCHES)
def test_large_float16_activations_do_not_overflow(batch):
    x = np.full((batch, 512), 65504, "float16")
    check(x, weight(8, 512, weight_scale=0.01))
    # The two halves of each sum are far past 65504, and cancel.
    x[:, 256:] *= -1
    assert not np.asarray(linear_int4(x, quantize_int4(np.full((8, 512), 4.0)))).any()


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("magnitude", [1e-30, 1e37])
def test_float32_activations_keep_their_range(batch, magnitude):
    check(random_array((batch, 96)) * magnitude, weight(8, 96, weight_scale=0.01))


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("features", [64, 45])
def test_an_infinity_or_nan_stays_in_its_row(batch, features):
    w = weight(6, features, 32)
    for bad in (np.inf, np.nan):
        x = random_array((batch, features), "float16")
        x[-1, 0] = bad
        y = np.asarray(linear_int4(x, w))
        np.testing.assert_array_equal(y[-1], bad * np.asarray(w.dequantize())[:, 0])
        assert np.isfinite(y[:-1]).all()


def test_a_device_that_flushes_float16_subnormals(monkeypatch):
    monkeypatch.setattr(int4_linear, "_SUBNORMAL", 0)
    check(random_array((1, 352), "float16"), weight(19, 352))


def test_one_weight_works_with_different_operand_types():
    w, x = weight(10, 64), vk.asarray(random_array((1, 64), "float16"))
    texture, bias = x.to_storage("texture2d"), vk.asarray(random_array(10, "float16"))
    for args in [(x, w), (x, w, bias), (np.asarray(x), w), (x, w, [1] * 10), (texture, w)]:
        check(*args)
        check(*args)
    check(texture[:, ::-1], w)  # the view moves the texture to a Buffer
    check(texture, w)
    with pytest.raises(ValueError, match="x has 32 features"):
        linear_int4(x[:, :32], w)


@pytest.mark.parametrize("leading", [(), (3,), (3, 2), (2, 3, 1), (1, 2, 1, 2, 1), (0,), (2, 0)])
def test_leading_axes_and_storages(leading, storage):
    x = vk.asarray(random_array((*leading, 64), "float16"), storage=storage)
    bias = vk.asarray(random_array(10, "float16"), storage=storage)
    before = x.storage, bias.storage
    y = check(x, weight(10, 64), bias)
    assert (x.storage, bias.storage) == before
    assert y.storage == x.storage


def check_fused(x, w, bias=None, norm_weight=None, swiglu=False):
    """Returns the number of dispatches."""
    operands = [None if a is None else vk.asarray(a) for a in (x, bias, norm_weight)]
    before = vk.stats()["dispatches"]
    y = linear_int4(operands[0], w, operands[1], norm_weight=operands[2], eps=0.5, swiglu=swiglu)
    dispatches, expected = vk.stats()["dispatches"] - before, np.float64(x)
    if norm_weight is not None:
        expected *= norm_weight / np.sqrt(np.mean(expected**2, -1, keepdims=True) + 0.5)
    expected = expected @ np.asarray(w.dequantize()).T + (0 if bias is None else bias)
    if swiglu:
        gate, up = np.split(expected, 2, axis=-1)
        expected = gate / (1 + np.exp(-gate)) * up
    assert (y.shape, y.dtype) == (expected.shape, x.dtype)
    bound = 2.0**-19 + 2 * np.finfo(x.dtype).eps
    np.testing.assert_allclose(y, expected, rtol=0, atol=bound * np.abs(expected).max())
    return dispatches


@pytest.mark.parametrize(
    ("outputs", "features", "dtype", "has_norm", "swiglu"),
    [
        (37, 200, "float32", True, False),
        (8, 8448, "float16", True, True),
        (40008, 96, "float16", True, True),
        (72, 64, "float32", False, True),
    ],
)
def test_a_norm_and_swiglu_add_no_dispatch_to_one_row(outputs, features, dtype, has_norm, swiglu):
    x, w = random_array((1, features), dtype), weight(outputs, features, 32, "buffer", 0.05)
    norm_weight = random_array(features, "float16", seed=4) if has_norm else None
    assert check_fused(x, w, random_array(outputs, dtype, seed=3), norm_weight, swiglu) == 1


@pytest.mark.parametrize(("batch", "outputs"), [(1, 10), (3, 16)])
def test_a_norm_and_swiglu_as_separate_steps(batch, outputs):
    x, w = random_array((batch, 45), "float16"), weight(outputs, 45, weight_scale=0.2)
    check_fused(x, w, norm_weight=np.arange(45) % 3, swiglu=True)


def test_bad_norms_and_swiglu_raise():
    x, w = np.ones(64, "f"), weight(3, 64)
    for options, message in [
        ({"norm_weight": x[1:]}, r"norm_weight has shape \(63,\)"),
        ({"norm_weight": 1.0}, r"norm_weight has shape \(\)"),
        ({"norm_weight": x, "eps": -1}, "eps is -1"),
        ({"swiglu": True}, "even number of rows"),
    ]:
        with pytest.raises(ValueError, match=f"linear_int4: .*{message}"):
            linear_int4(x, w, **options)


def test_views():
    w, base = weight(10, 64), vk.asarray(random_array((130, 130), "float16"))
    for x in (base[:3, :128:2], base[:64, :3].T, base[2::-1, 64:0:-1], base[0, 1:65]):
        check(x, w, base[19::-2, 0])


def test_the_bias_may_have_any_real_dtype():
    x, w = random_array((2, 64), "float16"), weight(3, 64)
    for bias in ([1, 2, 3], [0.1, 0.2, 0.3], np.float32([1e-3, 7, 3e4])):
        check(x, w, bias)


@pytest.mark.parametrize("batch", BATCHES)
def test_empty_weights(batch):
    x = np.ones((batch, 0), "float32")
    assert linear_int4(x, weight(2, 0)).tolist() == [[0, 0]] * batch
    assert linear_int4(x, weight(2, 0), np.float32([1, 2])).tolist() == [[1, 2]] * batch
    assert linear_int4(np.ones((batch, 32), "float32"), weight(0, 32)).shape == (batch, 0)


@pytest.mark.parametrize("storage", ["texture2d", "buffer"])
def test_the_weight_storage_selects_the_kernel_and_a_call_is_one_dispatch(storage):
    x, w = vk.asarray(random_array((1, 64), "float16")), weight(8, 64, storage=storage)
    before = vk.stats()
    with vk.profile() as profile:
        y = linear_int4(x, w)
    assert [(event.op, event.key) for event in profile.events] == [
        ("vkarray::linear_int4", storage)
    ]
    assert vk.stats()["dispatches"] == before["dispatches"] + 1
    assert y.storage == "buffer"


@pytest.mark.parametrize("batch", BATCHES)
def test_long_work_is_cut_into_dispatches(batch):
    x, w = vk.asarray(random_array((batch, 160), "float16")), weight(151, 160)
    before = vk.stats()["dispatches"]
    with short_dispatches(1):
        linear_int4(x, w)
        assert vk.stats()["dispatches"] > before + 1
        check(x, w)


def test_weights_with_equal_packed_shapes_do_not_share_a_plan():
    for features, group_size in [(192, 128), (190, 128), (64, 256), (64, 64)]:
        check(random_array((1, features), "float16"), weight(4, features, group_size))


@pytest.mark.parametrize(
    ("x", "bias", "error", "message"),
    [
        (np.ones((1, 60), "f"), None, ValueError, r"x has 60 features .*64 \(shape \(3, 64\)\)"),
        (np.ones((0, 60), "f"), None, ValueError, "x has 60 features"),
        (np.ones((), "f"), None, ValueError, r"x has shape \(\)"),
        (1.0, None, ValueError, r"x has shape \(\)"),
        (np.ones(64, "int32"), None, TypeError, "x has dtype int32"),
        (np.ones(64, "complex64"), None, TypeError, "x has dtype complex64"),
        (np.ones(64, "f"), np.ones(4, "f"), ValueError, r"bias has shape \(4,\) .* 3 outputs"),
        (np.ones(64, "f"), 1.0, ValueError, r"bias has shape \(\)"),
        (np.ones(64, "f"), np.ones(3, "complex64"), TypeError, "bias has dtype complex64"),
    ],
)
def test_bad_operands_raise(x, bias, error, message):
    with pytest.raises(error, match=f"linear_int4: {message}"):
        linear_int4(x, weight(3, 64), bias)


def test_float64_is_not_narrowed_silently():
    x = vk.ones(64)
    if x.dtype != vk.float64:
        pytest.skip("the device has no float64")
    with pytest.raises(TypeError, match="linear_int4: x has dtype float64"):
        linear_int4(x, weight(3, 64))


def test_the_weight_must_be_an_int4_weight():
    x = vk.ones((3, 64), "float32")
    with pytest.raises(TypeError, match="linear_int4: w is a VkTensor"):
        linear_int4(x, x)
    with pytest.raises(ValueError, match="not the parts of an Int4Weight"):
        vk.ops.vkarray.linear_int4(x, x, x, None, form=(64, 32))


def test_a_device_with_minimum_limits():
    run_script(
        """
        from tests.kernels.nn.test_int4_linear import BATCHES, check, random_array, weight
        for batch in BATCHES:
            check(random_array((batch, 200), "float16"), weight(150, 200))
        """,
        VKARRAY_LIMITS="shaderFloat16=0,shaderFloat64=0,shaderInt64=0,maxComputeWorkGroupCount=4,"
        "maxComputeWorkGroupInvocations=128,maxComputeSharedMemorySize=16384",
    )


@pytest.mark.parametrize("batch", [1, pytest.param(70, marks=pytest.mark.long)])
def test_a_very_long_row(batch):
    features = 3 << 20
    w = quantize_int4(vk.ones((1, features), "float16"))
    assert linear_int4(vk.ones((batch, features), "float16") / 1024, w).tolist() == [[3072]] * batch


@pytest.mark.long
@pytest.mark.parametrize("batch", BATCHES)
def test_more_than_2_to_the_31_weights(batch):
    if vk.zeros(()).device.kind == "cpu":
        pytest.skip("too slow on a software driver")
    outputs, features = (1 << 18) + 3, 1 << 14
    packed = vk.full((outputs, features // 2), 0x99, "uint8")  # a nibble is q + 8, so q = 1
    packed[-1] = 0xAA  # q = 2
    scales_zeros = vk.zeros((features // 256, outputs, 2), "float16")
    scales_zeros[..., 0] = 1
    y = linear_int4(
        vk.ones((batch, features), "float32"), Int4Weight.from_packed(packed, scales_zeros, 256)
    )
    assert (np.asarray(y) == [features] * (outputs - 1) + [2 * features]).all()
