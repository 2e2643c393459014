"""The exact Euclidean distance transform, one axis at a time.

The first pass finds the nearest zero in each column from bit masks. Each later pass minimises the
squared distance along its axis, by divide and conquer. The axes go in order and ties go to the
lower index, which gives the same nearest pixels as SciPy.
"""

import math
from dataclasses import dataclass

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.reduce.engine import min_max, reduce
from vkarray._kernels.scan.operators import scan
from vkarray._runtime.device import narrow_dtype
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor

# Each level of the search solves this many times more pixels than the last, and a pixel tries
# about this many candidates. On an H100, 4 is up to 55% slower, and 8 or 32 up to 17%.
_RADIX = 16
# The cost of a pixel with no known zero. A real cost can be added to it without overflow.
_FAR_INTEGER, _FAR_FLOAT = 1 << 31, 1e30


def _result(
    x: VkTensor, *, sampling: tuple[float, ...], distances: bool, features: bool
) -> list[Result]:
    wanted = [narrow_dtype(x.device, dtypes.FLOAT64)] * distances + [dtypes.INT32] * features
    return [Result(x.shape, dtype, Storage.BUFFER) for dtype in wanted]


# Returns the distances, the features (flat indices of the nearest zeros), or both. `x` must have
# fewer than 2^31 elements, and `sampling` must be positive. One thread may search a whole line of
# any axis but the first.
distance_transform = define("vkarray::_distance_transform", result=_result)


@dataclass(frozen=True)
class _Metric:
    """How distances are computed: as `scale` times the root of a cost of `dtype`."""

    steps: list[float]  # along each axis, in units of `scale`
    scale: float
    dtype: DType
    real: DType

    @classmethod
    def of(cls, shape: Shape, sampling: tuple[float, ...], real: DType) -> "_Metric":
        is_uniform = len(set(sampling)) == 1
        # Dividing by a power of two is exact, so ties remain ties.
        scale = sampling[0] if is_uniform else 2.0 ** (math.frexp(max(sampling))[1] - 1)
        fits = is_uniform and sum(size * size for size in shape) < _FAR_INTEGER
        return cls([x / scale for x in sampling], scale, dtypes.UINT32 if fits else real, real)

    def values(self, axis: int) -> dict[str, Value]:
        step = self.steps[axis]
        return {
            "far": self.dtype.type(_FAR_FLOAT if self.dtype == self.real else _FAR_INTEGER),
            "weight": self.dtype.type(step * step),
            "steps_per_unit": np.float32(1 / max(step, 1e-20)),
            "scale": self.real.type(self.scale),
        }

    @property
    def defines(self) -> dict[str, object]:
        return {
            "COST": glsl.type_of(self.dtype),
            "REAL": glsl.type_of(self.real),
            "INTEGER_COSTS": self.dtype != self.real,
        }


@distance_transform.kernel("buffer", planned=True)
def _distance_transform(
    plan: Plan,
    outs: list[Operand],
    x: Operand,
    *,
    sampling: tuple[float, ...],
    distances: bool,
    features: bool,
) -> None:
    metric = _Metric.of(x.shape, sampling, narrow_dtype(plan.device, dtypes.FLOAT64))
    later_axes = [axis for axis in range(1, x.ndim) if x.shape[axis] > 1]
    state = {"new_costs": metric.dtype, **({"new_features": dtypes.INT32} if features else {})}
    # The passes alternate between two sets of temporaries, and the last writes the results.
    buffers = [
        {name: plan.temporary(x.shape, dtype) for name, dtype in state.items()}
        for _ in later_axes[:2]
    ]
    results = dict(zip(["distances"] * distances + ["new_features"] * features, outs, strict=True))
    targets = [*(buffers[number % 2] for number in range(len(later_axes))), results]
    _first_pass(plan, plan.contiguous(x, dtypes.BOOL), targets[0], metric)
    for axis, source, target in zip(later_axes, targets, targets[1:], strict=False):
        reads = {name.removeprefix("new_"): operand for name, operand in source.items()}
        with plan.scratch():
            _later_pass(plan, reads, target, axis, metric)


def _first_pass(plan: Plan, x: Operand, writes: dict[str, Operand], metric: _Metric) -> None:
    size = x.shape[0]
    words, inner = ceil_div(size, 32), x.size // size
    zeros = plan.temporary((words, inner), dtypes.UINT32)
    own_reach, reach = (plan.temporary((2, words, inner), dtypes.INT32) for _ in range(2))
    any_zero = plan.temporary((), dtypes.INT32)
    groups = ceil_div(zeros.size, plan.threads)
    values: dict[str, Value] = {"size": size, "words": words, "inner": Divisor(inner)}
    plan.launch(
        "morphology/column_bits.comp",
        groups,
        reads={"x": x},
        writes={"zeros": zeros, "reach": own_reach},
        values=values,
    )
    maximum = min_max(dtypes.INT32, is_max=True)
    scan(plan, reach, own_reach, 1, maximum)
    reduce(plan, any_zero, reach.view((inner,), (1,), (words - 1) * inner), [0], maximum)
    plan.launch(
        "morphology/column_distance.comp",
        groups,
        reads={"zeros": zeros, "reach": reach, "any_zero": any_zero},
        writes=writes,
        values={**values, **metric.values(0)},
        defines=metric.defines,
        strict=True,
    )


def _later_pass(
    plan: Plan, reads: dict[str, Operand], writes: dict[str, Operand], axis: int, metric: _Metric
) -> None:
    costs = reads["costs"]
    size, inner = costs.shape[axis], math.prod(costs.shape[axis + 1 :])
    lines, spacings = costs.size // size, [1]
    while spacings[-1] * _RADIX < size:
        spacings.append(spacings[-1] * _RADIX)
    coarse, coarse_samples = plan.temporary((1,), dtypes.INT32), 0
    for spacing in reversed(spacings):
        samples, is_last = ceil_div(size, spacing), spacing == 1
        nearest = coarse if is_last else plan.temporary((lines * samples,), dtypes.INT32)
        plan.launch(
            "morphology/line_distance.comp",
            ceil_div(lines * samples, plan.threads),
            reads={**(reads if is_last else {"costs": costs}), "coarse": coarse},
            writes=writes if is_last else {"nearest": nearest},
            values={
                "total": lines * samples,
                "size": size,
                "inner": Divisor(inner),
                "samples": Divisor(samples),
                "spacing": spacing,
                "coarse_samples": coarse_samples,
                **metric.values(axis),
            },
            defines={**metric.defines, "RADIX": _RADIX},
            strict=True,
            cost=costs.size * _RADIX * costs.dtype.itemsize,
        )
        coarse, coarse_samples = nearest, samples
