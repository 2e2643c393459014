"""Calls that reach the kernels of distances and of cosine transforms."""

import vkarray as vk
from tools.survey.workloads import family
from vkarray.scipy.spatial.distance import cdist, pdist, squareform


@family("float32", "float64")
def distances(dtype):
    x, wide = (vk.empty(shape, dtype, storage="buffer") for shape in [(4096, 64), (4, 1 << 20)])
    for metric in ("euclidean", "cityblock", "hamming", "canberra", "braycurtis", "jensenshannon"):
        yield cdist(x, x, metric)
    yield cdist(x, x, "minkowski", p=3)
    yield cdist(x, x, "mahalanobis", VI=x[:64])
    yield cdist(x, x, "yule", w=x[0])
    yield cdist(wide, wide)
    yield squareform(squareform(pdist(x, w=x[0])), checks=False)


@family("float32", "float64")
def cosines(dtype):
    x = vk.empty((256, 64), dtype, storage="buffer")
    yield from (vk.scipy.fft.dct(x, kind) for kind in (1, 2, 3, 4))
