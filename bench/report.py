"""Put a run's figures in the manual: the tables of docs/performance.md, the README's, its chart."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
_PROGRAM = "program: "
_PEERS = {"torch": "PyTorch", "cupy": "CuPy", "numpy": "NumPy"}
_COMPILERS = ("torch.compile", "jax.jit")


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def _ratio(result: dict[str, Any]) -> str:
    if not result["ratio"]:
        return ""
    short = result["target"] and result["ratio"] < result["target"]
    short = short or 1 / result["seconds"]["vkarray"] < (result.get("least_rate") or 0)
    against = " NumPy" if result["peer"] == "numpy" else ""
    return f"{result['ratio']:.2f}×{against}" + (" (short)" if short else "")


def _target(result: dict[str, Any]) -> str:
    ratio = f"{result['target']:g}×" if result["target"] else ""
    return ratio + (f", {result['least_rate']:g} a second" if result.get("least_rate") else "")


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def _times(result: dict[str, Any], names: Any, field: str = "seconds") -> list[str]:
    return [_time(result[field].get(name)) for name in names]


def _name(result: dict[str, Any]) -> str:
    return str(result["name"]).removeprefix(_PROGRAM)


def tables(results: list[dict[str, Any]]) -> dict[str, str]:
    """Markdown, by the name of the comment that marks its place."""
    programs = [r for r in results if r["name"].startswith(_PROGRAM)]
    compiled = ["vkarray", *_COMPILERS]
    eager = ["vkarray", "torch", "cupy"]
    return {
        "headline": _table(
            ["Program, float32", "vkarray", "PyTorch", "CuPy", "Speed-up"],
            [
                [_name(r).removesuffix(" float32"), *_times(r, eager), _ratio(r)]
                for r in programs
                if r["target"]
            ],
        ),
        "programs": _table(
            ["Program", "vkarray", "PyTorch", "CuPy", "Ratio", "Target", *_COMPILERS],
            [
                [
                    _name(r),
                    *_times(r, eager),
                    _ratio(r),
                    _target(r),
                    *_times(r, _COMPILERS),
                ]
                for r in programs
            ],
        ),
        "first calls": _table(
            ["Program", *compiled],
            [[_name(r), *_times(r, compiled, "first_seconds")] for r in programs],
        ),
        "operators": _table(
            ["Work", "vkarray", "GB/s", *_PEERS.values(), "Ratio", "Target"],
            [
                [
                    _name(r),
                    _time(r["seconds"]["vkarray"]),
                    f"{r['gigabytes_per_second']:.0f}" if r["gigabytes_per_second"] else "",
                    *_times(r, _PEERS),
                    _ratio(r),
                    _target(r),
                ]
                for r in results
                if r not in programs
            ],
        ),
    }


def draw(results: list[dict[str, Any]], device: str, path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "vkarray"}
    from matplotlib import pyplot

    shown = [r for r in results if r["name"].startswith(_PROGRAM) and r["target"] and r["ratio"]]
    figure, axes = pyplot.subplots(figsize=(8, 2.8), layout="constrained")
    names = [_name(r).removesuffix(" float32") for r in shown]
    bars = axes.barh(names, [r["ratio"] for r in shown], color="#a41e22")
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.set_xlabel(f"Speed-up over the faster of eager PyTorch and CuPy\n{device}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("json", type=Path, nargs="?", default=ROOT / "bench" / "results.json")
    parser.add_argument(
        "--root", type=Path, default=ROOT, help="the folder with README.md and docs/"
    )
    options = parser.parse_args()
    report = json.loads(options.json.read_text())
    if wrong := [r["name"] for r in report["results"] if not r["correct"]]:
        parser.error(f"these results were wrong: {wrong}")
    made = tables(report["results"])
    made["libraries"] = "\n".join(
        f"- {name} {about}" for name, about in report["libraries"].items()
    )
    for page in (options.root / "README.md", options.root / "docs" / "performance.md"):
        text = re.sub(
            r"(<!-- ([\w ]+) -->\n).*?(<!-- end -->)",
            lambda match: f"{match[1]}{made[match[2]]}\n{match[3]}",
            page.read_text("utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, "utf-8")
    device = report["libraries"]["vkarray"].partition(" on ")[2]
    draw(report["results"], device, options.root / "docs" / "speed-up.svg")


if __name__ == "__main__":
    main()
