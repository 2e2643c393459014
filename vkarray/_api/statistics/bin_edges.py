"""Computes a histogram's bin edges: explicit, evenly spaced, or from a bin width estimator."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.array_creation.ranges import linspace
from vkarray._api.array_manipulation.joining import stack
from vkarray._api.operands import as_inexact, cast_to, require_choice, require_vector
from vkarray._api.sorting import searchsorted
from vkarray._api.statistics import reductions
from vkarray._api.statistics.quantiles import percentile
from vkarray._core import dtypes, shapes
from vkarray._core.errors import ArgumentError
from vkarray._runtime.device import narrow_dtype
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

Bins: TypeAlias = SupportsIndex | str | TensorLike
Range: TypeAlias = Sequence[Any] | VkTensor | None


def has_float_bins(x: VkTensor, edges: VkTensor) -> bool:
    """Whether the dedicated operators apply: they need real values, and bin numbers in int32."""
    return edges.dtype.kind == "f" and x.dtype.kind != "c" and 1 < edges.size < 1 << 31


def bin_numbers(x: VkTensor, edges: VkTensor) -> VkTensor:
    """The 1-based bin of each value, or 0 if it is in none. The last bin includes both edges."""
    if has_float_bins(x, edges):
        return ops._bin_numbers(edges, x)
    numbers = searchsorted(edges[:-1], x, "right")
    return numbers * (x <= edges[-1]) if edges.size else numbers


def min_and_max(x: VkTensor) -> list[Any]:
    """The minimum and the maximum as NumPy scalars, with a single host read."""
    return list(np.asarray(stack([reductions.min(x), reductions.max(x)])))


def outer_edges(op: str, x: VkTensor, bin_range: Range) -> list[Any]:
    """The first and last edge: the user's `range=` (`bin_range`), or else the data's extremes."""
    if bin_range is None:
        ends = min_and_max(x) if x.size else [0, 1]
    elif not hasattr(bin_range, "__len__") or len(bin_range) != 2:
        raise ValueError(f"{op}: range must be a pair of numbers, not {bin_range!r}")
    else:
        ends = [np.asarray(end)[()] if isinstance(end, VkTensor) else end for end in bin_range]
    first, last = ends
    if not (math.isfinite(first) and math.isfinite(last)):
        raise ValueError(f"{op}: the range from {first} to {last} is not finite")
    if first > last:
        raise ValueError(f"{op}: the range from {first} to {last} runs backward")
    return [first - 0.5, last + 0.5] if first == last else ends


def bin_count(op: str, bins: Any) -> int:
    if isinstance(bins, float):
        raise ArgumentError(f"{op}: a count of bins must be an integer, not {bins}")
    count = shapes.as_int(op, "a count of bins", bins)
    if count < 1:
        raise ValueError(f"{op}: needs at least one bin, not {count}")
    return count


def explicit_edges(op: str, bins: Any, x: VkTensor) -> VkTensor:
    """A validated copy of the edges that the user gave."""
    edges = as_tensor(op, bins, x.device)
    require_vector(op, "bins", edges)
    edges = ops.copy(edges, storage="buffer")
    if reductions.any(edges[:-1] > edges[1:]):
        raise ValueError(f"{op}: the edges of the bins must not decrease, but are {edges}")
    return edges


def is_count(bins: Any) -> bool:
    """Whether `bins` is a scalar, and so a number of bins rather than their edges."""
    return not isinstance(bins, Sequence) and getattr(bins, "ndim", 0) == 0


def compute_edges(op: str, x: VkTensor, bins: Any, bin_range: Range, weighted: bool) -> VkTensor:
    """The bin edges for the vector `x`, from the arguments `bins=` and `range=` (`bin_range`)."""
    if isinstance(bins, str):
        require_choice(op, "the estimator", bins, list(_WIDTH_ESTIMATORS))
        if weighted:
            raise TypeError(f"{op}: the estimator {bins!r} cannot take weights")
        first, last = outer_edges(op, x, bin_range)
        inside = x if bin_range is None else x[(x >= first) & (x <= last)]
        count = _estimate_bin_count(bins, inside, first, last)
    elif is_count(bins):
        count = bin_count(op, bins)
        first, last = outer_edges(op, x, bin_range)
    else:
        return explicit_edges(op, bins, x)
    dtype = np.result_type(first, last, x.dtype)
    dtype = narrow_dtype(x.device, dtype if dtype.kind == "f" else dtypes.FLOAT64)
    edges = linspace(first, last, count + 1, dtype=dtype, device=x.device, storage="buffer")
    # Edges can coincide only if a bin is a few ULPs wide, so only then are they checked.
    resolution = 4 * float(np.finfo(dtype).eps) * max(abs(float(first)), abs(float(last)))
    bin_width = (float(last) - float(first)) / count
    if bin_width <= resolution and reductions.any(edges[:-1] >= edges[1:]):
        raise ValueError(f"{op}: {dtype} cannot tell {count} bins apart from {first} to {last}")
    return edges


def _estimate_bin_count(name: str, x: VkTensor, first: Any, last: Any) -> int:
    if not x.size:
        return 1
    minimum, maximum = min_and_max(x)
    width = _WIDTH_ESTIMATORS[name](x, _distance(minimum, maximum), (first, last))
    if not width:
        return 1
    width = width if x.dtype.kind == "f" else max(width, 1)
    return math.ceil(float(_distance(first, last) / width))


def _distance(first: Any, last: Any) -> Any:
    """`last - first`, without overflow for integers, and rounded in their dtype for floats."""
    both_integers = all(isinstance(end, int | np.integer) for end in (first, last))
    return np.float64(int(last) - int(first)) if both_integers else last - first


def _freedman_diaconis(x: VkTensor, *_: Any) -> Any:
    lower, upper = np.asarray(percentile(x, [25, 75]))
    return 2 * (upper - lower) * x.size ** (-1 / 3)


def _sturges(x: VkTensor, extent: Any, *_: Any) -> Any:
    return extent / np.float64(math.log2(x.size) + 1)


def _square_root(x: VkTensor, extent: Any, *_: Any) -> Any:
    return extent / np.float64(math.sqrt(x.size))


def _rice(x: VkTensor, extent: Any, *_: Any) -> Any:
    return extent / (2 * x.size ** (1 / 3))


def _automatic(*args: Any) -> Any:
    """The narrower of the Freedman-Diaconis and Sturges widths.

    The former has a lower bound, or data with a tiny interquartile range would get millions of
    bins.
    """
    return min(max(_freedman_diaconis(*args), _square_root(*args) / 2), _sturges(*args))


def _scott(x: VkTensor, *_: Any) -> float:
    return math.cbrt(24 * math.sqrt(math.pi) / x.size) * float(reductions.std(x))


def _doane(x: VkTensor, extent: Any, *_: Any) -> Any:
    n = x.size
    if n <= 2 or not extent:
        return 0
    z_scores = (as_inexact(x) - reductions.mean(x)) / reductions.std(x)
    skewness = float(reductions.mean(z_scores * z_scores * z_scores))
    skewness_std_error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return extent / np.float64(1 + math.log2(n) + math.log2(1 + abs(skewness) / skewness_std_error))


def _stone(x: VkTensor, extent: Any, bin_range: Range) -> Any:
    """The width that minimizes the leave-one-out estimate of the integrated squared error."""
    n = x.size
    if n <= 1 or not extent:
        return 0
    risks = []
    for count in range(1, max(100, math.isqrt(n)) + 1):
        numbers = bin_numbers(x, compute_edges("histogram", x, count, bin_range, weighted=False))
        fractions = cast_to(ops._count_at(numbers, size=count + 1)[1:], dtypes.FLOAT64) / n
        risks.append((2 - (n + 1) * ops.vecdot(fractions, fractions)) * count)
    return extent / (int(ops.argmin(stack(risks))) + 1)


# Each takes the values, their extent (max - min) and the outer edges. It returns the width of a
# bin, or 0 for a single bin.
_WIDTH_ESTIMATORS: dict[str, Callable[..., Any]] = {
    "auto": _automatic,
    "fd": _freedman_diaconis,
    "doane": _doane,
    "scott": _scott,
    "stone": _stone,
    "rice": _rice,
    "sturges": _sturges,
    "sqrt": _square_root,
}
