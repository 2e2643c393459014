"""Runs the workloads on an imitated GPU, and prints a line of JSON for each pipeline.

The arguments are a folder for the SPIR-V, then the families. `__main__.py` starts this process.
"""

import functools
import hashlib
import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

import vkarray as vk
from tools.survey.workloads import all_families
from vkarray._runtime import capabilities, compiler
from vkarray._runtime.binding import api
from vkarray._tensor import host

_EXTENSION = "VK_KHR_pipeline_executable_properties"
# What is known about the pipeline that is being built, for its line of output.
_current = {}


def _wrap(function):
    """A decorator that replaces a Vulkan function. The replacement gets the real one first."""
    return lambda new: setattr(api, function, functools.partial(new, getattr(api, function)))


def complete_work_at_once():
    """A shim's semaphores never advance, so submit nothing and report each batch as complete."""
    submitted = [0]

    @_wrap("vkQueueSubmit2")
    def _(_real, _queue, _count, info, _fence):
        submitted[0] = info.pSignalSemaphoreInfos.value
        return 0

    @_wrap("vkGetSemaphoreCounterValue")
    def _(_real, _device, _semaphore, value):
        value[0] = submitted[0]
        return 0

    api.vkWaitSemaphores = lambda *_: 0


def download_zeros():
    """No kernel writes its result, so an operator that reads a status would see stale memory."""
    download = host.download
    host.download = lambda *args, **options: np.zeros_like(download(*args, **options))


def imitate_moltenvk():
    """Report what MoltenVK does for an Apple GPU, so that the shaders are those that it gets."""
    query = capabilities.query

    def moltenvk_query(*handles):
        caps = query(*handles)
        caps.driver = "MoltenVK 1.4.2"
        caps.limits |= {"minSubgroupSize": 4, "requiredSubgroupSizeStages": 0}
        for width in (16, 32, 64):
            caps.limits[f"shaderDenormPreserveFloat{width}"] = False
            caps.limits[f"shaderRoundingModeRTEFloat{width}"] = width < 64
            caps.limits[f"shaderSignedZeroInfNanPreserveFloat{width}"] = width < 64
        return caps

    capabilities.query = moltenvk_query


def _statistics(device, pipeline):
    """The driver's own figures for a pipeline, by the driver's names."""
    name = "vkGetPipelineExecutableStatisticsKHR"
    function = api.ffi.cast(f"PFN_{name}", api.vkGetDeviceProcAddr(device, name.encode()))
    info, count = (
        api.new("VkPipelineExecutableInfoKHR", pipeline=pipeline),
        api.ffi.new("uint32_t*"),
    )
    function(device, info, count, api.ffi.NULL)
    blank = api.new("VkPipelineExecutableStatisticKHR")[0]
    items = api.ffi.new("VkPipelineExecutableStatisticKHR[]", [blank] * count[0])
    function(device, info, count, items)
    fields = ("b32", "i64", "u64", "f64")  # by VkPipelineExecutableStatisticFormatKHR
    return {api.text(x.name): getattr(x.value, fields[x.format]) for x in items}


def report_pipelines(folder):
    compile_shader = compiler.compile_shader

    def note_shader(source):
        files = re.findall(r'#line 1 "([\w/]+\.comp)"', source)
        _current["shader"] = files[-1] if files else "generated"
        return compile_shader(source)

    compiler.compile_shader = note_shader

    @_wrap("vkCreateDevice")
    def _(real, physical, info, *rest):
        listed = info.ppEnabledExtensionNames[0 : info.enabledExtensionCount]
        names = [*listed, api.ffi.new("char[]", _EXTENSION.encode())]
        info.ppEnabledExtensionNames = _keep_alive = api.ffi.new("char*[]", names)
        info.enabledExtensionCount = len(names)
        struct = "VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR"
        info.pNext = _feature = api.new(struct, pNext=info.pNext, pipelineExecutableInfo=1)
        return real(physical, info, *rest)

    @_wrap("vkCreateShaderModule")
    def _(real, device, info, *rest):
        code = api.ffi.buffer(info.pCode, info.codeSize)[:]
        _current["file"] = str(folder / f"{hashlib.sha256(code).hexdigest()[:16]}.spv")
        Path(_current["file"]).write_bytes(code)
        return real(device, info, *rest)

    @_wrap("vkCreateComputePipelines")
    def _(real, device, _cache, count, info, allocator, pipeline):
        info.flags |= api.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
        start = time.thread_time()  # unlike wall time, it ignores the machine's other work
        result = real(device, api.ffi.NULL, count, info, allocator, pipeline)
        seconds = time.thread_time() - start
        if not result:
            _print(seconds=seconds, statistics=_statistics(device, pipeline[0]))
        return result


def _print(**fields):
    print(json.dumps(_current | fields), flush=True)


def run(families):
    info = vk.__array_namespace_info__()
    for family in families:
        function, dtypes = all_families()[family]
        for dtype in dtypes:
            if dtype != "float16" and dtype not in info.dtypes():
                continue
            _current.update(family=family, dtype=dtype, call=0)
            try:
                for _result in function(dtype):
                    vk.flush()
                    _current["call"] += 1
            except Exception as error:
                _print(shader="", error=f"{type(error).__name__}: {error}")
            vk.empty_cache()


if __name__ == "__main__":
    complete_work_at_once()
    download_zeros()
    if os.environ.get("SURVEY_MOLTENVK"):
        imitate_moltenvk()
    report_pipelines(Path(sys.argv[1]))
    _print(device=vk.empty(0).device.name, driver=vk.empty(0).device.driver)
    run(sys.argv[2:])
