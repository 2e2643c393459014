"""The profiles of `VKARRAY_LIMITS`: that they are real, and that every family works under them."""

from collections import defaultdict

import numpy as np
import pytest

import vkarray as vk
from tests.support import skips
from tests.support.helpers import run_python, run_script
from vkarray._core import settings
from vkarray._core.device_profiles import PROFILES
from vkarray._runtime import compiler, cooperative, spirv

NARROW_STORAGE = ["storageBuffer8BitAccess=0", "storageBuffer16BitAccess=0"]
NO_NARROW_STORAGE = ",".join(NARROW_STORAGE)
LIMITS_FOR_LONG_RUNS = [
    *NARROW_STORAGE,
    "minimum,pushDescriptor=0",
    "minimum,shaderFloat64=1,shaderInt64=1",
    "shaderFloat64=0",
    "shaderInt64=0",
    "shaderFloat16=0",
]


@pytest.mark.parametrize(
    "limits",
    [
        *PROFILES,
        NO_NARROW_STORAGE,
        *(pytest.param(each, marks=pytest.mark.long) for each in LIMITS_FOR_LONG_RUNS),
    ],
)
@pytest.mark.sweeps
def test_every_family(limits):
    run_python("-m", "tests.support.families", VKARRAY_LIMITS=limits)


@pytest.mark.parametrize(
    "limits",
    [NO_NARROW_STORAGE, *(pytest.param(each, marks=pytest.mark.sweeps) for each in NARROW_STORAGE)],
)
def test_narrow_elements_go_through_words(limits):
    run_script(
        "from tests.support import families; families.narrow_elements()", VKARRAY_LIMITS=limits
    )


def test_racing_stores_to_a_narrow_element_leave_one_of_their_values():
    source = """
        # Each of 8 threads stores a different bit, so a mix of two stores has two bits.
        RACE = vk.ops.Shader("void run(index_t i) { store_y(i / 8, 1u << i % 8); }")
        race = vk.ops.define("test::race", result=lambda x: (x.shape, x.dtype))

        @vk.ops.shader_kernel(race)
        def _(passes, out, x):
            passes.run(RACE, items=8 * out.size, writes={"y": out})

        for dtype in ("uint8", "uint16"):
            assert np.isin(np.asarray(race(vk.empty(1001, dtype))), 1 << np.arange(8)).all()
    """
    run_script(source, VKARRAY_LIMITS=NO_NARROW_STORAGE)


def test_cooperative_matrices_need_16_bit_storage():
    features = defaultdict(lambda: True, storageBuffer8BitAccess=False)
    assert cooperative.usable(features) == [cooperative.KHR]
    features["storageBuffer16BitAccess"] = False
    assert cooperative.usable(features) == []


def test_the_workarounds_for_swiftshader():
    source = """
        from tests.support import fake_driver
        from vkarray._runtime import spirv
        from vkarray._runtime.binding import api

        @fake_driver.wrap(setattr, "vkGetPhysicalDeviceProperties2")
        def _(real, physical, head):
            real(physical, head)
            reported = fake_driver.find_in_chain(head, "VkPhysicalDeviceVulkan12Properties")
            reported.driverName = b"SwiftShader driver\\0"
            reported.shaderSignedZeroInfNanPreserveFloat32 = True

        needs = []

        @fake_driver.wrap(setattr, "vkCreateShaderModule")
        def _(real, device, info, *rest):
            needs.extend(spirv.required_features(api.ffi.buffer(info.pCode, info.codeSize)[:]))
            return real(device, info, *rest)

        x = np.float32([1, np.nan, np.inf])
        assert_matches_numpy(vk.asarray(x) / 3, x / 3)
        large = np.uint32([3920255339, 2**32 - 1, 2**31 + 129, 7])
        for dtype in ("float32", "complex64"):
            assert_matches_numpy(vk.asarray(large).astype(dtype), large.astype(dtype))
        # A float control needs no feature, so it is listed by its capability's number.
        assert needs and not any("capability" in each for each in needs), needs
    """
    run_script(source)


def test_profiles_combine_with_single_overrides(monkeypatch):
    monkeypatch.setenv("VKARRAY_LIMITS", "SHADERINT64=on, Minimum ,adreno740,pushDescriptor=0")
    got = settings.limit_overrides()
    assert (got["maxImageDimension3D"], got["shaderFloat64"], got["pushDescriptor"]) == (256, 0, 0)
    assert got["SHADERINT64"] == 1 and "shaderInt64" not in got
    monkeypatch.setenv("VKARRAY_LIMITS", "adreno")
    with pytest.raises(ValueError, match=r"'adreno' .* nor a profile: minimum, adreno740, 32bit"):
        settings.limit_overrides()


@pytest.mark.parametrize(
    ("statement", "needed"),
    [
        ("word = uint(float(word) * 0.5)", set()),
        ("word = uint(double(word) * 0.5)", {"shaderFloat64"}),
        ("word = uint(uint64_t(word) * 9ul >> 32)", {"shaderInt64"}),
        ("word = uint(float16_t(word) * 0.5hf)", {"shaderFloat16"}),
        ("word = uint(int16_t(word) * 3s + int8_t(word))", {"shaderInt16", "shaderInt8"}),
        ("word = subgroupAdd(word)", {"subgroup arithmetic"}),
        (
            "word = uint(subgroupShuffle(u64vec2(word), 1u).x)",
            {"shaderInt64", "subgroup shuffle", "shaderSubgroupExtendedTypes"},
        ),
    ],
)
def test_what_a_shader_needs(statement, needed):
    code = compiler.compile_shader(f"""#version 460
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_subgroup_extended_types_int64 : require
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_shuffle : require
        shared uint word;
        void main() {{ {statement}; }}""")
    assert spirv.required_features(code) == needed


def test_a_shader_that_needs_more_than_the_device_has_never_reaches_the_driver():
    source = """
        from vkarray._runtime.device import context

        text = "#version 460\\nshared double x; void main() { x *= 3; }"
        pipelines = context(vk.zeros(1).device).pipelines
        with pytest.raises(vk.VulkanError, match="needs shaderFloat64, which the device lacks"):
            flags = dict.fromkeys(["strict", "wide", "may_raise"], False)
            pipelines.kernel(text, threads=1, textures=[], constant_bytes=0, **flags)
        assert vk.ones(2).tolist() == [1, 1]
    """
    run_script(source, VKARRAY_LIMITS="32bit")


def test_a_test_is_skipped_only_for_a_dtype_that_it_requested(monkeypatch):
    monkeypatch.setattr(skips, "missing_dtypes", lambda: {np.dtype("float64")})
    monkeypatch.setattr(skips, "_spellings", skips._spellings.__wrapped__)
    device = vk.zeros(1).device
    monkeypatch.setattr(device, "features", {**device.features, "shaderFloat64": False})
    with pytest.raises(TypeError) as asked:
        vk.ones(2, dtype=np.float64)
    assert skips.requested_missing_dtype(asked.value) == "float64"

    hidden = eval("lambda n: ones(n, dtype='float64')", {"ones": vk.ones})  # as if in vkarray
    with pytest.raises(TypeError) as unasked:
        hidden(2)
    assert not skips.requested_missing_dtype(unasked.value)
