"""The dispatches of a convolution whose weight is packed. They read `x` where it lies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels import conv2d_tiling
from vkarray._kernels.conv2d_packing import Filters
from vkarray._kernels.planes import Window, check_loops, plane_values, result_values

# The pixels of one thread of the direct kernel. With eight outputs, twelve loaded numbers serve
# 32 products.
_PIXELS = 4
# A large GPU does about this many multiplications in the time that it moves a byte.
_PRODUCTS_PER_BYTE = 8


@dataclass(frozen=True)
class Finish:
    """What shaders/conv2d/finish.glsl does with the sums. A Buffer among these is dense."""

    y: Operand
    affine: Operand
    residual: Operand | None
    bounds: tuple[float, float]

    @property
    def reads(self) -> dict[str, Operand]:
        return {"affine": self.affine} | ({"residual": self.residual} if self.residual else {})

    @property
    def values(self) -> dict[str, Value]:
        with np.errstate(over="ignore"):
            low, high = map(self.affine.dtype.type, self.bounds)
        return {"low": low, "high": high, "pitch": self.affine.shape[1]}

    @property
    def defines(self) -> dict[str, object]:
        return {
            "Sum": glsl.type_of(self.affine.dtype),
            "Y_TEXTURE": self.y.is_texture,
            "RESIDUAL_TEXTURE": bool(self.residual and self.residual.is_texture),
        }


def convolve(
    plan: Plan,
    x: Operand,
    weight: Operand,
    filters: Filters,
    windows: tuple[Window, ...],
    finish: Finish,
) -> None:
    values: dict[str, Value] = {
        **finish.values,
        **plane_values(x, finish.y, windows),
        "pixels": finish.y.size // filters.outputs,
        "group_channels": filters.channels,
    }
    (_tiled if filters.is_tiled else _direct)(plan, x, weight, filters, finish, values)


def _described(filters: Filters) -> str:
    return f"a weight of shape {filters[:4]}"


def _direct(
    plan: Plan,
    x: Operand,
    weight: Operand,
    filters: Filters,
    finish: Finish,
    values: Mapping[str, Value],
) -> None:
    y, taps, group_outputs = finish.y, filters.height * filters.width, filters.group_outputs
    one_group = filters.groups == 1 or group_outputs % 4 == 0
    loads = ceil_div(filters.channels, 4) + 1 if one_group else filters.channels
    check_loops(plan, taps, loads, _described(filters))
    quads = 2 if one_group and (group_outputs + 3) // 4 % 2 == 0 else 1
    slots = ceil_div(y.size // filters.outputs, _PIXELS)
    plan.launch(
        "conv2d/direct.comp",
        ceil_div(slots * ceil_div(filters.outputs, 4 * quads), plan.threads),
        reads={"x": x, "weight": weight, **finish.reads},
        writes={"y": y},
        values={
            **values,
            "slots": Divisor(slots),
            "taps": taps,
            "window_columns": Divisor(filters.width),
            "group_outputs": Divisor(group_outputs),
        },
        defines=finish.defines
        | {
            "X_TEXTURE": x.is_texture,
            "PIXELS": _PIXELS,
            "QUADS": quads,
            "ONE_GROUP": one_group,
            "DEPTHWISE": not one_group and filters.channels == group_outputs == 1,
        },
        cost=y.size * (filters.terms + y.dtype.itemsize),
    )


def _tiled(
    plan: Plan,
    x: Operand,
    weight: Operand,
    filters: Filters,
    finish: Finish,
    values: Mapping[str, Value],
) -> None:
    y, wide = finish.y, finish.affine.dtype
    pixels = y.size // filters.outputs
    tilings = conv2d_tiling.offered(plan, wide, halves=x.dtype == weight.dtype == dtypes.FLOAT16)
    tiling, part = conv2d_tiling.choose(plan, tilings, filters, pixels)
    check_loops(plan, ceil_div(part, tiling.depth), tiling.depth // 4, _described(filters))
    count, part_size = ceil_div(filters.terms, part), 4 * ceil_div(filters.outputs, 4) * pixels
    parts = plan.temporary((count, part_size), wide) if count > 1 else None
    tiles = tiling.counts(filters, pixels)
    slowness = (wide.itemsize // 4) ** 2 / (4 if tiling.fragment else 1)
    plan.launch(
        "conv2d/fragments.comp" if tiling.fragment else "conv2d/registers.comp",
        count * tiles[0] * tiles[1] * tiles[2],
        threads=tiling.threads,
        reads={"x": x, "weight": weight, **({} if parts else finish.reads)},
        writes={"parts": parts} if parts else {"y": y},
        values={
            **values,
            "window": filters.window,
            "tiles": tuple(map(Divisor, tiles)),
            "group_outputs": filters.group_outputs,
            "terms": filters.terms,
            "part": part,
            "part_size": part_size,
        },
        defines={
            **({"Sum": glsl.type_of(wide)} if parts else finish.defines),
            **tiling.defines,
            **({} if tiling.fragment else {"Quad": "vec4" if wide.itemsize == 4 else "dvec4"}),
            "X_TEXTURE": x.is_texture,
            "CHUNK": filters.chunk // 4,
            "STEP_LOOP": "dont_unroll" if plan.device.kind == "cpu" else "unroll",
        },
        cost=y.size * (wide.itemsize + int(filters.terms * slowness) // _PRODUCTS_PER_BYTE),
    )
    if parts:
        check_loops(plan, count, 0, _described(filters))
        plan.launch(
            "conv2d/parts.comp",
            ceil_div(part_size // 4, plan.threads),
            reads={"parts": parts, **finish.reads},
            writes={"y": y},
            values=finish.values
            | result_values(y)
            | {"pixels": Divisor(pixels), "count": count, "part_size": part_size},
            defines=finish.defines,
        )
