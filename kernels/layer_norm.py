"""Layer normalisation of rows that fit in a workgroup's registers."""

import math

from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand, Scalar
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._storage.placement import channels_first
from vkarray._tensor.tensor import VkTensor

# Loads of four elements in flight per thread: the usual counts, and what registers can hold.
_USUAL_ITEMS = 4
_TEXTURE_ITEMS = 8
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
    dtype = dtypes.accumulator(x.dtype)
    columns = math.prod(x.shape[axis:])
    rows = math.prod(x.shape[:axis])
    most_threads = max(plan.threads, min(1 << plan.max_threads.bit_length() - 1, 512))
    capacity = most_threads * _MOST_ITEMS * 4 // dtype.itemsize
    y, *statistics = outs

    four_rows = x.is_texture and x.ndim > 2 and axis == x.ndim - 1 and columns <= capacity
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
    # An image keeps neighbouring rows together in memory, so a workgroup should take several.
    items = _TEXTURE_ITEMS if texture else _USUAL_ITEMS
    team = min(ceil_pow2(ceil_div(loads, items)), most_threads)
    threads = most_threads if texture else max(team, plan.threads)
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
            "ITEMS": ceil_pow2(ceil_div(loads, team)),
            "TEXTURE": texture,
            "FOUR_ROWS": four_rows,
            "VECTOR": not texture and columns % 4 == 0,
            "WEIGHT": weight is not None,
            "BIAS": bias is not None,
            "STATS": stats,
        },
    )


def _kept(parameter: Operand, dtype: dtypes.DType) -> dtypes.DType:
    """A parameter's own dtype if that computes as `dtype` does, so that it needs no copy."""
    return parameter.dtype if dtypes.accumulator(parameter.dtype) == dtype else dtype
