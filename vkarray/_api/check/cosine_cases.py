"""Cases for cosine and sine transforms."""

import numpy as np

import vkarray as vk
from vkarray._api.check.case import LONG_SUM, Case, Cases, Data, Family


def cosines(data: Data) -> Cases:
    """The references are products with the matrices that define the transforms."""
    fft, n = vk.scipy.fft, 60
    x, k = data.normal(37, n), np.arange(n)
    dct2 = 2 * np.cos(np.pi / n * np.outer(k + 0.5, k))
    dst4 = 2 * np.sin(np.pi / n * np.outer(k + 0.5, k + 0.5))
    inverse = np.linalg.inv(dct2)
    yield Case("dct", lambda _, x: fft.dct(x), [x], lambda x: x @ dct2, noise=LONG_SUM)
    yield Case("idct", lambda _, x: fft.idct(x), [x], lambda x: x @ inverse, noise=LONG_SUM)
    yield Case("dst 4", lambda _, x: fft.dst(x, 4), [x], lambda x: x @ dst4, noise=LONG_SUM)


FAMILIES = [Family(cosines, ("float32", "float64"))]
