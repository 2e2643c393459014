"""Calls that reach the kernels of binary morphology, `label` and the distance transform."""

import vkarray as vk
from tools.survey.workloads import family
from vkarray.scipy import ndimage


@family("bool")
def morphology(dtype):
    volume = vk.empty((256, 256, 256), dtype, storage="buffer")
    yield ndimage.binary_fill_holes(volume)
    yield ndimage.distance_transform_edt(volume)
    yield ndimage.distance_transform_edt(volume, (2.5, 1, 1), return_indices=True)
    yield ndimage.label(volume)
    yield ndimage.find_objects(vk.empty(volume.shape, "int32", storage="buffer"), 10)
