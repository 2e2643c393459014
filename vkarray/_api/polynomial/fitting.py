"""The weighted least-squares fit behind `polyfit` and the `fit` of every series."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.exceptions import RankWarning

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.linalg.norms import vector_norm
from vkarray._api.linalg.rank import lstsq
from vkarray._api.operands import as_inexact, cast_to, common_dtype, with_shape
from vkarray._core import dtypes
from vkarray._core.callers import user_stacklevel
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor


class Fit(NamedTuple):
    coefficients: VkTensor
    # The weighted design matrix with its columns normalised, and their original norms.
    design: VkTensor
    column_norms: VkTensor
    residuals: VkTensor
    rank: VkTensor
    singular_values: VkTensor
    rcond: float


def least_squares(
    op: str,
    design_of: Callable[[VkTensor], VkTensor],
    x: TensorLike,
    y: TensorLike,
    rcond: float | None,
    w: TensorLike | None,
    *,
    warn: bool,
    warning: str = "The fit may be poorly conditioned",
) -> Fit:
    """Fit `y`, or each of its columns, by the columns of `design_of(x)`. It works in float64."""
    x, y = map(as_inexact, as_tensors(op, x, y))
    weights = None if w is None else as_tensor(op, w, x.device)
    if x.ndim != 1 or not x.size:
        raise TypeError(f"{op}: x must be a non-empty vector, but its shape is {x.shape}")
    if y.ndim not in (1, 2) or len(y) != len(x):
        raise TypeError(f"{op}: y of shape {y.shape} is not one value or row for each of {len(x)}")
    if weights is not None and weights.shape != x.shape:
        raise TypeError(f"{op}: w has shape {weights.shape}, but x has {x.shape}")
    rcond = len(x) * float(np.finfo(x.dtype).eps) if rcond is None else rcond
    design = design_of(cast_to(x, common_dtype(x, dtypes.FLOAT64)))
    if weights is not None:
        design, y = design * with_shape(weights, (-1, 1)), y * _as_row_factors(weights, y)
    # Normalising the columns makes the problem much better conditioned.
    column_norms = vector_norm(design, axis=0)
    column_norms = ops.where(column_norms == 0, 1, column_norms)
    design = design / column_norms
    solution, residuals, rank, singular_values = lstsq(
        design, cast_to(y, common_dtype(y, design)), rcond
    )
    if warn and int(rank) < design.shape[1]:
        # The message starts with NumPy's words, since programs filter the warning by them.
        warnings.warn(warning, RankWarning, stacklevel=user_stacklevel())
    return Fit(
        solution / _as_row_factors(column_norms, y),
        design,
        column_norms,
        residuals,
        rank,
        singular_values,
        rcond,
    )


def _as_row_factors(vector: VkTensor, like: VkTensor) -> VkTensor:
    """`vector` shaped to multiply the rows of `like`, which is a vector or a matrix."""
    return with_shape(vector, (vector.size, 1) if like.ndim == 2 else (vector.size,))
