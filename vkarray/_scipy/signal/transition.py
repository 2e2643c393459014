"""Powers of a recursive filter's transition matrix, which advances its state by one sample.

With poles close together these powers are very ill-conditioned, so they are computed with far more
digits than the device uses.
"""

from __future__ import annotations

import decimal
import functools
from collections.abc import Callable

import numpy as np

from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._scipy.signal.operands import Array

# Squaring a matrix of norm N loses a factor of up to N^4, and a usable filter has N < 10^16.
_CONTEXT = decimal.Context(prec=100, traps=[])
_to_decimal: Callable[[Array], Array] = np.frompyfunc(decimal.Decimal, 1, 1)


def transition_powers(coefficients: Array, count: int) -> Array | None:
    """The matrix to the powers 1, 2, 4 and so on, `count` of them, as high and low words.

    `coefficients` are those of the operator `_cascade`. Returns `None` if a power overflows, as it
    does for an unstable filter.
    """
    return _powers(coefficients.tobytes(), coefficients.shape, coefficients.dtype, count)


@functools.lru_cache(maxsize=64)
def _powers(data: bytes, shape: Shape, dtype: DType, count: int) -> Array | None:
    real, words = dtypes.real_part(dtype), []
    with decimal.localcontext(_CONTEXT), np.errstate(all="ignore"):
        power = _transition(np.frombuffer(data, dtype).reshape(shape))
        for _ in range(count):
            high = power.astype(float).astype(real)
            if not np.isfinite(high).all():
                return None
            words.append([high, (power - _to_decimal(high.astype(float))).astype(float)])
            power = power @ power
    return np.array(words, real)


def _transition(coefficients: Array) -> Array:
    """The matrix, from one step of the filter with no input. A complex number is a 2 × 2 block."""
    sections, _, taps = coefficients.shape
    parts = 2 if coefficients.dtype.kind == "c" else 1
    z = coefficients.astype(complex)[..., None, None]
    blocks = _to_decimal(np.block([[z.real, -z.imag], [z.imag, z.real]])[..., :parts, :parts])
    size = sections * (taps - 1) * parts
    # The state as a function of itself, by (section, delay, part).
    states = _to_decimal(np.eye(size)).reshape(sections, taps - 1, parts, size)
    x = 0 * states[0, 0]
    for (b, a), state in zip(blocks, states, strict=True):
        y = state[0] + b[0] @ x
        state[:] = np.concatenate([state[1:], [0 * y]]) + b[1:] @ x - a[1:] @ y
        x = y
    return states.reshape(size, size)
