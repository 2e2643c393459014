"""Histograms and bin counts. Weights are summed in a fixed order, so results are reproducible."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.array_creation.basic import zeros
from vkarray._api.array_creation.ranges import linspace
from vkarray._api.array_manipulation.joining import stack
from vkarray._api.mathematics import calculus
from vkarray._api.operands import as_viewable_buffer, cast_to, flatten, require_vector, with_shape
from vkarray._api.sorting import searchsorted
from vkarray._api.statistics import bin_edges, reductions
from vkarray._api.statistics.bin_edges import Bins, Range
from vkarray._core import dtypes, shapes
from vkarray._kernels.indexing.scatter_reduce import MAX_SUM_BYTES
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["bincount", "digitize", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


def _fits_shared_memory(weights: VkTensor, size: int) -> bool:
    """Whether `_sum_at` applies. It keeps `size` totals there, with at least 4 bytes for each."""
    fits = size * max(weights.itemsize, 4) <= MAX_SUM_BYTES
    return fits and weights.size > 0 and weights.dtype.kind != "b"


def count_or_sum(indices: VkTensor, size: int, weights: VkTensor | None) -> VkTensor:
    """How often each index below `size` occurs, or the sum of its weights in their dtype."""
    if weights is None:
        return ops._count_at(indices, size=size)
    if _fits_shared_memory(weights, size):
        return ops._sum_at(indices, weights, size=size)
    totals = zeros(size, weights.dtype, device=indices.device, storage="buffer")
    ops._combine_at(totals, indices, weights, function="add")
    return totals


def _weights_like(op: str, weights: TensorLike | None, x: VkTensor) -> VkTensor | None:
    if weights is None:
        return None
    weights = as_tensor(op, weights, x.device)
    if weights.shape != x.shape:
        raise ValueError(f"{op}: weights of shape {weights.shape} do not match shape {x.shape}")
    return flatten(weights)


def _real_weights_like(op: str, weights: TensorLike | None, x: VkTensor) -> VkTensor | None:
    weights = _weights_like(op, weights, x)
    if weights is None:
        return None
    dtypes.require_kind(op, "weights", weights.dtype, "biuf")
    return cast_to(weights, dtypes.FLOAT64)


def _flat_data(op: str, x: VkTensor) -> VkTensor:
    dtypes.require_kind(op, "the data", x.dtype, "biuf")
    return flatten(x.astype(dtypes.UINT8) if x.dtype == dtypes.BOOL else x)


def bincount(
    x: TensorLike, /, weights: TensorLike | None = None, minlength: SupportsIndex = 0
) -> VkTensor:
    """How often each integer from 0 to `max(x)` occurs in the vector `x`.

    With `weights`, it is the float64 sum of their weights instead. The result has at least
    `minlength` elements. Its size is read back, so this waits for the device.

    >>> print(vk.bincount([0, 1, 1, 3]))
    [1 2 0 1]
    """
    op = "bincount"
    is_empty_list = isinstance(x, list | tuple) and not x  # it would become float64
    x = zeros(0, int) if is_empty_list else as_tensor(op, x)
    size = shapes.as_int(op, "minlength", minlength)
    require_vector(op, "x", x)
    dtypes.require_kind(op, "x", x.dtype, "biu")
    if size < 0:
        raise ValueError(f"{op}: minlength must not be negative, but is {size}")
    x, weights = _flat_data(op, x), _real_weights_like(op, weights, x)
    if x.size:
        minimum, maximum = map(int, bin_edges.min_and_max(x))
        if minimum < 0:
            raise ValueError(f"{op}: x must not be negative, but holds {minimum}")
        size = max(size, maximum + 1)
    return count_or_sum(x, size, weights)


def digitize(x: TensorLike, bins: TensorLike, right: bool = False) -> VkTensor:
    """For each value, the index `i` of the edges `bins[i - 1]` and `bins[i]` that enclose it.

    An interval includes its lower edge, or its upper one if `right`. `bins` must be monotonic, and
    that check waits for the device.
    """
    x, edges = as_tensors("digitize", x, bins)
    for name, each in (("x", x), ("bins", edges)):
        dtypes.require_kind("digitize", name, each.dtype, "biuf")
    require_vector("digitize", "bins", edges)
    edges = as_viewable_buffer(edges)
    side: Literal["left", "right"] = "left" if right else "right"
    if not reductions.any(edges[:-1] > edges[1:]):
        return searchsorted(edges, x, side)
    if reductions.any(edges[:-1] < edges[1:]):
        raise ValueError(f"digitize: bins must rise or fall throughout, but are {edges}")
    return edges.size - searchsorted(edges[::-1], x, side)


def histogram_bin_edges(
    a: TensorLike, bins: Bins = 10, range: Range = None, weights: TensorLike | None = None
) -> VkTensor:
    """The edges that `histogram` would use."""
    op = "histogram_bin_edges"
    a = as_tensor(op, a)
    weighted = _weights_like(op, weights, a) is not None
    return bin_edges.compute_edges(op, _flat_data(op, a), bins, range, weighted)


def histogram(
    a: TensorLike,
    bins: Bins = 10,
    range: Range = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[VkTensor, VkTensor]:
    """The number of values in each bin, or the sum of their `weights`, and the bin edges.

    `bins` is the edges, a number of equal bins over `range`, or the name of one of NumPy's
    estimators. A bin includes its left edge, and the last one its right edge too. Values in no bin,
    such as NaN, are left out. `density` scales the result to an integral of 1. The call waits for
    the device, unless it has both a number of bins and a `range`.

    >>> counts, edges = vk.histogram([0.5, 1.5, 1.7, 3], bins=3, range=(0, 3))
    >>> print(counts, edges)
    [1 2 1] [0. 1. 2. 3.]
    """
    op = "histogram"
    a = as_tensor(op, a)
    x, weights = _flat_data(op, a), _weights_like(op, weights, a)
    edges = bin_edges.compute_edges(op, x, bins, range, weights is not None)
    if bin_edges.has_float_bins(x, edges) and (
        weights is None or _fits_shared_memory(weights, edges.size - 1)
    ):
        counts = ops._histogram(edges, x, weights)
    else:
        # Bin 0 collects the values that are in no bin, and is dropped.
        numbers = bin_edges.bin_numbers(x, edges)
        counts = count_or_sum(numbers, max(edges.size, 1), weights)[1:].copy()
    if density:
        widths = cast_to(calculus.diff(edges), dtypes.FLOAT64)
        return counts / widths / reductions.sum(counts), edges
    return counts, edges


def _coordinates(op: str, sample: Any) -> list[VkTensor]:
    """A vector for each dimension, from an array of points or from a sequence of such vectors."""
    if getattr(sample, "ndim", None) == 2:
        return list(as_viewable_buffer(as_tensor(op, sample)).T)
    is_list_of_vectors = (
        isinstance(sample, list | tuple) and sample and not bin_edges.is_count(sample[0])
    )
    vectors = as_tensors(op, *(sample if is_list_of_vectors else [sample]))
    for each in vectors:
        require_vector(op, "each coordinate", each)
        if each.shape != vectors[0].shape:
            raise ValueError(f"{op}: coordinates have {vectors[0].size} and {each.size} elements")
    return list(stack(vectors))


def _histogram_nd(
    op: str,
    sample: Any,
    bins: Any,
    bin_ranges: Any,
    density: bool | None,
    weights: TensorLike | None,
) -> tuple[VkTensor, list[VkTensor]]:
    vectors = [_flat_data(op, each) for each in _coordinates(op, sample)]
    if not vectors:
        raise ValueError(f"{op}: the points have no coordinates")
    bins = [bins] * len(vectors) if bin_edges.is_count(bins) else bins
    bin_ranges = [None] * len(vectors) if bin_ranges is None else bin_ranges
    for name, entries in (("bins", bins), ("range", bin_ranges)):
        if len(entries) != len(vectors):
            raise ValueError(
                f"{op}: {name} has {len(entries)} entries for {len(vectors)} dimensions"
            )

    edges = [_axis_edges(op, *each) for each in zip(vectors, bins, bin_ranges, strict=True)]
    shape = tuple(max(each.size - 1, 0) for each in edges)
    flat_bins: Any = 0
    inside: Any = True
    for x, each, size in zip(vectors, edges, shape, strict=True):
        bin_numbers = bin_edges.bin_numbers(x, each)
        flat_bins, inside = flat_bins * size + (bin_numbers - 1), inside & (bin_numbers > 0)
    weights = _real_weights_like(op, weights, vectors[0])
    # Bin 0 collects the points that are in no bin, and is dropped.
    totals = count_or_sum((flat_bins + 1) * inside, math.prod(shape) + 1, weights)[1:]
    counts = with_shape(totals.astype(float), shape)
    if density:
        for axis, each in enumerate(edges):
            counts = counts / with_shape(calculus.diff(each), (-1, *(1,) * (len(shape) - axis - 1)))
        counts = counts / reductions.sum(totals)
    return counts, edges


def _axis_edges(op: str, x: VkTensor, bins: Any, bin_range: Range) -> VkTensor:
    if not bin_edges.is_count(bins):
        return bin_edges.explicit_edges(op, bins, x)
    count, (first, last) = bin_edges.bin_count(op, bins), bin_edges.outer_edges(op, x, bin_range)
    return linspace(first, last, count + 1, device=x.device, storage="buffer")


def histogramdd(
    sample: TensorLike | Sequence[TensorLike],
    bins: Bins | Sequence[Bins] = 10,
    range: Sequence[Range] | None = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[VkTensor, list[VkTensor]]:
    """`histogram` in several dimensions, as float64; and a list of the edges along each.

    `sample` is an array with one point in each row, or a sequence with one vector for each
    dimension. `bins` is one count, or a count or the edges for each dimension.
    """
    return _histogram_nd("histogramdd", sample, bins, range, density, weights)


def histogram2d(
    x: TensorLike,
    y: TensorLike,
    bins: Bins | Sequence[Bins] = 10,
    range: Sequence[Range] | None = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[VkTensor, VkTensor, VkTensor]:
    """`histogramdd` of the points (x, y), and both edges. `bins` may be the edges of both axes."""
    bins_per_axis: Any = bins
    if not bin_edges.is_count(bins_per_axis) and len(bins_per_axis) > 2:
        bins_per_axis = [bins_per_axis, bins_per_axis]
    points = as_tensors("histogram2d", x, y)
    counts, edges = _histogram_nd("histogram2d", points, bins_per_axis, range, density, weights)
    return counts, edges[0], edges[1]
