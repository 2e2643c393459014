"""Calls that reach the kernels of `vkarray.scipy.linalg`."""

import vkarray as vk
from tools.survey.workloads import family


@family("float32", "float64")
def lu_factors(dtype):
    for shape in ((1024, 1024), (10_000, 16, 16)):
        x = vk.empty(shape, dtype, storage="buffer")
        yield vk.scipy.linalg.lu(x, check_finite=False)
        yield vk.scipy.linalg.cho_solve((x, True), x[..., :1], check_finite=False)
        yield vk.scipy.linalg.det(x, check_finite=False)
