"""Connected components, distance transforms and binary morphology, on blobs and on noise."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import Case, normal
from bench.libraries import NUMPY, Library

# The bytes of a result's element.
_FUNCTIONS = {"label": 4, "distance_transform_edt": 8, "binary_erosion": 1}


@functools.cache
def _image(shape: tuple[int, ...], blur: int) -> NDArray[np.bool_]:
    """Half of the pixels are set. `blur` is the standard deviation of a Gaussian, in pixels."""
    return NUMPY.scipy("ndimage").gaussian_filter(normal(*shape), blur) > 0


def _case(function: str, shape: tuple[int, ...], blur: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        call = getattr(library.scipy("ndimage"), function)
        x = library.upload(_image(shape, blur))
        return (lambda: call(x)[0]) if function == "label" else lambda: call(x)

    return Case(
        f"{function} {'x'.join(map(str, shape))} {'blobs' if blur else 'noise'}",
        prepare,
        target=0.6,
        peers=("cupy",),
        moved_bytes=int(np.prod(shape)) * (1 + _FUNCTIONS[function]),
    )


def cases(small: bool) -> Iterator[Case]:
    blurs = {(128, 128): 4, (24,) * 3: 2} if small else {(4096, 4096): 16, (256,) * 3: 5}
    for function in _FUNCTIONS:
        for shape, blur in blurs.items():
            yield _case(function, shape, blur)
            if function != "binary_erosion":  # its time does not depend on the data
                yield _case(function, shape, 0)
        if not small:
            yield _case(function, (256, 256), 4)
