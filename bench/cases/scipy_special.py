"""Special functions and sums of exponentials, against `cupyx.scipy.special`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness import Case, scale_exponent
from bench.libraries import Library

# For each function, the range of each operand.
_RANGES = {
    **dict.fromkeys(("gamma", "digamma", "j0", "y1", "i0", "i1e", "erfcx"), ((0.1, 20),)),
    **dict.fromkeys(("erfinv", "ndtri", "entr"), ((0.001, 0.999),)),
    **dict.fromkeys(("log_ndtr", "log_expit", "logsumexp", "softmax", "log_softmax"), ((-8, 8),)),
    **dict.fromkeys(("betaln", "gammainc", "rel_entr"), ((0.1, 20), (0.1, 20))),
    "betainc": ((0.1, 20), (0.1, 20), (0, 1)),
}


def _function(name: str, exponent: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        function = getattr(library.scipy("special"), name)
        rng, shape = np.random.default_rng(0), (1 << exponent - 10, 1024)
        args = [library.upload(rng.uniform(*ends, shape).astype("f")) for ends in _RANGES[name]]
        options = {"axis": 1} if name in ("logsumexp", "softmax", "log_softmax") else {}
        return lambda: function(*args, **options)

    arrays = len(_RANGES[name]) + (name != "logsumexp")
    return Case(
        f"special.{name} 2^{exponent}",
        prepare,
        target=0.6,
        peers=("cupy",),
        moved_bytes=4 * arrays << exponent,
    )


def cases(small: bool) -> Iterator[Case]:
    for name in _RANGES:
        yield _function(name, max(scale_exponent(16), 10) if small else 24)
    if not small:
        yield from (_function(name, 12) for name in ("gamma", "ndtri", "logsumexp"))
