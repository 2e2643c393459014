"""Compile every kernel family for other vendors' GPUs. Report failures, spills and compile times.

It needs a Debian-like x86-64 machine with apt-get, and installs nothing on it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.survey import mesa, metal
from tools.survey.workloads import all_families

ROOT = Path(__file__).resolve().parents[2]
MAX_COMPILE_SECONDS = 3
# "moltenvk" is the M1 as macOS presents it. Its shaders are also translated to Metal.
GPUS = mesa.GPUS | {"moltenvk": mesa.GPUS["m1"]._replace(variables={"SURVEY_MOLTENVK": "1"})}
SHORT_GPUS = ("rdna3", "adreno740", "m1", "moltenvk")
SHORT_FAMILIES = ("fused", "reductions", "matmul", "int4", "attention", "normalization")
# For each driver, its names for a thread's registers and for the spills to memory.
_STATISTICS = {
    "radeon": ("VGPRs", "Spilled VGPRs"),
    "intel": ("Max live registers", "Spills"),
    "freedreno": ("Registers used", "STP Count"),
    "asahi": ("GPRs", "Spills"),
}
_NARROW_FLOATS = ("float16", "float32", "complex64")


def survey(name, families):
    """A row for each pipeline that the families build on one GPU, and for each call that fails."""
    # Intel's shim never reuses freed memory and has only 4 GiB, so each family gets a process.
    return [row for family in families for row in _survey_family(name, family)]


def _survey_family(name, family):
    gpu = GPUS[name]
    command, variables = mesa.python_command(gpu)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*command, "-m", "tools.survey.probe", folder, family],
            cwd=ROOT,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")][1:]
        if done.returncode:
            rows.append(
                {"error": f"the process ended with {done.returncode}: {done.stderr[-999:]}"}
            )
        for row in rows:
            row["problems"] = [row.pop("error")] if "error" in row else _check(name, row)
            row.pop("file", None)
    return rows


def _check(name, row):
    registers, spills = _STATISTICS[GPUS[name].driver]
    row["registers"], row["spills"] = row["statistics"][registers], row["statistics"][spills]
    problems = metal.validate(row["file"])
    if name == "moltenvk":  # Mesa's spills and times say nothing of Apple's compiler
        return problems + metal.translate(row["file"])
    if row["spills"] and row["dtype"] in _NARROW_FLOATS:
        problems.append(f"{row['spills']} spills")
    if row["seconds"] > MAX_COMPILE_SECONDS:
        problems.append(f"compiles in {row['seconds']:.1f} s")
    return problems


def _print_report(name, rows):
    built = [row for row in rows if "seconds" in row]
    print(
        f"{name}: {len(built)} pipelines, {sum(bool(row['spills']) for row in built)} with spills; "
        f"at most {max((row['registers'] for row in built), default=0)} registers and "
        f"{max((row['seconds'] for row in built), default=0):.1f} s"
    )
    for row in rows:
        if row["problems"]:
            place = " ".join(str(row.get(key, "")) for key in ("family", "dtype", "call", "shader"))
            print(f"  {place}: {'; '.join(row['problems'])}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.survey", description=__doc__)
    parser.add_argument("--gpus", nargs="+", choices=GPUS, help="default: all")
    parser.add_argument("--families", nargs="+", choices=all_families(), help="default: all")
    parser.add_argument("--short", action="store_true", help="a few families and packaged drivers")
    parser.add_argument("--json", type=Path, help="write each pipeline's statistics to this file")
    options = parser.parse_args()
    gpus = options.gpus or (SHORT_GPUS if options.short else list(GPUS))
    families = options.families or (SHORT_FAMILIES if options.short else list(all_families()))
    mesa.unpack()
    if not all(GPUS[name].is_packaged for name in gpus):
        mesa.build_intel_shim()
    results = {}
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for name, rows in zip(gpus, threads.map(lambda x: survey(x, families), gpus), strict=True):
            results[name] = rows
            _print_report(name, rows)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1), "utf-8")
    return int(any(row["problems"] for rows in results.values() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
