"""`python -m vkarray run`: which imports it redirects, and that all else is as under Python."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from tests.support.helpers import ROOT


@pytest.fixture
def project(tmp_path):
    """A function that writes files, then runs `main.py` through the runner or plain Python."""

    def run(files, *args, plain=False, options=(), script="main.py", stdin=None):
        for name, text in ({"main.py": files} if isinstance(files, str) else files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text), "utf-8")
        paths = [ROOT, tmp_path / ".venv" / "site-packages", os.environ.get("PYTHONPATH", "")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, map(str, paths))),
            "VKARRAY_HOST_FALLBACK": "allow",
            "MPLBACKEND": "agg",
        }
        runner = () if plain else ("-m", "vkarray", "run", *options)
        return subprocess.run(
            [sys.executable, *runner, script, *args],
            cwd=tmp_path,
            env=os.environ | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


def output(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_the_script_and_its_modules_get_ours_and_installed_packages_do_not(project):
    files = {
        "main.py": """
            import pickle
            import numpy, numpy.linalg as la, numpy.fft, numpy.ma
            from numpy import *
            from numpy.lib import recfunctions
            from numpy.lib.stride_tricks import sliding_window_view
            from numpy.random import default_rng
            import beside, package.inner, installed

            def late():
                import numpy as np
                return np.ones(1)

            ours = [numpy.ones(1), la.inv([[2.0]]), numpy.fft.fft([1]), zeros(1), late(), beside.x]
            ours += [default_rng(0).random(2), sliding_window_view([1, 2], 1), package.inner.x]
            print({type(x).__name__ for x in ours}, type(installed.x).__name__)
            print(type(pickle.loads(pickle.dumps(installed.x))).__name__)
            print(numpy.__version__ == installed.np.__version__, numpy.ma is installed.np.ma)
            print([isinstance(x, numpy.ndarray) for x in (installed.x, beside.x, [1])])
            print(type(beside.x) == numpy.ndarray, recfunctions.__name__)
        """,
        "beside.py": "import numpy as np\nx = np.ones(1)",
        "package/__init__.py": "",
        "package/numpy.py": "name = 'relative'",
        "package/inner.py": "from .numpy import name\nfrom numpy import ones\nx = ones(1)",
        ".venv/site-packages/installed.py": "import numpy as np\nx = np.ones(1)",
    }
    assert output(project(files)).splitlines() == [
        "{'VkTensor'} ndarray",
        "ndarray",
        "True True",
        "[True, True, False]",
        "True numpy.lib.recfunctions",
    ]


def test_a_program_in_several_files_prints_what_numpy_does(project):
    files = {
        "main.py": """
            import sys
            import numpy as np
            from model import heat, fit

            grid = heat.solve(int(sys.argv[1]), steps=30)
            slope, residual = fit.line(np.arange(len(grid)), grid.mean(axis=1))
            print(f"{grid.max():.4f} {slope:.4f} {residual:.4f}", np.argmax(grid[1]), grid.shape)
        """,
        "model/__init__.py": "",
        "model/heat.py": """
            import numpy as np

            def solve(n, steps):
                u = np.zeros((n, n))
                u[0, 3] = 100
                for _ in range(steps):
                    u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
                return u
        """,
        "model/fit.py": """
            from numpy import linalg, ones_like, stack

            def line(x, y):
                a = stack([x, ones_like(x)], axis=1) * 1.0
                solution = linalg.solve(a.T @ a, a.T @ y)
                return solution[0], linalg.norm(a @ solution - y)
        """,
    }
    assert output(project(files, "12")) == output(project(files, "12", plain=True))


ENDINGS = {
    "status": "import sys\nprint(sys.argv, sys.stdin.read())\nsys.exit(3)",
    "message": "raise SystemExit('bad input')",
    "error": "def f():\n    raise ValueError('mine')\nf()",
    "system error": "open('absent.txt')",
    "error in an import": "import broken",
    "missing module": "import absent",
    "missing part of numpy": "import numpy.absent",
    "syntax": "x = (",
    "interrupt": "raise KeyboardInterrupt",
    "own hook": "import sys\nsys.excepthook = lambda *e: print(e[2].tb_lineno)\n1 / 0",
    "at exit": """
        import atexit, os, sys, __main__
        word = "alive"
        atexit.register(lambda: print(word, __main__.word))
        print(__name__, __file__, __spec__, __package__, sys.path[0] == os.getcwd())
    """,
}


@pytest.mark.parametrize("source", ENDINGS.values(), ids=ENDINGS)
def test_arguments_status_and_tracebacks_are_the_scripts_own(project, source):
    files = {"main.py": source, "broken.py": "import sys\nsys.nothing"}
    args = ("--report", "-h", "--", "a b")
    ours, theirs = (project(files, *args, plain=plain, stdin="text") for plain in (False, True))
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr == theirs.stderr


def test_a_missing_script(project):
    process = project({}, script="absent.py")
    assert process.returncode == 2
    assert re.fullmatch(r"vkarray: can't open file '.*absent\.py': No such .*\n", process.stderr)


def test_an_error_that_nothing_read_still_fails_the_script(project):
    process = project("import numpy as np\ny = np.ones(3)[np.arange(2) + 5]")
    assert process.returncode == 1
    assert "IndexError" in process.stderr


def test_a_cupy_script(project):
    source = """
        import cupy as cp, cupyx, cupy.cuda.runtime
        from cupy.linalg import norm
        from cupyx.scipy.ndimage import uniform_filter

        with cp.cuda.Device(cupy.cuda.runtime.getDevice()), cp.cuda.Stream():
            x = cp.zeros(5, dtype=cp.float32)
            cupyx.scatter_add(x, cp.array([2, 2]), 1.5)
        print(uniform_filter(x, 3).get(), cp.asnumpy(norm(x)), cp.get_array_module(x) is cp)
        try:
            import cupy.cudnn
        except ImportError as error:
            print(error)
    """
    assert output(project(source)).splitlines() == [
        "[0. 1. 1. 1. 0.] 3.0 True",
        "No module named 'cupy.cudnn': vkarray does not have it",
    ]


def test_a_cupy_script_whose_numpy_arrays_are_tensors(project):
    source = """
        import cupy as cp, numpy as np

        cp.cuda.set_allocator(cp.cuda.MemoryPool().malloc)
        cp.cuda.set_pinned_memory_allocator(cp.cuda.PinnedMemoryPool().malloc)
        host = np.ones(2, "float32")
        pinned = np.frombuffer(cp.cuda.alloc_pinned_memory(8), "float32")
        x, y = cp.asarray(host), cp.empty(2, "float32")
        x += 1
        x.get(out=pinned)
        y.set(host)
        print(host, pinned, y)
    """
    assert output(project(source)) == "[1. 1.] [2. 2.] [1. 1.]\n"


def test_a_refused_call_is_counted_but_a_wrong_one_and_an_earlier_error_are_not(project):
    source = """
        import numpy as np
        from scipy import linalg
        from scipy.spatial.distance import cdist

        x, calls = np.eye(2, dtype="float32"), []
        print(type(linalg.qr(x, pivoting=True)[0]).__name__, np.stats()["host_fallbacks"])

        def fail(row):
            calls.append(row)
            raise ValueError

        def after_a_device_error():
            held = cdist(x, x, w=-x[0])
            return np.array_equal(held, held)

        for call in (
            lambda: np.reshape(x, 3), lambda: np.apply_along_axis(fail, 0, x), after_a_device_error
        ):
            try:
                call()
            except ValueError:
                print(len(calls), np.stats()["host_fallbacks"])
    """
    assert output(project(source)).splitlines() == ["VkTensor 1", "0 1", "1 1", "1 1"]


def test_scipy_is_ours_where_we_have_it_and_counted_elsewhere(project):
    source = """
        import sys
        import numpy as np
        import scipy.sparse.linalg
        from scipy import integrate, ndimage, optimize, stats
        from scipy.spatial import cKDTree
        from scipy.spatial.distance import cdist

        def fallbacks():
            return np.stats()["host_fallbacks"] if hasattr(np, "stats") else 0

        x = np.linspace(0, 1, 9, dtype="float32")
        a = scipy.sparse.diags_array(x + 1).tocsr()
        print(f"{ndimage.gaussian_filter(x, 1)[2]:.4f} {cdist(x[:, None], [[2.0]]).sum():.4f}")
        print(fallbacks(), file=sys.stderr)
        print(f"{integrate.simpson(x**2, x=x):.4f} {scipy.sparse.linalg.spsolve(a, x).sum():.4f}")
        print(fallbacks(), file=sys.stderr)
        best = optimize.minimize(lambda p: np.sum((p - 0.25) ** 2), np.zeros(2), method="Powell")
        print(f"{best.x[0]:.3f} {stats.norm.cdf(x)[-1]:.4f}", cKDTree(x[:, None]).query([0.4])[1])
    """
    process = project(source)
    assert output(process) == output(project(source, plain=True))
    assert process.stderr.split()[-2:] == ["0", "2"]


def test_matplotlib_and_pandas(project, tmp_path):
    for package in ("matplotlib", "pandas"):
        pytest.importorskip(package)
    source = """
        import matplotlib.pyplot as plt
        import numpy as np
        import pandas as pd

        x = np.linspace(0, 2, 20)
        frame = pd.DataFrame({"x": x, "y": x**2, "group": np.arange(20) % 2})
        frame["z"] = np.sqrt(frame["y"]) + np.where(frame["x"] > 1, 1, 0)
        means = frame.groupby("group").mean()
        print(means.round(4).to_csv(), f"{np.mean(means.to_numpy()):.4f} {np.std(frame.z):.4f}")
        figure, (left, right) = plt.subplots(1, 2)
        left.plot(x, np.sin(x))
        left.scatter(x, frame["z"], c=x)
        left.hist(x, bins=np.arange(3))
        right.imshow(np.outer(x, x))
        figure.savefig("plot.png")
        print(f"{left.get_xlim()[1]:.4f} {right.images[0].get_clim()[1]:.4f}")
    """
    ours = output(project(source))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert ours == output(project(source, plain=True))


@pytest.mark.parametrize("method", ["spawn", "forkserver", None])
def test_multiprocessing(project, method):
    if method == "forkserver" and os.name == "nt":
        pytest.skip("Windows has no fork server")
    files = {
        "main.py": f"""
            import multiprocessing
            import numpy as np
            import beside

            def work(x):
                made = np.ones(2), beside.np.ones(2), x
                return sum(made), {{type(each).__name__ for each in made}}

            if __name__ == "__main__":
                if {method!r}:
                    multiprocessing.set_start_method({method!r})
                x = np.arange(2.0)
                print(x)
                with multiprocessing.Pool(1) as pool:
                    print(*pool.apply(work, [x]))
        """,
        "beside.py": "import numpy as np",
    }
    assert output(project(files)) == "[0. 1.]\n[2. 3.] {'VkTensor'}\n"


def test_the_report(project):
    files = {
        "main.py": """\
            import numpy as np
            from helper import roots
            x = np.asarray([[1.0, 2.0], [3.0, 4.0]], dtype="float32")
            for _ in range(7):
                x = x * 0.5
                float(x[0, 0])
            roots(x)
            print("done")
            raise SystemExit(4)
        """,
        "helper.py": "import numpy as np\ndef roots(x):\n    return np.linalg.eigvals(x)",
    }
    process = project(files, options=["--report"])
    assert (process.returncode, process.stdout) == (4, "done\n")
    table = [re.split("  +", row) for row in process.stderr.splitlines()]
    headings = next(row for row in table if row[0] == "line")
    rows = {row[0]: dict(zip(headings, row, strict=False)) for row in table}
    assert rows["main.py:3"]["uploads"].endswith("(1, 16 B)")
    assert rows["main.py:5"]["device"].endswith("(7)")
    assert rows["main.py:6"]["downloads"].endswith("(7, 28 B)")
    assert rows["helper.py:3"]["fall-backs"].endswith("(1)")
    assert table[-1][0].startswith("Advice: ")
