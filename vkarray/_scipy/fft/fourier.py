"""Fourier transforms with SciPy's signatures, on the operators behind `vkarray.fft`."""

from __future__ import annotations

from typing import SupportsIndex

from vkarray._api.arguments import TensorLike
from vkarray._api.fft import Norm
from vkarray._core.shapes import ShapeLike
from vkarray._kernels.fft.transforms import FFT, HFFT, IFFT, IHFFT, IRFFT, RFFT, Transform
from vkarray._scipy.fft.arguments import (
    Function,
    Lengths,
    as_signal,
    check_options,
    one_axis,
    publish,
    several_axes,
)
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "fft",
    "fft2",
    "fftn",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
]


def _run(op: str, last: Transform, x: VkTensor, lengths: Lengths, norm: str) -> VkTensor:
    """Apply `last` along the last axis of `lengths`, and a complex transform along the others."""
    if last.real and not lengths:
        raise ValueError(f"{op}: there is no axis to transform (shape {x.shape})")
    steps = []
    for count, (axis, n) in enumerate(lengths.items(), 1):
        transform = last if count == len(lengths) else IFFT if last.inverse else FFT
        if n is None:
            n = 2 * (x.shape[axis] - 1) if transform.real == "output" else x.shape[axis]
        transform.check(op, x.dtype, n, norm)
        steps.append((getattr(ops, transform.name), n, axis))
    # A real-to-complex transform must run first, and a complex-to-real one last.
    for operator, n, axis in steps if last.real == "output" else reversed(steps):
        x = operator(x, n=n, axis=axis, norm=norm)
    return x


def _along_one_axis(transform: Transform, doc: str) -> Function:
    op = transform.name

    def function(
        x: TensorLike,
        n: SupportsIndex | None = None,
        axis: SupportsIndex = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
    ) -> VkTensor:
        signal = as_signal(op, x)
        lengths = one_axis(op, signal, n, axis)
        return _run(op, transform, signal, lengths, check_options(op, norm, workers, plan))

    return publish(function, op, doc)


def _along_axes(transform: Transform, suffix: str) -> Function:
    name, op = transform.name, transform.name + suffix
    default_axes = (-2, -1) if suffix == "2" else None

    def function(
        x: TensorLike,
        s: ShapeLike | None = None,
        axes: ShapeLike | None = default_axes,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
    ) -> VkTensor:
        signal = as_signal(op, x)
        lengths = several_axes(op, signal, s, axes)
        return _run(op, transform, signal, lengths, check_options(op, norm, workers, plan))

    if default_axes:
        return publish(function, op, f"`{name}n`, by default over the last two axes.")
    others = "ifft" if transform.inverse else "fft"
    where = f"the last of `axes`, and `{others}` along the rest" if transform.real else "`axes`"
    doc = (
        f"`{name}` along {where}.\n\n"
        "`s` has the lengths, in which -1 keeps an axis's own. `axes` must be distinct, and\n"
        "defaults to the last `len(s)` axes, or to all."
    )
    return publish(function, op, doc)


def _family(transform: Transform, doc: str) -> tuple[Function, Function, Function]:
    return _along_one_axis(transform, doc), _along_axes(transform, "2"), _along_axes(transform, "n")


fft, fft2, fftn = _family(
    FFT,
    """The discrete Fourier transform along `axis`, which is first cropped or zero-padded to `n`.

    `norm` names the direction that is divided by n; "ortho" divides both by √n. float16 and float32
    give complex64; bool and integers give complex128. `x` is never overwritten, `workers` does not
    change how the device works, and `plan` must be None.

    >>> vk.scipy.fft.fft([1, 2], workers=-1).real.tolist()
    [3.0, -1.0]
    """,
)
ifft, ifft2, ifftn = _family(
    IFFT, "The inverse of `fft` with the same `norm`. By default it divides by n."
)
rfft, rfft2, rfftn = _family(
    RFFT, "The first `n // 2 + 1` frequencies of `fft`, for real input. Complex raises `TypeError`."
)
irfft, irfft2, irfftn = _family(
    IRFFT, "The inverse of `rfft`: `n` real numbers, by default 2(m − 1) from m frequencies."
)
hfft, hfft2, hfftn = _family(
    HFFT, "The real spectrum of a Hermitian signal, given its first half. `n` is as in `irfft`."
)
ihfft, ihfft2, ihfftn = _family(
    IHFFT, "The inverse of `hfft`: the first `n // 2 + 1` numbers of `ifft`, for real input."
)
