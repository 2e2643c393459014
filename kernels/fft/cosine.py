"""Cosine and sine transforms along one axis: a Fourier transform between two elementwise passes.

Type 1 transforms the mirrored signal. The others reorder it, and so keep its own length.
"""

import math

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.fft.transforms import FFT, IRFFT, RFFT
from vkarray._tensor.tensor import VkTensor


def period(n: int, kind: int, is_sine: bool) -> int:
    """The length of the symmetric signal that a transform of `n` points implies."""
    return 2 * (n if kind != 1 else n + 1 if is_sine else n - 1)


def _result(x: VkTensor, *, n: int, axis: int, **_: object) -> Result:
    return Result((*x.shape[:axis], n, *x.shape[axis + 1 :]), x.dtype)


# `x` is float32 or float64, `kind` is the transform's type, and `scale` multiplies the result.
cosine_transform = define("vkarray::_cosine_transform", result=_result)


@cosine_transform.kernel("buffer", planned=True)
def _cosine_transform(
    plan: Plan,
    out: Operand,
    x: Operand,
    *,
    n: int,
    axis: int,
    kind: int,
    is_sine: bool,
    scale: float,
    orthogonalize: bool,
) -> None:
    real, complex_dtype = x.dtype, np.result_type(x.dtype, 1j)
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    # Twiddle factors are powers of the root of unity of this order.
    turn = (8 if kind == 4 else 4) * n

    def temporary(length: int, dtype: DType) -> Operand:
        return plan.temporary((outer, length, inner), dtype)

    def launch(result: Operand, source: Operand, *, before: bool) -> None:
        plan.launch(
            "fft/cosine.comp",
            ceil_div(result.size, plan.threads),
            reads={"x": source},
            writes={"result": result},
            values={
                "n": n,
                "count": result.size,
                "inner": Divisor(inner),
                "x_length": source.size // (outer * inner),
                "result_length": Divisor(result.size // (outer * inner)),
                "turn": turn,
                "unit": real.type(math.pi / (2 * turn)),
                "scale": real.type(scale),
                "edge": real.type(math.sqrt(2) if orthogonalize else 1),
            },
            defines={
                "TYPE": kind,
                "SINE": is_sine,
                "BEFORE": before,
                "complex_t": glsl.type_of(complex_dtype),
            },
        )

    length = period(n, kind, is_sine) if kind == 1 else n
    if kind == 3:
        transform, unscaled = IRFFT, "forward"
        signal, spectrum = temporary(n // 2 + 1, complex_dtype), temporary(n, real)
    elif kind == 4:
        transform, unscaled = FFT, "backward"
        signal, spectrum = temporary(n, complex_dtype), temporary(n, complex_dtype)
    else:
        transform, unscaled = RFFT, "backward"
        signal, spectrum = temporary(length, real), temporary(length // 2 + 1, complex_dtype)
    launch(signal, plan.contiguous(x), before=True)
    transform.kernel(plan, spectrum, signal, n=length, axis=1, norm=unscaled)
    launch(plan.contiguous_target(out), spectrum, before=False)
