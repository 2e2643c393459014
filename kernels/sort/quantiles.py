"""The arithmetic of medians and quantiles: which ranks they need, and how those are combined.

Each half is one lazy operator, since a call of a ufunc for each step would cost more than the GPU
takes to select from millions of elements.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from vkarray._compiler.expression import Load, coordinate, index_dtype, opaque, where
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._dispatch.registry import define, lazy_kernel
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Expression, Literal, apply, assign, cast
from vkarray._runtime.device import narrow_dtype
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor


@dataclass(frozen=True)
class _Term:
    """An expression with Python's arithmetic. Every step rounds, as a call of a ufunc would."""

    plan: Plan
    node: Expression

    def apply(self, name: str, *others: _Term | float) -> _Term:
        """Call an elementwise function. Numbers take the dtype of this term."""
        dtype = self.node.dtype
        args = [x.node if isinstance(x, _Term) else Literal(dtype.type(x)) for x in others]
        result = apply(self.plan, name, self.node, *args)
        return _Term(self.plan, opaque(result) if result.dtype.kind in "fc" else result)

    def astype(self, dtype: DType) -> _Term:
        return _Term(self.plan, cast(self.node, dtype))

    def choose(self, if_true: _Term, if_false: _Term) -> _Term:
        return _Term(self.plan, where(self.node, if_true.node, if_false.node))

    def __add__(self, other: _Term | float) -> _Term:
        return self.apply("add", other)

    def __sub__(self, other: _Term | float) -> _Term:
        return self.apply("subtract", other)

    def __mul__(self, other: _Term | float) -> _Term:
        return self.apply("multiply", other)

    def __truediv__(self, other: _Term | float) -> _Term:
        return self.apply("divide", other)


# Maps the number of values n, and q, to the quantile's fractional index in the sorted values.
_VirtualIndex: TypeAlias = Callable[[_Term, _Term], _Term]


def _plotting_position(alpha: float, beta: float) -> _VirtualIndex:
    """Hyndman and Fan's family: sorted value k is the quantile (k - α) / (n + 1 - α - β)."""
    return lambda n, q: n * q + (q * (1 - alpha - beta) + alpha) - 1


def _midpoint(position: _Term) -> _Term:
    return (position.apply("floor") + position.apply("ceil")) * 0.5


DISCRETE_METHODS: dict[str, _VirtualIndex] = {
    "inverted_cdf": lambda n, q: (n * q - 1).apply("ceil"),
    "closest_observation": lambda n, q: (n * q).apply("round") - 1,
    "lower": lambda n, q: ((n - 1) * q).apply("floor"),
    "higher": lambda n, q: ((n - 1) * q).apply("ceil"),
    "nearest": lambda n, q: ((n - 1) * q).apply("round"),
}
METHODS: dict[str, _VirtualIndex] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: _midpoint((n - 1) * q),
    "averaged_inverted_cdf": lambda n, q: _midpoint(n * q) - 0.5,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
    **DISCRETE_METHODS,
}


def position_dtype(q_dtype: DType, length: int) -> DType:
    """As in NumPy, positions have the precision of q, unless float32 cannot index the row."""
    return q_dtype if q_dtype == dtypes.FLOAT32 and length <= 1 << 22 else dtypes.FLOAT64


class Recipe(NamedTuple):
    """What to compute. `method` is one of `METHODS`, or "median", which takes no q."""

    method: str
    dtype: DType  # of the result
    propagates_nan: bool  # whether a row that holds a NaN gives NaN
    max_q: int = 1

    @property
    def neighbours(self) -> int:
        """The ranks that each quantile needs."""
        return 1 if self.method in DISCRETE_METHODS else 2

    def rank_count(self, q: VkTensor | None) -> int:
        return self.neighbours * (1 if q is None else q.size) + self.propagates_nan


def _ranks_result(x: VkTensor, q: VkTensor | None, counts: object, *, recipe: Recipe) -> Result:
    return Result((x.shape[0], recipe.rank_count(q)), dtypes.UINT32, Storage.BUFFER)


def _quantiles_result(*args: object, shape: Shape, recipe: Recipe, **_: object) -> Result:
    return Result(shape, recipe.dtype, Storage.BUFFER)


# The ranks to select from each row of the matrix `x`. To ignore NaNs, `counts` has the number of
# other values in each row.
quantile_ranks = define("vkarray::_quantile_ranks", result=_ranks_result)
# The quantiles of rows of `length` elements, as a matrix (q, rows) reshaped to `shape`. `x` holds
# the sorted rows, or if `is_selected` only the elements that `quantile_ranks` named.
quantiles = define("vkarray::_quantiles", result=_quantiles_result)


@lazy_kernel(quantile_ranks)
def _quantile_ranks(
    plan: Plan,
    out: Operand,
    x: Operand,
    q: Operand | None,
    counts: Operand | None,
    *,
    recipe: Recipe,
) -> None:
    ranks, _ = _locate(plan, q, counts, x.shape[1], recipe)
    for rank, columns in zip(ranks, _columns(out, q, recipe), strict=True):
        assign(plan, columns, rank.node)


@lazy_kernel(quantiles, sizes=["length", "shape"])
def _quantiles(
    plan: Plan,
    out: Operand,
    x: Operand,
    q: Operand | None,
    counts: Operand | None,
    *,
    length: int,
    shape: Shape,
    is_selected: bool,
    recipe: Recipe,
) -> None:
    ranks, fraction = _locate(plan, q, counts, length, recipe)
    if is_selected:
        values = [_Term(plan, columns) for columns in _columns(x, q, recipe)]
    else:
        row = coordinate(1, 2, index_dtype(x.shape[0]))
        values = [_Term(plan, Load(x, (row, rank.node))) for rank in ranks]

    if recipe.method in DISCRETE_METHODS:
        result = values[0]
    elif fraction:
        low, high = (each.astype(out.dtype) for each in values[:2])
        # Starting from the nearer end makes the results exact there, and monotonic in q.
        from_low = low + (high - low) * fraction.astype(out.dtype)
        from_high = high - (high - low) * (fraction * -1 + 1).astype(out.dtype)
        result = fraction.apply("less", 0.5).choose(from_low, from_high)
    else:
        # Like `mean`, start the sum at 0, which turns -0.0 into 0.0.
        low, high = (each.astype(dtypes.accumulator(out.dtype)) + 0 for each in values[:2])
        # One middle value is not added to itself, which may overflow.
        pair = values if counts else ranks
        result = pair[0].apply("equal", pair[1]).choose(low, (low + high) / 2).astype(out.dtype)
    if recipe.propagates_nan:
        result = values[-1].apply("isnan").choose(values[-1].astype(out.dtype), result)
    rows = x.shape[0]
    matrix = plan.contiguous_target(out).view((q.size if q else 1, rows), (rows, 1))
    assign(plan, matrix, result.node)


def _locate(
    plan: Plan, q: Operand | None, counts: Operand | None, length: int, recipe: Recipe
) -> tuple[list[_Term], _Term | None]:
    """The ranks that the quantiles need, and how far each quantile lies between its first two.

    They broadcast to (quantiles, rows). To propagate NaN, which sorts last, that rank follows.
    """
    index = index_dtype(length)
    count = _Term(plan, counts or Literal(length, index)).astype(index)
    count = count.apply("maximum", 1)  # an all-NaN row then yields a NaN
    last = count - 1
    nan_rank = [last] if recipe.propagates_nan else []
    if q is None:
        return [*(each.apply("bitwise_right_shift", 1) for each in (last, count)), *nan_rank], None

    levels = _Term(plan, plan.contiguous(q).reshape(q.size, 1))
    if q.dtype.kind != "f":
        levels = levels.astype(narrow_dtype(plan.device, dtypes.FLOAT64))
    if recipe.max_q != 1:
        levels /= recipe.max_q
    real = narrow_dtype(plan.device, position_dtype(levels.node.dtype, length))
    position = METHODS[recipe.method](count.astype(real), levels.astype(real))
    position = position.apply("maximum", 0).apply("minimum", last.astype(real))
    below = position.astype(index).apply("minimum", last)  # a float32 may be rounded up
    above = [] if recipe.method in DISCRETE_METHODS else [(below + 1).apply("minimum", last)]
    return [below, *above, *nan_rank], position - position.apply("floor")


def _columns(selected: Operand, q: Operand | None, recipe: Recipe) -> list[Operand]:
    """The columns that belong to each of the ranks of `_locate`, transposed."""
    size, neighbours = q.size if q else 1, recipe.neighbours
    columns = [selected.mT.narrow(0, i * size, size) for i in range(neighbours)]
    return columns + [selected.mT.narrow(0, neighbours * size, 1)] * recipe.propagates_nan
