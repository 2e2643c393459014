"""Direct two-dimensional convolution, which reads its input where it lies, in any storage."""

from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.batch_norm import check_parameters
from vkarray._kernels.planes import (
    Window,
    check_loops,
    check_planes,
    plane_defines,
    plane_values,
    result_plane,
)
from vkarray._tensor.tensor import VkTensor

# The pixels of one thread. With eight outputs, twelve loaded numbers serve 32 products.
_PIXELS = 4


def _result(
    x: VkTensor,
    weight: VkTensor,
    bias: VkTensor | None,
    *,
    windows: tuple[Window, ...],
    groups: int,
) -> Result:
    op = "conv2d"
    check_planes(op, x)
    dtypes.require_kind(op, "weight", weight.dtype, "f")
    outputs, channels = weight.shape[0], weight.shape[1] * groups
    if x.shape[-3] != channels:
        raise ValueError(
            f"{op}: x has {x.shape[-3]} channels (shape {x.shape}), but the weight takes "
            f"{channels} (shape {weight.shape}, groups={groups})"
        )
    if outputs % groups:
        raise ValueError(
            f"{op}: groups={groups} does not divide the weight's {outputs} outputs "
            f"(shape {weight.shape})"
        )
    check_parameters(op, outputs, f"weight has shape {weight.shape}", bias=bias)
    return Result((*x.shape[:-3], outputs, *result_plane(op, x, windows)), x.dtype)


conv2d = define("vkarray::conv2d", result=_result, weights=(1, 2))


def _packed(plan: Plan, x: Operand, weight: Operand, bias: Operand | None, tile: int) -> Operand:
    """A row of outputs for each term of the sum, and one for the bias, in whole tiles."""
    outputs, channels, height, width = weight.shape
    terms, pitch = channels * height * width, tile * ceil_div(outputs, tile)
    packed = plan.temporary((terms + 1, pitch), dtypes.accumulator(x.dtype))
    if terms:
        strides = 1, pitch, width * channels * pitch, channels * pitch
        plan.copy(packed.view(weight.shape, strides), weight)
    if bias is not None:
        plan.copy(packed.view((outputs,), (1,), terms * pitch), bias)
    return packed


@conv2d.kernel(*STORAGES, planned=True)
def _conv2d(
    plan: Plan,
    out: Operand,
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    *,
    windows: tuple[Window, ...],
    groups: int,
) -> None:
    outputs, group_channels, height, width = weight.shape
    group_outputs, pixels = outputs // groups, out.size // outputs
    one_group = groups == 1 or group_outputs % 4 == 0
    loads = ceil_div(group_channels, 4) + 1 if one_group else group_channels
    check_loops(plan, height * width, loads, f"a weight of shape {weight.shape}")
    quads = 2 if groups == 1 or group_outputs % 8 == 0 else 1
    packed, slots = _packed(plan, x, weight, bias, 4 * quads), ceil_div(pixels, _PIXELS)
    terms, pitch = packed.shape[0] - 1, packed.shape[1]
    y = out if out.is_texture else plan.dense_target(out)
    plan.launch(
        "nn/conv2d.comp",
        ceil_div(slots * pitch // (4 * quads), plan.threads),
        reads={"x": x, "weight": packed},
        writes={"y": y},
        values=plane_values(x, y, windows)
        | {
            "pixels": pixels,
            "slots": Divisor(slots),
            "taps": height * width,
            "window_columns": Divisor(width),
            "group_channels": group_channels,
            "group_outputs": Divisor(group_outputs),
            "pitch": pitch,
            "biased": int(bias is not None),
        },
        defines=plane_defines(x, y)
        | {
            "PIXELS": _PIXELS,
            "QUADS": quads,
            "ONE_GROUP": one_group,
            "DEPTHWISE": not one_group and group_channels == group_outputs == 1,
        },
        cost=out.size * (terms + out.dtype.itemsize),
    )
