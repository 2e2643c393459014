"""Check and time each case in every installed library. Print the speed-ups and write JSON."""

import argparse
import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import vkarray as vk
from bench import jobs, libraries
from bench.processes import take_turns


def _format_row(result: dict[str, Any], names: list[str]) -> str:
    seconds = result["seconds"]
    cells = [f"{seconds[name] * 1e6:14.1f}" if name in seconds else f"{'-':>14}" for name in names]
    bandwidth = result["gigabytes_per_second"]
    cells.append(f"{bandwidth:7.0f}" if bandwidth else f"{'-':>7}")
    if result["peer"]:
        cells.append(f"  {result['ratio']:.2f}x {result['peer']}")
    if target := result["target"]:
        ratio = seconds[result["target_peer"]] / seconds["vkarray"]
        status = "met" if ratio >= target else f"SHORT at {ratio:.2f}"
        cells.append(f", target {target}x {result['target_peer']}: {status}")
    if min_rate := result["least_rate"]:
        rate = 1 / seconds["vkarray"]
        cells.append(f"; {rate:.0f}/s, target {min_rate}: {'met' if rate >= min_rate else 'SHORT'}")
    if not result["correct"]:
        cells.append(f"  WRONG: error {result['errors']['vkarray']:.1e}")
    return f"{result['name']:<44}{''.join(cells)}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="run the cases whose names or families contain one of these"
    )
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
        help="skip NumPy unless it is the baseline, and check against another library instead",
    )
    parser.add_argument(
        "--jobs", type=int, default=1, help="processes that compile and check cases at once"
    )
    options = parser.parse_args()
    os.environ["SCIPY_ARRAY_API"] = "1"  # before anything imports SciPy
    options.size = options.size or ("small" if vk.zeros(()).device.kind == "cpu" else "full")
    order = [case.name for case in jobs.selected(options)]
    if not order:
        parser.error(f"no case's name contains any of {options.only}")
    options.jobs = max(min(options.jobs, len(order)), 1)

    names = ["vkarray", "torch", "cupy", *(libraries.COMPILERS * options.compilers), "numpy"]
    print(f"{'microseconds per call':<44}{''.join(f'{name:>14}' for name in names)}{'GB/s':>7}")
    results: list[dict[str, Any]] = []
    descriptions: dict[str, str] = {}
    for loaded, result in take_turns(
        partial(jobs.check_and_time, options, n) for n in range(options.jobs)
    ):
        if options.size == "small":
            result |= {"target": None, "least_rate": None}
        print(_format_row(result, names), flush=True)
        descriptions |= loaded
        results = sorted([*results, result], key=lambda each: order.index(each["name"]))
        report = {"libraries": descriptions, "results": results}
        options.json.write_text(json.dumps(report, indent=1))
    print("", *(f"{name} {text}" for name, text in descriptions.items()), sep="\n")
    if missing := set(order) - {result["name"] for result in results}:
        print(f"These failed or took too long: {', '.join(sorted(missing))}")
    return 1 if missing or not all(result["correct"] for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
