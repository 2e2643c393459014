"""Histograms, quantiles and partitions. PyTorch is a second peer where it has the function."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness import Case, normal, scale_exponent, scale_size
from bench.libraries import Library

_BINS = 1000


def _case(
    name: str,
    function: Callable[..., Any],
    *arrays: Any,
    dtype: str | None = None,
    torch_function: Callable[..., Any] | None = None,
    **options: Any,
) -> Case:
    """`function` has NumPy's API. The `arrays` are cast to `dtype` only when the case runs."""

    def prepare(library: Library) -> Callable[[], Any] | None:
        call = torch_function if library.name == "torch" else function
        if call is None:
            return None
        operands = [library.upload(np.asarray(array, dtype)) for array in arrays]
        return lambda: call(library.xp, *operands)

    moved_bytes = sum(a.size * np.dtype(dtype or a.dtype).itemsize for a in arrays)
    return Case(name, prepare, moved_bytes=moved_bytes, **options)


def _percentile(name: str, x: Any, dtype: str | None = None) -> Case:
    def with_torch(torch: Any, a: Any) -> Any:
        return torch.quantile(a, a.new_tensor([0.05, 0.95]))

    def function(xp: Any, a: Any) -> Any:
        return xp.percentile(a, [5, 95])

    return _case(name, function, x, dtype=dtype, torch_function=with_torch, target=1.0)


def _selection(power: int, dtype: str) -> Iterator[Case]:
    x, label = normal(1 << power), f"2^{power} {dtype}"
    # `torch.median` gives the lower of the middle two values, so `quantile` is the equivalent.
    yield _case(
        f"median {label}",
        lambda xp, a: xp.median(a),
        x,
        dtype=dtype,
        torch_function=lambda torch, a: torch.quantile(a, 0.5),
        target=1.0,
    )
    yield _percentile(f"percentile {label}", x, dtype)
    # Only the element at kth is the same in every library.
    kth = x.size // 2
    yield _case(
        f"partition {label}",
        lambda xp, a: xp.partition(a, kth)[kth : kth + 1],
        x,
        dtype=dtype,
        target=1.0,
    )


def cases(small: bool) -> Iterator[Case]:
    power = scale_exponent(14) if small else 22
    x = normal(1 << power)
    labels = (x.view(np.int32) & 255).astype(np.int64)
    yield _case(f"histogram 2^{power}", lambda xp, a: xp.histogram(a, 100)[0], x)
    yield _case(f"weighted bincount 2^{power}", lambda xp, i, w: xp.bincount(i, w), labels, x)
    yield _percentile(f"percentile 2^{power}", x)
    for dtype in ("float32", "float64"):
        yield from _selection(power + 2, dtype)

    size = scale_size(40_000) if small else 40_000_000
    values, weights = normal(size), normal(size, seed=1)
    label = f"{size} float64 in {_BINS} bins"
    yield _case(
        f"histogram {label}",
        lambda xp, a: xp.histogram(a, _BINS)[0],
        values,
        dtype="float64",
        torch_function=lambda torch, a: torch.histc(a, _BINS),
        target=1.5,
        peers=("cupy",),
    )
    # `torch.histogram`, which takes weights, does not run on a GPU.
    yield _case(
        f"weighted histogram {label}",
        lambda xp, a, w: xp.histogram(a, _BINS, weights=w)[0],
        values,
        weights,
        dtype="float64",
        target=1.5,
    )
