"""The operators `matmul`, `linear`, `vecdot` and `tensordot`. Each runs as one contraction.

A contraction sums products along one axis, K. A lazy kernel's call is deferred, so that elementwise
work can be fused with it. An operand is stored in a texture or in a Buffer (linear memory).
"""

import math
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from vkarray._compiler.expression import Position, where
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.symbolic import speculate_equal
from vkarray._compiler.tile_sums import add_tile_sums
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import Shape
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.registry import define, lazy_kernel
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Literal, apply, assign, cast
from vkarray._kernels.matmul import textures as matmul_textures
from vkarray._kernels.matmul.contraction import choose_grid, contract, make_product, run_grid
from vkarray._kernels.nn.parameters import check_parameters
from vkarray._kernels.reduce.engine import reduce, total
from vkarray._runtime.device import promote_on_device
from vkarray._tensor.tensor import VkTensor

# The contracted axes of x1, and the matching axes of x2.
AxisPairs: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]

# Copying a misaligned operand pays off only if each of its elements is used in at least this many
# multiplications, and the whole product has at least `_MIN_MULTIPLIES_FOR_COPY`.
_MIN_REUSE_FOR_COPY = {dtypes.FLOAT16: 128, dtypes.FLOAT32: 1024}
_MIN_MULTIPLIES_FOR_COPY = 1 << 28
# A product of at most this many multiplications can fuse elementwise work as its epilogue.
_MAX_FUSED_MULTIPLIES = 1 << 27
# From this many rows on, `x @ x.T` has enough tiles that skipping the upper triangle pays off.
_MIN_SYMMETRIC_SIZE = 768
# A matrix times a vector is summed in tiles if it is so large that their second dispatch costs
# little, and its sides so long that few tiles are partial.
_MIN_TILED_BYTES = 256 << 20
_MIN_TILED_SIDE = 1024


def _result(shape: Shape, x1: VkTensor, x2: VkTensor) -> Result:
    return Result(shape, promote_on_device(x1.device, x1, x2))


def _sizes(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(shape[axis] for axis in axes)


def _other_axes(rank: int, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis for axis in range(rank) if axis not in axes)


def _require_axes(op: str, x1: Any, x2: Any) -> None:
    a, b = (getattr(x, "shape", ()) for x in (x1, x2))
    if not a or not b:
        raise ValueError(f"{op}: both operands need an axis, but the shapes are {a} and {b}")


def _broadcast_batch(
    op: str, x1: VkTensor, x2: VkTensor, x1_batch: Shape, x2_batch: Shape
) -> Shape:
    try:
        return shapes.broadcast(op, x1_batch, x2_batch)
    except ValueError as error:
        raise ValueError(f"{error} (from shapes {x1.shape} and {x2.shape})") from None


def _check_contracted_axes(op: str, x1: VkTensor, x2: VkTensor, axes: AxisPairs) -> None:
    for x1_axis, x2_axis in zip(*axes, strict=True):
        if x1.shape[x1_axis] != x2.shape[x2_axis]:
            raise ValueError(
                f"{op}: x1 has {x1.shape[x1_axis]} elements on axis {x1_axis} (shape {x1.shape}) "
                f"but x2 has {x2.shape[x2_axis]} on axis {x2_axis} (shape {x2.shape})"
            )


def _matmul_result(x1: VkTensor, x2: VkTensor) -> Result:
    _require_axes("matmul", x1, x2)
    _check_contracted_axes("matmul", x1, x2, ((x1.ndim - 1,), (max(x2.ndim - 2, 0),)))
    batch = _broadcast_batch("matmul", x1, x2, x1.shape[:-2], x2.shape[:-2])
    columns = x2.shape[-1:] if x2.ndim > 1 else ()
    return _result((*batch, *x1.shape[-2:-1], *columns), x1, x2)


def check_matrix(op: str, weight: VkTensor) -> None:
    dtypes.require_kind(op, "weight", weight.dtype, "f")
    if weight.ndim != 2:
        raise ValueError(f"{op}: weight has shape {weight.shape}, but must be a matrix")


def _linear_result(x: VkTensor, weight: VkTensor, bias: VkTensor | None) -> Result:
    dtypes.require_kind("linear", "x", x.dtype, "f")
    check_matrix("linear", weight)
    if x.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"linear: x has shape {x.shape}, but the weight takes {weight.shape[1]} features "
            f"(shape {weight.shape})"
        )
    check_parameters("linear", weight.shape[0], f"weight has shape {weight.shape}", bias=bias)
    return _result((*x.shape[:-1], weight.shape[0]), x, weight)


def _vecdot_result(x1: VkTensor, x2: VkTensor, *, axis: int = -1) -> Result:
    _require_axes("vecdot", x1, x2)
    x1_axes, x2_axes = ((shapes.as_axis("vecdot", axis, x.ndim),) for x in (x1, x2))
    _check_contracted_axes("vecdot", x1, x2, (x1_axes, x2_axes))
    a, b = (
        _sizes(x1.shape, _other_axes(x1.ndim, x1_axes)),
        _sizes(x2.shape, _other_axes(x2.ndim, x2_axes)),
    )
    return _result(_broadcast_batch("vecdot", x1, x2, a, b), x1, x2)


def _tensordot_result(x1: VkTensor, x2: VkTensor, *, axes: AxisPairs) -> Result:
    x1_axes = shapes.as_axes("tensordot", axes[0], x1.ndim)
    x2_axes = shapes.as_axes("tensordot", axes[1], x2.ndim)
    if len(x1_axes) != len(x2_axes):
        raise ValueError(
            f"tensordot: axes {x1_axes} of x1 do not pair up with axes {x2_axes} of x2"
        )
    _check_contracted_axes("tensordot", x1, x2, (x1_axes, x2_axes))
    a, b = (
        _sizes(x1.shape, _other_axes(x1.ndim, x1_axes)),
        _sizes(x2.shape, _other_axes(x2.ndim, x2_axes)),
    )
    return _result((*a, *b), x1, x2)


matmul = define("vkarray::matmul", result=_matmul_result)
linear = define("vkarray::linear", result=_linear_result, weights=(2,))
vecdot = define("vkarray::vecdot", result=_vecdot_result)
tensordot = define("vkarray::tensordot", result=_tensordot_result)


def _move_k_last(plan: Plan, out: Operand, x: Operand, axes: tuple[int, ...]) -> Operand:
    """`x` in the result's dtype, with `axes` merged into one last axis. Copies only if needed."""
    if x.dtype != out.dtype:
        x = plan.contiguous(x, out.dtype)
    kept = _other_axes(x.ndim, tuple(axis % x.ndim for axis in axes))
    shape = (*_sizes(x.shape, kept), math.prod(_sizes(x.shape, axes)))
    x = x.permute((*kept, *axes))
    if shapes.reshaped_strides(x.shape, x.strides, shape) is None:
        x = plan.contiguous(x)
    return x.reshape(*shape)


def _insert_axes(x: Operand, count: int, before: int) -> Operand:
    """`x` with `count` axes of size 1 inserted before its last `before` axes."""
    return x.reshape(*x.shape[:-before], *(1,) * count, *x.shape[-before:])


def _as_buffers(plan: Plan, out: Operand, *operands: Operand) -> list[Operand]:
    """`out` and `operands`, with each texture replaced by a Buffer."""
    copies = [plan.contiguous(x, out.dtype) if x.is_texture else x for x in operands]
    return [plan.contiguous_target(out), *copies]


def _align_rows(plan: Plan, x: Operand, multiplies: int) -> Operand:
    """`x`, or a copy whose rows are 16-byte aligned, if vector loads will repay the copy."""
    min_reuse = _MIN_REUSE_FOR_COPY.get(x.dtype)
    if (
        not min_reuse
        or multiplies < _MIN_MULTIPLIES_FOR_COPY
        or multiplies < min_reuse * x.size
        or _is_broadcast(x)
    ):
        return x
    if abs(x.strides[-2]) < abs(x.strides[-1]):
        transposed = (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
        return _align_rows(plan, x.permute(transposed), multiplies).permute(transposed)
    *outer, length = x.shape
    vector_size = 16 // x.dtype.itemsize
    if (
        x.aligned
        and x.strides[-1] == 1
        and not any(stride % vector_size for stride in x.strides[:-1])
    ):
        return x
    padded = plan.temporary((*outer, shapes.ceil_div(length, vector_size) * vector_size), x.dtype)
    copy = padded.narrow(x.ndim - 1, 0, length)
    plan.copy(copy, x)
    return copy


def _is_lazy(x1: VkTensor, x2: VkTensor, **_: object) -> bool:
    """Whether to defer the product for fusion. A large GEMM gains nothing, so it starts at once."""
    if x1.ndim < 2 or x2.ndim < 2 or 1 in (x1.shape[-2], x2.shape[-1]):
        return True
    return (
        x1.size * x2.shape[-1] <= _MAX_FUSED_MULTIPLIES
        and x2.size * x1.shape[-2] <= _MAX_FUSED_MULTIPLIES
    )


def _is_symmetric(out: Operand, a: Operand, b: Operand) -> bool:
    """Whether the product is `x @ x.T`, and large enough to compute only its lower triangle."""
    # `a` is (M, 1, K) and `b` is (..., N, K). Equal slots mean the same memory.
    if a.slot != b.slot or (out.ndim, a.ndim) != (2, 3) or b.ndim < 2 or out.dtype.kind != "f":
        return False
    a_view, b_view = (
        (x.offset, x.size, x.shape[axis], x.strides[axis], x.strides[-1])
        for x, axis in ((a, 0), (b, -2))
    )
    # With symbolic sizes, `speculate_equal` restricts the plan's reuse only if it returns True.
    return speculate_equal(a_view, b_view) and a.shape[1] == 1 and a.shape[0] >= _MIN_SYMMETRIC_SIZE


def _suits_tiles(out: Operand, matrix: Operand) -> bool:
    """Whether `matrix`, with K last, is large and real, with long sides and a unit stride."""
    if out.dtype not in (dtypes.FLOAT32, dtypes.FLOAT64) or (out.ndim, matrix.ndim) != (1, 2):
        return False
    is_large = matrix.size >= _MIN_TILED_BYTES // out.dtype.itemsize
    return is_large and min(matrix.shape) >= _MIN_TILED_SIDE and 1 in matrix.strides


def _multiply_in_tiles(plan: Plan, out: Operand, matrix: Operand, other: Operand) -> None:
    """Sum `matrix * other` along K, in a kernel that other products of the matrix can share."""
    other, axis = other.reshape(*(1,) * (2 - other.ndim), *other.shape), 1
    if matrix.strides[1] != 1:
        matrix, other, axis = matrix.mT, other.mT, 0
    value = apply(plan, "multiply", matrix, other)
    partials = add_tile_sums(plan, matrix, axis, total(out.dtype), value)
    reduce(plan, out, partials, [0], total(out.dtype))


def _contract(plan: Plan, out: Operand, a: Operand, b: Operand, *, conjugate: bool = False) -> None:
    """Contract the last axes of `a` and `b`, with two special cases.

    A large `x @ x.T` computes one triangle and mirrors it. A product that uses each element of one
    operand once, such as matrix times vector, is planned as a reduction so that it fuses like one.
    """
    k_size, shape = a.shape[-1], (*out.shape, a.shape[-1])
    # The operand that has one element for each multiplication, if there is one.
    unbroadcast = next((x for x in (a, b) if x.size == out.size * k_size), None)
    if out.size * k_size > _MAX_FUSED_MULTIPLIES and _is_symmetric(out, a, b):
        lower = plan.temporary(out.shape, out.dtype)
        contract(plan, lower, a, b, lower=True)
        row_minus_column = Position((1, -1), dtypes.INT32)
        in_lower = apply(plan, "greater_equal", row_minus_column, Literal(np.int32(0)))
        plan.copy(out, where(in_lower, lower, lower.mT))
        return
    if unbroadcast is None or not k_size:
        is_small = out.size * k_size <= _MAX_FUSED_MULTIPLIES
        contract(plan, out, a, b, conjugate=(conjugate, False), takes_epilogue=is_small)
        return
    if _suits_tiles(out, unbroadcast):
        _multiply_in_tiles(plan, out, unbroadcast, b if unbroadcast is a else a)
        return
    accumulator = dtypes.accumulator(out.dtype)
    left = apply(plan, "conj", a) if conjugate and a.dtype.kind == "c" else cast(a, accumulator)
    value = apply(plan, "multiply", left, cast(b, accumulator))
    reduce(plan, out, unbroadcast.broadcast_to(shape), [out.ndim], total(accumulator), value)


@lazy_kernel(matmul, when=_is_lazy)
def _matmul(plan: Plan, out: Operand, x1: Operand, x2: Operand) -> None:
    if matmul_textures.is_preferred(plan, out, x1, x2):
        matmul_textures.multiply(plan, out, x1, x2, bias=None)
        return
    out, x1, x2 = _as_buffers(plan, out, x1, x2)
    if x1.ndim > 1 and x2.ndim > 1:
        x1, x2 = (_align_rows(plan, x, out.size * x1.shape[-1]) for x in (x1, x2))
    a, b = _move_k_last(plan, out, x1, (-1,)), _move_k_last(plan, out, x2, (max(x2.ndim - 2, 0),))
    if x1.ndim > 1 and x2.ndim > 1:
        a, b = _insert_axes(a, 1, before=1), _insert_axes(b, 1, before=2)
    _contract(plan, out, a, b)


@linear.kernel(*STORAGES, planned=True)
def _linear(plan: Plan, out: Operand, x: Operand, weight: Operand, bias: Operand | None) -> None:
    if not x.size:
        assign(plan, out, cast(bias, out.dtype) if bias else Literal(out.dtype.type(0)))
        return
    if bias:
        accumulator = dtypes.accumulator(out.dtype)
        bias = plan.contiguous(bias, out.dtype if bias.dtype == out.dtype else accumulator)
    # The bias is added along the one axis that indexes only the weight. A zero stride would make
    # that axis ambiguous, so broadcast operands are copied.
    x, weight = (
        plan.contiguous(operand) if _is_broadcast(operand) else operand for operand in (x, weight)
    )
    if matmul_textures.is_preferred(plan, out, x, weight.permute((1, 0))):
        matmul_textures.multiply(plan, out, x, weight.permute((1, 0)), bias)
        return
    out, x, weight = _as_buffers(plan, out, x, weight)
    if x.ndim > 1:
        x, weight = (_align_rows(plan, operand, out.size * x.shape[-1]) for operand in (x, weight))
    a, b = (_move_k_last(plan, out, operand, (-1,)) for operand in (x, weight))
    product = make_product(out, _insert_axes(a, 1, before=1), b)
    run_grid(plan, choose_grid(plan, replace(product, bias=bias)))


def _is_broadcast(x: Operand) -> bool:
    return any(size > 1 and not stride for size, stride in zip(x.shape, x.strides, strict=True))


@lazy_kernel(vecdot, ["buffer"])
def _vecdot(plan: Plan, out: Operand, x1: Operand, x2: Operand, *, axis: int = -1) -> None:
    a, b = _move_k_last(plan, out, x1, (axis,)), _move_k_last(plan, out, x2, (axis,))
    _contract(plan, out, a, b, conjugate=True)


@lazy_kernel(tensordot, ["buffer"], when=_is_lazy)
def _tensordot(plan: Plan, out: Operand, x1: Operand, x2: Operand, *, axes: AxisPairs) -> None:
    a, b = _move_k_last(plan, out, x1, axes[0]), _move_k_last(plan, out, x2, axes[1])
    _contract(plan, out, _insert_axes(a, b.ndim - 1, before=1), b)
