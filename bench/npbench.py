"""Time NPBench's NumPy programs, unchanged, in vkarray and in CuPy.

CHECKOUT is a clone of https://github.com/spcl/npbench, of which `bench_info/` and `npbench/` are
read. A program's module-level `np` is replaced with the library under test.
"""

import argparse
import json
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import vkarray as vk
from bench import libraries
from bench.libraries import NUMPY, Library
from bench.processes import take_turns

# Each program uses the largest NPBench preset at which it executes under 40,000 lines of Python.
# Programs that are not listed use L.
_PRESETS = {
    "S": "adi channel_flow cholesky crc16 gramschmidt lu ludcmp nussinov scattering_self_energies "
    "seidel_2d spmv symm syr2k syrk trmm",
    "M": "azimint_naive cavity_flow conv2d_bias deriche durbin go_fast lenet resnet",
}
# These amplify rounding differences without bound, so they are checked at preset S.
_CHAOTIC = ("mandelbrot1", "nbody")
_TOLERANCE = 1e-5  # on the norm of the error over the norm of NumPy's result, as in NPBench
_CHECKED_ELEMENTS = 1 << 21
# A program is timed at least twice, and until either of these is reached.
_TIMED_SECONDS = 0.6
_MAX_RUNS = 200
_REPLY_TIMEOUT_SECONDS = 120
_LOADERS = {"vkarray": libraries.vkarray, "cupy": libraries.cupy}


class Program:
    """One NPBench program, with its inputs at one preset size."""

    def __init__(self, checkout: Path, name: str, preset: str | None = None) -> None:
        listed = (each for each, names in _PRESETS.items() if name in names.split())
        self.preset = preset or next(listed, "L")
        self._info = info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())[
            "benchmark"
        ]
        self._folder = checkout / "npbench" / "benchmarks" / info["relative_path"]
        self._values = dict(info["parameters"][self.preset])
        if init := info.get("init"):
            initialize = self._load_module("")[init["func_name"]]
            initial = initialize(*(self._values[each] for each in init["input_args"]))
            names = init["output_args"]
            self._values |= zip(names, initial if len(names) > 1 else [initial], strict=True)

    def _load_module(self, suffix: str) -> dict[str, Any]:
        path, namespace = self._folder / f"{self._info['module_name']}{suffix}.py", {"__name__": ""}
        exec(compile(path.read_text(), path, "exec"), namespace)
        return namespace

    def bind(self, library: Library) -> Callable[[], tuple[float, list[Any]]]:
        """A function that runs the program on fresh copies, and returns its time and outputs."""
        info, module = self._info, self._load_module("_numpy")
        module["np"] = library.xp
        arrays = {name: library.upload(self._values[name]) for name in info["array_args"]}

        def run() -> tuple[float, list[Any]]:
            arguments = self._values | {name: x.copy() for name, x in arrays.items()}
            library.wait()
            start = time.perf_counter()
            result = module[info["func_name"]](*(arguments[name] for name in info["input_args"]))
            library.wait()
            seconds = time.perf_counter() - start
            returned = result if isinstance(result, tuple) else () if result is None else (result,)
            return seconds, [*returned, *(arguments[name] for name in info["output_args"])]

        return run


def _samples(library: Library, outputs: Sequence[Any]) -> Iterator[Any]:
    """The shape of each output, and its values at an odd stride that bounds their number."""
    for x in outputs:
        if not hasattr(x, "shape") or isinstance(x, np.generic):
            yield (), np.array([x], complex)
        else:
            sampled = x.reshape(-1)[:: x.size // _CHECKED_ELEMENTS | 1]
            yield x.shape, np.nan_to_num(library.download(sampled).astype(complex))


def _matches(library: Library, outputs: Sequence[Any], expected: Sequence[Any]) -> bool:
    return all(
        shape == expected_shape
        and np.linalg.norm(got - values) <= _TOLERANCE * np.linalg.norm(values)
        for (shape, got), (expected_shape, values) in zip(
            _samples(library, outputs), expected, strict=True
        )
    )


def _measure(checkout: Path, name: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """A job for `take_turns`: check and warm up one program, and then time it."""
    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy warns of overflows
    program = Program(checkout, name, options.preset)
    checked = Program(checkout, name, "S") if name in _CHAOTIC else program
    row: dict[str, Any] = {"name": name, "preset": program.preset, "seconds": {}, "correct": {}}
    expected = None if options.unchecked else [*_samples(NUMPY, checked.bind(NUMPY)()[1])]
    calls = []
    for library in (_LOADERS[each]() for each in options.libraries):
        calls.append((library, run := program.bind(library)))
        row[f"first {library.name}"], outputs = run()
        if expected is not None:
            outputs = outputs if checked is program else checked.bind(library)()[1]
            row["correct"][library.name] = _matches(library, outputs, expected)
        del outputs
        library.release()
    yield {each.name: each.description for each, _ in calls}
    for library, run in calls:
        times: list[float] = []
        while len(times) < 2 or sum(times) < _TIMED_SECONDS:
            times.append(run()[0])
            if len(times) == _MAX_RUNS:
                break
        row["seconds"][library.name] = min(times)
        if library.name == "vkarray":
            row["host_fallbacks"] = vk.stats()["host_fallbacks"]
    yield row


def speed_up(row: dict[str, Any]) -> float:
    return float(row["seconds"]["cupy"] / row["seconds"]["vkarray"])


def _format_row(row: dict[str, Any]) -> str:
    times = "".join(
        f"{name:>9}{seconds * 1e3:10.3f} ms" for name, seconds in row["seconds"].items()
    )
    ratio = f"{speed_up(row):8.2f}x" if len(row["seconds"]) > 1 else ""
    wrong = "".join(f"  WRONG in {name}" for name, correct in row["correct"].items() if not correct)
    return f"{row['name']:<26}{row['preset']}{times}{ratio}{wrong}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.npbench", description=__doc__)
    parser.add_argument("checkout", type=Path, metavar="CHECKOUT")
    parser.add_argument("only", nargs="*", help="the programs to run; by default all")
    parser.add_argument(
        "--json", type=Path, default=Path(__file__).with_name("results-npbench.json")
    )
    parser.add_argument("--libraries", nargs="+", choices=_LOADERS, default=[*_LOADERS])
    parser.add_argument("--preset", choices=("S", "M", "L"), help="one size for every program")
    parser.add_argument("--unchecked", action="store_true", help="skip NumPy's slow reference run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="programs loaded at once")
    options = parser.parse_args()
    known = sorted(path.stem for path in (options.checkout / "bench_info").glob("*.json"))
    if not known or set(options.only) - set(known):
        parser.error(f"{options.checkout} has these programs: {', '.join(known) or 'none'}")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "4")  # the processes share the cores

    names, rows = options.only or known, []
    report: dict[str, Any] = {"libraries": {}, "npbench": rows}
    batches = -(-len(names) // options.jobs)
    for batch in range(batches):
        # Separate processes keep the programs' caches apart.
        jobs = [partial(_measure, options.checkout, x, options) for x in names[batch::batches]]
        for descriptions, row in take_turns(jobs, _REPLY_TIMEOUT_SECONDS):
            report["libraries"] = descriptions
            rows.append(row)
            print(_format_row(row), flush=True)
            options.json.write_text(json.dumps(report, indent=1))
    if missing := set(names) - {row["name"] for row in rows}:
        print(f"These failed or took too long: {', '.join(sorted(missing))}")
    if rows and len(options.libraries) > 1:
        print(f"Geometric mean: {statistics.geometric_mean(map(speed_up, rows)):.2f}x CuPy")
    return 1 if missing or not all(row["correct"].get("vkarray", True) for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
