"""Tells the operands of a `LinearOperator` apart: numbers, and dense and sparse matrices."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from vkarray._api.arguments import as_tensor
from vkarray._api.operands import as_viewable_buffer
from vkarray._runtime.device import Device
from vkarray._tensor.tensor import VkTensor
from vkarray.scipy.sparse import csr_array, issparse


def is_number(x: Any) -> bool:
    return isinstance(x, numbers.Number | np.bool_) or (isinstance(x, VkTensor) and not x.ndim)


def not_a_number(x: Any) -> Any:
    if is_number(x):
        raise ValueError(f"matmul: the operand {x!r} is a number; use '*' instead")
    return x


def is_any_sparse(x: Any) -> bool:
    """Whether `x` is a sparse matrix of vkarray's or of SciPy's."""
    return hasattr(x, "tocsr")


def as_matrix(op: str, x: Any, device: Device | None = None) -> Any:
    """`x` on the device, as a sparse matrix if it is one, and else as a tensor."""
    if is_any_sparse(x):
        return x if issparse(x) else csr_array(x)
    return as_viewable_buffer(as_tensor(op, x, device))
