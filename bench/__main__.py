"""Check, warm up and time each case beside every installed peer; print ratios and write JSON."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import vkarray as vk
from bench import harness, libraries


def _row(result: dict[str, Any], names: list[str]) -> str:
    seconds = result["seconds"]
    cells = [f"{seconds[name] * 1e6:14.1f}" if name in seconds else f"{'-':>14}" for name in names]
    rate = result["gigabytes_per_second"]
    cells.append(f"{rate:7.0f}" if rate else f"{'-':>7}")
    if result["peer"]:
        cells.append(f"  {result['ratio']:.2f}x {result['peer']}")
        if result["target"]:
            verdict = "met" if result["ratio"] >= result["target"] else "SHORT"
            cells.append(f", target {result['target']}: {verdict}")
    elif "numpy" in seconds:
        cells.append(f"  {seconds['numpy'] / seconds['vkarray']:.2f}x numpy")
    if least := result["least_rate"]:
        calls = 1 / seconds["vkarray"]
        cells.append(f"; {calls:.0f}/s, target {least}: {'met' if calls >= least else 'SHORT'}")
    if not result["correct"]:
        cells.append(f"  WRONG: error {result['errors']['vkarray']:.1e}")
    return f"{result['name']:<44}{''.join(cells)}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("only", nargs="*", help="run the cases whose names contain one of these")
    parser.add_argument("--json", type=Path, default=Path(__file__).with_name("results.json"))
    parser.add_argument(
        "--size",
        choices=("full", "small"),
        help="default: small on a software driver, else full; targets are for full",
    )
    parser.add_argument(
        "--compilers",
        action="store_true",
        help="also time programs under torch.compile and jax.jit",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="where NumPy is not the peer to beat, leave it out and check against another library",
    )
    options = parser.parse_args()
    os.environ["SCIPY_ARRAY_API"] = "1"  # before anything imports SciPy
    small = options.size == "small" if options.size else vk.zeros(()).device.kind == "cpu"
    chosen = [
        case
        for case in harness.all_cases(small)
        if not options.only or any(word.lower() in case.name.lower() for word in options.only)
    ]
    if not chosen:
        parser.error(f"no case's name contains any of {options.only}")

    found = libraries.installed(compilers=options.compilers)
    names = [library.name for library in found]
    for library in found:
        print(library.name, library.description)
    print(f"\n{'microseconds per call':<44}{''.join(f'{name:>14}' for name in names)}{'GB/s':>7}")
    results: list[dict[str, Any]] = []
    report = {"libraries": {each.name: each.description for each in found}, "results": results}
    for case in chosen:
        results.append(harness.measure(case, found, quick=options.quick))
        if small:
            results[-1] |= {"target": None, "least_rate": None}
        print(_row(results[-1], names), flush=True)
        options.json.write_text(json.dumps(report, indent=1))
    return 0 if all(result["correct"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
