"""Cases for matrix products, solvers and decompositions."""

from typing import Any

import numpy as np

from vkarray._api.check.case import FLOATS, LONG_SUM, Array, Case, Cases, Data, Family, widened
from vkarray._runtime.device import default_device

# A stack of matrices that each fit one workgroup, and a matrix that takes several panels.
_SQUARES = ((37, 7, 7), (150, 150))


def matmul(data: Data) -> Cases:
    shapes = {
        "tiled": ((259, 264), (264, 392)),
        "odd tiled": ((67, 131), (131, 75)),
        "split-K": ((64, 8200), (8200, 72)),
        "matrix times vector": ((515, 1032), (1032,)),
        "vector times matrix": ((1032,), (1032, 515)),
        "stacks": ((12, 40, 48), (12, 48, 56)),
        "small stacks": ((301, 4, 4), (301, 4, 4)),
    }
    # A software driver has only one tiling, and would take long over this.
    if data.dtype in (np.float32, np.float16) and default_device().kind != "cpu":
        shapes["large"] = (2048, 512), (512, 2048)
    for name, (a, b) in shapes.items():
        operands = [data.normal(*a), data.normal(*b)]
        yield Case(name, lambda xp, a, b: a @ b, operands, noise=LONG_SUM)
    yield Case("transposed", lambda xp, a: a.T @ a, [data.normal(264, 136)], noise=LONG_SUM)
    if data.dtype == np.float32 and default_device().kind != "cpu":
        yield Case(
            "large matrix and vectors",
            lambda xp, u, v: ((u[:, None] + v) @ v, u @ (u[:, None] + v)),
            [data.whole(8195), data.whole(8209)],
            reference=lambda u, v: (u * v.sum() + v @ v, u @ u + u.sum() * v),
        )


def solvers(data: Data) -> Cases:
    for shape in _SQUARES:
        # Orthogonal columns of nearly equal lengths: well conditioned, but it needs pivoting.
        lengths = data.rng.uniform(0.8, 1.25, shape[-1])
        a = np.linalg.qr(widened(data.normal(*shape))).Q * lengths
        a, positive = a.astype(data.dtype), (a @ a.conj().mT).astype(data.dtype)
        b = data.normal(*shape[:-1], 5)
        yield Case("solve", lambda xp, a, b: xp.linalg.solve(a, b), [a, b], noise=LONG_SUM)
        yield Case("det", lambda xp, a: xp.linalg.det(a), [a], noise=LONG_SUM)
        yield Case("cholesky", lambda xp, a: xp.linalg.cholesky(a), [positive], noise=LONG_SUM)


def spectral(data: Data) -> Cases:
    """Factors are not unique, so these check their products and that they are orthogonal."""
    for shape in _SQUARES:
        a = data.normal(*shape)
        yield Case("qr", _qr, [a], noise=2 * LONG_SUM)
        yield Case("eigh", _eigh, [a + a.conj().mT], noise=2 * LONG_SUM)
        yield Case("svd", _svd, [a], noise=2 * LONG_SUM)


def _gram(x: Array) -> Any:
    return x.conj().mT @ x


def _qr(xp: Any, a: Any) -> Any:
    q, r = map(widened, xp.linalg.qr(a))
    return q @ np.triu(r), _gram(q)


def _eigh(xp: Any, a: Any) -> Any:
    values, vectors = map(widened, xp.linalg.eigh(a))
    return values, (vectors * values[..., None, :]) @ vectors.conj().mT, _gram(vectors)


def _svd(xp: Any, a: Any) -> Any:
    u, values, vh = map(widened, xp.linalg.svd(a))
    return values, (u * values[..., None, :]) @ vh, _gram(u), _gram(vh)


FAMILIES = [
    Family(matmul, (*FLOATS, "complex64")),
    Family(solvers, ("float32", "float64")),
    Family(spectral, ("float32", "float64")),
]
