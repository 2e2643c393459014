"""Print the largest error of each ufunc of `vkarray.scipy.special` against mpmath, in ULP."""

import argparse
from typing import Any

import numpy as np
from mpmath import mp

import vkarray as vk
from tools.measure_ulp import Worst, flushes_subnormals, has_reference, to_long_double
from tools.special_references import EXACT
from tools.special_samples import operands
from tools.ulp_samples import Array
from vkarray._api.testing.comparison import ulp_distance

DTYPES = tuple(map(np.dtype, "fdFD"))
COMPLEX = ("erf", "erfc", "erfcx", "ndtr", "log_ndtr", "xlogy", "xlog1py", "gamma", "digamma")
CASES = [
    (name, dtype) for name in EXACT for dtype in DTYPES if dtype.kind == "f" or name in COMPLEX
]


def reference(name: str, args: list[Array]) -> Array:
    """The function's values from mpmath, as long doubles."""
    with mp.workprec(160):
        values = [
            EXACT[name](*map(mp.mpmathify, row))
            for row in zip(*(x.tolist() for x in args), strict=True)
        ]
        parts = np.array([[to_long_double(z.real), to_long_double(z.imag)] for z in values])
    return parts.view(np.clongdouble)[:, 0] if args[0].dtype.kind == "c" else parts[:, 0]


def _cancelling_terms(name: str, x: Array) -> Any:
    """The size of the terms that cancel at the function's zeros, or 0 where none do.

    The error of a smaller result is measured against this size.
    """
    if x.dtype.kind == "c" and name in ("erf", "erfc", "ndtr"):
        return {"erf": abs(x) > 1, "erfc": x.real < 0, "ndtr": x.real > 0}[name]
    if x.dtype.kind == "c" and name == "erfcx":
        return (x.real < 0) / (1 + abs(x))
    if x.dtype.kind == "c" and name == "log_ndtr":
        return x.real < abs(x.imag)
    if name == "digamma":
        return np.where((x.real < -1) | (x.dtype.kind == "c"), np.log(np.e + abs(x)), 0)
    if name in ("j0", "j1", "y0", "y1"):
        return np.where(abs(x) > 0.5, np.sqrt(2 / np.pi / abs(x)), 0)
    return name == "betaln"


def worst_error(name: str, args: list[Array], exact: Array) -> Worst:
    """The sample of `args` whose result is farthest from `exact`."""
    dtype = args[0].dtype
    info = np.finfo(dtype)
    got = np.asarray(getattr(vk.scipy.special, name)(*map(vk.asarray, args)))
    errors = ulp_distance(got, exact)
    if dtype.kind == "c":
        # If either part overflows, there is no finite modulus to measure the other against.
        errors[~np.isfinite(exact.astype(dtype)) & np.isinf(got)] = 0
    floor = _cancelling_terms(name, args[0])
    errors = np.where(abs(exact) < floor, abs(got - exact) / floor / info.eps, errors)
    if flushes_subnormals(info.dtype):
        underflows = abs(got - exact) < info.smallest_normal * 1.5
        errors[underflows & ((got.real == 0) | ((got.imag == 0) & (dtype.kind == "c")))] = 0
        errors[(np.abs(args) < info.smallest_normal).any(axis=0)] = 0
    worst = errors.argmax()
    return Worst(float(errors[worst]), tuple(x[worst] for x in args), got[worst], exact[worst])


def measure(name: str, dtype: np.dtype[Any], count: int, seed: int = 0) -> Worst:
    """The largest error over about `count` samples from each region."""
    with np.errstate(all="ignore"):
        args = operands(name, dtype, count, seed)
        return worst_error(name, args, reference(name, args))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.measure_special", description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(EXACT), help="default: all")
    parser.add_argument("--samples", type=int, default=1000, help="samples from each region")
    parser.add_argument("--explain", type=float, metavar="ULP", help="show cases above this error")
    options = parser.parse_args()
    if unknown := set(options.functions) - set(EXACT):
        parser.error(f"no function is named {' or '.join(sorted(unknown))}")
    supported = vk.__array_namespace_info__().dtypes().values()
    dtypes = [each for each in DTYPES if each in supported and has_reference(each)]
    print(f"| Function | {' | '.join(map(str, dtypes))} |\n|{'---|' * (len(dtypes) + 1)}")
    for name in options.functions:
        row = {d: measure(name, d, options.samples) for d in dtypes if (name, d) in CASES}
        cells = [f"{row[d].ulp:.2f}" if d in row else "" for d in dtypes]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        for worst in row.values():
            if options.explain is not None and not worst.ulp <= options.explain:
                print(f"    {worst}")


if __name__ == "__main__":
    main()
