"""Layer normalisation: in one pass where a row fits in a workgroup's registers, else in three."""

import math

from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand, Scalar
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels import reduction_engine as engine
from vkarray._kernels.elementwise import apply, assign, cast
from vkarray._storage.placement import channels_first
from vkarray._tensor.tensor import VkTensor

# Loads of four elements in flight per thread: the usual count, that for textures and for float16,
# and what registers can hold.
_USUAL_ITEMS = 4
_MORE_ITEMS = 8
_MOST_ITEMS = 16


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
    kept = x.shape[:axis] + (1,) * (x.ndim - axis)
    return [Result(x.shape, x.dtype)] + [Result(kept, x.dtype)] * (2 if stats else 0)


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
    columns = math.prod(x.shape[axis:])
    fits = 0 < ceil_div(columns, 4) <= _most_loads(plan, x)
    (_in_registers if fits else _by_reductions)(plan, outs, x, weight, bias, eps, axis)


def _most_threads(plan: Plan) -> int:
    return min(1 << plan.max_threads.bit_length() - 1, 512)


def _most_loads(plan: Plan, x: Operand) -> int:
    return _most_threads(plan) * _MOST_ITEMS * 4 // dtypes.accumulator(x.dtype).itemsize


def _by_reductions(
    plan: Plan,
    outs: list[Operand],
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    eps: Scalar,
    axis: int,
) -> None:
    dtype, axes = dtypes.accumulator(x.dtype), range(axis, x.ndim)
    columns = math.prod(x.shape[axis:])
    mean, var = (plan.temporary(x.shape[:axis] + (1,) * len(axes), dtype) for _ in range(2))
    engine.reduce(plan, mean, x, axes, engine.average(dtype, columns))
    engine.reduce(plan, var, x, axes, engine.variance(dtype, columns, rooted=False))
    stdev = apply(plan, "sqrt", apply(plan, "add", var, eps))
    y = apply(plan, "divide", apply(plan, "subtract", x, mean), stdev)
    for function, parameter in (("multiply", weight), ("add", bias)):
        y = apply(plan, function, y, cast(parameter, dtype)) if parameter else y
    for out, value in zip(outs, (y, mean, stdev), strict=False):
        assign(plan, out, value)


def _in_registers(
    plan: Plan,
    outs: list[Operand],
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    eps: Scalar,
    axis: int,
) -> None:
    dtype, most_threads = dtypes.accumulator(x.dtype), _most_threads(plan)
    rows, columns = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
    y, *statistics = outs
    four_rows = (
        x.is_texture and x.ndim > 2 and axis == x.ndim - 1 and columns <= _most_loads(plan, x)
    )
    texture = four_rows or (x.is_texture and x.ndim <= 2 and axis == x.ndim - 1)
    values: dict[str, Value] = {"eps": eps.cast(dtype), "columns": columns}
    if texture:
        n, channels, height, _ = channels_first(x.shape)
        rows = n * ceil_div(channels, 4) * height
        values |= {"height": Divisor(height), "channels": channels}
        values |= {"quads": Divisor(ceil_div(channels, 4))}
    else:
        x, y = plan.dense(x), plan.dense_target(y)

    loads = columns if four_rows else ceil_div(columns, 4)
    # A memory sector of an image spans two rows, so neighbouring threads should take one each.
    inner = 2 if texture and plan.subgroup > 1 and 2 * loads <= _most_loads(plan, x) else 1
    items = _MORE_ITEMS if texture or x.dtype.itemsize == 2 else _USUAL_ITEMS
    team = min(ceil_pow2(ceil_div(loads, items)), most_threads // inner)
    threads = max(inner * team, plan.threads)
    parameters = {"weight": weight, "bias": bias}
    plan.launch(
        "nn/layer_norm.comp",
        ceil_div(rows, threads // team),
        threads=threads,
        reads={"x": x}
        | {name: plan.dense(p, _kept(p, dtype)) for name, p in parameters.items() if p},
        writes={"y": y}
        | dict(zip(("mean", "stdev"), map(plan.dense_target, statistics), strict=False)),
        values=values | {"rows": rows},
        defines={
            "TEAM": team,
            "INNER": inner,
            "ITEMS": 2 * ceil_div(loads, 2 * team),  # even, for fewer shaders
            "TEXTURE": texture,
            "FOUR_ROWS": four_rows,
            "VECTOR": not texture and columns % 4 == 0,
            "WEIGHT": weight is not None,
            "BIAS": bias is not None,
            "STATS": bool(statistics),
        },
    )


def _kept(parameter: Operand, dtype: dtypes.DType) -> dtypes.DType:
    """A parameter's own dtype if that computes as `dtype` does, so that it needs no copy."""
    return parameter.dtype if dtypes.accumulator(parameter.dtype) == dtype else dtype
