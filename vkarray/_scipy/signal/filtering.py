"""Causal filters, given as a transfer function or as second-order sections."""

from __future__ import annotations

from typing import Any, SupportsIndex, overload

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor, first_device
from vkarray._api.operands import as_viewable_buffer, cast_to, slice_axis
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.errors import PrecisionWarning
from vkarray._kernels.signal.recursive import MAX_CHUNK
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.parameters import on_host, warn
from vkarray._scipy.signal.convolution import convolve_along
from vkarray._scipy.signal.operands import Array, as_signal, constant, extend, resized
from vkarray._scipy.signal.transition import transition_powers
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["lfilter", "sosfilt"]

# A thread keeps the coefficients and the state in registers. These bound the order of a transfer
# function, and the sections of one pass times the size of an element.
_MAX_ORDER = 32
_SECTION_BYTES = 32
# This many signals fill a device without being cut into chunks.
_MANY_SIGNALS = 1 << 13
# Warn if rounding a filter to the device's 32 bits may change its gain by this fraction.
_MAX_GAIN_ERROR = 1e-3
# Below this, a numerator leaves too little of float32's range for the signal. The first section's
# is shared out long before that.
_MIN_NARROW_GAIN = 2.0**-100
_MIN_FIRST_GAIN = 2.0**-20


def as_transfer_function(op: str, b: Any, a: Any) -> tuple[Array, Array]:
    b, a = np.atleast_1d(on_host(b), on_host(a))
    if b.ndim != 1 or a.ndim != 1 or not b.size or not a.size:
        raise ValueError(
            f"{op}: b and a must be non-empty vectors, but have shapes {b.shape} and {a.shape}"
        )
    if a[0] == 0:
        raise ValueError(f"{op}: a[0] must not be 0, but a is {a}")
    return b, a


def as_sections(op: str, sos: Any) -> Array:
    sections = np.atleast_2d(on_host(sos))
    if sections.ndim != 2 or sections.shape[1] != 6 or not sections.size:
        raise ValueError(f"{op}: sos must have the shape (n_sections, 6), not {sections.shape}")
    if not (sections[:, 3] == 1).all():
        raise ValueError(f"{op}: sos[:, 3] must be all ones, not {sections[:, 3]}")
    return sections


def with_even_gains(sos: Array) -> Array:
    """The same filter, with its gain shared between the sections by powers of two.

    A design puts all of it in the first section. For a narrow band that can be 10⁻³⁰, and the
    device flushes products below 10⁻³⁸ to zero. Only the states change, and no rounding does.
    """
    if not 0 < abs(sos[0, :3]).max() < _MIN_FIRST_GAIN:
        return sos
    exponents = np.frexp(abs(sos[:, :3]).max(axis=1))[1]
    shares = (exponents.sum() + np.arange(len(sos))) // len(sos)
    even = sos.copy()
    even[:, :3] *= 2.0 ** (shares - exponents)[:, None]
    return even


def _filter_dtype(
    op: str, x: VkTensor, zi: VkTensor | None, numerators: Array, denominators: Array
) -> DType:
    """The result's dtype. Warns if the device lacks the precision that the filter needs."""
    wanted = np.result_type(x.dtype, (x if zi is None else zi).dtype, numerators, denominators)
    dtypes.require_kind(op, "the coefficients", wanted, "biufc")
    if wanted.char not in "fdFD":
        raise NotImplementedError(
            f"{op}: the operands promote to {wanted}; one must be float32, float64 or complex"
        )
    dtype = narrow_dtype(x.device, wanted)
    if dtype != wanted and (
        any(_is_sensitive(a, dtype) for a in denominators)
        or any(0 < abs(b).max() < _MIN_NARROW_GAIN for b in numerators)
    ):
        warn(
            op,
            f"this filter needs more precision or range than {dtype}, but {x.device} lacks "
            "the feature shaderFloat64. Use second-order sections, or a wider band",
            PrecisionWarning,
        )
    return dtype


def _is_sensitive(a: Array, dtype: DType) -> bool:
    """Whether rounding the denominator `a` to `dtype` changes the frequency response much."""
    if not np.isfinite(a).all():
        return False
    # The response peaks beside a pole. There are too many to find for a high order.
    angles = np.angle(np.roots(a)) if a.size <= _MAX_ORDER + 1 else np.linspace(-np.pi, np.pi, 999)
    points = np.exp(1j * angles)
    errors = np.polyval(a - a.astype(dtype), points)
    return bool((abs(errors) > _MAX_GAIN_ERROR * abs(np.polyval(a, points))).any())


def _cascade(
    coefficients: Array, x: VkTensor, axis: int, state: VkTensor | None
) -> tuple[VkTensor, VkTensor]:
    """The operator `_cascade`, given coefficients on the host. A state lies along the last axis."""
    size, dtype, powers = x.shape[axis], coefficients.dtype, None
    if size > MAX_CHUNK and x.size < _MANY_SIGNALS * size:
        words = transition_powers(coefficients, (size - 1).bit_length())
        powers = None if words is None else constant(words, words.dtype, x.device)
    y, state = ops._cascade(x, constant(coefficients, dtype, x.device), state, powers, axis=axis)
    return y, as_viewable_buffer(state)


def _unfiltered(x: VkTensor, zi: VkTensor | None, dtype: DType) -> Any:
    """The result for an empty signal."""
    return x.astype(dtype) if zi is None else (x.astype(dtype), zi.astype(dtype))


@overload
def lfilter(
    b: TensorLike, a: TensorLike, x: TensorLike, axis: SupportsIndex = -1, zi: None = None
) -> VkTensor: ...
@overload
def lfilter(
    b: TensorLike, a: TensorLike, x: TensorLike, axis: SupportsIndex = -1, *, zi: TensorLike
) -> tuple[VkTensor, VkTensor]: ...
def lfilter(
    b: TensorLike,
    a: TensorLike,
    x: TensorLike,
    axis: SupportsIndex = -1,
    zi: TensorLike | None = None,
) -> VkTensor | tuple[VkTensor, VkTensor]:
    """`x` filtered along `axis` by the transfer function `b / a`.

    With the initial state `zi`, it also returns the final state. `zi` has the shape of `x`, but
    with `max(len(a), len(b)) - 1` along `axis`; other axes may be 1. The dtype is the common one of
    all four, so float64 coefficients give float64. `b` and `a` are read on the host.

    A long signal is filtered in parallel, as accurately as in series, unless the filter is unstable
    or has more than 32 poles. After an infinity in `x`, the results may be NaN.

    >>> vk.scipy.signal.lfilter([1.0], [1.0, -0.5], [8.0, 0.0, 0.0]).tolist()
    [8.0, 4.0, 2.0]
    """
    x, axis = as_signal("lfilter", x, axis, first_device(zi, b, a))
    b, a = as_transfer_function("lfilter", b, a)
    order = max(b.size, a.size) - 1
    if zi is not None:
        zi, shape = as_tensor("lfilter", zi, x.device), resized(x.shape, axis, order)
        if (
            zi.ndim != x.ndim
            or zi.shape[axis] != order
            or not shapes.broadcasts_to(zi.shape, shape)
        ):
            raise ValueError(f"lfilter: zi must have the shape {shape}, not {zi.shape}")
        zi = vk.broadcast_to(as_viewable_buffer(zi), shape)
    dtype = _filter_dtype("lfilter", x, zi, b[None], a[None])
    if not x.size:
        return _unfiltered(x, zi, dtype)  # type: ignore[no-any-return]
    exact = np.result_type(dtype, b, a)
    b, a = ((each.astype(exact) / exact.type(a[0])).astype(dtype) for each in (b, a))
    if a.size == 1 or order > _MAX_ORDER:
        return _filter_in_two_steps(b, a, cast_to(x, dtype), axis, zi)
    state = None if zi is None else vk.moveaxis(zi, axis, -1)
    y, state = _cascade(as_section(b, a), x, axis, state)
    return y if zi is None else (y, vk.moveaxis(state, -1, axis))


def as_section(b: Array, a: Array) -> Array:
    """A transfer function as a cascade of one section: (1, 2, order + 1)."""
    section = np.zeros((1, 2, max(b.size, a.size)), np.result_type(b, a))
    section[0, 0, : b.size], section[0, 1, : a.size] = b, a
    return section


def _filter_in_two_steps(
    b: Array, a: Array, x: VkTensor, axis: int, zi: VkTensor | None
) -> VkTensor | tuple[VkTensor, VkTensor]:
    """Convolve with `b`, and then feed back through `a`. What lies past the end is the state."""
    size, poles = x.shape[axis], a.size - 1
    length = size if zi is None else size + b.size - 1
    y = convolve_along(x, constant(b, x.dtype, x.device), axis, 0, length)
    if zi is not None:
        y = extend(y, axis, 0, size + zi.shape[axis] - length)
        slice_axis(y, axis, 0, zi.shape[axis])[...] += zi
    y, final = slice_axis(y, axis, 0, size), slice_axis(y, axis, size, None)
    if poles > _MAX_ORDER:
        rows = extend(vk.moveaxis(y, axis, -1), x.ndim - 1, 0, poles)
        rows = as_viewable_buffer(ops._feedback(rows, constant(a, x.dtype, x.device)))
        y, state = vk.moveaxis(rows[..., :size], -1, axis), rows[..., size:]
    elif poles:
        y, state = _cascade(as_section(a[:1], a), y, axis, None)
    if zi is None:
        return y
    if poles:
        slice_axis(final, axis, 0, poles)[...] += vk.moveaxis(state, -1, axis)
    return y, final.copy()


@overload
def sosfilt(
    sos: TensorLike, x: TensorLike, axis: SupportsIndex = -1, zi: None = None
) -> VkTensor: ...
@overload
def sosfilt(
    sos: TensorLike, x: TensorLike, axis: SupportsIndex = -1, *, zi: TensorLike
) -> tuple[VkTensor, VkTensor]: ...
def sosfilt(
    sos: TensorLike, x: TensorLike, axis: SupportsIndex = -1, zi: TensorLike | None = None
) -> VkTensor | tuple[VkTensor, VkTensor]:
    """`x` filtered along `axis` by second-order sections, one for each row `[*b, *a]` of `sos`.

    With the initial state `zi`, it also returns the final state. `zi` has an axis for the sections,
    and then the shape of `x` with 2 along `axis`. The rest is as in `lfilter`: in particular, cast
    `sos` to float32 to filter float32 data in float32.

    >>> vk.scipy.signal.sosfilt([[1, 0, 0, 1, -0.5, 0]], [8.0, 0.0, 0.0]).tolist()
    [8.0, 4.0, 2.0]
    """
    x, axis = as_signal("sosfilt", x, axis, first_device(zi, sos))
    sos = as_sections("sosfilt", sos)
    if zi is None:
        sos = with_even_gains(sos)
    else:
        zi, shape = as_tensor("sosfilt", zi, x.device), (len(sos), *resized(x.shape, axis, 2))
        if zi.shape != shape:
            raise ValueError(
                f"sosfilt: for x of shape {x.shape}, axis {axis} and {len(sos)} sections, zi must "
                f"have the shape {shape}, not {zi.shape}"
            )
    dtype = _filter_dtype("sosfilt", x, zi, sos[:, :3], sos[:, 3:])
    if not x.size:
        return _unfiltered(x, zi, dtype)  # type: ignore[no-any-return]
    sections = sos.astype(dtype).reshape(-1, 2, 3)
    per_pass, finals = _SECTION_BYTES // dtype.itemsize, []
    if zi is not None:
        outer = zi.shape[1 : axis + 1] + zi.shape[axis + 2 :]
        zi = vk.moveaxis(as_viewable_buffer(zi), (0, axis + 1), (-2, -1)).reshape(
            *outer, 2 * len(sos)
        )
    for first in range(0, len(sos), per_pass):
        state = None if zi is None else zi[..., 2 * first : 2 * (first + per_pass)]
        x, final = _cascade(sections[first : first + per_pass], x, axis, state)
        finals.append(final)
    if zi is None:
        return x
    final = as_viewable_buffer(vk.concat(finals, axis=-1)).reshape(*outer, len(sos), 2)
    return x, vk.moveaxis(final, (-2, -1), (0, axis + 1))
