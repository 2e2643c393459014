"""Cases for binary morphology, connected components and the distance transform."""

from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.check.case import Array, Case, Cases, Data, Family


def morphology(data: Data) -> Cases:
    # Near this density, clusters are largest and most tangled.
    image = data.rng.random((150, 203)) < 0.59
    sparse = data.rng.random((20, 30, 70)) > 0.001
    ndimage = vk.scipy.ndimage
    yield Case("erosion", lambda _, x: ndimage.binary_erosion(x), [image], _erosion)
    yield Case("label", lambda _, x: ndimage.label(x)[0], [image], _label)
    yield Case("fill holes", lambda _, x: ndimage.binary_fill_holes(~x), [image], _filled)
    yield Case("boxes", _first_rows, [_label(image).astype(np.int32)], _expected_first_rows)
    yield Case("distance", lambda _, x: ndimage.distance_transform_edt(x), [sparse], _distances)


def _cross(x: Array, outside: int) -> list[Array]:
    """Each pixel, and its four neighbours."""
    padded = np.pad(x, 1, constant_values=outside)
    return [x, padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]


def _erosion(image: Array) -> Any:
    return np.all(_cross(image, 0), axis=0)


def _label(image: Array) -> Any:
    """Spread each component's least flat index, then rank those."""
    least, previous = np.arange(image.size).reshape(image.shape), None
    while previous is None or (least != previous).any():
        neighbors = _cross(np.where(image, least, image.size), image.size)
        previous, least = least, np.where(image, np.min(neighbors, axis=0), least)
        least = least.ravel()[least]
    return np.unique_inverse(np.where(image, least, -1)).inverse_indices


def _filled(background: Array) -> Any:
    return _label(np.pad(background, 1, constant_values=True))[1:-1, 1:-1] != 1


def _first_rows(_: Any, labels: Any) -> Any:
    return np.array([box and box[0].start for box in vk.scipy.ndimage.find_objects(labels)])


def _expected_first_rows(labels: Array) -> Any:
    return np.unique_all(labels).indices[1:] // labels.shape[1]


def _distances(image: Array) -> Any:
    offsets = np.argwhere(~image)[:, None] - np.argwhere(np.ones_like(image))
    return np.sqrt((offsets**2).sum(axis=2).min(axis=0)).reshape(image.shape)


FAMILIES = [Family(morphology, ("bool",))]
