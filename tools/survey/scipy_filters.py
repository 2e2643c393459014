"""Calls that reach the filters of `vkarray.scipy.ndimage`."""

import numpy as np

import vkarray as vk
from tools.survey.workloads import family
from vkarray.scipy import ndimage


@family("float32", "float64", "uint8")
def filters(dtype):
    image = vk.empty((2048, 2048), dtype, storage="buffer")
    yield ndimage.gaussian_filter(image, 3)
    yield ndimage.uniform_filter(image[:, 1:], 5)
    yield ndimage.correlate(image, np.ones((41, 41)))
    yield ndimage.grey_erosion(image, structure=np.eye(5))
    for size in (3, 5, 7, 9, 15, 31):
        yield ndimage.median_filter(image, size)
