"""Cases for the filters of `vkarray.scipy.signal`."""

from typing import Any

import numpy as np

from vkarray._api.check.case import LONG_SUM, Array, Case, Cases, Data, Family


def signal(data: Data) -> Cases:
    sos = np.array([[0.5, 1, 0.5, 1, -1.75, 0.875], [1, -1, 0, 1, 0.5, 0.25]], data.dtype)
    for name, shape in {"long": (20_001, 1), "many": (70, 131)}.items():
        yield Case(
            f"sosfilt, {name}",
            lambda xp, sos, x: xp.scipy.signal.sosfilt(sos, x, axis=0),
            [sos, data.normal(*shape)],
            _sosfilt,
            noise=LONG_SUM,
        )
    a = data.normal(301, scale=0.002)
    a[0] = 1
    yield Case(
        "lfilter of a high order",
        lambda xp, b, a, x: xp.scipy.signal.lfilter(b, a, x, axis=0),
        [data.normal(5), a, data.normal(400, 2)],
        _lfilter,
        noise=LONG_SUM,
    )
    yield Case(
        "upfirdn",
        lambda xp, h, x: xp.scipy.signal.upfirdn(h, x, 3, 2),
        [data.whole(31), data.whole(1001)],
        lambda h, x: np.convolve(h, np.kron(x, [1, 0, 0])[:-2])[::2],
    )
    yield Case(
        "convolve2d",
        lambda xp, x, taps: xp.scipy.signal.convolve2d(x, taps, "valid"),
        [data.whole(40, 53), data.whole(3, 9)],
        _convolve2d,
    )


def _lfilter(b: Array, a: Array, x: Array) -> Array:
    """Along the first axis, for a[0] = 1."""
    y = np.apply_along_axis(np.convolve, 0, x, b)
    for t in range(1, len(x)):
        earlier = y[t - 1 :: -1][: len(a) - 1]
        y[t] -= a[1 : len(earlier) + 1] @ earlier
    return y[: len(x)]


def _sosfilt(sos: Array, x: Array) -> Array:
    for section in sos:
        x = _lfilter(section[:3], section[3:], x)
    return x


def _convolve2d(x: Array, taps: Array) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(x, taps.shape)
    return np.tensordot(windows, taps[::-1, ::-1])


FAMILIES = [Family(signal, ("float32", "float64", "complex64"))]
