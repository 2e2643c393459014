"""The arguments that all of SciPy's transforms share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_inexact, require_choice, to_accumulator
from vkarray._core import shapes
from vkarray._tensor.tensor import VkTensor

Function: TypeAlias = Callable[..., VkTensor]
# For each axis to transform, in the order given: its length, or None for the default.
Lengths: TypeAlias = dict[int, int | None]


def publish(function: Function, name: str, doc: str) -> Function:
    """Give a generated function its public name, by which `help` and `pickle` find it."""
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "vkarray.scipy.fft", doc
    return function


def as_signal(op: str, x: TensorLike) -> VkTensor:
    """`x` as a tensor, in float32 if it is float16, and in float64 if it is bool or integer."""
    return to_accumulator(as_inexact(as_tensor(op, x)))


def check_options(op: str, norm: Any, workers: Any, plan: object = None) -> str:
    """Check the options, and return the name of the norm."""
    if plan is not None:
        raise NotImplementedError(f"{op}: plans are cached for you, so plan must be None")
    if workers is not None and shapes.as_int(op, "workers", workers) == 0:
        raise ValueError(f"{op}: workers must not be 0")
    require_choice(op, "norm", norm, ("backward", "ortho", "forward", None))
    return norm or "backward"


def one_axis(op: str, x: VkTensor, n: Any, axis: Any) -> Lengths:
    return {shapes.as_axis(op, axis, x.ndim): None if n is None else shapes.as_int(op, "n", n)}


def several_axes(op: str, x: VkTensor, s: Any, axes: Any) -> Lengths:
    try:
        sizes = None if s is None else shapes.as_ints(op, "s", s)
        if axes is None:
            axes = range(-(x.ndim if sizes is None else len(sizes)), 0)
        axes = shapes.as_axes(op, axes, x.ndim)
    except TypeError as error:
        raise ValueError(*error.args) from None
    if sizes is None:
        return dict.fromkeys(axes)
    if len(sizes) != len(axes):
        raise ValueError(f"{op}: s {sizes} and axes {axes} have different lengths")
    return {axis: x.shape[axis] if n == -1 else n for axis, n in zip(axes, sizes, strict=True)}
