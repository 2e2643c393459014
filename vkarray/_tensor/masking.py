"""`x[mask]` with a lazy length.

The length of `x[mask]` depends on the mask's values, so reading it waits for the device. To avoid
that, a masked tensor keeps the mask and all the elements of `x`, selected or not. An elementwise
operator computes all of them, an assignment through the same mask or through indices that it
selects stores the selected ones, and a reduction skips the others. Any other use reads the length,
and compacts the selected elements into an ordinary tensor.
"""

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vkarray._core import dtypes, shapes
from vkarray._graph import nodewise
from vkarray._graph.graph import graph_of
from vkarray._graph.tensors import (
    Tensor,
    TensorBase,
    alias,
    copy_fields,
    may_overlap,
    resolve,
    same_view,
    tensor_type,
)
from vkarray._runtime.device import narrow_dtype
from vkarray._storage.kinds import Storage
from vkarray._tensor import advanced_indexing, keys, views
from vkarray._tensor.advanced_indexing import MAX_ACCESS_BYTES, Axis, IndexPattern
from vkarray._tensor.base_ops import ops
from vkarray._tensor.compaction import Compaction

# A masked tensor keeps all its elements alive, so the oldest are compacted beyond this many.
_MAX_UNRESOLVED = 12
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

    def __init__(self, x: TensorBase) -> None:
        self.tensor: TensorBase = alias(x)
        self.compaction: Compaction | None = None  # of a mask, once its count has been read
        self.replays = -1  # the graph's count of capture replays when this was made

    def detach(self) -> None:
        self.tensor = ops.copy(self.tensor)


def _snapshot(x: TensorBase) -> Snapshot:
    """A snapshot of `x`. An earlier one is reused if nothing has written to `x` since."""
    graph = graph_of(x.device)
    with graph.stream.lock:
        memory = x._memory
        for reference in [*memory.snapshots]:
            if not isinstance(existing := reference(), Snapshot):
                continue
            # A replay resolves masked tensors but does not detach snapshots, so those may be stale.
            is_current = existing.replays == graph.replays and existing.tensor._memory is memory
            if is_current and same_view(existing.tensor, x):
                return existing
        if memory.snapshots == ():
            memory.snapshots = set()
        snapshot = Snapshot(x)
        snapshot.replays = graph.replays
        memory.snapshots.add(weakref.ref(snapshot, memory.snapshots.discard))
        return snapshot


class Masked:
    """The state of a masked tensor. The mask has the leading axes of the values."""

    __slots__ = ("mask", "values")

    def __init__(self, mask: Snapshot, values: Snapshot) -> None:
        self.mask, self.values = mask, values

    @property
    def tail(self) -> shapes.Shape:
        """The masked tensor's shape after its first axis."""
        return self.values.tensor._shape[self.mask.tensor.ndim :]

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


def _masked(mask: Snapshot, values: Snapshot) -> Any:
    """A masked tensor, or an ordinary one at once if fusion is off."""
    uncompacted = values.tensor
    graph, rank = graph_of(uncompacted.device), uncompacted.ndim - mask.tensor.ndim + 1
    x = object.__new__(type(uncompacted))
    x._masked, x._type = (
        Masked(mask, values),
        tensor_type(uncompacted.device, uncompacted.dtype, rank, masked=True),
    )
    with graph.stream.lock:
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
    result: Tensor = _masked(_snapshot(mask), _snapshot(x))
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
    if isinstance(value, _NUMBERS):
        value = ops.full(value, shape=(), dtype=x.dtype, storage=Storage.BUFFER, device=x.device)
    elif (masked := _masked_state(value)) and masked.tail == x._shape[mask.ndim :]:
        if value.device is not x.device or not _same_mask(masked.mask.tensor, mask):
            return False
        value = masked.values.tensor
    else:
        return False
    ops._fill_masked.into(
        x, x, mask, value, shape=x._shape, strides=x._strides, start=0, mask_axis=0
    )
    return True


def scatter(x: TensorBase, key: Any, value: Any) -> bool:
    """`x[i[mask], j[mask]] = value`, for a number or a `y[mask]`. Returns false for other forms."""
    items = key if type(key) is tuple else (key,)
    first = _masked_state(items[0]) if 0 < len(items) <= x._type.rank else None
    if first is None:
        return False
    mask, tail, is_number = first.mask.tensor, x._shape[len(items) :], isinstance(value, _NUMBERS)
    indices: list[Any] = [_values_under(first.mask, each, ()) for each in items]
    values = value if is_number else _values_under(first.mask, value, tail)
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


def _values_under(mask: Snapshot, x: Any, tail: shapes.Shape) -> TensorBase | None:
    """All the elements behind `x`, if it is selected by the same mask and has this `tail`."""
    state = _masked_state(x)
    if state is None or state.tail != tail or x.device is not mask.tensor.device:
        return None
    is_same = state.mask is mask or _same_mask(state.mask.tensor, mask.tensor)
    return state.values.tensor if is_same else None


def _masked_state(x: Any) -> Masked | None:
    return x._masked if isinstance(x, TensorBase) and x._type.masked else None


def call(operator: Any, args: Sequence[Any], attrs: Mapping[str, Any], into: bool) -> Any:
    """Run an operator of which some arguments are masked. With `into`, the last one is `out`."""
    states = [_masked_state(x) for x in args]
    first = next(filter(None, states), None)
    if first is not None and operator._schema.elementwise:
        values = _uncompacted_arguments(first, args, states)
        input_count = len(args) - into
        if values and "storage" not in attrs and operator._is_safe_under_mask(*args[:input_count]):
            if not into:
                return _masked(first.mask, Snapshot(operator._run(values, attrs, False)))
            if states[-1] is not None:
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


def _uncompacted_arguments(
    first: Masked, args: Sequence[Any], states: Sequence[Masked | None]
) -> tuple[Any, ...]:
    """The arguments with unselected elements included, or `()` unless they surely broadcast."""
    tail = first.tail
    for x, state in zip(args, states, strict=True):
        if state is not None:
            if _values_under(first.mask, x, tail) is None:
                return ()
        elif not (
            isinstance(x, _NUMBERS) or (isinstance(x, TensorBase) and _broadcasts_to_tail(x, tail))
        ):
            return ()
    return tuple(state.values.tensor if state else x for x, state in zip(args, states, strict=True))


def _broadcasts_to_tail(x: TensorBase, tail: shapes.Shape) -> bool:
    return not x._type.masked and shapes.broadcasts_to(x._shape, tail)


def _masked_reduction(operator: Any, masked: Masked, attrs: Mapping[str, Any]) -> Any:
    """Reduce without compacting. The order of a sum therefore differs from the compacted one's."""
    name, mask, values = operator._op, masked.mask.tensor, masked.values.tensor
    along_mask = {} if attrs.get("axis") is None else {"axis": tuple(range(mask.ndim))}
    padded_shape = mask.shape + (1,) * len(masked.tail)
    broadcastable_mask = (
        views.reshape(views.to_storage(mask, Storage.BUFFER), padded_shape) if masked.tail else mask
    )
    filled = ops.where(broadcastable_mask, values, _IDENTITIES[name])
    if name != "mean":
        return operator(filled, **{**attrs, "axis": None, **along_mask})
    default_dtype = (
        values.dtype if values.dtype.kind in "fc" else narrow_dtype(mask.device, dtypes.FLOAT64)
    )
    dtype = attrs.get("dtype", default_dtype)
    accumulator = dtypes.accumulator(dtype)
    total = ops.sum(filled, dtype=accumulator, **along_mask)
    # A counter as wide as the values has the same reduction order, so both sums fuse.
    count_dtype = dtypes.INT64 if values.itemsize > 4 or mask.size >= 1 << 31 else dtypes.INT32
    count_dtype = narrow_dtype(mask.device, count_dtype)
    count: Any = ops.astype(
        ops.sum(ops.astype(mask, dtype=count_dtype), dtype=count_dtype),
        dtype=dtypes.real_part(accumulator),
    )
    mean = ops.divide(
        total, count if along_mask or not masked.tail else count * math.prod(masked.tail)
    )
    return mean if accumulator == dtype else ops.astype(mean, dtype=dtype)
