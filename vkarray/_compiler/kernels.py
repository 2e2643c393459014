"""The kernel cache: finds or builds a launch's pipeline, and lists its push constants' values."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from vkarray._compiler import glsl
from vkarray._compiler.constants import ADDRESS, INDEX, ConstantBlock, Member, Value, flatten
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.source import Source, uses_subgroups
from vkarray._compiler.steps import Launch
from vkarray._core import shapes
from vkarray._core.caches import Cache
from vkarray._runtime.capabilities import is_swiftshader
from vkarray._runtime.device import Device, context
from vkarray._runtime.encoder import Kernel
from vkarray._runtime.subgroups import WRONG_SIZE
from vkarray._storage.kinds import Storage
from vkarray._storage.placement import channels_first

# Past this, `index_t` has 64 bits. The margin lets a loop step beyond its end without wrapping.
NARROW_INDICES = 1 << 30
_WIDE_INDICES = 1 << 62
# With these float controls, which strict (IEEE) shaders enable, the device converts to float16
# exactly as NumPy does.
_EXACT_FLOAT16 = ("shaderRoundingModeRTEFloat16", "shaderDenormPreserveFloat16")
# Without these, a driver may assume that no value is NaN.
_PRESERVES_NAN = ("shaderSignedZeroInfNanPreserveFloat32", "shaderSignedZeroInfNanPreserveFloat64")

cache: Cache[Hashable, tuple[Kernel, ConstantBlock]] = Cache(1024)


class CompiledLaunch(NamedTuple):
    """A launch whose kernel is compiled. Only addresses and scalar arguments are still missing.

    Its push constants are, in order: the addresses of `buffers`, the `scalars`, `p.step` if the
    launch is repeated, and the `constant_values`.
    """

    kernel: Kernel
    constants: ConstantBlock
    buffers: Sequence[Operand]
    scalars: Sequence[Scalar]
    constant_values: Sequence[Any]
    groups: int  # the number of workgroups
    cost: int  # the work, in bytes moved
    writes: Sequence[int]  # slots: the plan's numbers for the operands' memory
    reads: Sequence[int]


def compiled(op: str, device: Device, launch: Launch) -> CompiledLaunch:
    """Look up a launch's kernel by everything that its source depends on. Build it on a miss."""
    device_context, operands = context(device), {**launch.writes, **launch.reads}
    wide = _needs_wide_indices(op, device, launch)
    buffers = {name: x for name, x in operands.items() if not x.is_texture}
    scalars = {name: x for name, x in launch.values.items() if isinstance(x, Scalar)}
    members: list[Member] = [(name, ADDRESS, None) for name in buffers]
    members += [(name, x.dtype, None) for name, x in scalars.items()]
    members += [("step", INDEX, None)] * launch.is_repeated
    error_log_address, error_codes = [], {}

    size_may_vary = not device_context.pipelines.subgroups.has_fixed_size
    checks_subgroup = size_may_vary and uses_subgroups(launch.shader, launch.generated)
    if device_error := launch.device_error or (WRONG_SIZE if checks_subgroup else None):
        members.append(("error_log", ADDRESS, None))
        error_log_address.append(device_context.device_errors.address)
        error_codes["error_code"] = device_context.device_errors.code(device_error)
    if checks_subgroup:
        error_codes["wrong_size_code"] = device_context.device_errors.code(WRONG_SIZE)
    texture_shapes = {
        f"{n}_nchw": channels_first(x.layout.shape) for n, x in operands.items() if x.is_texture
    }
    # The range of workgroups must come last: the runtime patches it there to split a long dispatch.
    grid: dict[str, Value] = {"groups": launch.groups, "group_range": (0, launch.groups)}
    value_members, flat_values = flatten(
        {**launch.values, **error_codes, **texture_shapes, **grid}, wide
    )
    members += value_members

    key = (
        (device, launch.shader, launch.threads, launch.strict, wide, len(launch.writes)),
        *members,
        *[
            (x.dtype, x.storage, len(x.layout.shape) > 2 and x.is_texture)
            for x in operands.values()
        ],
        *launch.defines.items(),
        *launch.generated.items(),
        *[(name, *macros.items()) for name, macros in launch.per_operand.items()],
        *operands,
    )
    cached = cache.get(key)
    if cached is None:
        block = ConstantBlock(members, wide)
        kernel = device_context.pipelines.kernel(
            _source(device, launch, block, wide, checks_subgroup),
            threads=launch.threads,
            strict=launch.strict,
            textures=[at for at, x in enumerate(operands.values()) if x.is_texture],
            constant_bytes=block.packer.size,
            wide=wide,
            may_raise=device_error is not None,
        )
        cached = cache.add(key, (kernel, block))
    cost = launch.cost
    return CompiledLaunch(
        *cached,
        [*buffers.values()],
        [*scalars.values()],
        error_log_address + flat_values,
        launch.groups,
        sum(x.size * x.dtype.itemsize for x in operands.values()) if cost is None else cost,
        [x.slot for x in launch.writes.values()],
        [x.slot for name, x in launch.reads.items() if name not in launch.writes],
    )


def _indices(launch: Launch) -> Iterator[int]:
    """The sizes and offsets that a shader computes with."""
    yield launch.groups * launch.threads
    for x in (*launch.reads.values(), *launch.writes.values()):
        yield x.size
        capacity = x.layout.capacity
        if capacity is None or capacity > NARROW_INDICES * x.dtype.itemsize:
            low, high = shapes.span(x.shape, x.strides)
            yield high - low
    for value in launch.values.values():
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, Divisor):
                each = each.value
            # Skip symbolic sizes, since comparing each would add a check to every call. They are
            # bounded by the sizes above or by `launch.max_index`.
            if type(each) is int:
                yield abs(each)


def _needs_wide_indices(op: str, device: Device, launch: Launch) -> bool:
    largest = max(
        [n for n in (*_indices(launch), launch.max_index) if n > NARROW_INDICES], default=0
    )
    if largest and not device.features["shaderInt64"]:
        raise ValueError(
            f"{op}: indices reach {largest}, but without the feature shaderInt64 "
            f"the limit is {NARROW_INDICES}"
        )
    if largest > _WIDE_INDICES:
        raise ValueError(f"{op}: indices reach {largest}, but the limit is {_WIDE_INDICES}")
    return bool(largest)


def _source(
    device: Device, launch: Launch, constants: ConstantBlock, wide: bool, checks_subgroup: bool
) -> str:
    """A launch's complete GLSL: defines, constants, operand accessors, its shader and `main`."""
    operands, pipelines = {**launch.writes, **launch.reads}, context(device).pipelines
    strict = launch.strict
    defines = {
        "THREADS": launch.threads,
        "SUBGROUP": device.limits["subgroupSize"],
        # Whether `main` must verify the subgroup size at run time.
        "CHECKS_SUBGROUP": checks_subgroup,
        # Whether `main` asks the driver to reconverge each subgroup after a branch.
        "RECONVERGES": device.features["shaderSubgroupUniformControlFlow"]
        and uses_subgroups(launch.shader, launch.generated),
        # Whether shuffles, ballots and subgroup arithmetic must be emulated.
        "BASIC_SUBGROUPS": pipelines.basic_subgroups,
        "LAVAPIPE": device.driver.startswith("llvmpipe"),
        "SWIFTSHADER": is_swiftshader(device.driver),
        "WIDE": wide,
        "HAS_INT64": device.features["shaderInt64"],
        "HAS_FLOAT64": device.features["shaderFloat64"],
        "HAS_FLOAT16": device.features["shaderFloat16"],
        "HAS_8BIT_STORAGE": device.features["storageBuffer8BitAccess"],
        "HAS_16BIT_STORAGE": device.features["storageBuffer16BitAccess"],
        # Whether `fma` may round its product, and so flush it to zero, even in a strict shader.
        "MAY_SPLIT_FMA": not pipelines.fuses_fma,
        # Only for strict shaders: `/` is not correctly rounded; `fma` rounds once; the driver may
        # assume that there is no NaN; packHalf2x16 rounds to nearest even.
        "LOOSE_DIVISION": strict and not pipelines.divides_exactly,
        "FUSED_FMA": strict and pipelines.fuses_fma,
        "LOSES_NAN": strict and not all(device.limits[mode] for mode in _PRESERVES_NAN),
        "PACKS_FLOAT16": strict and all(device.limits[mode] for mode in _EXACT_FLOAT16),
        **{f"{name}_t": glsl.type_of(x.dtype) for name, x in operands.items()},
        **launch.defines,
    }
    source = Source(defines, launch.generated)
    source.include("core/index.glsl")
    source.write(constants.declaration(spilled=constants.packer.size > pipelines.push_bytes))
    if launch.device_error or checks_subgroup:
        source.include("core/device_error.glsl")
    next_binding = 0
    for name, x in operands.items():
        macros = {
            "NAME": name,
            "ELEMENT": glsl.type_of(x.dtype),
            "DTYPE": glsl.name_of(x.dtype),
            "BYTES": x.dtype.itemsize,
            "WRITTEN": name in launch.writes,
            **launch.per_operand.get(name, {}),
        }
        if x.is_texture:
            macros["BINDING"] = next_binding
            macros["IS_3D"] = x.storage is Storage.TEXTURE_3D
            macros["PACKS_CHANNELS"] = len(x.layout.shape) > 2
            next_binding += 1
        accessor_file = macros.pop("ACCESS", None)
        source.expand("access/texture.glsl" if x.is_texture else "access/buffer.glsl", macros)
        if accessor_file:
            source.expand(str(accessor_file), macros)
    if "epilogue" in launch.generated:
        source.include("epilogue")
    source.include(launch.shader)
    source.include("core/main.glsl")
    return str(source)
