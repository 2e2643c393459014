"""`x[mask]` with a lazy length.

The length of `x[mask]` depends on the mask's values, so reading it waits for the device. To avoid
that, a masked tensor keeps the mask and all the elements of `x`, selected or not. An elementwise
operator computes all of them, an assignment through the same mask or through indices that it
selects stores the selected ones, and a reduction skips the others. Any other use reads the length,
and compacts the selected elements into an ordinary tensor.
"""

import functools
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vkarray._core import shapes
from vkarray._graph import nodewise
from vkarray._graph.graph import Graph, graph_of
from vkarray._graph.tensors import (
    Tensor,
    TensorBase,
    TensorType,
    alias,
    copy_fields,
    may_overlap,
    resolve,
    same_view,
    tensor_type,
)
from vkarray._storage.kinds import Storage
from vkarray._tensor import advanced_indexing, keys, views
from vkarray._tensor.advanced_indexing import MAX_ACCESS_BYTES, Axis, IndexPattern
from vkarray._tensor.base_ops import ops
from vkarray._tensor.compaction import Compaction

# A masked tensor keeps all its elements alive, so the oldest are compacted beyond this many.
_MAX_UNRESOLVED = 12
# The kinds of dtype that take each Python number as it is. Any other needs the checks of `full`.
_KINDS_THAT_HOLD: dict[type, str] = {bool: "biufc", int: "iufc", float: "fc", complex: "c"}
# A scatter numbers the unselected elements too, in 32 bits.
_MAX_SCATTERED = 1 << 30
_NUMBERS = (int, float, complex, np.bool_, np.number)
# The identity of each reduction that needs no length. It replaces the unselected elements.
_IDENTITIES = {
    "sum": False,
    "any": False,
    "count_nonzero": False,
    "mean": False,
    "prod": True,
    "all": True,
}


class Snapshot:
    """A copy-on-write view of a tensor's current values.

    The tensor's memory lists its snapshots, and calls their `detach` before it is written.
    """

    __slots__ = ("__weakref__", "compaction", "replays", "tensor")

    def __init__(self, tensor: TensorBase, replays: int = -1) -> None:
        """Only the snapshot may refer to `tensor`. `replays` is the graph's count of them."""
        self.tensor, self.replays = tensor, replays
        self.compaction: Compaction | None = None  # of a mask, once its count has been read

    def detach(self) -> None:
        self.tensor = ops.copy(self.tensor)


def _snapshot(graph: Graph, x: TensorBase) -> Snapshot:
    """A snapshot of `x`, reused if nothing has written to `x` since. Hold the device's lock."""
    memory = x._memory
    if memory.snapshots:
        for reference in [*memory.snapshots]:
            if type(existing := reference()) is not Snapshot:
                continue
            # A replay resolves masked tensors but does not detach snapshots, so those may be stale.
            is_current = existing.replays == graph.replays and existing.tensor._memory is memory
            if is_current and same_view(existing.tensor, x):
                return existing
    elif memory.snapshots == ():
        memory.snapshots = set()
    snapshot = Snapshot(alias(x), graph.replays)
    memory.snapshots.add(weakref.ref(snapshot, memory.snapshots.discard))
    return snapshot


class Masked:
    """The state of a masked tensor. The mask has the leading axes of the values."""

    __slots__ = ("mask", "tail", "values")

    def __init__(self, mask: Snapshot, values: Snapshot) -> None:
        self.mask, self.values = mask, values
        # The masked tensor's shape after its first axis.
        self.tail: shapes.Shape = values.tensor._shape[mask.tensor._type.rank :]

    def resolve(self, x: TensorBase) -> None:
        """Read the length, and make `x` an ordinary tensor."""
        with graph_of(x.device).stream.lock:
            mask = self.mask
            compaction = mask.compaction = mask.compaction or Compaction(mask.tensor)
            values = self.values.tensor
            if self.tail:
                result = advanced_indexing.read(
                    "index", values, keys.select(values, [mask.tensor]), compaction
                )
            else:
                result = compaction.elements(values)
            if x._masked is self:  # else a finalizer has done it meanwhile
                copy_fields(x, result)
                x._masked = None


@functools.cache
def _masked_type(values: TensorType, tail_rank: int) -> TensorType:
    return tensor_type(values.device, values.dtype, tail_rank + 1, masked=True)


def _masked(graph: Graph, state: Masked) -> Any:
    """A masked tensor, or an ordinary one at once if fusion is off. Hold the device's lock."""
    values = state.values.tensor
    x = object.__new__(type(values))
    x._masked, x._type = state, _masked_type(values._type, len(state.tail))
    if len(graph.masked) >= _MAX_UNRESOLVED:
        graph.resolve_masked(_MAX_UNRESOLVED // 2)
    graph.masked.append(weakref.ref(x))
    return x if graph.fuses else resolve(x)


def is_leading_mask(key: Any, x: TensorBase) -> bool:
    """Whether a key is one mask on the device, over the leading axes of a tensor with elements."""
    if not isinstance(key, TensorBase) or key._type.dtype.kind != "b" or not key._type.rank:
        return False
    fits = resolve(key)._shape == x._shape[: key._type.rank]
    return fits and key._type.device is x._type.device and 0 not in x._shape


def select(x: Tensor, mask: Tensor) -> Tensor:
    graph = graph_of(x._type.device)
    with graph.stream.lock:
        result: Tensor = _masked(graph, Masked(_snapshot(graph, mask), _snapshot(graph, x)))
    return result


def _same_mask(a: TensorBase, b: TensorBase) -> bool:
    """Whether two masks are known to have the same values, as in `x[x > 0] = 1 / x[x > 0]`."""
    if a._memory is b._memory:
        return same_view(a, b)
    graph = graph_of(a.device)
    with graph.stream.lock:
        return nodewise.same_computation(graph.structure, graph.arguments, graph.first_slot, a, b)


def assign(x: TensorBase, mask: TensorBase, value: Any) -> bool:
    """`x[mask] = value` as one masked store. Returns false if the length is needed."""
    if not isinstance(value, _NUMBERS):
        value = _values_under(mask, value, x._shape[mask._type.rank :])
        if value is None:
            return False
    elif x._type.dtype.kind not in _KINDS_THAT_HOLD.get(type(value), ""):
        value = ops.full(value, shape=(), dtype=x.dtype, storage=Storage.BUFFER, device=x.device)
    try:
        ops._fill_masked.into(x, x, mask, value)
    except OverflowError as error:
        raise OverflowError(str(error).replace("_fill_masked", "assignment")) from None
    return True


def scatter(x: TensorBase, key: Any, value: Any) -> bool:
    """`x[i[mask], j[mask]] = value`, for a number or a `y[mask]`. Returns false for other forms."""
    items = key if type(key) is tuple else (key,)
    first = _masked_state(items[0]) if 0 < len(items) <= x._type.rank else None
    if first is None:
        return False
    mask, tail, is_number = first.mask.tensor, x._shape[len(items) :], isinstance(value, _NUMBERS)
    indices: list[Any] = [_values_under(mask, each, ()) for each in items]
    values = value if is_number else _values_under(mask, value, tail)
    if (
        values is None
        or any(each is None or each.dtype.kind not in "iu" for each in indices)
        or mask.device is not x.device
        or 0 in x._shape
        or mask.size > _MAX_SCATTERED
        or mask.ndim + len(tail) > shapes.MAX_RANK
    ):
        return False
    if is_number:
        values = ops.full(value, shape=(), dtype=x.dtype, storage=Storage.BUFFER, device=x.device)
    elif may_overlap(values, x):
        values = ops.copy(values, storage=Storage.BUFFER)
    pattern = IndexPattern(
        "index",
        shape=mask._shape + tail,
        strides=(0,) * mask.ndim + x._strides[len(items) :],
        axes=tuple(map(Axis, range(len(items)), x._shape, x._strides)),
        indices_end=mask.ndim,
        start_alignment=MAX_ACCESS_BYTES,
        known_in_range=False,
    )
    ops._scatter(x, 0, values, *indices, mask, pattern=pattern, masked=True)
    return True


def _values_under(mask: TensorBase, x: Any, tail: shapes.Shape) -> TensorBase | None:
    """All the elements behind `x`, if it is selected by the same mask and has this `tail`."""
    state = _masked_state(x)
    if state is None or state.tail != tail or x._type.device is not mask._type.device:
        return None
    other = state.mask.tensor
    return state.values.tensor if other is mask or _same_mask(other, mask) else None


def _masked_state(x: Any) -> Masked | None:
    return x._masked if isinstance(x, TensorBase) and x._type.masked else None


def call(operator: Any, args: Sequence[Any], attrs: Mapping[str, Any], into: bool) -> Any:
    """Run an operator of which some arguments are masked. With `into`, the last one is `out`."""
    first = next(filter(None, map(_masked_state, args)), None)
    if first is not None and operator._schema.elementwise:
        values = _uncompacted_arguments(first, args)
        inputs = args[:-1] if into else args
        if values and "storage" not in attrs and operator._is_safe_under_mask(*inputs):
            if not into:
                result = operator._run(values, attrs, False)
                graph = graph_of(result._type.device)
                with graph.stream.lock:
                    return _masked(graph, Masked(first.mask, Snapshot(result)))
            if _masked_state(args[-1]):
                target = operator._run((*values[:-1], ops.copy(values[-1])), attrs, True)
                args[-1]._masked = Masked(first.mask, Snapshot(target))
                return args[-1]
    elif first is not None and operator._op in _IDENTITIES and _reduces_masked_axis(attrs):
        return _masked_reduction(operator, first, attrs)
    return operator._run(
        tuple(resolve(x) if isinstance(x, TensorBase) else x for x in args), attrs, into
    )


def _reduces_masked_axis(attrs: Mapping[str, Any]) -> bool:
    """Whether a reduction removes the axis whose length is unknown."""
    return attrs.get("axis") in (None, 0) and not attrs.get("keepdims")


def _uncompacted_arguments(first: Masked, args: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments with unselected elements included, or `()` unless they surely broadcast."""
    values: tuple[Any, ...] = ()
    for x in args:
        if not isinstance(x, TensorBase):
            value: Any = x if isinstance(x, _NUMBERS) else None
        elif x._type.masked:
            value = _values_under(first.mask.tensor, x, first.tail)
        else:
            value = x if shapes.broadcasts_to(x._shape, first.tail) else None
        if value is None:
            return ()
        values += (value,)
    return values


def _masked_reduction(operator: Any, masked: Masked, attrs: Mapping[str, Any]) -> Any:
    """Reduce without compacting. The order of a sum therefore differs from the compacted one's."""
    name, mask, values = operator._op, masked.mask.tensor, masked.values.tensor
    axis = None if attrs.get("axis") is None else tuple(range(mask.ndim))
    if name == "mean":
        return ops._masked_mean(values, mask, axis=axis, dtype=attrs.get("dtype"))
    if masked.tail:
        padded_shape = mask.shape + (1,) * len(masked.tail)
        mask = views.reshape(views.to_storage(mask, Storage.BUFFER), padded_shape)
    return operator(ops.where(mask, values, _IDENTITIES[name]), **{**attrs, "axis": axis})
