"""What each elementwise function of the table must give.

By default that is NumPy's function of the same name, bit for bit. `ULP` lists those that may be
off, and `DEPARTURES` those where the standard and NumPy differ or NumPy's answer varies.
"""

import numpy as np

from vkarray._tensor.ufuncs import operator_names

_UFUNCS = {name: ufunc for ufunc, name in operator_names.items()}

# By function: the dtype kinds of the result, and the error allowed against higher precision.
ULP = dict.fromkeys(
    [
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atan2",
        "atanh",
        "cos",
        "cosh",
        "exp",
        "expm1",
        "hypot",
        "log",
        "log10",
        "log1p",
        "log2",
        "logaddexp",
        "pow",
        "sin",
        "sinh",
        "tan",
        "tanh",
    ],
    ("fc", 4),
) | {"sqrt": ("fc", 1)}


def _floor_divide(a, b):
    result = np.floor_divide(a, b)
    if result.dtype.kind != "f":
        return result
    a, b = np.asarray(a, result.dtype), np.asarray(b, result.dtype)
    return np.where(np.isinf(a) | np.isinf(b), a / b, result)


def _second_on_a_tie(function):
    """Between 0.0 and -0.0, NumPy's choice depends on the processor."""

    def reference(a, b):
        result = function(a, b)
        a, b = np.asarray(a, result.dtype), np.asarray(b, result.dtype)
        return np.where(a == b, b, result)

    return reference


DEPARTURES = {
    "floor_divide": _floor_divide,
    "maximum": _second_on_a_tie(np.maximum),
    "minimum": _second_on_a_tie(np.minimum),
}


def numpy_function(name):
    return _UFUNCS.get(name) or getattr(np, name)


def expected(name, *args):
    """The right result for these arrays and numbers, and the ULP by which ours may differ."""
    function = DEPARTURES.get(name) or numpy_function(name)
    with np.errstate(all="ignore"):
        result = np.asarray(function(*args))
        kinds, ulp = ULP.get(name, ("", 0))
        if result.dtype.kind not in kinds:
            return result, 0
        common = np.result_type(result, *args)
        wide = np.result_type(common, np.longdouble)
        precise = function(*(np.asarray(a, common).astype(wide) for a in args))
        return np.asarray(precise).astype(result.dtype), ulp
