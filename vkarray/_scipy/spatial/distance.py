"""Matrices of distances, in their square and condensed forms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.operands import as_viewable_buffer, in_place, require_choice
from vkarray._core import dtypes
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.spatial.metrics import prepare
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cdist", "pdist", "squareform"]


def _distances(
    op: str, points: list[VkTensor], metric: object, out: Any, options: dict[str, Any]
) -> VkTensor:
    for x in points:
        if x.ndim != 2 or x.shape[1:] != points[0].shape[1:]:
            listed = " and ".join(str(each.shape) for each in points)
            raise ValueError(
                f"{op}: points must be the rows of matrices with equal numbers of columns, "
                f"not of shape {listed}"
            )
        if x.dtype.kind == "c":
            raise ValueError(f"{op}: points must be real, not {x.dtype}")
    name, (x, *others), weights, order = prepare(op, metric, points, options)
    operands = x, others[0] if others else None, weights, order
    dtype = narrow_dtype(x.device, dtypes.FLOAT64)
    if out is None:
        return ops._distances(*operands, metric=name, dtype=dtype)

    if not isinstance(out, VkTensor | np.ndarray):
        raise TypeError(f"{op}: out must be an array, not a {type(out).__name__}")
    shape = (len(x), len(others[0])) if others else (math.comb(len(x), 2),)
    if out.shape != shape or out.dtype != dtype or not out.flags.c_contiguous:
        raise ValueError(
            f"{op}: out (shape {out.shape}, dtype {out.dtype}) must be C-contiguous, "
            f"with shape {shape} and dtype {dtype}"
        )
    with in_place(op, out, x.device) as target:
        ops._distances.into(target, *operands, metric=name, dtype=dtype)
    return out  # type: ignore[return-value]


def cdist(
    XA: TensorLike,
    XB: TensorLike,
    metric: str | Callable[..., Any] = "euclidean",
    *,
    out: TensorLike | None = None,
    **kwargs: Any,
) -> VkTensor:
    """The distance from each row of `XA` to each row of `XB`, as a float64 matrix.

    `metric` is "euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski" (with `p`),
    "cosine", "correlation", "hamming", "canberra" or "braycurtis"; for booleans, "jaccard", "dice",
    "rogerstanimoto", "russellrao", "sokalsneath" or "yule". All those take weights `w`. It may also
    be "seuclidean" (with `V`), "mahalanobis" (with `VI`) or "jensenshannon". SciPy's function of
    such a name works too, but no other function. float32 and float16 points are compared in
    float32. Nearby points keep their accuracy far from the origin.

    >>> vk.scipy.spatial.distance.cdist([[0, 0], [3, 0]], [[3, 4]]).tolist()
    [[5.0], [4.0]]
    """
    return _distances("cdist", as_tensors("cdist", XA, XB), metric, out, kwargs)


def pdist(
    X: TensorLike,
    metric: str | Callable[..., Any] = "euclidean",
    *,
    out: TensorLike | None = None,
    **kwargs: Any,
) -> VkTensor:
    """The distances between the rows of `X`: the part of `cdist(X, X)` above the diagonal.

    The result is a vector, in the order of the rows, and is empty for fewer than two points.

    >>> vk.scipy.spatial.distance.pdist([[0], [1], [5]], "cityblock").tolist()
    [1.0, 5.0, 4.0]
    """
    return _distances("pdist", [as_tensor("pdist", X)], metric, out, kwargs)


def squareform(X: TensorLike, force: str = "no", checks: bool = True) -> VkTensor:
    """The symmetric matrix for a vector like that of `pdist`, or the vector for such a matrix.

    `force` may be "tomatrix" or "tovector", to refuse the other direction. With `checks`, a matrix
    must be symmetric, with no NaN and a zero diagonal, and the call waits for the device. Without,
    only the part above the diagonal is read. The dtype is kept.

    >>> vk.scipy.spatial.distance.squareform([1, 5, 4]).tolist()
    [[0, 1, 5], [1, 0, 4], [5, 4, 0]]
    """
    op, ranks = "squareform", {"no": (1, 2), "tomatrix": (1,), "tovector": (2,)}
    x, force = as_tensor(op, X), force.lower() if isinstance(force, str) else force
    require_choice(op, "force", force, list(ranks))
    if x.ndim not in ranks[force]:
        allowed = " or ".join(map(str, ranks[force]))
        raise ValueError(f"{op}: X has shape {x.shape}, but force={force!r} needs rank {allowed}")
    if x.ndim == 1:
        side = math.isqrt(2 * x.size) + 1
        if math.comb(side, 2) != x.size:
            raise ValueError(f"{op}: X has {x.size} elements, which is n (n - 1) / 2 for no n")
        return ops._squareform(x, side=side)
    if x.shape[0] != x.shape[1]:
        raise ValueError(f"{op}: a matrix must be square, but X has shape {x.shape}")
    x = as_viewable_buffer(x)
    if checks and (x != x.T).any() | x.diagonal().any():
        raise ValueError(f"{op}: X (shape {x.shape}) must be symmetric, with a zero diagonal")
    return ops._squareform(x, side=len(x))
