"""Elementwise work as data: a graph of GLSL functions over operands that broadcast together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._runtime.faults import Fault


@dataclass(frozen=True, eq=False)
class Apply:
    """A GLSL function of other nodes, rounded or wrapped to `dtype`.

    `source` is a generic file, included for the type of the argument at position `generic`.
    `weight` is its instructions, roughly, if its name and file do not tell.
    """

    function: str
    source: str
    args: tuple["Expression", ...]
    dtype: DType
    generic: int = -1
    fault: Fault | None = None
    weight: int | None = None


@dataclass(frozen=True, eq=False)
class Literal:
    """A number that is fixed when the plan is made. It is pushed, so it makes no new shader."""

    value: np.generic

    @property
    def dtype(self) -> DType:
        return self.value.dtype


@dataclass(frozen=True)
class Position:
    """The sum of an element's coordinates times `strides`, one for each axis of the result."""

    strides: Shape
    dtype: DType  # int32 or int64


Expression: TypeAlias = Operand | Scalar | Literal | Position | Apply
Assignments: TypeAlias = Sequence[tuple[Operand, Expression]]


@dataclass(frozen=True)
class Description:
    """All that a plan does, in a form that can merge with other commands.

    It computes `value` over `shape`, and stores it in `out` or, if it `reduces`, something made of
    it. `lower` adds the launches that do the same for other values and outputs to another plan.
    """

    out: Operand
    value: Expression
    shape: Shape
    lower: Callable[[Any, Assignments], None]
    reduces: bool = False


def cast(x: Expression, dtype: DType) -> Expression:
    if isinstance(x, Scalar) and x.weak:
        return x.cast(dtype)
    if x.dtype == dtype:
        return x
    return Apply(f"to_{dtype.name}", "core/convert.glsl", (x,), dtype)


_ZERO = Literal(np.uint32(0))


def opaque(x: Expression) -> Apply:
    """The same float or complex bits, hidden from the driver's algebra as memory hides them."""
    return Apply("opaque", "elementwise/opaque.glsl", (x, _ZERO), x.dtype, generic=0)


def nodes(*roots: Expression) -> list[Expression]:
    """Each node once, after those that it uses."""
    done: dict[Expression, None] = {}
    # A stack, since a chain of merged commands can be deeper than Python lets a function recurse.
    stack = list(reversed(roots))
    while stack:
        node = stack[-1]
        needed = [arg for arg in node.args if arg not in done] if isinstance(node, Apply) else []
        if needed:
            stack += reversed(needed)
        else:
            done[stack.pop()] = None
    return list(done)
