"""Where tensors meet the real libraries under the runner, a script gets what plain Python gives."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

SCRIPT = """
import copy, importlib, json, pickle, sys, time
import cloudpickle, numpy as np, pandas as pd, scipy.sparse as sp, scipy.sparse.linalg as sla
from PIL import Image
from scipy import integrate, linalg, optimize, spatial, special, stats
from sklearn.feature_extraction.image import img_to_graph
from sklearn.utils import check_random_state

real = importlib.import_module("numpy")

def plain(x):
    if isinstance(x, (list, tuple)):
        return [plain(each) for each in x]
    x = real.asarray(x.toarray() if hasattr(x, "toarray") else x)
    return (x.astype(float).round(3) + 0 if x.dtype.kind == "f" else x).tolist()

results = {}
for name, (*statements, expression) in json.loads(sys.argv[1]).items():
    t, r = np.arange(1.0, 5.0), real.arange(1.0, 5.0)
    a = sp.csr_matrix(2 * np.eye(4) + np.eye(4, k=1))
    df = pd.DataFrame({"a": [1, np.nan, 3, 4], "b": r})
    try:
        exec("\\n".join(statements))
        results[name] = repr(plain(eval(expression)))
    except Exception as error:
        results[name] = f"raised {error!r}"
print(json.dumps(results))
"""
# Statements, and last an expression. `t` is a tensor, `r` a real array and `a` one of our matrices.
CASES = {
    "views of a real array": ["np.asarray(r)[0] = 9", "np.reshape(r, (2, 2))[1, 0] = 8", "r"],
    "writes to a real array": ["np.cumsum(t, out=r)", "np.add.at(r, [0, 0], t[:2])", "r += t", "r"],
    "numbers": ["time.sleep(np.sqrt(1e-8))", "json.dumps(np.exp(0))"],
    "ufuncs": ["isinstance(np.add, np.ufunc), np.add.nin, np.add.reduce(t)"],
    "labels": ["np.mean(df.a), np.cumsum(df.b).iloc[1], df.apply(np.sum).dtype.kind"],
    "masks": ["np.mean(np.ma.masked_less(r, 2))"],
    "other dtypes": ["np.zeros(2, [('u', 'f8')])['u'], np.asarray(['a']), np.full(1, None)"],
    "pandas indexing": ["df[t > 3] = 0", "df[t > 2], df.loc[t < 2, 'b'], df.iloc[np.argmin(t)]"],
    "functions that need an ndarray": [
        "image = np.eye(2, dtype='uint8')",
        "Image.fromarray(image).size, img_to_graph(np.eye(2), mask=image < 2).shape",
    ],
    "settings of a package": [
        "Image.MAX_IMAGE_PIXELS = 99",
        "sys.modules['PIL.Image'].MAX_IMAGE_PIXELS",
    ],
    "global seed": ["np.random.seed(1)", "stats.norm.rvs(size=2)"],
    "generators in a package": [
        "new, old = np.random.default_rng(1), np.random.RandomState(1)",
        "stats.norm.rvs(random_state=new), df.sample(2, random_state=old), "
        "check_random_state(old) is old, isinstance(new, np.random.Generator)",
    ],
    "copies of generators": [
        "both = np.random.default_rng(1), np.random.RandomState(1)",
        "[copy.deepcopy(x).random(2) == x.random(2) for x in both]",
    ],
    "refused keywords": [
        "linalg.qr(np.eye(2) + 1, pivoting=True)[2], special.erfcx(t * 1j).real, "
        "spatial.distance.pdist(np.eye(3) > 0, 'dice'), sp.eye(2, format='lil').format"
    ],
    "callbacks": [
        "f, slope = lambda x: np.sum((x - t) ** 2), lambda x: 2 * (x - t)",
        "optimize.minimize(f, r * 0, method='L-BFGS-B', jac=slope).x, "
        "optimize.curve_fit(lambda x, k: k * np.sqrt(x), t, 2 * np.sqrt(t))[0]",
    ],
    "events": [
        "half = lambda _, y: y[0] - 0.5",
        "half.terminal = True",
        "integrate.solve_ivp(lambda _, y: np.negative(y), (0, 5), [1.0], events=half).status",
    ],
    "results of stats": ["stats.ttest_ind(t, t + 1).pvalue"],
    "either kind of matrix": [
        "m = sp.lil_matrix(a)",
        "m[:4, :4] = 2 * a",
        "m.multiply(a), sp.issparse(m), sp.issparse(a), isinstance(m.tocsr(), sp.csr_matrix)",
    ],
    "missing methods": ["a[0, 0] = 7", "a.resize((2, 3))", "a, a.tolil(), a.asformat('dok')"],
    "matrix results": ["a.todense() * a.todense(), a.sum(axis=1).A1"],
    "factors": ["sla.splu(a.tocsc()).solve(t), sla.factorized(a.tocsc())(t)"],
    "pickles": [
        "names = np.sin, np.mean, optimize.brentq, sp.csr_matrix, np.ndarray",
        "f = cloudpickle.loads(cloudpickle.dumps(lambda: np.ones(1) + integrate.simpson([1, 1])))",
        "f(), pickle.loads(pickle.dumps(names))[1](t)",
    ],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each case's result under the runner, and under plain Python."""
    for package in ("cloudpickle", "pandas", "PIL", "scipy", "sklearn"):
        pytest.importorskip(package)
    script = tmp_path_factory.mktemp("a folder") / "main.py"
    script.write_text(SCRIPT, "utf-8")
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": paths, "VKARRAY_HOST_FALLBACK": "allow"}

    def run(*runner):
        command = [sys.executable, *runner, script, json.dumps(CASES)]
        return json.loads(subprocess.check_output(command, env=variables, timeout=300))

    return run("-m", "vkarray", "run"), run()


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_plain_pythons(results, name):
    ours, theirs = results
    assert not theirs[name].startswith("raised")
    assert ours[name] == theirs[name]
