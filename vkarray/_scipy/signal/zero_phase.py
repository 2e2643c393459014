"""Filters that run forward and then backward, so that their phases cancel."""

from __future__ import annotations

from collections.abc import Callable
from typing import SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, first_device
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    prefix_errors,
    require_choice,
    slice_axis,
)
from vkarray._core import dtypes, shapes
from vkarray._scipy.signal.filtering import (
    as_section,
    as_sections,
    as_transfer_function,
    lfilter,
    sosfilt,
    with_even_gains,
)
from vkarray._scipy.signal.operands import Array, as_signal, constant, extend
from vkarray._tensor.tensor import VkTensor

__all__ = ["filtfilt", "sosfiltfilt"]

_PAD_MODES = {"odd": "antireflect", "even": "reflect", "constant": "edge", None: "constant"}


def _steady_state(op: str, sections: Array) -> Array:
    """The state of a cascade whose input has always been 1, by (section, delay)."""
    dtype = np.result_type(sections, 1.0)
    b, a = np.moveaxis(sections.astype(np.result_type(dtype, float)) / sections[:, 1:, :1], 1, 0)
    if not a.sum(1).all():
        raise np.linalg.LinAlgError(f"{op}: a filter with a pole at 1 has no steady state")
    levels = np.cumprod([1, *(b.sum(1) / a.sum(1))])[:, None]  # between the sections
    terms = b * levels[:-1] - a * levels[1:]
    return np.asarray(np.cumsum(terms[:, :0:-1], axis=1)[:, ::-1], dtype)


def _both_ways(
    op: str,
    run: Callable[[VkTensor, VkTensor], VkTensor],
    state: Array,
    x: VkTensor,
    axis: int,
    padtype: str | None,
    padlen: SupportsIndex,
) -> VkTensor:
    """Pad `x`, and `run` it both ways, each time from `state` times the first sample."""
    require_choice(op, "padtype", padtype, [*_PAD_MODES])
    edge, size = (
        0 if padtype is None else max(shapes.as_int(op, "padlen", padlen), 0),
        x.shape[axis],
    )
    if size <= edge:
        raise ValueError(f"{op}: x must be longer than padlen, {edge}, but has {size} samples")
    dtype = np.result_type(state, x.dtype)
    shape = [state.shape[-1] if each == axis else 1 for each in range(x.ndim)]
    unit = constant(state.reshape(*state.shape[:-1], *shape), dtype, x.device)
    # The cast comes first, since an odd extension would overflow an integer.
    x = extend(cast_to(x, dtype), axis, edge, edge, _PAD_MODES[padtype])
    for _ in range(2):
        x = vk.flip(as_viewable_buffer(run(x, unit * slice_axis(x, axis, 0, 1))), axis)
    return slice_axis(x, axis, edge, edge + size)


@prefix_errors
def filtfilt(
    b: TensorLike,
    a: TensorLike,
    x: TensorLike,
    axis: SupportsIndex = -1,
    padtype: str | None = "odd",
    padlen: SupportsIndex | None = None,
    method: str = "pad",
    irlen: SupportsIndex | None = None,
) -> VkTensor:
    """`lfilter` forward and then backward, which squares the gain and has no delay.

    With the method "pad", `x` is first extended by `padlen` samples, by default three times the
    filter's length, which must be fewer than it has. `padtype` is "odd", "even", "constant" or
    `None`. With "gust", Gustafsson's method instead chooses the initial states for which the order
    of the two passes matters least; it takes the impulse response to last `irlen` samples.
    """
    require_choice("filtfilt", "method", method, ("pad", "gust"))
    x, axis = as_signal("filtfilt", x, axis, first_device(b, a))
    b, a = as_transfer_function("filtfilt", b, a)
    if method == "gust":
        reach = x.shape[axis] if irlen is None else shapes.as_int("filtfilt", "irlen", irlen)
        return vk.moveaxis(_gustafsson(b, a, vk.moveaxis(x, axis, -1), reach), -1, axis)
    state = _steady_state("filtfilt", as_section(b, a))[0]
    padlen = 3 * max(b.size, a.size) if padlen is None else padlen

    def run(x: VkTensor, zi: VkTensor) -> VkTensor:
        return lfilter(b, a, x, axis, zi=zi)[0]

    return _both_ways("filtfilt", run, state, x, axis, padtype, padlen)


def _gustafsson(b: Array, a: Array, x: VkTensor, reach: int) -> VkTensor:
    """Filter along the last axis, with the initial states that a least-squares fit gives."""
    size, order = x.shape[-1], max(b.size, a.size) - 1

    def forward(signal: VkTensor) -> VkTensor:
        return as_viewable_buffer(lfilter(b, a, signal))

    def backward(signal: VkTensor) -> VkTensor:
        return forward(signal[..., ::-1])[..., ::-1]

    x = cast_to(x, np.result_type(x.dtype, b, a, dtypes.FLOAT64))
    y = backward(forward(x))
    if not order or not x.size:
        return y
    # If the two ends do not reach each other, the samples between them are left out.
    gap = size > 2 * reach
    length = reach if gap else size
    # A row for each component of the initial state: its response, and that filtered backward.
    rest = vk.zeros((order, length), x.dtype, device=x.device)
    once = as_viewable_buffer(
        lfilter(b, a, rest, zi=vk.eye(order, dtype=x.dtype, device=x.device))[0]
    )
    twice = backward(once)

    def at_ends(first: VkTensor, last: VkTensor) -> VkTensor:
        """Rows for the first pass's state, and then, reversed, for the second's."""
        rows = [extend(each, 1, 0, gap * length) for each in (first, last)]
        return as_viewable_buffer(vk.concat([rows[0], rows[1][:, ::-1]]))

    mismatch = as_viewable_buffer(forward(backward(x)) - y)
    if gap:
        mismatch = as_viewable_buffer(
            vk.concat([mismatch[..., :length], mismatch[..., -length:]], axis=-1)
        )
    columns = mismatch.reshape(-1, mismatch.shape[-1]).T
    states = vk.linalg.lstsq(at_ends(twice - once, once - twice).T, columns)[0]
    correction = as_viewable_buffer(states.T @ at_ends(twice, once)).reshape(mismatch.shape)
    y[..., :length] += correction[..., :length]
    if gap:
        y[..., -length:] += correction[..., length:]
    return y


@prefix_errors
def sosfiltfilt(
    sos: TensorLike,
    x: TensorLike,
    axis: SupportsIndex = -1,
    padtype: str | None = "odd",
    padlen: SupportsIndex | None = None,
) -> VkTensor:
    """`sosfilt` forward and then backward, with the padding of `filtfilt`.

    >>> sos = [[0.5, 0, 0, 1, -0.5, 0]]
    >>> vk.scipy.signal.sosfiltfilt(sos, [0.0, 0.0, 16.0, 0.0], padlen=0).tolist()
    [1.5, 3.0, 6.0, 4.0]
    """
    x, axis = as_signal("sosfiltfilt", x, axis, first_device(sos))
    sections = with_even_gains(as_sections("sosfiltfilt", sos))
    state = _steady_state("sosfiltfilt", sections.reshape(-1, 2, 3))
    if padlen is None:
        order = 2 * len(sections) - (sections[:, 2::3] == 0).sum(0).min()
        padlen = 3 * (order + 1)

    def run(x: VkTensor, zi: VkTensor) -> VkTensor:
        return sosfilt(sections, x, axis, zi=zi)[0]

    return _both_ways("sosfiltfilt", run, state, x, axis, padtype, padlen)
