"""Write a run's results into the tables of README.md and docs/performance.md, and the chart."""

import argparse
import json
import re
import statistics
from pathlib import Path
from typing import Any

from bench.libraries import COMPILERS
from bench.npbench import speed_up

ROOT = Path(__file__).resolve().parent.parent
_PROGRAM = "program: "
# Peak rates from the vendor's data sheets, in bytes or floating-point operations per second.
# "bus" is the link between the host and the GPU. Both cards are of NVIDIA's Hopper generation.
_HOPPER = {"bus": 64e9, "float16": 989e12, "float32": 67e12, "float64": 67e12}
_PEAKS = {"H100 80GB HBM3": {"memory": 3.35e12, **_HOPPER}, "H200": {"memory": 4.8e12, **_HOPPER}}


def _format_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def _format_ratio(result: dict[str, Any], peer: str | None = None) -> str:
    """The speed-up over `peer`, or by default over the fastest eager library."""
    seconds, peer = result["seconds"], peer or result["peer"]
    if peer not in seconds:
        return ""
    return f"{seconds[peer] / seconds['vkarray']:.2f}×" + (" NumPy" if peer == "numpy" else "")


def _format_roofline_share(result: dict[str, Any], peaks: dict[str, float]) -> str:
    """The shortest time that the GPU's peak rates allow, as a percentage of the measured time."""
    min_seconds = max(
        (result["work"].get(resource, 0) / peak for resource, peak in peaks.items()), default=0
    )
    share = min_seconds / result["seconds"]["vkarray"]
    return f"{share:.0%}" if share >= 0.005 else "<1%" if share else ""


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _format_times(result: dict[str, Any], names: Any, field: str = "seconds") -> list[str]:
    return [_format_time(result[field].get(name)) for name in names]


def _name(result: dict[str, Any]) -> str:
    return str(result["name"]).removeprefix(_PROGRAM)


def tables(results: list[dict[str, Any]], device: str) -> dict[str, str]:
    """Markdown tables, keyed by the name in the `<!-- name -->` marker where each one goes.

    A table is left out if the run has none of its rows.
    """
    peaks = next((each for card, each in _PEAKS.items() if card in device), {})
    programs = [r for r in results if r["family"] == "programs"]
    scipy = [r for r in results if r["family"].startswith("scipy_")]
    operators = [r for r in results if r not in programs and r not in scipy]
    compiled = [r for r in programs if set(COMPILERS) & r["seconds"].keys()]
    eager = ["vkarray", "torch", "cupy"]

    def full_table(rows: list[dict[str, Any]]) -> str:
        header = ["Work", "vkarray", "PyTorch", "CuPy", "Ratio", "Of limit"]
        return _table(
            [*header, "First call", "CuPy's first call"],
            [
                [
                    *(_name(r), *_format_times(r, eager), _format_ratio(r)),
                    _format_roofline_share(r, peaks),
                    *_format_times(r, ["vkarray", "cupy"], "first_seconds"),
                ]
                for r in rows
            ],
        )

    sections = {}
    if programs:
        sections["programs"] = full_table(programs)
        sections["headline"] = _table(
            ["Program, float32", "vkarray", "PyTorch", "CuPy", "Speed-up"],
            [
                [_name(r).removesuffix(" float32"), *_format_times(r, eager), _format_ratio(r)]
                for r in programs
                if r["name"].endswith("float32")
            ],
        )
    if compiled:
        sections["compilers"] = _compiler_table(compiled)
    if operators:
        sections["operators"] = full_table(operators)
    if scipy:
        mean = statistics.geometric_mean(r["ratio"] for r in scipy)
        summary = f"The geometric mean of these {len(scipy)} ratios is **{mean:.2f}×**."
        sections["scipy"] = f"{summary}\n\n{full_table(scipy)}"
    return sections


def _compiler_table(results: list[dict[str, Any]]) -> str:
    def ratio(result: dict[str, Any]) -> str:
        timed = [name for name in COMPILERS if name in result["seconds"]]
        return _format_ratio(result, min(timed, key=result["seconds"].get))

    return _table(
        ["Program", *COMPILERS, "Ratio", *(f"{name}'s first call" for name in COMPILERS)],
        [
            [
                *(_name(r), *_format_times(r, COMPILERS), ratio(r)),
                *_format_times(r, COMPILERS, "first_seconds"),
            ]
            for r in results
        ],
    )


def software_table(results: list[dict[str, Any]]) -> str:
    return _table(
        ["Work", "vkarray", "NumPy", "Ratio"],
        [
            [
                _name(r),
                *_format_times(r, ["vkarray", "numpy"]),
                f"{numpy / r['seconds']['vkarray']:.2f}×",
            ]
            for r in results
            if (numpy := r["seconds"].get("numpy"))
        ],
    )


def npbench_tables(rows: list[dict[str, Any]], libraries: dict[str, str]) -> dict[str, str]:
    mean = statistics.geometric_mean(map(speed_up, rows))
    wins = sum(speed_up(row) >= 1 for row in rows)
    device, names = libraries["vkarray"].partition(" on ")[2], ["vkarray", "cupy"]
    return {
        "npbench headline": (
            f"NPBench's {len(rows)} NumPy programs, unchanged, run at **{mean:.2f}× CuPy's speed** "
            f"(the geometric mean).\n{wins} are faster and {len(rows) - wins} slower, "
            f"on an {device.partition(' (')[0]} with CuPy {libraries['cupy']}."
        ),
        "npbench": _table(
            ["Program", "Preset", "vkarray", "CuPy", "Ratio", "First call", "CuPy's first call"],
            [
                [
                    *(
                        row["name"],
                        row["preset"],
                        *_format_times(row, names),
                        f"{speed_up(row):.2f}×",
                    ),
                    *(_format_time(row[f"first {name}"]) for name in names),
                ]
                for row in rows
            ],
        ),
    }


def draw_chart(rows: list[dict[str, Any]], path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "vkarray", "font.size": 8}
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(9, 3.8), layout="constrained")
    ratios = [*map(speed_up, rows)]
    colours = ["#a41e22" if ratio >= 1 else "#777777" for ratio in ratios]
    axes.bar([row["name"] for row in rows], [x - 1 for x in ratios], bottom=1, color=colours)
    axes.axhline(1, color="black", linewidth=1)
    axes.axhline(statistics.geometric_mean(ratios), color="black", linewidth=1, linestyle="--")
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_ylabel("Speed over CuPy's (dashed: the mean)")
    axes.tick_params("x", rotation=90)
    axes.margins(x=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def _is_correct(row: dict[str, Any]) -> bool:
    """In NPBench's rows, "correct" is a dict by library, which is empty for an unchecked run."""
    correct = row["correct"]
    return bool(correct.get("vkarray") if isinstance(correct, dict) else correct)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("json", type=Path, nargs="?", default=ROOT / "bench" / "results.json")
    parser.add_argument(
        "--root", type=Path, default=ROOT, help="the folder with README.md and docs/"
    )
    options = parser.parse_args()
    report = json.loads(options.json.read_text())
    results = report.get("results") or report["npbench"]
    if wrong := [r["name"] for r in results if not _is_correct(r)]:
        parser.error(f"these results were wrong, or were not checked: {wrong}")
    device = report["libraries"]["vkarray"].partition(" on ")[2]
    # Each kind of run has its own tables, and leaves the others as they are.
    if "npbench" in report:
        results.sort(key=speed_up, reverse=True)
        sections = npbench_tables(results, report["libraries"])
        draw_chart(results, options.root / "docs" / "speed-up.svg")
    elif "llvmpipe" in device:
        sections = {"software": software_table(results)}
    else:
        versions = "\n".join(
            f"- {name} {description}" for name, description in report["libraries"].items()
        )
        sections = {"libraries": versions, **tables(results, device)}
    for page in (options.root / "README.md", options.root / "docs" / "performance.md"):
        text = re.sub(
            r"(<!-- ([\w ]+) -->\n).*?(<!-- end -->)",
            lambda match: (
                f"{match[1]}{sections[match[2]]}\n{match[3]}" if match[2] in sections else match[0]
            ),
            page.read_text("utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
