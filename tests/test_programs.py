"""The demo, the benchmark and the manual's snippets, run as a user would run them."""

import json
import re

import pytest
from helpers import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_demo_learns_and_shows_each_storage():
    printed = run_python(ROOT / "examples" / "digits.py").stdout
    accuracies = dict(re.findall(r"(float32|int4) +([\d.]+)%", printed))
    assert accuracies.keys() == {"float32", "int4"}
    assert min(map(float, accuracies.values())) > 95
    for storage in ("texture3d", "texture2d", "buffer"):
        assert storage in printed


def test_the_benchmark_checks_times_and_reports(tmp_path):
    report = tmp_path / "results.json"
    printed = run_python("-m", "bench", "batch_norm", "--size", "small", "--json", report).stdout
    (result,) = json.loads(report.read_text())["results"]
    assert result["name"] in printed
    assert result["correct"]
    assert min(result["seconds"][name] for name in ("vkarray", "numpy")) > 0

    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("Kept.\n")
    page = tmp_path / "docs" / "performance.md"
    page.write_text("Before.\n<!-- operators -->\nOld.\n<!-- end -->\nAfter.\n")
    run_python("-m", "bench.report", report, "--root", tmp_path)
    lines = page.read_text("utf-8").splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("Before.", "After.", 7)
    assert lines[4].startswith(f"| {result['name']} | ")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_a_pages_snippets_run(page):
    source = "\n".join(SNIPPET.findall(page.read_text("utf-8")))
    done = run_python("-c", source, VKARRAY_HOST_FALLBACK="allow", VKARRAY_STORAGE="auto")
    assert done.stderr == ""
