"""Distances between all pairs of points, and conversion between square and condensed matrices.

Differences are summed feature by feature. Expanding the square into a matrix product would halve
the arithmetic, but it cancels for points that are far from the origin.
"""

from dataclasses import dataclass
from typing import Any

from vkarray._compiler import glsl
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2, floor_pow2
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.matmul import registers
from vkarray._runtime.device_errors import DeviceError
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor

# These take a power or a logarithm of each feature, so tiles would save them nothing.
_COMPUTE_BOUND = ("minkowski", "jensenshannon")
# These need one register for each pair, and little code to finish it.
_LIGHT = ("sqeuclidean", "cosine", "euclidean", "seuclidean", "cityblock", "chebyshev")
# The tiling, which shaders/distance/tiled.comp explains. For 128 features on an H100, 8 by 8 pairs
# a thread are 15% faster than 4 by 4, a depth of 16 is 4% faster than 8, and a padding of 4 is 6%
# faster than one of 1 or 2.
_LARGE_SIDE, _SMALL_SIDE = 8, 4
_THREADS_ACROSS, _DEPTH, _PADDING = 16, 16, 4
# Tiles beat the direct kernel once they use this share of the device's threads.
_MIN_TILED_SHARE = 1 / 8
# A tile sums its features one after another, so its rounding error grows with their number. The
# limit for a CPU keeps a thread under lavapipe's limit on loop iterations.
_MAX_TILED_FEATURES, _MAX_TILED_FEATURES_ON_CPU = 1 << 15, 1 << 11
# The direct kernel gives each thread at least and at most this many features, and splits the
# features over several workgroups until it has `_TARGET_THREADS`.
_MIN_PER_THREAD, _MAX_PER_THREAD = 8, 4096
_TARGET_THREADS = 1 << 18
# The most numbers in a metric's state.
_MAX_STATE_SIZE = 4

_NEGATIVE_WEIGHT = DeviceError(ValueError, "weight {value} of a distance is negative")


def _pair_count(n: int) -> int:
    return n * (n - 1) // 2


def _result(x: VkTensor, y: VkTensor | None, *_: Any, metric: str, dtype: DType) -> Result:
    shape = (_pair_count(x.shape[0]),) if y is None else (x.shape[0], y.shape[0])
    return Result(shape, dtype, Storage.BUFFER)


# distances(x, y, weights, order) compares the rows of two matrices of one dtype. If `y` is None it
# compares those of `x` with each other, and gives a condensed matrix. `weights` may be None.
# shaders/distance/metrics.glsl says what each metric expects.
distances = define("vkarray::_distances", result=_result)
squareform = define(
    "vkarray::_squareform",
    result=lambda x, *, side: Result(
        (side, side) if x.ndim == 1 else (_pair_count(side),), x.dtype, Storage.BUFFER
    ),
)


@dataclass(frozen=True)
class _Problem:
    """What the launches of both shaders share."""

    plan: Plan
    out: Operand
    reads: dict[str, Operand]
    order: Scalar
    metric: str
    sum_dtype: DType

    @property
    def features(self) -> int:
        return self.reads["x"].shape[1]

    @property
    def is_condensed(self) -> bool:
        return self.out.ndim == 1

    def launch(
        self,
        shader: str,
        groups: int,
        result: Operand,
        values: dict[str, Any],
        defines: dict[str, object],
        **more_reads: Operand,
    ) -> None:
        is_weighted = "weights" in self.reads
        # The bytes of memory traffic that take about as long as one feature of one pair.
        term_cost = self.sum_dtype.itemsize**2 // (16 if shader == "tiled" else 1)
        self.plan.launch(
            f"distance/{shader}.comp",
            groups,
            reads=self.reads | more_reads,
            writes={"result": result},
            values={"features": self.features, "order": self.order.cast(self.sum_dtype), **values},
            defines={
                "METRIC": self.metric.upper(),
                "WEIGHTED": is_weighted,
                "CONDENSED": self.is_condensed,
                "SINGLE": self.sum_dtype == dtypes.FLOAT32,
                "real_t": glsl.type_of(self.sum_dtype),
                "distance_t": glsl.type_of(self.out.dtype),
                **defines,
            },
            strict=True,
            device_error=_NEGATIVE_WEIGHT if is_weighted else None,
            cost=self.out.size * (self.features * term_cost + self.out.dtype.itemsize),
        )


def _try_tiled(problem: _Problem) -> bool:
    """Launch the tiled shader, if it suits the problem."""
    plan, x, y = problem.plan, problem.reads["x"], problem.reads["y"]
    on_cpu = plan.device.kind == "cpu"
    is_light = problem.metric in _LIGHT and x.dtype == dtypes.FLOAT32
    has_room = not on_cpu and not registers.are_scarce(plan)
    rows = _LARGE_SIDE if is_light and has_room else _SMALL_SIDE
    side = plan.threads // _THREADS_ACROSS * rows
    if (
        problem.metric in _COMPUTE_BOUND
        or problem.features > (_MAX_TILED_FEATURES_ON_CPU if on_cpu else _MAX_TILED_FEATURES)
        or min(x.shape[0], y.shape[0]) < side * _MIN_TILED_SHARE
        or problem.out.size < plan.cores * side * side * _MIN_TILED_SHARE
    ):
        return False
    down, across = ceil_div(x.shape[0], side), ceil_div(y.shape[0], side) + problem.is_condensed
    feature_bytes = 2 * (side + _PADDING) * max(x.dtype.itemsize, 4)
    problem.launch(
        "tiled",
        _pair_count(across) if problem.is_condensed else down * across,
        problem.out,
        {"rows": x.shape[0], "columns": y.shape[0], "tiles_across": Divisor(across)},
        {
            "ACROSS": _THREADS_ACROSS,
            "ROWS": rows,
            "COLUMNS": side // _THREADS_ACROSS,
            "DEPTH": min(_DEPTH, floor_pow2(plan.shared_bytes // feature_bytes)),
            "PADDING": _PADDING,
        },
    )
    return True


def _direct(problem: _Problem) -> None:
    plan, out, features = problem.plan, problem.out, problem.features

    def launch(result: Operand, splits: int, span: int, **partial: Operand) -> None:
        lanes = min(ceil_pow2(span // _MIN_PER_THREAD), plan.threads)
        values = {
            "pairs": out.size,
            "columns": Divisor(problem.reads["y"].shape[0]),
            "splits": Divisor(splits),
            "span": span,
            "lane_bits": lanes.bit_length() - 1,
        }
        groups = ceil_div(out.size * splits, plan.threads // lanes)
        stage: dict[str, object] = {"PARTIAL": splits > 1, "MERGE": bool(partial)}
        problem.launch("direct", groups, result, values, stage, **partial)

    # With few features a second launch costs more than it saves.
    per_thread = max(features * out.size // _TARGET_THREADS, 4 * _MIN_PER_THREAD)
    span = min(per_thread, _MAX_PER_THREAD) * plan.threads
    if features <= span:
        launch(out, 1, features)
        return
    splits = ceil_div(features, span)
    states = plan.temporary((out.size, splits, _MAX_STATE_SIZE), problem.sum_dtype)
    launch(states, splits, span)
    launch(out, 1, splits, partial=states)


@distances.kernel("buffer", planned=True)
def _distances(
    plan: Plan,
    out: Operand,
    x: Operand,
    y: Operand | None,
    weights: Operand | None,
    order: Scalar,
    *,
    metric: str,
    dtype: DType,
) -> None:
    x = plan.contiguous(x)
    reads = {"x": x, "y": x if y is None else plan.contiguous(y)}
    # Integers are only compared, and float32 holds their counts.
    sum_dtype = dtypes.real_part(x.dtype) if x.dtype.kind in "fc" else dtypes.FLOAT32
    if weights is not None:
        reads["weights"], sum_dtype = plan.contiguous(weights), weights.dtype
    problem = _Problem(plan, plan.contiguous_target(out), reads, order, metric, sum_dtype)
    if not _try_tiled(problem):
        _direct(problem)


@squareform.kernel("buffer", planned=True)
def _squareform(plan: Plan, out: Operand, x: Operand, *, side: int) -> None:
    plan.launch(
        "distance/squareform.comp",
        ceil_div(out.size, plan.threads),
        reads={"x": plan.contiguous(x).bits},
        writes={"result": plan.contiguous_target(out).bits},
        values={"count": out.size, "side": Divisor(side)},
        defines={"TO_SQUARE": x.ndim == 1},
    )
