"""The workloads of `vkarray.scipy.ndimage`'s spline interpolation."""

import vkarray as vk
from tools.survey.workloads import family
from vkarray.scipy import ndimage


@family("float32", "float64")
def splines(dtype):
    image, volume = vk.empty((2048, 2048), dtype), vk.empty((128, 128, 128), dtype)
    yield ndimage.rotate(image, 30)
    yield ndimage.zoom(image, 1.5, order=0)
    yield ndimage.zoom(volume, 1.5, order=1)
    yield ndimage.zoom(image, 1.5, mode="grid-constant")
    yield ndimage.zoom(volume, 1.5, order=5, mode="grid-constant")
    yield ndimage.map_coordinates(volume, vk.empty((3, 1 << 20), dtype), order=1)
