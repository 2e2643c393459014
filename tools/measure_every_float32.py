"""Print the largest error of each unary function over every float32, in ULP.

The reference is the same function in float64, which tools/measure_ulp.py checks. All of it runs on
the device, in about a second a function on a large GPU.
"""

import argparse

import numpy as np

import vkarray as vk
from tools.measure_ulp import FUNCTIONS, flushes_subnormals

# Those whose error is bounded relative to the result, even near their zeros.
SPECIAL = [
    *("erf", "erfc", "erfcx", "erfinv", "erfcinv", "ndtr", "log_ndtr", "ndtri", "expit"),
    *("log_expit", "logit", "entr", "gamma", "gammaln", "i0", "i1", "i0e", "i1e"),
]
UNARY = [name for name in FUNCTIONS if getattr(np, name).nin == 1] + SPECIAL
_INFO = np.finfo(np.float32)
_SMALLEST_NORMAL = float(_INFO.smallest_normal)
_CHUNK = 1 << 26


def largest_error(name: str, x: vk.VkTensor, flushes: bool) -> float:
    if flushes:
        x = vk.where(vk.abs(x) < _SMALLEST_NORMAL, 0, x)
    function = getattr(vk.special if name in SPECIAL else vk, name)
    got, exact = function(x), function(x.astype(vk.float64))
    # Keeping only the exponent bits gives the largest power of two that is at most |exact|.
    binade = (exact.view(vk.int64) & 0x7FF << 52).view(vk.float64)
    error = vk.abs(got - exact) / vk.maximum(binade, _SMALLEST_NORMAL) / float(_INFO.eps)
    matches = vk.isnan(got) & vk.isnan(exact)
    matches |= vk.isinf(got) & (got == exact.astype(vk.float32))
    if flushes:
        matches |= (got == 0) & (binade < _SMALLEST_NORMAL)
    return float(vk.max(vk.where(matches, 0, error)))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.measure_every_float32", description=__doc__
    )
    parser.add_argument("functions", nargs="*", default=UNARY, help="default: all")
    parser.add_argument("--stride", type=int, default=1, help="take every nth bit pattern")
    options = parser.parse_args()
    flushes, span = flushes_subnormals(_INFO.dtype), _CHUNK * options.stride
    for name in options.functions:
        errors = []
        for start in range(0, 1 << 32, span):
            bits = vk.arange(start, min(start + span, 1 << 32), options.stride, dtype=vk.int64)
            errors.append(largest_error(name, bits.astype(vk.uint32).view(vk.float32), flushes))
        print(f"| `{name}` | {np.max(errors):.2f} |", flush=True)


if __name__ == "__main__":
    main()
