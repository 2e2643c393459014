"""Joining, tiling, repeating and rolling. Most are a few strided copies."""

import itertools
from collections.abc import Sequence

from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch.operands import Operand
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._runtime.device import promoted
from vkarray._storage.kinds import Storage
from vkarray._tensor.compaction import position_dtype
from vkarray._tensor.tensor import VkTensor

# Rolling k axes at once takes 2^k copies, so further axes get a pass of their own.
_AXES_PER_PASS = 3


def _without(values: Shape, axis: int) -> Shape:
    return values[:axis] + values[axis + 1 :]


def _inserted(values: Shape, axis: int, value: int) -> Shape:
    return (*values[:axis], value, *values[axis:])


def _padded(values: Shape, rank: int, value: int) -> Shape:
    return (value,) * (rank - len(values)) + values


def _joined(shape: Shape, parts: Sequence[VkTensor]) -> Result:
    return Result(shape, promoted(parts[0].device, *{x.dtype for x in parts}))


def _concat_result(*parts: VkTensor, axis: int | None) -> Result:
    if axis is None:
        return _joined((sum(x.size for x in parts),), parts)
    first = parts[0].shape
    for number, x in enumerate(parts):
        if x.ndim != len(first) or _without(x.shape, axis) != _without(first, axis):
            raise ValueError(
                f"concat: shapes may differ only along axis {axis}, "
                f"but array 0 has {first} and array {number} has {x.shape}"
            )
    length = sum(x.shape[axis] for x in parts)
    return _joined(_inserted(_without(first, axis), axis, length), parts)


def _stack_result(*parts: VkTensor, axis: int) -> Result:
    first = parts[0].shape
    for number, x in enumerate(parts):
        if x.shape != first:
            raise ValueError(f"stack: array 0 has shape {first}, but array {number} has {x.shape}")
    return _joined(_inserted(first, axis, len(parts)), parts)


def _tile_result(x: VkTensor, *, counts: Shape) -> Result:
    pairs = zip(_padded(counts, x.ndim, 1), _padded(x.shape, len(counts), 1), strict=True)
    return Result(tuple(count * size for count, size in pairs), x.dtype, scalar=False)


def _repeat_result(x: VkTensor, *, count: int, axis: int | None) -> Result:
    if axis is None:
        return Result((x.size * count,), x.dtype)
    return Result(_inserted(_without(x.shape, axis), axis, x.shape[axis] * count), x.dtype)


def _sources_result(ends: VkTensor, *, total: int) -> Result:
    return Result((total,), position_dtype(ends.size), Storage.BUFFER)


def _roll_result(x: VkTensor, *, sizes: Shape, shifts: Shape) -> Result:
    return Result(x.shape, x.dtype, scalar=False)


concat = define("vkarray::concat", result=_concat_result)
stack = define("vkarray::stack", result=_stack_result)
tile = define("vkarray::tile", result=_tile_result)
repeat = define("vkarray::repeat", result=_repeat_result)
repeat_sources = define("vkarray::_repeat_sources", result=_sources_result)
roll = define("vkarray::roll", result=_roll_result)


@concat.kernel(*STORAGES, planned=True)
def _concat(plan: Plan, out: Operand, *parts: Operand, axis: int | None) -> None:
    out, start = plan.dense_target(out), 0
    for x in parts:
        length = x.size if axis is None else x.shape[axis]
        plan.copy(out.narrow(axis or 0, start, length).reshape(*x.shape), x)
        start += length


@stack.kernel(*STORAGES, planned=True)
def _stack(plan: Plan, out: Operand, *parts: Operand, axis: int) -> None:
    out = plan.dense_target(out)
    for position, x in enumerate(parts):
        plan.copy(out.narrow(axis, position, 1).reshape(*x.shape), x)


@tile.kernel(*STORAGES, planned=True)
def _tile(plan: Plan, out: Operand, x: Operand, *, counts: Shape) -> None:
    sizes = zip(_padded(counts, out.ndim, 1), _padded(x.shape, out.ndim, 1), strict=True)
    strides = [step for stride in _padded(x.strides, out.ndim, 0) for step in (0, stride)]
    tiled = x.view([size for pair in sizes for size in pair], strides)
    plan.copy(plan.dense_target(out).reshape(*tiled.shape), tiled)


@repeat.kernel(*STORAGES, planned=True)
def _repeat(plan: Plan, out: Operand, x: Operand, *, count: int, axis: int | None) -> None:
    after = x.ndim if axis is None else axis + 1
    repeated = x.view(_inserted(x.shape, after, count), _inserted(x.strides, after, 0))
    plan.copy(plan.dense_target(out).reshape(*repeated.shape), repeated)


@repeat_sources.kernel("buffer", planned=True)
def _repeat_sources(plan: Plan, out: Operand, ends: Operand, *, total: int) -> None:
    plan.launch(
        "indexing/repeat.comp",
        ceil_div(total, plan.threads),
        reads={"ends": plan.dense(ends)},
        writes={"result": out},
        values={"total": total, "slices": ends.size},
    )


@roll.kernel(*STORAGES, planned=True)
def _roll(plan: Plan, out: Operand, x: Operand, *, sizes: Shape, shifts: Shape) -> None:
    """`sizes` is the shape in which `x` is rolled: its own, or flat."""
    moves = [(axis, shift) for axis, shift in enumerate(shifts) if shift]
    if not moves:
        plan.copy(out, x)
        return
    if x.is_texture or (sizes != x.shape and not x.dense):
        x = plan.dense(x).reshape(*sizes)
    elif sizes != x.shape:
        x = x.reshape(*sizes)
    while moves:
        now, moves = moves[:_AXES_PER_PASS], moves[_AXES_PER_PASS:]
        rolled = plan.temporary(sizes, x.dtype) if moves else plan.dense_target(out).reshape(*sizes)
        for wraps in itertools.product((False, True), repeat=len(now)):
            target, source = rolled, x
            for (axis, shift), wrapped in zip(now, wraps, strict=True):
                rest = sizes[axis] - shift
                to, start, length = (0, rest, shift) if wrapped else (shift, 0, rest)
                target, source = target.narrow(axis, to, length), source.narrow(axis, start, length)
            plan.copy(target, source)
        x = rolled
