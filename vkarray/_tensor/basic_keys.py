"""Generates the Python that indexes with a basic key: integers, slices, `None` and `...`.

Loops spend a third of their time on indexing. So each tensor type gets its own function for each
sequence of item types, with no loop and no test of a type. Its `source` attribute shows its text.

An index that is out of bounds goes to the `general` function, which raises NumPy's error.
"""

from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType, NoneType
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from vkarray._compiler.trace import Trace
from vkarray._core.shapes import MAX_RANK
from vkarray._graph.tensors import TensorHooks, TensorType, tensor_type
from vkarray._tensor import views
from vkarray._tensor.base_ops import ops

Function: TypeAlias = Callable[..., Any]


class Pattern(NamedTuple):
    """The types in `x[key]`. A key that is not a tuple is its own only item."""

    x_type: TensorType
    item_types: Sequence[type]
    is_tuple: bool

    @property
    def indexed_axes(self) -> int:
        return sum(each in (int, slice) or issubclass(each, np.integer) for each in self.item_types)

    @property
    def is_basic(self) -> bool:
        """Whether such keys are basic, and have a valid form for a tensor that is not masked."""
        new_axes, ellipses = self.item_types.count(NoneType), self.item_types.count(EllipsisType)
        return (
            self.indexed_axes + new_axes + ellipses == len(self.item_types)
            and self.indexed_axes <= self.x_type.rank <= MAX_RANK - new_axes
            and ellipses <= 1
            and not self.x_type.masked
        )


class _View(NamedTuple):
    """What a key selects. All but the last two are Python expressions."""

    shape: str
    strides: str
    start: str  # in elements
    rank: int
    is_element: bool  # whether the key is one integer for each axis


def reader(pattern: Pattern, general: Function) -> Function:
    """A function `(x, key)` that returns `x[key]`."""
    trace, x_type = Trace(on_miss="general(x, key)"), pattern.x_type
    view = _write_parse(trace, pattern)
    if view.is_element:
        element = ops._element.signature(x_type, int)
        trace.write(f"return {trace.name(element)}.call(x, {view.start})")
    elif x_type.sliceable:
        offset = f"x._offset + ({view.start}) * scale"
        trace.write(_new_view(trace, x_type, view.rank, view.shape, view.strides, offset))
        trace.write("view._base = x" if x_type.whole else "view._base = getattr(x, '_base', x)")
        trace.write("return view")
    else:
        arguments = f"x, {view.shape}, {view.strides}, {view.start}"
        trace.write(f"return {trace.name(views.view)}({arguments})")
    return trace.function("x, key", general=general)


def writer(pattern: Pattern, general: Function, assign_view: Function) -> Function:
    """A function `(x, key, value)` that does `x[key] = value`. `x` must be writeable.

    It copies a Buffer of the right shape and dtype itself. For any other value it calls
    `assign_view(x, shape, strides, start, value)`, whose strides are `None` for one element.
    """
    trace, x_type = Trace(on_miss="general(x, key, value)"), pattern.x_type
    view = _write_parse(trace, pattern)
    trace.write(f"shape = {view.shape}; strides = {view.strides}; start = {view.start}")
    if x_type.sliceable:
        view_type = views.slice_type(x_type, view.rank)
        value_types = (
            tensor_type(x_type.device, x_type.dtype, view.rank, whole=whole, scalar=scalar)
            for whole, scalar in [(False, False), (True, False), (True, not view.rank)]
        )
        copies = {x: ops.copy.signature(x, view_type, has_out=True) for x in value_types}
        trace.write(
            f"if type(value) is {trace.name(TensorHooks.cls)} and scale "
            f"and (copy := {trace.name(copies)}.get(value._type)) and value._shape == shape"
            + (" and shape != x._shape:" if view.rank == x_type.rank else ":")
        )
        trace.write(f"    offset = x._offset + start * {x_type.itemsize}")
        # The last step of `x[key] += y` assigns a view to itself.
        trace.write(
            "    if value._memory is x._memory and value._offset == offset "
            "and value._strides == strides: return"
        )
        trace.write(f"    {_new_view(trace, x_type, view.rank, 'shape', 'strides', 'offset')}")
        trace.write("    return copy.call(value, view)")
    strides = "None" if view.is_element else "strides"
    trace.write(f"{trace.name(assign_view)}(x, shape, {strides}, start, value)")
    return trace.function("x, key, value", general=general)


def _new_view(
    trace: Trace, x_type: TensorType, rank: int, shape: str, strides: str, offset: str
) -> str:
    """The line that makes `view`, without its base."""
    return (
        f"view = {trace.name(object.__new__)}({trace.name(TensorHooks.cls)}); "
        f"view._type = {trace.name(views.slice_type(x_type, rank))}; view._memory = x._memory; "
        f"view._shape = {shape}; view._strides = {strides}; view._offset = {offset}"
    )


def _write_parse(trace: Trace, pattern: Pattern) -> _View:
    """Write the code that parses `key`. It sets `scale` to the item size, or 0 for an empty view.

    The items are k0, k1 and so on. Axis 0 has the size n0 and the stride s0.
    """
    x_type, item_types = pattern.x_type, pattern.item_types
    items = [f"k{at}" for at in range(len(item_types))] if pattern.is_tuple else ["key"]
    axes = [*range(x_type.rank)]  # those that no item has taken yet
    if pattern.is_tuple:
        trace.write(f"{_tuple(items)} = key")
    trace.write(f"{_tuple(f'n{axis}' for axis in axes)} = x._shape")
    trace.write(f"{_tuple(f's{axis}' for axis in axes)} = x._strides")
    trace.write(f"scale = {x_type.itemsize}")
    kept: list[tuple[str, str]] = []  # the size and the stride of each axis of the view
    terms = []

    def keep_axes(count: int) -> None:
        for _ in range(count):
            axis = axes.pop(0)
            trace.write(f"if not n{axis}: scale = 0")
            kept.append((f"n{axis}", f"s{axis}"))

    for item, item_type in zip(items, item_types, strict=True):
        if item_type is NoneType:
            kept.append(("1", "0"))
        elif item_type is EllipsisType:
            keep_axes(x_type.rank - pattern.indexed_axes)
        elif item_type is slice:
            axis = axes.pop(0)
            _write_slice(trace, item, axis)
            kept.append((f"n{axis}", f"s{axis}"))
            terms.append(f"start{axis}")
        else:
            axis = axes.pop(0)
            trace.write(f"i{axis} = {item if item_type is int else f'int({item})'}")
            trace.write(f"if i{axis} < 0: i{axis} += n{axis}")
            trace.require(f"0 <= i{axis} < n{axis}")
            terms.append(f"i{axis} * s{axis}")
    keep_axes(len(axes))
    return _View(
        _tuple(size for size, _ in kept),
        _tuple(stride for _, stride in kept),
        " + ".join(terms) or "0",
        len(kept),
        is_element=not kept and EllipsisType not in item_types,
    )


def _write_slice(trace: Trace, item: str, axis: int) -> None:
    """Write the code that gives an axis the size, stride and start that a slice selects."""
    n, s = f"n{axis}", f"s{axis}"
    for line in (
        f"if {item}.stop is None and {item}.start is None and {item}.step is None: start{axis} = 0",
        "else:",
        f"    try: first, stop, step = {item}.indices({n})",
        f"    except (TypeError, ValueError) as error: {trace.name(_reraise)}(error, {item})",
        f"    start{axis} = first * {s}",
        f"    if step == 1: {n} = stop - first",
        f"    elif ({n} := -((first - stop) // step)) > 1: {s} *= step",
        f"if {n} <= 0: {n} = scale = 0",
    ):
        trace.write(line)


def _reraise(error: Exception, item: slice) -> NoReturn:
    error.args = (f"index: {item}: {error}",)
    raise error


def _tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{each}, ' for each in items)})"
