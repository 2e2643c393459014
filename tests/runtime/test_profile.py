"""Profiles by line, their traces, the counts of copies, the transfer guard and `vk.benchmark`."""

import json
import pickle
import sys
import threading
import warnings

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import run_script
from vkarray._runtime import profiling


def next_line():
    return sys._getframe(1).f_lineno + 1


def counts(profile, kind):
    found = profile._totals.items()
    return {line.number: each.counts[kind] for line, each in found if each.counts[kind]}


@pytest.mark.parametrize("size", [10, 1 << 16], ids=["unfused", "fused"])
def test_a_lazy_kernel_belongs_to_the_lines_that_called_it(size):
    x = vk.asarray(np.ones(size, "float32"), storage="buffer")
    with vk.profile() as profile:
        first = next_line()
        y = vk.tanh(x)
        y = y * 3
        z = vk.sort(y)
        z.to_numpy()
    lines = {event.op: [line.number - first for line in event.lines] for event in profile.events}
    expected = {"vkarray::tanh": [0], "vkarray::multiply": [1]}
    if size > 10:
        expected = {"vkarray::tanh+vkarray::multiply": [0, 1]}
    assert lines == {**expected, "vkarray::sort": [2]}
    assert {line.file for event in profile.events for line in event.lines} == {__file__}
    shared = sum(each.seconds["device"] for each in profile._totals.values())
    assert shared == pytest.approx(sum(event.seconds for event in profile.events))
    assert counts(profile, "download") == {first + 3: 1}


def test_each_kind_of_cost_has_its_line(monkeypatch, tmp_path):
    monkeypatch.setenv("VKARRAY_HOST_FALLBACK", "allow")
    unique = vk.ops.elementwise("profile_test::unique", "x", "x + 1.25")
    with vk.profile() as profile:
        first = next_line()
        x = vk.asarray(np.eye(50, dtype="float32"), storage="buffer")
        total = float(unique(x).sum())
        vk.linalg.eigvals(x)
    assert total == 50 + 1.25 * 2500
    assert counts(profile, "upload") == {first: 1, first + 2: 1}
    assert counts(profile, "download") == {first + 1: 1, first + 2: 1}
    assert counts(profile, "host") == {first + 2: 1}
    assert first + 1 in counts(profile, "compile")
    assert first + 1 in counts(profile, "wait")
    # Nested spans are counted once.
    assert 0 < sum(span.own_seconds for span in profile.spans) <= profile.seconds

    table = str(profile)
    row = next(row for row in table.splitlines() if row.startswith(f"test_profile.py:{first} "))
    assert "(1, 10 kB)" in row
    assert "x = vk.asarray(np.eye(50" in row
    assert table.splitlines()[-1].startswith("Advice: test_profile.py:")
    assert len(profile.table(rows=1).splitlines()) == 5

    profile.export_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text(), parse_constant=pytest.fail)
    slices = [each for each in trace["traceEvents"] if each["ph"] == "X"]
    kinds = {"kernel", "compile", "wait", "upload", "download", "host"}
    assert {each["cat"] for each in slices} == kinds
    assert all(0 <= each["ts"] <= each["ts"] + each["dur"] for each in slices)
    # The device's clock is aligned with the host's.
    assert max(each["ts"] + each["dur"] for each in slices) <= profile.seconds * 1e6


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ([("device", 2.0, 1), ("wait", 2.1, 1)], "keeps the device busy"),
        ([("device", 0.01, 5000)], "small kernels"),
        ([("device", 0.01, 100), ("wait", 1.0, 100)], "waits for the device"),
        ([("device", 0.01, 1), ("compile", 1.0, 1)], "cached on disk"),
        ([("upload", 1.0, 9), ("compile", 0.1, 1)], "Convert it once"),
        ([("host", 1.0, 1)], "runs numpy.roots on the host"),
    ],
)
def test_the_advice_is_for_the_largest_cost(costs, words):
    profile = profiling.Profile()
    for number, (kind, seconds, count) in enumerate(costs):
        profile._totals[profiling.Line("a.py", number)].add(kind, seconds, "numpy.roots", 0, count)
    assert words in str(profile).splitlines()[-1]


def test_an_empty_profile_and_an_older_pickle_print():
    with vk.profile() as profile:
        pass
    assert "Nothing ran" in str(pickle.loads(pickle.dumps(profile)))
    vars(profile).clear()
    profile.events = []
    assert "Nothing ran" in str(pickle.loads(pickle.dumps(profile)))


def test_a_profile_with_results_pickles():
    with vk.profile() as profile:
        (vk.ones(3) + 1).tolist()
    assert str(pickle.loads(pickle.dumps(profile))) == str(profile)


def test_more_kernels_than_there_are_timestamps():
    x = vk.asarray(np.ones(4, "float32"), storage="buffer")
    with vk.profile() as profile:
        for _ in range(1100):
            x = x + 1
            vk.flush()
    assert len(profile.events) == 1100
    assert all(event.seconds >= 0 for event in profile.events)
    assert x.tolist() == [1101] * 4


def test_a_process_profile_sees_other_threads_and_keeps_no_events():
    with profiling.process_profile() as profile:
        thread = threading.Thread(target=lambda: (vk.asarray([1, 2]) + 1).tolist())
        thread.start()
        thread.join()
    assert sum(counts(profile, "download").values()) == 1
    assert not profile.events and not profile.spans


def test_stats_count_copies(storage):
    def copies():
        names = ("uploads", "bytes_uploaded", "downloads", "bytes_downloaded")
        return np.array([vk.stats()[name] for name in names])

    before = copies()
    x = vk.asarray(np.ones((5, 7), "float32"), storage=storage)
    y = x * 2 + vk.ones(7, "float32")
    assert (copies() - before).tolist() == [1, 140, 0, 0]
    np.asarray(y), y[::2].to_numpy(), float(y.sum())
    assert (copies() - before).tolist() == [1, 140, 3, 140 + 84 + 4]


IMPLICIT = {
    "in place": lambda x: np.ones(3, "float32").__iadd__(x),
    "host out": lambda x: np.cumsum(x, out=np.ones(3, "float32")),
    "copyto": lambda x: np.copyto(np.ones(3), x),
    "flat": lambda x: np.asarray(x.flat),
    "asarray": np.asarray,
    "array of a list": lambda x: np.array([x, x]),
    "dlpack": lambda x: np.from_dlpack(x, device="cpu"),
    "assignment": lambda x: np.zeros(3).__setitem__(..., x),
    "fall-back": lambda x: np.roots(x),
    "scipy": lambda x: pytest.importorskip("scipy.ndimage").uniform_filter(x),
}


@pytest.mark.parametrize("copy", IMPLICIT.values(), ids=IMPLICIT)
def test_the_guard_names_the_line_of_an_implicit_copy(copy, monkeypatch):
    monkeypatch.setenv("VKARRAY_HOST_FALLBACK", "allow")
    x = vk.asarray([1, 2, 3], "float32")
    with vk.transfer_guard("error"):
        with pytest.raises(RuntimeError, match=r"test_profile\.py:\d+"):
            copy(x)
        with vk.transfer_guard(" Warn"), pytest.warns(vk.TransferWarning) as caught:
            copy(x)
        assert caught[0].filename == __file__
        with vk.transfer_guard("allow"), warnings.catch_warnings(action="error"):
            copy(x)


def test_the_guard_allows_explicit_copies(tmp_path):
    x = vk.asarray([1, 2, 3], "int32")
    with vk.transfer_guard("error"):
        assert x.to_numpy().tolist() == x.get().tolist() == x.tolist() == [1, 2, 3]
        assert (x[0].item(), float(x[1]), bool(x[2]), [5, 6][x[0]]) == (1, 2.0, True, 6)
        assert f"{x} {x[0]:.1f} {x!r}".startswith("[1 2 3] 1.0 ")
        assert np.sum(x).item() == 6
        vk.save(tmp_path / "x.npy", x)
        vk.testing.assert_array_equal(pickle.loads(pickle.dumps(x)), x)
        assert vk.from_dlpack(x).tolist() == [1, 2, 3]


def test_the_guard_comes_from_the_environment_too():
    source = """
        x = vk.ones(2)
        try:
            np.asarray(x)
        except RuntimeError as error:
            print(error)
        with vk.transfer_guard("allow"):
            np.asarray(x)
    """
    assert "shape (2,)" in run_script(source, VKARRAY_TRANSFER_GUARD="ERROR").stdout


@pytest.mark.parametrize("policy", ["forbid", None, True])
def test_a_bad_policy(policy):
    with pytest.raises(ValueError, match=f"transfer_guard: .* not {policy!r}"):
        vk.transfer_guard(policy)


def test_benchmark_times_work_that_nothing_else_holds(capsys):
    x = vk.asarray(np.ones(1 << 16, "float32"))
    before = vk.stats()["dispatches"]
    timing = vk.benchmark(lambda x, scale: vk.sin(x) * scale, x, scale=2)
    assert vk.stats()["dispatches"] - before > timing.calls >= 3
    assert 0 < timing.host < timing.total
    assert timing.device > 0
    assert capsys.readouterr().out == f"<lambda>: {timing}\n"
    with pytest.raises(TypeError, match="benchmark: takes a function"):
        vk.benchmark(vk.sin(x))
