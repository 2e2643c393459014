"""What gathers, scatters and compaction share: walking a shape, and checking indices."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkarray._core import dtypes, shapes
from vkarray._core.shapes import Shape, ceil_div
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Value
from vkarray._dispatch.operands import Divisor, Operand, Scalar
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._runtime.device import narrowed
from vkarray._runtime.faults import Fault
from vkarray._tensor.compaction import position_dtype
from vkarray._tensor.keys import out_of_bounds
from vkarray._tensor.picking import WIDEST_RUN, Axis, Pattern

# Runs that a thread moves. It loads them all before it stores any, to hide the wait for an index.
_RUNS_PER_THREAD = 2


@dataclass(frozen=True)
class Walk:
    """A shape in row-major order, and by name the strides of what is reached along the way."""

    shape: Shape
    strides: Mapping[str, Shape]

    @classmethod
    def over(cls, shape: Shape, **strides: Shape) -> "Walk":
        """Axes are merged, and the rank rounded up, so that there are few shaders."""
        sizes, steps = shapes.merge_axes(shape, list(strides.values()))
        padding = max(shapes.ceil_pow2(len(sizes)), 2) - len(sizes)
        padded = [(0,) * padding + each for each in steps]
        return cls((1,) * padding + sizes, dict(zip(strides, padded, strict=True)))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def defines(self) -> dict[str, object]:
        return {"RANK": len(self.shape)}

    @property
    def values(self) -> dict[str, Value]:
        strides = {f"{name}_strides": each for name, each in self.strides.items()}
        return {"count": self.count, "sizes": tuple(map(Divisor, self.shape[1:])), **strides}

    def in_runs(self, length: int) -> "Walk":
        """The walk that stops at every `length`th element."""
        strides = {name: (*each[:-1], each[-1] * length) for name, each in self.strides.items()}
        return Walk((*self.shape[:-1], self.shape[-1] // length), strides)


@dataclass(frozen=True)
class Picked:
    """Indices along one axis of a tensor, whose position 0 is `shift` elements past the start."""

    indices: Operand
    axis: Axis
    shift: int = 0

    def strides(self, pattern: Pattern) -> Shape:
        """The strides of the indices, over the pattern's shape."""
        leading = self.indices.broadcast_to(pattern.shape[: pattern.end]).strides
        return leading + (0,) * (len(pattern.shape) - pattern.end)


def raw(x: Operand) -> Operand:
    return x.bitcast(dtypes.raw(x.dtype))


def as_offset(plan: Plan, start: Scalar) -> Scalar:
    return start.cast(narrowed(plan.device, dtypes.INT64))


def bounds_fault(op: str, indices: Operand, axis: Axis) -> Fault:
    unsigned_bits = 8 * indices.dtype.itemsize if indices.dtype.kind == "u" else 0
    return Fault(IndexError, out_of_bounds(op, "{value}", axis.number, "{bound}"), unsigned_bits)


def locate(
    plan: Plan, pattern: Pattern, indices: Sequence[Operand], spoiled: Operand | None = None
) -> Picked:
    """Check indices along several axes, and join them into places along one that spans them all.

    An index out of range is reported, counts as 0, and sets `spoiled`.
    """
    shape = shapes.broadcast(pattern.op, *(each.shape for each in indices))
    _, sizes, strides = zip(*pattern.axes, strict=True)
    low, high = shapes.span(sizes, strides)
    step = math.gcd(*strides) or 1
    joined = Axis(pattern.axes[0].number, (high - low) // step + 1, step)
    places = plan.temporary(shape, position_dtype(joined.size))
    for number, (each, axis) in enumerate(zip(indices, pattern.axes, strict=True)):
        walk = Walk.over(shape, indices=each.broadcast_to(shape).strides)
        plan.launch(
            "indexing/locate.comp",
            ceil_div(walk.count, plan.threads),
            reads={"indices": each},
            writes={"places": places} | ({"spoiled": spoiled} if spoiled else {}),
            values={
                **walk.values,
                "size": axis.size,
                "stride": axis.stride // step,
                "origin": -low // step,
                "is_first": int(number == 0),
                "extent": joined.size,  # so that index_t holds any place
            },
            defines={**walk.defines, "GUARDED": spoiled is not None, "FROM_END": pattern.from_end},
            fault=bounds_fault(pattern.op, each, axis),
        )
    return Picked(places, joined, low)


def move(
    plan: Plan,
    shader: str,
    pattern: Pattern,
    picked: Picked,
    start: Scalar,
    *,
    reads: Mapping[str, Operand],
    writes: Mapping[str, Operand],
    defines: Mapping[str, object] = {},
    fault: Fault | None = None,
) -> None:
    """Launch a shader that moves the picked elements of "x" to or from "values", of their shape."""
    operands = {**reads, **writes}
    x, values = operands["x"], operands["values"]
    walk = Walk.over(
        pattern.shape, x=pattern.strides, values=values.strides, indices=picked.strides(pattern)
    )
    length = _run_length(walk, x, values, math.gcd(pattern.grain, picked.shift, picked.axis.stride))
    walk = walk.in_runs(length)
    run_bytes = length * x.dtype.itemsize
    access: dict[str, Any] = {"ACCESS": "indexing/run.glsl"}
    plan.launch(
        shader,
        ceil_div(walk.count, plan.threads * _RUNS_PER_THREAD),
        reads={**reads, "indices": picked.indices},
        writes=writes,
        values={
            **walk.values,
            "start": as_offset(plan, start),
            "shift": picked.shift,
            "size": picked.axis.size,
            "stride": picked.axis.stride,
        },
        defines={
            **walk.defines,
            **defines,
            "FROM_END": pattern.from_end,
            "RUNS": _RUNS_PER_THREAD,
            "RUN_BYTES": run_bytes,
            "run_t": glsl.type_of(np.dtype((np.void, run_bytes))),
        },
        fault=fault,
        cost=walk.count * 2 * max(run_bytes, 16),  # a scattered access moves a whole sector
        per_operand={"x": access, "values": access},
    )


def _run_length(walk: Walk, x: Operand, values: Operand, grain: int) -> int:
    """How many neighbours can move as one aligned word, or as one texel."""
    if [walk.strides[name][-1] for name in ("x", "values", "indices")] != [1, 1, 0]:
        return 1
    outer = (*walk.strides["x"][:-1], *walk.strides["values"][:-1])
    length = math.gcd(WIDEST_RUN // x.dtype.itemsize, grain, walk.shape[-1], *outer)
    for each in (x, values):
        if each.is_texture:
            rows_of_texels = len(each.layout.shape) <= 2 and each.layout.shape[-1] % 4 == 0
            length = 4 if rows_of_texels and length >= 4 else 1
        elif not each.aligned:
            return 1
    return length


def check(plan: Plan, pattern: Pattern, indices: Sequence[Operand]) -> None:
    """Report indices out of range, where no element is moved."""
    if not pattern.checked:
        locate(plan, pattern, indices)


check_indices = define("vkarray::_check_indices", result=lambda *_, pattern: [])


@check_indices.kernel(*STORAGES, planned=True)
def _check_indices(plan: Plan, _: list[Operand], *indices: Operand, pattern: Pattern) -> None:
    check(plan, pattern, indices)
