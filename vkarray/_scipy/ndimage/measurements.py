"""Statistics of the elements that share a label.

`labels` broadcasts against `input`. A sequence as `index` asks for one result for each of its
labels. Otherwise there is one group: the elements labelled `index`, or by default those with a
positive label, or all of them if there are no labels.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor, first_device
from vkarray._api.array_creation.basic import zeros
from vkarray._api.array_creation.ranges import arange
from vkarray._api.array_manipulation.joining import stack
from vkarray._api.mathematics.transcendental import sqrt
from vkarray._api.operands import (
    append_unit_axes,
    as_inexact,
    as_viewable_buffer,
    cast_to,
    flatten,
    with_shape,
)
from vkarray._api.selection.searching import where
from vkarray._api.sorting import lexsort, searchsorted, sort
from vkarray._api.statistics import bin_edges, quantiles
from vkarray._api.statistics.histograms import count_or_sum
from vkarray._core import dtypes, shapes
from vkarray._runtime.device import narrow_dtype
from vkarray._tensor import host, views
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "center_of_mass",
    "extrema",
    "histogram",
    "maximum",
    "maximum_position",
    "mean",
    "median",
    "minimum",
    "minimum_position",
    "standard_deviation",
    "sum",
    "sum_labels",
    "variance",
]


class _OneGroup:
    """The elements of `x` where `mask` is true. Results are 0-d."""

    def __init__(self, op: str, x: VkTensor, mask: VkTensor | None) -> None:
        self.op, self.x, self.mask = op, x, mask

    def _select(self, values: VkTensor) -> VkTensor:
        return flatten(values) if self.mask is None else values[self.mask]

    def count(self) -> Any:
        return self.x.size if self.mask is None else self.mask.sum()

    def sum(self, values: VkTensor) -> VkTensor:
        return self._select(values).sum()

    def spread(self, results: VkTensor) -> VkTensor:
        """For each element, its group's result."""
        return results

    def _members(self) -> VkTensor:
        members = self._select(self.x)
        if not members.size:
            raise ValueError(f"{self.op}: no element of input (shape {self.x.shape}) is selected")
        return members

    def extreme(self, is_max: bool) -> VkTensor:
        return self._members().max() if is_max else self._members().min()

    def position(self, is_max: bool) -> VkTensor:
        """The flat index of `extreme`."""
        at = self._members().argmax() if is_max else self._members().argmin()
        return at if self.mask is None else flatten(self.mask).nonzero()[0][at]

    def median(self) -> VkTensor:
        return quantiles.median(self._select(self.x))

    def histogram(self, bin_numbers: VkTensor, bins: int) -> VkTensor:
        numbers = bin_numbers if self.mask is None else bin_numbers * self.mask
        return count_or_sum(flatten(numbers), bins + 1, None)[1:]


class _ManyGroups:
    """The same methods for each label of `index`. Results have its shape.

    An element's slot is its label's first place in the sorted `index`, or one past the end if it is
    not there. So labels may be any numbers, and none has to be read on the host.
    """

    def __init__(self, x: VkTensor, labels: VkTensor, index: VkTensor) -> None:
        self.x, self.size = x, index.size + 1
        wanted = as_viewable_buffer(sort(flatten(index)))
        self.index_slots = cast_to(searchsorted(wanted, index), dtypes.INT32)
        labels = flatten(labels)
        slots = cast_to(searchsorted(wanted, labels), dtypes.INT32)
        if index.size:
            slots = where(wanted.take(slots, mode="clip") == labels, slots, index.size)
        self.slots = slots

    @functools.cached_property
    def _counts(self) -> VkTensor:
        return count_or_sum(self.slots, self.size, None)

    def count(self) -> Any:
        return self._counts[self.index_slots]

    def sum(self, values: VkTensor) -> VkTensor:
        wide = cast_to(flatten(values), np.result_type(values.dtype, dtypes.FLOAT64))
        return count_or_sum(self.slots, self.size, wide)[self.index_slots]

    def spread(self, results: VkTensor) -> VkTensor:
        by_slot = zeros(self.size, results.dtype, device=results.device, storage="buffer")
        by_slot[self.index_slots] = results
        return with_shape(by_slot[self.slots], self.x.shape)

    @functools.cached_property
    def _order(self) -> VkTensor:
        return lexsort([flatten(self.x), self.slots])

    def _ranked(self, rank: Any) -> VkTensor:
        """The flat index of each group's element of this rank, or 0 if the group is empty."""
        starts = (self._counts.cumsum() - self._counts)[self.index_slots]
        return where(self.count() > 0, self._order.take(starts + rank, mode="clip"), 0)

    def extreme(self, is_max: bool) -> VkTensor:
        values = flatten(self.x)[self.position(is_max)]
        return where(self.count() > 0, values, values.dtype.type(0))

    def position(self, is_max: bool) -> VkTensor:
        return self._ranked(self.count() - 1 if is_max else 0)

    def median(self) -> VkTensor:
        count, x = self.count(), flatten(self.x)
        low, high = (as_inexact(x[self._ranked(rank)]) for rank in ((count - 1) // 2, count // 2))
        return where(count > 0, (low + high) / 2, np.nan)

    def histogram(self, bin_numbers: VkTensor, bins: int) -> VkTensor:
        cells = cast_to(self.slots, dtypes.INT64) * (bins + 1) + flatten(bin_numbers)
        counts = count_or_sum(cells, self.size * (bins + 1), None)
        return with_shape(counts, (self.size, bins + 1))[self.index_slots, 1:]


def _groups(op: str, input: Any, labels: Any, index: Any) -> _OneGroup | _ManyGroups:
    x = as_tensor(op, input, first_device(labels, index))
    if labels is None:
        return _OneGroup(op, x, None)
    labels = as_tensor(op, labels, x.device)
    shape = shapes.broadcast(op, x.shape, labels.shape)
    x, labels = (
        y if y.shape == shape else views.broadcast_to(op, as_viewable_buffer(y), shape)
        for y in (x, labels)
    )
    if index is None:
        return _OneGroup(op, x, labels > 0)
    if isinstance(index, int | float):  # weak, so that 0.1 finds the float32 label 0.1
        return _OneGroup(op, x, labels == index)
    index = as_tensor(op, index, x.device)
    return _ManyGroups(x, labels, index) if index.ndim else _OneGroup(op, x, labels == index)


def _ranked_groups(op: str, input: Any, labels: Any, index: Any) -> _OneGroup | _ManyGroups:
    groups = _groups(op, input, labels, index)
    if isinstance(groups, _ManyGroups) and not groups.x.size:
        raise ValueError(f"{op}: input (shape {groups.x.shape}) is empty")
    return groups


def _average(groups: _OneGroup | _ManyGroups, values: VkTensor) -> VkTensor:
    sums = groups.sum(values)
    averages: VkTensor = cast_to(sums, np.result_type(sums.dtype, dtypes.FLOAT64)) / groups.count()
    return averages


def _variance(groups: _OneGroup | _ManyGroups) -> VkTensor:
    deviations = groups.x - groups.spread(_average(groups, groups.x))
    return _average(groups, deviations * deviations.conj())


def _as_tuples(coordinates: Any) -> Any:
    """A host array with coordinates along its first axis, as one tuple or a list of them."""
    if coordinates.ndim == 1:
        return tuple(coordinates.tolist())
    return list(zip(*coordinates.reshape(len(coordinates), -1).tolist(), strict=True))


def _position(groups: _OneGroup | _ManyGroups, is_max: bool) -> Any:
    flat = host.download(groups.position(is_max))
    return _as_tuples(np.array(np.unravel_index(flat, groups.x.shape)))


def sum_labels(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The sum of the elements of each label in `index`, as float64. An absent label gives 0.

    If `index` is one label, the sum has the dtype of `input.sum()`. Without `index` it covers all
    positive labels, and without `labels` all elements. The other statistics select in the same way.

    >>> print(vk.scipy.ndimage.sum_labels([1, 2, 3, 4], labels=[1, 1, 0, 2], index=[1, 2]))
    [3. 4.]
    """
    groups = _groups("sum_labels", input, labels, index)
    return groups.sum(groups.x)


def sum(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """Another name for `sum_labels`."""
    groups = _groups("sum", input, labels, index)
    return groups.sum(groups.x)


def mean(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The mean of each label, as float64. An absent label gives NaN. See `sum_labels`."""
    groups = _groups("mean", input, labels, index)
    return _average(groups, groups.x)


def variance(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The mean squared deviation of each label, as float64. An absent label gives NaN."""
    return _variance(_groups("variance", input, labels, index))


def standard_deviation(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The square root of `variance`."""
    return sqrt(_variance(_groups("standard_deviation", input, labels, index)))


def minimum(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The smallest element of each label. See `sum_labels`.

    If `index` is a sequence, NaN counts as the largest value, and an absent label gives 0.
    Otherwise NaN propagates, and an empty selection raises.
    """
    return _ranked_groups("minimum", input, labels, index).extreme(is_max=False)


def maximum(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The largest element of each label. See `minimum`."""
    return _ranked_groups("maximum", input, labels, index).extreme(is_max=True)


def median(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> VkTensor:
    """The median of each label. Integers give float64, and an absent label gives NaN."""
    return _ranked_groups("median", input, labels, index).median()


def minimum_position(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> Any:
    """The coordinates of the first `minimum`, as a tuple of ints or a list of such tuples.

    An absent label gives zeros. This waits for the device.
    """
    return _position(_ranked_groups("minimum_position", input, labels, index), is_max=False)


def maximum_position(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> Any:
    """Like `minimum_position`. Of equal maxima, a sequence as `index` selects the last."""
    return _position(_ranked_groups("maximum_position", input, labels, index), is_max=True)


def extrema(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> tuple[VkTensor, VkTensor, Any, Any]:
    """`minimum`, `maximum`, `minimum_position` and `maximum_position`, from one sort."""
    groups = _ranked_groups("extrema", input, labels, index)
    low, high = groups.extreme(is_max=False), groups.extreme(is_max=True)
    return low, high, _position(groups, is_max=False), _position(groups, is_max=True)


def center_of_mass(
    input: TensorLike, labels: TensorLike | None = None, index: TensorLike | None = None
) -> Any:
    """Each label's mean coordinates, weighted by `input`: a tuple of floats, or a list of them.

    A total weight of zero gives NaN or infinity. This waits for the device.

    >>> vk.scipy.ndimage.center_of_mass([[0, 1], [0, 3]])
    (0.75, 1.0)
    """
    groups = _groups("center_of_mass", input, labels, index)
    x = groups.x
    if not x.ndim:
        raise IndexError("center_of_mass: input has no axes")
    real = narrow_dtype(x.device, dtypes.FLOAT64)
    moments = [
        groups.sum(
            x * append_unit_axes(arange(size, dtype=real, device=x.device), x.ndim - 1 - axis)
        )
        for axis, size in enumerate(x.shape)
    ]
    mass = groups.sum(cast_to(x, moments[0].dtype))
    return _as_tuples(host.download(stack(moments) / mass))


def histogram(
    input: TensorLike,
    min: float,
    max: float,
    bins: int,
    labels: TensorLike | None = None,
    index: TensorLike | None = None,
) -> VkTensor:
    """Each label's counts in `bins` equal bins from `min` to `max`, along a new last axis.

    SciPy returns an array of arrays, with `None` for an absent label. Here that has zero counts.
    """
    op = "histogram"
    if labels is None and index is not None:
        raise ValueError(f"{op}: index {index} needs labels")
    groups = _groups(op, input, labels, index)
    x, count = groups.x, shapes.as_int(op, "bins", bins)
    if count < 0 or not min <= max:
        raise ValueError(f"{op}: cannot divide the range from {min} to {max} into {bins} bins")
    edges = np.linspace(
        float(min), float(max), count + 1, dtype=narrow_dtype(x.device, dtypes.FLOAT64)
    )
    numbers = bin_edges.bin_numbers(flatten(x), as_tensor(op, edges, x.device))
    return groups.histogram(with_shape(numbers, x.shape), count)
