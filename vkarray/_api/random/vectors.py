"""The multivariate distributions. Each sample is a vector along the last axis."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from vkarray._api.arguments import as_tensor
from vkarray._api.array_manipulation.joining import stack
from vkarray._api.array_manipulation.padding import pad
from vkarray._api.linalg.solvers import cholesky
from vkarray._api.linalg.spectral import eigh
from vkarray._api.mathematics.comparison import allclose
from vkarray._api.operands import as_viewable_buffer, cast_to, require_choice, require_vector
from vkarray._api.random.sampler import ANY, COUNT, NON_NEGATIVE, PROBABILITY, Sampler
from vkarray._api.random.samples import Size, device_of
from vkarray._api.random.stream import RandomStream
from vkarray._core import dtypes, shapes
from vkarray._core.callers import user_stacklevel
from vkarray._core.shapes import Shape
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor


def _batch_shape(op: str, size: Size) -> Shape:
    return () if size is None else shapes.as_shape(op, size)


def _as_vectors(op: str, name: str, value: Any, *others: Any) -> VkTensor:
    """`value` as a tensor with an axis, on the device of the first tensor among the arguments."""
    x = as_tensor(op, value, device_of(value, *others))
    if not x.ndim:
        raise ValueError(f"{op}: {name} must have an axis, but is {value}")
    return as_viewable_buffer(x)


def dirichlet(stream: RandomStream, alpha: Any, size: Size) -> VkTensor:
    op = "dirichlet"
    x = _as_vectors(op, "alpha", alpha)
    require_vector(op, "alpha", x)
    sampler = Sampler(op, stream, (*_batch_shape(op, size), x.size), alpha=(x, NON_NEGATIVE))
    logarithms = sampler.log_gamma(sampler.tensors[0])
    weights = ops.exp(logarithms - logarithms.max(-1, keepdims=True, initial=-math.inf))
    return ops.where(sampler.tensors[0] == 0, 0, weights / weights.sum(-1, keepdims=True))


def _split_counts(
    sampler: Sampler, total: VkTensor, weights: VkTensor, split: Callable[..., VkTensor]
) -> VkTensor:
    """Distribute `total` over the categories in the last axis of `weights`, down a binary tree.

    `split(count, left, right)` samples how much of `count` goes to the left of two subtrees, given
    their total weights.
    """
    batch_shape, categories = sampler.shape, weights.shape[-1]
    level = pad(weights, {-1: (0, shapes.ceil_pow2(max(categories, 2)) - categories)})
    # Sum the weights in pairs up to the root, then split the counts on the way back down.
    tree_levels = []
    while level.shape[-1] > 1:
        tree_levels.append((level[..., ::2], level[..., 1::2]))
        level = ops.add(*tree_levels[-1])
    counts = total[..., None]
    for left, right in reversed(tree_levels):
        sampler.shape = (*batch_shape, left.shape[-1])
        left_counts = split(counts, left, right)
        counts = stack([left_counts, counts - left_counts], -1).reshape(
            *batch_shape, 2 * left.shape[-1]
        )
    return sampler.to_counts(counts[..., :categories])


def multinomial(stream: RandomStream, n: Any, pvals: Any, size: Size) -> VkTensor:
    op = "multinomial"
    probabilities = _as_vectors(op, "pvals", pvals, n)
    if not probabilities.shape[-1]:
        raise ValueError(f"{op}: pvals of shape {probabilities.shape} has no outcome")
    sampler = Sampler(op, stream, None, pvals=(probabilities, PROBABILITY))
    weights = sampler.tensors[0].copy()
    last_probability = 1 - weights[..., :-1].sum(-1)
    tolerance = max(
        1e-12,
        4 * float(np.finfo(probabilities.dtype if probabilities.dtype.kind == "f" else float).eps),
    )
    sampler.raise_if(last_probability < -tolerance, "sum(pvals[:-1]) > 1")
    weights[..., -1] = ops.maximum(last_probability, 0)
    trials = math.trunc(n) if isinstance(n, float) else n
    sampler = Sampler(op, stream, size, n=(trials, COUNT), pvals=(last_probability, ANY))
    return _split_counts(
        sampler,
        as_viewable_buffer(sampler.tensors[0]),
        weights,
        lambda *parameters: sampler.variates("binomial", *parameters),
    )


def multivariate_hypergeometric(
    stream: RandomStream, colors: Any, nsample: Any, size: Size, method: str
) -> VkTensor:
    op = "multivariate_hypergeometric"
    require_choice(op, "method", method, ["marginals", "count"])
    color_counts, drawn = _as_vectors(op, "colors", colors), shapes.as_int(op, "nsample", nsample)
    require_vector(op, "colors", color_counts)
    sampler = Sampler(op, stream, None, colors=(color_counts, COUNT), nsample=(drawn, COUNT))
    population, total = sampler.tensors
    sampler.raise_if(total > population.sum(), "nsample is more than the sum of colors")
    sampler.shape = _batch_shape(op, size)
    return _split_counts(
        sampler,
        total,
        population,
        lambda n, *weights: sampler.variates("hypergeometric", *weights, n),
    )


def multivariate_normal(
    stream: RandomStream, mean: Any, cov: Any, size: Size, check_valid: str, tol: float, method: str
) -> VkTensor:
    op = "multivariate_normal"
    require_choice(op, "check_valid", check_valid, ["warn", "raise", "ignore"])
    require_choice(op, "method", method, ["svd", "eigh", "cholesky"])
    mean_vector, covariance = _as_vectors(op, "mean", mean, cov), _as_vectors(op, "cov", cov, mean)
    if mean_vector.ndim != 1 or covariance.shape != mean_vector.shape * 2:
        raise ValueError(
            f"{op}: mean of shape {mean_vector.shape} does not fit cov of {covariance.shape}"
        )
    dtypes.require_kind(op, "cov", covariance.dtype, "biuf")
    sampler = Sampler(
        op, stream, (*_batch_shape(op, size), mean_vector.size), mean=(mean_vector, ANY)
    )
    covariance = cast_to(covariance, sampler.dtype)
    if method == "cholesky":
        factor = cholesky(covariance)
    else:
        values, vectors = eigh(covariance)
        factor = vectors * ops.sqrt(abs(values))
        # Allow for rounding error, which is proportional to the largest eigenvalue.
        rounding_error = (
            8 * mean_vector.size * float(np.finfo(sampler.dtype).eps) * abs(values).max(initial=0)
        )
        if check_valid != "ignore" and not allclose(
            factor @ factor.T, covariance, tol, tol + rounding_error
        ):
            problem = f"{op}: the covariance is not symmetric positive-semidefinite"
            if check_valid == "raise":
                raise ValueError(problem)
            warnings.warn(problem, RuntimeWarning, stacklevel=user_stacklevel())
    return sampler.tensors[0] + sampler.normal() @ factor.T
