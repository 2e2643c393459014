"""Discrete cosine and sine transforms: their signatures, lengths and norms."""

from __future__ import annotations

from typing import Any, SupportsIndex

from vkarray._api.arguments import TensorLike
from vkarray._api.fft import Norm
from vkarray._api.operands import as_viewable_buffer, make_complex
from vkarray._core import shapes
from vkarray._core.shapes import ShapeLike
from vkarray._kernels.fft.cosine import period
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

__all__ = ["dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"]

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}


def _run(
    op: str, x: VkTensor, kind: Any, lengths: Lengths, norm: str, orthogonalize: bool | None
) -> VkTensor:
    is_sine, is_inverse = "dst" in op, op.startswith("i")
    if (kind := shapes.as_int(op, "type", kind)) not in _INVERSE_TYPES:
        raise ValueError(f"{op}: type must be 1, 2, 3 or 4, not {kind}")
    exponent = 0.5 if norm == "ortho" else (norm == "backward") == is_inverse
    orthogonalize = norm == "ortho" if orthogonalize is None else orthogonalize
    kind = _INVERSE_TYPES[kind] if is_inverse else kind
    options = {"kind": kind, "is_sine": is_sine, "orthogonalize": bool(orthogonalize)}
    parts = [x]
    if x.dtype.kind == "c":
        x = as_viewable_buffer(x)
        parts = [x.real, x.imag]
    for axis, length in lengths.items():
        if (n := x.shape[axis] if length is None else length) < 1:
            raise ValueError(f"{op}: a transform needs at least 1 point, not {n}")
        if not (divisor := period(n, kind, is_sine)):
            raise RuntimeError(f"{op}: type 1 needs at least 2 points, not {n}")
        scale = float(divisor**-exponent)
        parts = [ops._cosine_transform(y, n=n, axis=axis, scale=scale, **options) for y in parts]
    return make_complex(*parts) if x.dtype.kind == "c" else parts[0]


def _family(name: str, doc: str) -> tuple[Function, Function]:
    def along_one_axis(
        x: TensorLike,
        type: int = 2,
        n: SupportsIndex | None = None,
        axis: SupportsIndex = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> VkTensor:
        signal = as_signal(name, x)
        lengths = one_axis(name, signal, n, axis)
        return _run(name, signal, type, lengths, check_options(name, norm, workers), orthogonalize)

    def along_axes(
        x: TensorLike,
        type: int = 2,
        s: ShapeLike | None = None,
        axes: ShapeLike | None = None,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
    ) -> VkTensor:
        op = f"{name}n"
        signal = as_signal(op, x)
        lengths = several_axes(op, signal, s, axes)
        return _run(op, signal, type, lengths, check_options(op, norm, workers), orthogonalize)

    axes_doc = f"`{name}` along each of `axes`, with the lengths `s`. Both are as in `fftn`."
    return publish(along_one_axis, name, doc), publish(along_axes, f"{name}n", axes_doc)


dct, dctn = _family(
    "dct",
    """The cosine transform of `type` 1 to 4 along `axis`, first cropped or zero-padded to `n`.

    `norm` is as in `fft`. `orthogonalize`, which is the default for "ortho", scales the ends so
    that the matrix is orthogonal. Type 1 needs two points or more. float16 gives float32, bool and
    integers give float64, and the two parts of complex input are transformed separately.

    >>> abs(vk.scipy.fft.dct([1, 1, 1, 1], norm="ortho")).round(3).tolist()
    [2.0, 0.0, 0.0, 0.0]
    """,
)
idct, idctn = _family("idct", "The inverse of `dct` with the same `type` and `norm`.")
dst, dstn = _family("dst", "The sine transform of `type` 1 to 4. The arguments are as in `dct`.")
idst, idstn = _family("idst", "The inverse of `dst` with the same `type` and `norm`.")
