"""Products of vectors and operators in one dtype, for the iterative methods."""

from __future__ import annotations

import math

import numpy as np

from vkarray._api.operands import as_viewable_buffer
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._runtime.device import Device, narrow_dtype
from vkarray._scipy.sparse_linalg.operators import LinearOperator
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor


def working_dtype(device: Device, *given: DType | None) -> DType:
    """The dtype to iterate in. As in SciPy, all but the 32-bit floats count as 64-bit."""
    inexact = [
        dtype if dtype.kind in "fc" and dtype != dtypes.FLOAT16 else dtypes.FLOAT64
        for dtype in given
        if dtype is not None
    ]
    return narrow_dtype(device, dtypes.promote_kinds(inexact or [dtypes.FLOAT64]))


def safe_unit(norm: float, dtype: DType) -> float:
    """1, or a power of two near `norm` if squares of that size could overflow or underflow."""
    info = np.finfo(dtype)
    exponent = info.maxexp if math.isinf(norm) else math.frexp(norm)[1]
    if abs(exponent) <= info.maxexp // 4:
        return 1.0
    return math.ldexp(1, min(max(exponent, info.minexp), -info.minexp))


def cast_vector(op: str, name: str, x: VkTensor, dtype: DType) -> VkTensor:
    if x.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"{op}: {name} has dtype {x.dtype}, but the problem is real ({dtype})")
    return as_viewable_buffer(x.astype(dtype, copy=False))


def multiply(op: str, operator: LinearOperator | None, x: VkTensor) -> VkTensor:
    """`operator @ x`, in the dtype of `x`. `None` is the identity."""
    if operator is None:
        return x
    y = operator.matvec(x)
    if y.dtype != x.dtype:
        return cast_vector(op, "an operator's product", y, x.dtype)
    return y if operator._is_pure else y.copy()  # the user's function may reuse its result


def inner(x: VkTensor, y: VkTensor) -> VkTensor:
    """The inner product, which conjugates `x`."""
    return ops.vecdot.pair(x, y)


def real_inner(x: VkTensor, y: VkTensor) -> VkTensor:
    """`inner`, where it is known to be real."""
    return inner(x, y).real if x.dtype.kind == "c" else inner(x, y)
