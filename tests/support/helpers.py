"""What several test modules need."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np

import vkarray as vk
from vkarray._compiler.trace import Trace
from vkarray._dispatch import operator
from vkarray._graph import compilation, graph

ROOT = Path(__file__).resolve().parents[2]
STORAGES = ("texture3d", "texture2d", "buffer")


def random_array(shape, dtype="float32", seed=0):
    """Normal floats, or integers over the dtype's whole range."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def counting(shape, dtype="float32"):
    """1, 2, 3 and so on, in row-major order."""
    return np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def edge_values(dtype):
    """The values at which functions of this dtype tend to go wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, info.max - 1, info.max]
        return np.array(values + ([-1, -2, -7, info.min + 1, info.min] if info.min else []), dtype)
    info = np.finfo(dtype)
    if dtype.kind == "c":
        parts = np.array([0.0, -0.0, 0.5, 1, -1, -2.5, 7], info.dtype)
        values = np.empty((len(parts), len(parts)), dtype)
        values.real, values.imag = parts[:, None], parts
        return values.ravel()
    magnitudes = [
        0,
        info.smallest_normal,
        1e-3,
        0.1,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        100,
        1e4,
        info.max,
        np.inf,
    ]
    return np.array([*magnitudes, *(-float(value) for value in magnitudes), np.nan], dtype)


@contextlib.contextmanager
def dispatches():
    """Gives a function that, after the block, says how many dispatches it took."""
    vk.synchronize()
    counts = [vk.stats()["dispatches"]]
    yield lambda: counts[1] - counts[0]
    vk.synchronize()
    counts.append(vk.stats()["dispatches"])


@contextlib.contextmanager
def traces():
    """Gives a function that says how many calls and graphs missed the plan caches in the block."""
    with mock.patch.object(
        Trace, "function", autospec=True, side_effect=Trace.function
    ) as compile_trace:
        yield lambda: compile_trace.call_count


def default_graph():
    return graph.graph_of(vk.empty(0).device)


def forget_plans():
    """Empty the caches of plans, as is needed after a change to a planner's constants."""
    vk.flush()
    operator.clear_call_caches()
    for each in graph._graphs.values():
        each.structures.clear()


@contextlib.contextmanager
def fusing(on, *, at_once=False):
    """`VKARRAY_FUSE` for a block. With `at_once`, even small graphs fuse on their first run."""
    device_graph = default_graph()

    def choose(fuses, large_elements):
        vk.flush()
        # A negative budget takes the next call off its fast path, so that it sees the change.
        device_graph.fuses, device_graph.budget, compilation.LARGE_ELEMENTS = (
            fuses,
            -1,
            large_elements,
        )

    before = device_graph.fuses, compilation.LARGE_ELEMENTS
    choose(on, 1 if at_once else compilation.LARGE_ELEMENTS)
    try:
        yield
    finally:
        choose(*before)


@contextlib.contextmanager
def short_dispatches(cost):
    """In the block, split each dispatch that moves more than `cost` bytes into several."""
    launcher = default_graph().launcher
    forget_plans()
    before, launcher.max_cost = launcher.max_cost, cost
    try:
        yield
    finally:
        forget_plans()
        launcher.max_cost = before


def run_script(source, *, check=True, timeout=300, **environment):
    """Run Python in a new process, for settings that a process reads once.

    `np`, `vk`, `pytest` and `assert_matches_numpy` are imported. Keywords are its environment.
    """
    imports = (
        "import numpy as np, pytest, vkarray as vk\n"
        "from vkarray.testing import assert_matches_numpy\n"
    )
    return run_python(
        "-c", imports + textwrap.dedent(source), check=check, timeout=timeout, **environment
    )


def run_python(*args, check=True, timeout=300, **environment):
    paths = [ROOT, os.environ.get("PYTHONPATH")]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path)}
    env |= {name: str(value) for name, value in environment.items()}
    process = subprocess.run(
        [sys.executable, *map(str, args)], env=env, capture_output=True, text=True, timeout=timeout
    )
    assert not check or process.returncode == 0, process.stdout + process.stderr
    return process


def run_outside(folder, *args, site=None, **environment):
    """Run Python in `folder`, without the checkout on its path. Gives what it printed.

    Our kernels/ would hide an installed package of that name, whose plug-in setuptools loads.
    """
    listed = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    inherited = (Path(path).resolve() for path in listed)
    paths = [path for path in (site, *inherited) if path not in (None, ROOT)]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), **environment}
    process = subprocess.run(
        [sys.executable, *map(str, args)], cwd=folder, env=env, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
