"""Look for cliffs: elementwise operators and reductions on awkward shapes, views and dtypes.

Each should run at half of PyTorch's speed or more, and `storage="auto"` should be within 15% of the
best storage.
"""

import argparse
import itertools
import json
import math
import operator
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import vkarray as vk
from bench import libraries
from bench.harness import normal, seconds_per_call
from bench.libraries import Library

LEAST_RATIO = 0.5
MOST_OVER_BEST_STORAGE = 1.15


@dataclass(frozen=True)
class Form:
    """A shape, whose -1 takes up the remaining elements, and a view of it."""

    shape: tuple[int, ...]
    view: Callable[[Any], Any] = lambda x: x


FORMS = {
    "square": Form((-1, 4096)),
    "odd": Form((-1, 4099)),
    "last axis 3": Form((-1, 3)),
    "short rows": Form((-1, 20)),
    "long rows": Form((5, -1)),
    "transposed": Form((-1, 4096), lambda x: x.T),
    "sliced": Form((-1, 4096), lambda x: x[1:-1, 1:-1]),
    "stepped": Form((-1, 4096), lambda x: x[:, ::2]),
    "NCHW": Form((-1, 128, 56, 56)),
    "RGB planes": Form((-1, 3, 224, 224)),
    "RGB pixels": Form((-1, 224, 224, 3)),
    "photo": Form((-1, 4000, 3)),
    "sequences": Form((-1, 197, 768)),
    "small matrices": Form((-1, 4, 4)),
    "volume": Form((-1, 301, 301)),
}

# By the kinds of dtype that they take. Each gets a namespace and two operands of one form.
OPERATORS: dict[str, dict[str, Callable[[Any, Any, Any], Any]]] = {
    "uifc": {
        "x + y": lambda xp, x, y: x + y,
        "x * 3": lambda xp, x, y: x * 3,
        "x += y": lambda xp, x, y: operator.iadd(x, y),
        "x + row": lambda xp, x, y: x + y[0],
        "x + column": lambda xp, x, y: x + y[1],
        "x == y": lambda xp, x, y: x == y,
        "sum": lambda xp, x, y: xp.sum(x),
        "sum, first axis": lambda xp, x, y: xp.sum(x, axis=0),
        "sum, last axis": lambda xp, x, y: xp.sum(x, axis=-1),
        "cumsum, first axis": lambda xp, x, y: xp.cumsum(x, axis=0),
        "cumsum, last axis": lambda xp, x, y: xp.cumsum(x, axis=-1),
    },
    "uif": {
        "max, first axis": lambda xp, x, y: xp.amax(x, axis=0),
        "argmax": lambda xp, x, y: xp.argmax(x),
        "argmax, last axis": lambda xp, x, y: xp.argmax(x, axis=-1),
    },
    "fc": {
        "exp": lambda xp, x, y: xp.exp(x),
        "mean, axis 1": lambda xp, x, y: xp.mean(x, axis=1),
        "var, last axis": lambda xp, x, y: xp.var(x, axis=-1, correction=0),
    },
}
# Arithmetic limits these, so one form is enough.
FUNCTIONS = {
    "fc": "abs sqrt log log1p expm1 sin tan asin atan sinh tanh asinh divide pow",
    "f": "atan2 hypot logaddexp round",
    "uif": "floor_divide remainder maximum prod any",
}
_BINARY = ("divide", "pow", "atan2", "hypot", "logaddexp", "floor_divide", "remainder", "maximum")
OTHER_DTYPES = ("float64", "float16", "int32", "int64", "uint8", "complex64")
_FORMS_OF_OTHER_DTYPES = ("square", "last axis 3", "sliced")


def _function(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda xp, x, y: getattr(xp, name)(*(x, y)[: 1 + (name in _BINARY)])


def _operators(form: str, dtype: str) -> Iterator[tuple[str, Callable[[Any, Any, Any], Any]]]:
    kind = np.dtype(dtype).kind
    for kinds, table in OPERATORS.items():
        yield from table.items() if kind in kinds else ()
    for kinds, names in FUNCTIONS.items():
        if form == "square" and kind in kinds:
            yield from ((name, _function(name)) for name in names.split())


def _groups() -> list[tuple[str, str]]:
    others = itertools.product(_FORMS_OF_OTHER_DTYPES, OTHER_DTYPES)
    return [*((form, "float32") for form in FORMS), *others, ("NCHW", "float16")]


def _operands(library: Library, pool: Any, form: Form, dtype: str, storage: str) -> list[Any]:
    """Two tensors of that form, then a row and a column for them."""
    rest = -math.prod(form.shape)
    shape = tuple(max(1, len(pool) // 2 // rest) if n < 0 else n for n in form.shape)

    def made(shape: tuple[int, ...], start: int) -> Any:
        x = pool[start : start + math.prod(shape)].reshape(shape)
        x = abs(x) * 20 + 1 if np.dtype(dtype).kind in "iu" else x
        x = x + 1j * abs(x) if np.dtype(dtype).kind == "c" else x
        if library.name == "vkarray":
            return vk.asarray(x, dtype=dtype, copy=True, storage=storage)
        return x.to(getattr(library.xp, dtype), copy=True)

    x, y = (form.view(made(shape, start)) for start in (0, len(pool) // 2))
    return [x, y, made((x.shape[-1],), 0), made((*x.shape[:-1], 1), 0)]


def _least_seconds(library: Library, call: Callable[[], Any]) -> float:
    def round_of(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            library.start(call())
        library.wait()
        return (time.perf_counter() - start) / calls

    round_of(1)
    once = round_of(1)
    calls = min(int(2e-3 / once), 8)
    return min(round_of(calls), round_of(calls)) if calls > 1 else once


def _times(
    library: Library, pool: Any, form: str, dtype: str, storage: str, only: list[str]
) -> dict[str, float]:
    x, y, *lines = _operands(library, pool, FORMS[form], dtype, storage)
    chosen = [each for each in _operators(form, dtype) if not only or each[0] in only]
    # The operator that changes `x` goes last.
    chosen.sort(key=lambda each: "+=" in each[0])
    seconds = {}
    for name, function in chosen:
        other = lines if name.endswith(("row", "column")) else y
        seconds[name] = _least_seconds(library, partial(function, library.xp, x, other))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cliffs", description=__doc__)
    parser.add_argument("--forms", nargs="*", default=[], choices=FORMS)
    parser.add_argument("--dtypes", nargs="*", default=[], choices=("float32", *OTHER_DTYPES))
    parser.add_argument("--operators", nargs="*", default=[])
    parser.add_argument("--elements", type=int, default=1 << 25)
    parser.add_argument(
        "--json", type=Path, default=Path(__file__).with_name("results-cliffs.json")
    )
    parser.add_argument(
        "--part",
        nargs=2,
        type=int,
        default=(0, 1),
        metavar=("I", "N"),
        help="only the Ith of N shares",
    )
    parser.add_argument("--alone", action="store_true", help="leave PyTorch out")
    options = parser.parse_args()
    ours = libraries.vkarray()
    peer = None if options.alone else libraries.pytorch()
    values = normal(2 * options.elements)
    pools = {each.name: each.upload(values) for each in (ours, peer) if each}
    seconds_per_call(ours, lambda: pools["vkarray"] + 1)  # an idle card is slow to wake
    rows = []
    for form, dtype in _groups()[options.part[0] :: options.part[1]]:
        if form not in (options.forms or FORMS) or dtype not in (options.dtypes or [dtype]):
            continue
        runs = {"auto": (ours, "auto")}
        if len(FORMS[form].shape) > 2:
            runs |= {name: (ours, name) for name in ("buffer", "texture2d")}
        if peer:
            runs["torch"] = peer, ""
        times = {
            key: _times(library, pools[library.name], form, dtype, storage, options.operators)
            for key, (library, storage) in runs.items()
        }
        for name, auto in times["auto"].items():
            seconds = {key: each[name] for key, each in times.items()}
            rows.append({"form": form, "dtype": dtype, "operator": name, "seconds": seconds})
            slow = seconds.get("torch", auto) / auto < LEAST_RATIO
            best = min(each for key, each in seconds.items() if key != "torch")
            marks = " SLOW" * slow + " STORAGE" * (auto > MOST_OVER_BEST_STORAGE * best)
            cells = "".join(f" {key} {each * 1e6:.0f}" for key, each in seconds.items())
            print(f"{form}, {dtype}, {name}: µs{cells}{marks}", flush=True)
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
