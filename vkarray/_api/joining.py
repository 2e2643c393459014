"""Manipulation functions that copy: joining, repeating and rolling. They move no texture."""

from collections.abc import Sequence

from vkarray._api import statistical
from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.indexing import flat_or_axis, take
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ShapeLike
from vkarray._runtime.device import narrowed
from vkarray._storage.kinds import Storage
from vkarray._tensor import keys
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["concat", "repeat", "roll", "stack", "tile"]


def _parts(op: str, arrays: Sequence[TensorLike] | VkTensor) -> list[VkTensor]:
    if isinstance(arrays, VkTensor):
        arrays = arrays.to_storage(Storage.BUFFER)  # its rows are views
    if not hasattr(arrays, "__getitem__") or isinstance(arrays, dict):
        raise TypeError(f"{op}: takes a sequence of arrays, not a {type(arrays).__name__}")
    parts = as_tensors(op, *arrays)
    if not parts:
        raise ValueError(f"{op}: needs at least one array")
    return parts


def concat(arrays: Sequence[TensorLike] | VkTensor, /, axis: int | None = 0) -> VkTensor:
    """The arrays end to end along `axis`, in their common dtype. `axis=None` flattens each."""
    parts = _parts("concat", arrays)
    along = None if axis is None else shapes.as_axis("concat", axis, parts[0].ndim)
    return ops.concat(*parts, axis=along)


def stack(arrays: Sequence[TensorLike] | VkTensor, /, axis: int = 0) -> VkTensor:
    """Arrays of one shape side by side along a new axis, in their common dtype."""
    parts = _parts("stack", arrays)
    return ops.stack(*parts, axis=shapes.as_axis("stack", axis, parts[0].ndim + 1))


def tile(x: TensorLike, repetitions: ShapeLike, /) -> VkTensor:
    """Copies of `x` side by side, `repetitions[i]` of them along axis `i`.

    The shorter of the shape and `repetitions` is padded with ones at the front.
    """
    counts = shapes.as_ints("tile", "repetitions", repetitions)
    if any(count < 0 for count in counts):
        raise ValueError(f"tile: repetitions {counts} must not be negative")
    return ops.tile(as_tensor("tile", x), counts=counts)


def roll(x: TensorLike, /, shift: ShapeLike, axis: ShapeLike | None = None) -> VkTensor:
    """`x` with its elements moved `shift` places along `axis`, wrapping around at the end.

    `shift` and `axis` broadcast together, and the shifts of a repeated axis add up. With
    `axis=None` the elements move in row-major order.
    """
    x = as_tensor("roll", x)
    sizes = (x.size,) if axis is None else x.shape
    steps = shapes.as_ints("roll", "shift", shift)
    axes = (0,) if axis is None else shapes.as_ints("roll", "axis", axis)
    if len(steps) != len(axes) and 1 not in (len(steps), len(axes)):
        raise ValueError(f"roll: shift {steps} and axis {axes} differ in length")
    shifts = [0] * len(sizes)
    for n in range(len(axes) if len(steps) == 1 else len(steps)):
        along = shapes.as_axis("roll", axes[n % len(axes)], len(sizes))
        shifts[along] = (shifts[along] + steps[n % len(steps)]) % max(sizes[along], 1)
    return ops.roll(x, sizes=sizes, shifts=tuple(shifts))


def repeat(x: TensorLike, repeats: TensorLike, /, axis: int | None = None) -> VkTensor:
    """Each slice of `x` along `axis`, `repeats` times in a row. `axis=None` flattens `x`.

    `repeats` is one count, or a vector of one for each slice. The total of a vector or a tensor is
    read back, which waits for the device.
    """
    x = as_tensor("repeat", x)
    along = flat_or_axis("repeat", x, axis)
    length = x.size if along is None else x.shape[along]
    counts = keys.as_array("repeat", repeats)
    dtypes.require_kind("repeat", "repeats", counts.dtype, "biu")
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(f"repeat: repeats of shape {counts.shape} do not fit {length} slices")
    if counts.size <= 1:
        count = int(counts.item()) if counts.size else 0
        _check_count(count)
        return ops.repeat(x, count=count, axis=along)
    return take(x, _sources(as_tensor("repeat", counts, x.device)), along)


def _check_count(count: int) -> None:
    if count < 0:
        raise ValueError(f"repeat: the count {count} must not be negative")


def _sources(counts: VkTensor) -> VkTensor:
    """Each position of `counts`, as many times as it says."""
    counts = counts.astype(narrowed(counts.device, dtypes.INT64), copy=False)
    ends = statistical.cumulative_sum(counts)
    least, least_end, total = stack(
        [statistical.min(counts), statistical.min(ends), ends[-1]]
    ).tolist()
    _check_count(least)
    if least_end < 0:
        raise ValueError(f"repeat: the total of the counts does not fit in {ends.dtype}")
    return ops._repeat_sources(ends, total=total)
