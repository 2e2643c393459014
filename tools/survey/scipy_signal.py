"""Calls that reach the shaders of `vkarray.scipy.signal`."""

import numpy as np

import vkarray as vk
from tools.survey.workloads import family


@family("float32", "float64", "complex64")
def signal_filters(dtype):
    signal = vk.scipy.signal
    x = vk.empty((2048, 4096), dtype, storage="buffer")
    sos = np.tile(np.array([1, 2, 1, 1, -1, 0.5], dtype), (8, 1))
    yield signal.sosfilt(sos[:4], x.reshape(-1))
    yield signal.sosfilt(sos, x, axis=0)
    for order in (8, 100):
        yield signal.lfilter(sos[0, :3], 0.5 ** np.arange(order + 1, dtype="f").astype(dtype), x)
    yield signal.upfirdn(x[0, :61], x, 3, 2)
    yield signal.convolve2d(x, x[:5, :5])
