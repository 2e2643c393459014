"""Layer and RMS normalisation: one fused pass if a row fits in registers, else reductions."""

import math

from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Expression, apply, assign, cast
from vkarray._kernels.nn import rows
from vkarray._kernels.nn.parameters import check_parameters
from vkarray._kernels.reduce import engine
from vkarray._tensor.tensor import VkTensor


def _result(
    x: VkTensor,
    weight: VkTensor | None,
    bias: VkTensor | None,
    _eps: float,
    *,
    axis: int,
    stats: bool,
) -> list[Result]:
    dtypes.require_kind("layer_norm", "x", x.dtype, "f")
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter is not None:
            dtypes.require_kind("layer_norm", name, parameter.dtype, "iuf")
            if parameter.shape != x.shape[axis:]:
                raise ValueError(
                    f"layer_norm: {name} has shape {parameter.shape}, but the normalised axes "
                    f"of x have shape {x.shape[axis:]} (shape {x.shape}, axis {axis})"
                )
    stats_shape = x.shape[:axis] + (1,) * (x.ndim - axis)
    return [Result(x.shape, x.dtype)] + [Result(stats_shape, x.dtype)] * (2 if stats else 0)


layer_norm = define("vkarray::layer_norm", result=_result, weights=(1, 2))


@layer_norm.kernel(*STORAGES, planned=True)
def _layer_norm(
    plan: Plan,
    outs: list[Operand],
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    eps: Scalar,
    *,
    axis: int,
    stats: bool,
) -> None:
    dtype, axes = dtypes.accumulator(x.dtype), range(axis, x.ndim)
    if rows.fit_in_registers(plan, x, axes):
        y, *statistics = outs
        rows.launch(
            plan,
            "nn/layer_norm.comp",
            y,
            x,
            axes,
            parameters={"weight": weight, "bias": bias},
            writes=dict(
                zip(("mean", "stdev"), map(plan.contiguous_target, statistics), strict=False)
            ),
            values={"eps": eps.cast(dtype)},
            defines={"STATS": stats},
        )
        return
    columns = math.prod(x.shape[axis:])
    mean, var = (plan.temporary(x.shape[:axis] + (1,) * len(axes), dtype) for _ in range(2))
    engine.reduce(plan, mean, x, axes, engine.average(dtype, columns))
    engine.reduce(plan, var, x, axes, engine.variance(dtype, columns, take_sqrt=False))
    stdev = apply(plan, "sqrt", apply(plan, "add", var, eps))
    scaled = apply(plan, "divide", apply(plan, "subtract", x, mean), stdev)
    for out, value in zip(outs, (_affine(plan, scaled, weight, bias), mean, stdev), strict=False):
        assign(plan, out, value)


def _affine(plan: Plan, y: Expression, weight: Operand | None, bias: Operand | None) -> Expression:
    for function, parameter in (("multiply", weight), ("add", bias)):
        y = apply(plan, function, y, cast(parameter, y.dtype)) if parameter else y
    return y


def _rms_result(x: VkTensor, weight: VkTensor | None, _eps: float) -> Result:
    dtypes.require_kind("rms_norm", "x", x.dtype, "f")
    if not x.ndim:
        raise ValueError("rms_norm: x has shape (), but needs an axis to normalise")
    check_parameters("rms_norm", x.shape[-1], f"x has shape {x.shape}", weight=weight)
    return Result(x.shape, x.dtype)


rms_norm = define("vkarray::rms_norm", result=_rms_result, weights=(1,))


@rms_norm.kernel(*STORAGES, planned=True)
def normalize_rms(
    plan: Plan, out: Operand, x: Operand, weight: Operand | None, eps: Scalar
) -> None:
    dtype, axes = dtypes.accumulator(x.dtype), range(x.ndim - 1, x.ndim)
    if rows.fit_in_registers(plan, x, axes):
        parameters, values = {"weight": weight}, {"eps": eps.cast(dtype)}
        rows.launch(plan, "nn/rms_norm.comp", out, x, axes, parameters=parameters, values=values)
        return
    mean_square, count = (
        plan.temporary((*x.shape[:-1], 1), dtype),
        {"count": dtype.type(x.shape[-1])},
    )
    reduction = engine.Reduction("nn/mean_square.glsl", dtype, dtype, values=count)
    engine.reduce(plan, mean_square, x, axes, reduction)
    scaled = apply(plan, "divide", x, apply(plan, "sqrt", apply(plan, "add", mean_square, eps)))
    assign(plan, out, _affine(plan, scaled, weight, None))
