"""`python -m tools.scipy_suite [MODULE ...]` runs the installed SciPy's tests on vkarray.

Other arguments go to pytest: `-k gaussian` for some tests, `--lf` for the last run's failures,
and `--cases 0` for every case of each test function rather than four.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import scipy

ROOT = Path(__file__).resolve().parents[2]
# For each module: the folder of its tests, and the files that cover what vkarray has.
SUITE = {
    "ndimage": ("ndimage", "datatypes filters fourier interpolation measurements morphology"),
    "sparse": ("sparse", "arithmetic1d array_api base construct csc csr extract"),
    "sparse.linalg": ("sparse/linalg", "arpack interface iterative lsqr minres norm svds"),
    "signal": ("signal", "savitzky_golay signaltools spectral upfirdn"),
    "special": ("special", "basic digamma erfinv gamma gammainc logit logsumexp ndtr"),
    "linalg": ("linalg", "basic decomp decomp_cholesky decomp_lu matfuncs special_matrices"),
    "fft": ("fft", "basic helper real_transforms"),
    "spatial.distance": ("spatial", "distance"),
}


def test_files(module: str) -> list[Path]:
    folder, topics = SUITE[module]
    package = Path(scipy.__file__).parent / folder
    # The nearest file of that name: some are in the tests of a private subpackage.
    return [
        min(package.rglob(f"test_{topic}.py"), key=lambda path: len(path.parts))
        for topic in topics.split()
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"of {', '.join(SUITE)}")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "scipy-suite")
    parser.add_argument("--cases", default="4", help="cases per test function; 0 for all")
    parser.add_argument("-k", default="", help="pytest's expression for choosing tests")
    parser.add_argument("-n", default="0", help="how many workers run the tests")
    options, for_pytest = parser.parse_known_args()
    if unknown := set(options.modules) - set(SUITE):
        parser.error(f"{min(unknown)} is none of {', '.join(SUITE)}")
    for_pytest += ["--cases", options.cases, "-k", options.k, "-n", options.n]
    options.folder.mkdir(parents=True, exist_ok=True)
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "PYTHONHASHSEED": "0",  # some cases come from sets, and workers must agree on their order
        "OPENBLAS_NUM_THREADS": "1",
        "VKARRAY_HOST_FALLBACK": "allow",
    }
    statuses = []
    for module in options.modules or SUITE:
        command = [
            *(sys.executable, "-m", "pytest", "-q", "--tb=no", "-rN", "-m", "not slow"),
            *("-c", os.devnull, "-o", f"cache_dir={options.folder / module}", "-W", "ignore"),
            *("-p", "tools.scipy_suite.plugin", "--scipy-module", module, *for_pytest),
            *test_files(module),
        ]
        done = subprocess.run(command, cwd=options.folder, env=os.environ | variables)
        statuses.append(done.returncode)
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
