"""Calls that reach the largest shaders of `vkarray.scipy.special`."""

import vkarray as vk
from tools.survey.workloads import family
from vkarray.scipy import special


@family("float32", "float64")
def special_functions(dtype):
    x, y, z = (vk.empty(1 << 22, dtype, storage="buffer") for _ in range(3))
    for name in ("gamma", "digamma", "ndtri", "log_ndtr", "y1", "i1"):
        yield getattr(special, name)(x)
    yield special.log_ndtr(x * 1j)
    yield special.beta(x, y)
    yield special.gammaincc(x, y)
    yield special.betainc(x, y, z)
