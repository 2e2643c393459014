"""Distances between all pairs of points, and cosine transforms."""

from collections.abc import Callable, Iterator
from typing import Any

from bench.harness import Case, normal, scale_size
from bench.libraries import Library


def _gram(cupy: Any, x: Any, y: Any) -> Callable[[], Any]:
    finish = cupy.ElementwiseKernel(
        "T xx, T yy, T xy", "T z", "z = sqrt(max(xx + yy - 2 * xy, T(0)))", "from_gram"
    )
    return lambda: finish((x * x).sum(1)[:, None], (y * y).sum(1), x @ y.T)


def _cdist(count: int, features: int) -> Case:
    """cupyx's `cdist` needs cuVS, so CuPy runs what its users write without that.

    The peers use the Gram trick, which is fast but cancels far from the origin. They give float32,
    and so write half as many bytes as SciPy and vkarray.
    """

    def prepare(library: Library) -> Callable[[], Any] | None:
        x, y = map(library.upload, normal(2 * count * features).reshape(2, count, features))
        if library.name == "cupy":
            return _gram(library.xp, x, y)
        if library.name == "torch":
            return lambda: library.xp.cdist(x, y, compute_mode="use_mm_for_euclid_dist")
        distance = library.scipy("spatial.distance")
        return lambda: distance.cdist(x, y)

    return Case(
        f"cdist {count}x{count}x{features} (peers: Gram trick)",
        prepare,
        target=0.6,
        moved_bytes=8 * count * count,
        work={"float32": 3 * count * count * features},
    )


def _cosine(function: str, side: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        x = library.upload(normal(side * side).reshape(side, side))
        call = getattr(library.scipy("fft"), function)
        return lambda: call(x, norm="ortho")

    name = f"{function} {side}x{side}"
    return Case(name, prepare, target=0.6, peers=("cupy",), moved_bytes=8 * side * side)


def cases(small: bool) -> Iterator[Case]:
    count = scale_size(512, 2) if small else 8192
    for features in (3, 16, 128):
        yield _cdist(count, features)
    for function in ("dct", "idct", "dctn"):
        yield _cosine(function, count // 2)
