"""Checks a metric's name and options, and prepares the points for the kernel that computes it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import vkarray as vk
from vkarray._api.arguments import as_tensor
from vkarray._api.operands import as_viewable_buffer, cast_to, common_dtype, make_complex
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._scipy.parameters import as_float
from vkarray._tensor.tensor import VkTensor

# For each metric: its options, and SciPy's other names for it.
_METRICS = {
    "braycurtis": ("w", ""),
    "canberra": ("w", ""),
    "chebyshev": ("w", "chebychev cheby cheb ch"),
    "cityblock": ("w", "cblock cb c"),
    "correlation": ("w", "co"),
    "cosine": ("w", "cos"),
    "dice": ("w", ""),
    "euclidean": ("w", "euclid eu e"),
    "hamming": ("w", "matching hamm ha h"),
    "jaccard": ("w", "jacc ja j"),
    "jensenshannon": ("", "js"),
    "mahalanobis": ("VI", "mahal mah"),
    "minkowski": ("p w", "pnorm mi m"),
    "rogerstanimoto": ("w", ""),
    "russellrao": ("w", ""),
    "seuclidean": ("V", "se s"),
    "sokalsneath": ("w", ""),
    "sqeuclidean": ("w", "sqeuclid sqe"),
    "yule": ("w", ""),
}
# These see only whether a feature is zero.
_BOOLEAN_METRICS = ("jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_NAMES = {alias: name for name, (_, more) in _METRICS.items() for alias in (name, *more.split())}
_NAMED_ORDERS = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}


class Prepared(NamedTuple):
    """The arguments of the operator `_distances`."""

    metric: str
    points: Sequence[VkTensor]
    weights: VkTensor | None = None
    order: float = 2.0


def _metric_name(op: str, metric: object, options: dict[str, Any]) -> str:
    if getattr(metric, "__module__", None) == "scipy.spatial.distance":
        metric = getattr(metric, "__name__", metric)
    if callable(metric):
        raise NotImplementedError(
            f"{op}: a Python function cannot run on the device, so metric must be a name, "
            f"not {metric!r}"
        )
    if not isinstance(metric, str):
        raise TypeError(f"{op}: metric must be a string, not {metric!r}")
    if (name := _NAMES.get(metric.lower())) is None:
        raise ValueError(f"{op}: metric must be one of {', '.join(_METRICS)}, not {metric!r}")
    for option, value in options.items():
        if option not in _METRICS[name][0].split() and (option != "w" or value is not None):
            raise TypeError(f"{op}: the metric {name} takes no argument {option!r}")
    return name


def _parameter(op: str, name: str, value: Any, x: VkTensor, shape: Shape, dtype: DType) -> VkTensor:
    parameter = as_tensor(op, value, x.device, dtype)
    dtypes.require_kind(op, name, parameter.dtype, "biuf")
    if parameter.shape != shape:
        raise ValueError(
            f"{op}: {name} has shape {parameter.shape}, but points of shape {x.shape} need {shape}"
        )
    return cast_to(parameter, dtype)


def _weights(op: str, w: Any, x: VkTensor, dtype: DType) -> VkTensor | None:
    if w is None:
        return None
    weights = _parameter(op, "w", w, x, x.shape[1:], dtype)
    # The kernel checks a tensor, so that this call need not wait for the device.
    if not isinstance(w, VkTensor) and np.any(np.less(w, 0)):
        raise ValueError(f"{op}: weights must not be negative, but w has {np.nanmin(w)}")
    return weights


def _all_points(points: Sequence[VkTensor]) -> VkTensor:
    return cast_to(vk.concatenate(points), dtypes.FLOAT64)


def _centred(x: VkTensor, w: VkTensor | None) -> VkTensor:
    # The second pass removes the rounding error of the first mean, which is large far from zero.
    for _ in range(2):
        x = x - (x.mean(1, keepdims=True) if w is None else (x * w).sum(1, keepdims=True) / w.sum())
    return x


def _unit_length(x: VkTensor, w: VkTensor | None) -> VkTensor:
    # Dividing by the largest element first keeps the squares in range.
    x = x / abs(x).max(1, keepdims=True)
    return x / vk.sqrt((x * x if w is None else x * x * w).sum(1, keepdims=True))


def _unit_sum(x: VkTensor) -> VkTensor:
    total = x.sum(1, keepdims=True)
    return vk.where((total == 0) | (x < 0).any(1, keepdims=True), -1, x / total)


def _inverse_deviations(op: str, points: Sequence[VkTensor], variances: Any) -> VkTensor:
    x = points[0]
    if variances is None:
        variances = _all_points(points).var(0, ddof=1)
    variances = _parameter(op, "V", variances, x, x.shape[1:], dtypes.FLOAT64)
    return cast_to(1 / vk.sqrt(variances), x.dtype)


def _with_products(op: str, points: Sequence[VkTensor], inverse: Any) -> list[VkTensor]:
    """Each point u as u + i VI u, since (u - v) VI (u - v) is (u - v) · (VI u - VI v).

    This needs no factor of VI, which may therefore be singular or not symmetric.
    """
    x = _all_points(points)
    count, features = x.shape
    # The products cancel in their differences, so move the points' bounding box to the origin.
    shift = vk.maximum(vk.nan_to_num(x, nan=math.inf).min(0, initial=math.inf), 0)
    shift = shift + vk.minimum(vk.nan_to_num(x, nan=-math.inf).max(0, initial=-math.inf), 0)
    x = x - vk.where(vk.isfinite(shift), shift, 0)
    if inverse is None:
        if count <= features:
            raise ValueError(
                f"{op}: the covariance of {count} points with {features} features is singular; "
                f"give VI, or at least {features + 1} points"
            )
        inverse = vk.linalg.inv(vk.atleast_2d(vk.cov(x, rowvar=False)))
    elif features == 1 and np.size(inverse) == 1:
        inverse = as_tensor(op, inverse, x.device).reshape(1, 1)
    products = x @ _parameter(op, "VI", inverse, x, (features, features), x.dtype).T
    pairs = as_viewable_buffer(make_complex(x, products))
    return [pairs] if len(points) == 1 else list(vk.split(pairs, [len(points[0])]))


def prepare(
    op: str, metric: object, points: Sequence[VkTensor], options: dict[str, Any]
) -> Prepared:
    """`points` has the one or two matrices whose rows are compared."""
    name = _metric_name(op, metric, options)
    if name == "mahalanobis":
        return Prepared(name, _with_products(op, points, options.get("VI")))
    common = common_dtype(*points)
    dtype = dtypes.accumulator(common) if common.kind == "f" else dtypes.FLOAT64
    w = _weights(op, options.get("w"), points[0], dtype)
    if name in _BOOLEAN_METRICS or (name == "dice" and common.kind == "b"):
        return Prepared(name, [cast_to(x != 0, dtypes.UINT8) for x in points], w)
    if name == "hamming" and common.kind != "f":
        dtype = dtypes.UINT8 if common.kind == "b" else common
    points = [cast_to(x, dtype) for x in points]

    if name == "seuclidean":
        return Prepared(name, points, _inverse_deviations(op, points, options.get("V")))
    if name == "minkowski":
        if not (order := as_float(op, "p", options.get("p", 2))) > 0:
            raise ValueError(f"{op}: p must be greater than 0, not {order}")
        return Prepared(_NAMED_ORDERS.get(order, name), points, w, order)
    if name not in ("cosine", "correlation", "jensenshannon"):
        return Prepared(name, points, w)

    if not points[0].shape[1]:  # a point with no features is as undefined as one that is zero
        points, w = [vk.zeros_like(x, shape=(len(x), 1)) for x in points], None
    if name == "jensenshannon":
        return Prepared(name, [_unit_sum(x) for x in points])
    if name == "correlation":
        points = [_centred(x, w) for x in points]
    # For points of length 1, 1 - u · v is |u - v|² / 2, which does not cancel at small angles.
    return Prepared("cosine", [_unit_length(x, w) for x in points], w)
