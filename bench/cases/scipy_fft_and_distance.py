"""Distances between all pairs of points, and cosine transforms."""

from collections.abc import Callable, Iterator
from typing import Any

from bench.harness import Case, normal, scale_size
from bench.libraries import Library


def _fused_differences(cupy: Any, x: Any, y: Any) -> Callable[[], Any]:
    kernel = cupy.ReductionKernel(
        "T x, T y", "T z", "(x - y) * (x - y)", "a + b", "z = sqrt(a)", "0", "euclidean"
    )
    return lambda: kernel(x[:, None], y, axis=2)


def _gram(cupy: Any, x: Any, y: Any) -> Callable[[], Any]:
    finish = cupy.ElementwiseKernel(
        "T xx, T yy, T xy", "T z", "z = sqrt(max(xx + yy - 2 * xy, T(0)))", "from_gram"
    )
    return lambda: finish((x * x).sum(1)[:, None], (y * y).sum(1), x @ y.T)


def _cdist(count: int, features: int, *, peers_may_cancel: bool) -> Case:
    """cupyx's `cdist` needs cuVS, so CuPy runs what its users write without that.

    The peers give float32, and so write half as many bytes as SciPy and vkarray.
    """

    def prepare(library: Library) -> Callable[[], Any] | None:
        x, y = map(library.upload, normal(2 * count * features).reshape(2, count, features))
        if library.name == "cupy":
            return (_gram if peers_may_cancel else _fused_differences)(library.xp, x, y)
        if library.name == "torch":
            mode = "use_mm_for_euclid_dist" if peers_may_cancel else "donot_use_mm_for_euclid_dist"
            return lambda: library.xp.cdist(x, y, compute_mode=mode)
        distance = library.scipy("spatial.distance")
        return lambda: distance.cdist(x, y)

    method = "Gram trick" if peers_may_cancel else "differences"
    return Case(
        f"cdist {count}x{count}x{features} (peers: {method})",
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
        for peers_may_cancel in (False, True):
            yield _cdist(count, features, peers_may_cancel=peers_may_cancel)
    for function in ("dct", "idct", "dctn"):
        yield _cosine(function, count // 2)
