"""What the iterative methods share: products in one dtype, and reading their scalars in blocks.

A method's vector work is a generator of steps that never waits for the device. `read_ahead` runs
it some steps ahead of the code that decides when to stop. No step overwrites an earlier one's
iterate, so the result is the same as if each step were tested at once.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import vkarray as vk
from vkarray._api.operands import as_viewable_buffer
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._runtime.device import Device, narrow_dtype
from vkarray._scipy.sparse_linalg.operators import LinearOperator
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

T = TypeVar("T")
# Each step has what the consumer keeps on the device, and the tensors that it needs as numbers.
Steps: TypeAlias = Iterator[tuple[T, Sequence[VkTensor]]]

# A read idles the device for about as long as a step on a million unknowns takes.
_MAX_STEPS_AHEAD = 32
# Each step ahead keeps a vector alive. Steps on larger vectors take so long that a read is cheap.
_MAX_BYTES_AHEAD = 128 << 20


def working_dtype(device: Device, *given: DType | None) -> DType:
    """The dtype to iterate in. As in SciPy, all but the 32-bit floats count as 64-bit."""
    inexact = [
        dtype if dtype.kind in "fc" and dtype != dtypes.FLOAT16 else dtypes.FLOAT64
        for dtype in given
        if dtype is not None
    ]
    return narrow_dtype(device, dtypes.promote_kinds(inexact or [dtypes.FLOAT64]))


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


def steps_ahead(like: VkTensor, *operators: LinearOperator | None, watched: bool = False) -> int:
    """How far a method may run ahead. The user's code sees only the calls that SciPy would make."""
    if watched or not all(x is None or x._is_pure for x in operators):
        return 1
    return max(1, min(_MAX_STEPS_AHEAD, _MAX_BYTES_AHEAD // max(like.nbytes, 1)))


def read_ahead(
    steps: Steps[T], like: VkTensor, limit: int, width: int = 1, first: int = 4
) -> Iterator[tuple[T, list[Any]]]:
    """Each of `steps`, with the elements of its tensors as a list of at most `width` numbers.

    It reads them for up to `limit` steps at once. The blocks start with `first` steps, and grow so
    that the steps that run in vain are a small share. The numbers have the dtype of `like`.
    """
    log = vk.zeros((limit, width), like.dtype, device=like.device, storage="buffer")
    done = 0
    while True:
        block: list[tuple[T, int]] = []
        for kept, tensors in itertools.islice(steps, min(limit, max(first, done // 2))):
            row, used = len(block), 0
            for x in tensors:
                log[row, slice(used, used + x.size) if x.ndim else used] = x
                used += x.size
            block.append((kept, used))
            vk.flush()  # every step is then the same graph, which is compiled once
        if not block:
            return
        for (kept, used), numbers in zip(block, log.tolist(), strict=False):
            yield kept, numbers[:used]
        done += len(block)
