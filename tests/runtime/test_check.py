"""`python -m vkarray check`."""

import getpass
import io
import re
from pathlib import Path

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import ROOT, run_python, run_script
from vkarray._api.check import report, runner
from vkarray._api.check.case import LONG_SUM, Case, Data, Family

ONES = np.ones((2, 3, 4), "float32")


def run_check(*families, setup="", **environment):
    """The command, in a process that runs `setup` first."""
    command = f"import runpy, sys; sys.argv[1:] = {['check', *families]}; "
    command += "runpy.run_module('vkarray', run_name='__main__')"
    lines = [line.removeprefix(" " * 8) for line in setup.splitlines()]
    return run_script("\n".join([*lines, command]), check=False, timeout=3000, **environment)


def add_family(monkeypatch, name, *functions, dtypes=("float32",)):
    """A family whose cases call `functions`, and expect their operand back."""

    def cases(data):
        for function in functions:
            yield Case("probe", function, [ONES.astype(data.dtype)], reference=lambda x: x)

    cases.__name__ = name
    monkeypatch.setitem(runner.FAMILIES, name, Family(cases, dtypes))


def raising(error):
    def function(xp, x):
        raise error

    return function


def test_a_sound_device_passes_and_the_report_names_no_user():
    process = run_python("-W", "error", "-m", "vkarray", "check", "fft", VKARRAY_LIMITS="32bit")
    device = vk.empty(0).device
    for text in (vk.__version__, np.__version__, device.name, device.driver, "subgroupSize="):
        assert text in process.stdout
    assert "VKARRAY_LIMITS=32bit" in process.stdout
    assert re.search(r"fft +ok .* complex64\n\nPASSED: (\d+) of \1 cases", process.stdout)
    assert not re.search(rf"[/\\]\w+[/\\]|\b{re.escape(getpass.getuser())}\b", process.stdout)
    assert process.stderr == ""


def test_an_unknown_family_lists_the_known_ones():
    process = run_check("matmal")
    assert process.returncode == 1
    assert re.search("'matmal' is no family.*matmul", process.stderr)


def test_each_case_runs_in_each_storage(monkeypatch):
    seen = []
    add_family(monkeypatch, "probe", lambda xp, x: seen.append(x.storage) or x)
    assert runner.check(["probe"])
    assert seen == [vk.asarray(ONES, storage=each).storage for each in runner.STORAGES][: len(seen)]
    assert len(seen) == (3 if vk.empty(0).device.features["pushDescriptor"] else 1)


def test_a_case_that_raises_does_not_stop_the_others(monkeypatch, capsys):
    error = OSError(f"cannot write '{Path.home() / 'my cache' / 'a.spv'}'")
    add_family(monkeypatch, "broken", raising(error), lambda xp, x: x)
    add_family(monkeypatch, "sound", lambda xp, x: x)
    assert not runner.check(["broken", "sound"])
    out = capsys.readouterr().out
    assert "  probe, float32 (2, 3, 4), buffer\n    OSError: cannot write 'a.spv'\n" in out
    assert re.search(r"broken +FAILED +[1-9] of.*sound +ok.*\nFAILED", out, re.DOTALL)


def test_a_family_that_raises_does_not_stop_the_others(monkeypatch, capsys):
    monkeypatch.setitem(runner.FAMILIES, "broken", Family(lambda data: 1 / 0, ["float32"]))
    add_family(monkeypatch, "sound", lambda xp, x: x)
    assert not runner.check(["broken", "sound"])
    assert re.search(r"ZeroDivisionError.*\nsound +ok", capsys.readouterr().out)


def test_an_interrupt_still_gives_a_report(monkeypatch, capsys):
    add_family(monkeypatch, "slow", raising(KeyboardInterrupt()))
    assert not runner.check(["slow", "fft"])
    assert re.search(r"did not finish: slow, fft\n\nINCOMPLETE", capsys.readouterr().out)


def test_a_lost_device_still_gives_a_report():
    setup = """
        from tests.support.fault_injection import Driver
        Driver().__enter__().inject("vkQueueSubmit2", "VK_ERROR_DEVICE_LOST")
    """
    process = run_check("convolve", "fft", setup=setup)
    assert (process.returncode, process.stderr) == (1, "")
    assert "DeviceLostError" in process.stdout
    assert "The device was lost, so these did not finish: convolve, fft" in process.stdout


def test_a_terminal_shows_progress(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    add_family(monkeypatch, "probe", lambda xp, x: x, dtypes=("float32", "int32"))
    runner.check(["probe"])
    assert "\r[##########..........]  50% probe: probe, int32" in terminal.getvalue()
    assert terminal.getvalue().endswith(" \r")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ada/bin/glslc (17)", "glslc (17)"),
        (r"C:\Users\Ada Lovelace\bin\glslc.exe does not run", "glslc.exe does not run"),
        (r"denied: 'C:\\Users\\ada\\a.spv'", "denied: 'a.spv'"),
        ("matmul/simt.comp:7: a / b / c", "matmul/simt.comp:7: a / b / c"),
    ],
)
def test_paths_lose_their_folders(text, expected):
    assert report.without_paths(text) == expected


def truncating_product(a, b):
    """`a @ b` with each float32 addition rounded toward zero, in the worst order: one by one."""
    total = np.zeros((len(a), b.shape[1]))
    for column, row in zip(a.T.astype(float), b.astype(float), strict=True):
        total = ((total + np.outer(column, row)).view("int64") >> 29 << 29).view(float)
    return total.astype(a.dtype)


@pytest.mark.parametrize(
    ("dtype", "product", "agrees"),
    [
        ("float32", truncating_product, True),
        ("float16", truncating_product, True),
        ("float32", lambda a, b: a.astype("float16").astype("float32") @ b, False),
        ("float16", lambda a, b: sum(map(np.outer, a.T, b)), False),  # sums kept in float16
        ("float16", lambda a, b: a[:, 1:] @ b[1:], False),
        ("float32", lambda a, b: a @ b * np.float32("nan"), False),
    ],
)
def test_the_tolerance_of_a_product(dtype, product, agrees):
    data = Data(dtype)
    operands = [data.normal(32, 512), data.normal(512, 32)]
    case = Case("", lambda xp, a, b: product(a, b), operands, np.matmul, noise=LONG_SUM)
    assert (case.mismatch(operands, case.expected(), data.dtype) is None) == agrees


def test_a_flushed_subnormal_agrees():
    x = np.float32([1e-39, 1])
    case = Case("", lambda xp, x: np.float32([0, 1]), [x], lambda x: x, ulps=0)
    assert case.mismatch([x], case.expected(), x.dtype) is None


def test_a_slightly_wrong_kernel_is_caught():
    setup = """
        from vkarray._compiler import source
        read, exact = source.read, "store_sums("
        def wrong(path):
            if path != "signal/convolve.comp":
                return read(path)
            text = read(path).replace(exact, "STORE(")
            return "#define STORE(at, x) store_sums(at, (x) * ((at) == 777 ? 1.01 : 1))\\n" + text
        source.read = wrong
    """
    process = run_check("convolve", setup=setup)
    assert process.returncode == 1
    assert re.search(r"buffer\n +1 of \d+ elements are wrong; \[777\] is .*allowed", process.stdout)


@pytest.mark.sweeps
@pytest.mark.parametrize(
    ("family", "shader"),
    [
        ("matmul", "matmul/simt.comp"),
        ("scans", "scan/scan.comp"),
        ("sorting", "sort/merge_sort.comp"),
        ("random", "random/fill.comp"),
        ("fft", "fft/pass.comp"),
        ("solvers", "linalg/substitute.comp"),
        ("spectral", "spectral/merge_vectors.comp"),
        ("layers", "nn/softmax.comp"),
        ("conv2d", "conv2d/direct.comp"),
        ("attention", "attention/decode.comp"),
        ("int4", "int4/gemv_single.comp"),
        ("recurrent", "nn/recurrent.comp"),
    ],
)
def test_a_kernel_that_skips_a_workgroup_is_caught(family, shader):
    setup = f"""
        from vkarray._api.check.runner import FAMILIES
        from vkarray._compiler.plan import Plan
        FAMILIES["{family}"] = FAMILIES["{family}"]._replace(dtypes=FAMILIES["{family}"].dtypes[:1])
        launch = Plan.launch
        def short(plan, shader, groups, **options):
            launch(plan, shader, groups - (shader == "{shader}"), **options)
        Plan.launch = short
    """
    process = run_check(family, setup=setup)
    assert process.returncode == 1
    assert "elements are wrong" in process.stdout


@pytest.mark.long
def test_everything_passes_on_the_smallest_device():
    process = run_check(VKARRAY_LIMITS="minimum")
    assert process.returncode == 0, process.stdout


@pytest.mark.sweeps
def test_everything_passes_and_every_shader_runs():
    setup = """
        from vkarray._compiler import kernels
        source = kernels._source
        def noted(device, launch, *rest):
            print(launch.shader, file=__import__("sys").stderr)
            return source(device, launch, *rest)
        kernels._source = noted
        from vkarray._kernels.attention import tiling as attention
        from vkarray._kernels.conv2d import packing, tiling
        from vkarray._kernels.matmul import operators as matmul
        # A software driver gets a GPU's kernels too, with the tiles that it compiles soonest.
        if vk.empty(0).device.kind == "cpu":
            attention.is_software, packing.is_gpu = lambda _: False, lambda _: True
            matmul._MIN_TILED_BYTES, matmul._MIN_TILED_SIDE = 4 << 20, 2
            choose = tiling.choose
            tiling.choose = lambda plan, tilings, *sizes: choose(
                plan, [min(tilings, key=lambda x: x.subtile_m * x.subtile_n)], *sizes
            )
    """
    process = run_check(setup=setup)
    assert process.returncode == 0, process.stdout
    shaders = Path(ROOT, "shaders")
    unused = {x.relative_to(shaders).as_posix() for x in shaders.rglob("*.comp")}
    unused -= set(process.stderr.split())
    if not vk.empty(0).device.features["cooperativeMatrix"]:
        unused = {x for x in unused if not x.endswith("coopmat.comp")}
    # Only matrix units with a GPU's fragment shapes can run this one.
    assert unused <= {"int4/skinny_gemm.comp"}
