"""ndimage's filters, against `cupyx.scipy.ndimage`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from bench.harness import Case, normal
from bench.libraries import Library


def _case(function: str, shape: tuple[int, ...], label: str, argument: Any) -> Case:
    """A tuple as `argument` is the shape of the weights."""

    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        call = getattr(library.scipy("ndimage"), function)
        x = library.upload(normal(*shape))
        second = library.upload(normal(*argument)) if isinstance(argument, tuple) else argument
        return lambda: call(x, second)

    name = f"{function} {label}, {'x'.join(map(str, shape))}"
    return Case(name, prepare, target=0.6, peers=("cupy",), moved_bytes=8 * math.prod(shape))


def cases(small: bool) -> Iterator[Case]:
    image, volume = ((256, 256), (32,) * 3) if small else ((8192, 8192), (512,) * 3)
    for shape in (image, volume, (128, 128)):
        yield _case("gaussian_filter", shape, "sigma 3", 3.0)
    # SciPy, which gives the expected result, is slow at a median of the larger image.
    for shape in ((image[0] // 2, image[1] // 2), (64, 64)):
        yield _case("median_filter", shape, "5x5", 5)
    yield _case("correlate", image, "3x3", (3, 3))
    yield _case("maximum_filter", image, "7x7", 7)
