"""The functions of `vkarray.scipy.special`, with the dtypes of SciPy's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._kernels.elementwise import define_function


@dataclass(frozen=True)
class SpecialUfuncSpec:
    """The attributes and type resolution of a SciPy ufunc, so that SciPy need not be installed."""

    nin: int
    takes_complex: bool
    nout: ClassVar[int] = 1
    identity: ClassVar[None] = None
    home: ClassVar[str] = "vkarray.special"  # the module that pickles name

    @property
    def nargs(self) -> int:
        return self.nin + self.nout

    def resolve_dtypes(
        self, operand_types: Sequence[Any], *, signature: Any = None, **_: Any
    ) -> Any:
        """Single precision if that holds every operand, and double otherwise."""
        if isinstance(signature, str):
            signature = signature.replace("->", "")
        requested = {np.dtype(t) for t in signature or () if t is not None}
        given = [t for t in operand_types[: self.nin] if t is not None]  # a reduction gives one
        dtype = next(iter(requested), None) or _common_dtype(given)
        loop_chars = "fdFD" if self.takes_complex else "fd"
        if len(requested) > 1 or dtype.char not in loop_chars:
            raise TypeError(f"no loop is for {dtype}")
        return (dtype,) * self.nargs


def _common_dtype(operand_types: Sequence[DType | type]) -> DType:
    if any(isinstance(t, type) for t in operand_types):  # a Python number is weakly typed
        operand_types = [dtypes.promote_kinds(operand_types)]
    return dtypes.promote_kinds([*operand_types, dtypes.FLOAT32])


# Each row has functions, and the files of shaders/math/ that define them for real dtypes and for
# complex ones. `i0` is in bessel.py, since NumPy has it too.
_SOURCES = [
    ("erf erfc ndtr", "erf", "complex/erf"),
    ("erfcx log_ndtr", "normal", "complex/normal"),
    ("erfinv erfcinv ndtri", "normal", None),
    ("expit logit log_expit", "logistic", None),
    ("xlogy xlog1py", "logistic", "complex/xlogy"),
    ("entr rel_entr", "entropy", None),
    ("gammaln", "gammaln", None),
    ("gamma digamma", "gamma", "complex/gamma"),
    ("beta betaln", "beta", None),
    ("gammainc gammaincc betainc", "incomplete", None),
    ("j0 j1 y0 y1 i1 i0e i1e", "bessel", None),
]
_BINARY = ("xlogy", "xlog1py", "rel_entr", "beta", "betaln", "gammainc", "gammaincc")


def _define(name: str, real_file: str, complex_file: str | None) -> SpecialUfuncSpec:
    nin = 3 if name == "betainc" else 2 if name in _BINARY else 1
    spec = SpecialUfuncSpec(nin, takes_complex=complex_file is not None)
    files = {"f": real_file, "c": complex_file}
    define_function(
        name,
        {kind: f"math/{file}.glsl" for kind, file in files.items() if file},
        (nin, spec.resolve_dtypes),
    )
    return spec


UFUNC_SPECS = {
    name: _define(name, real_file, complex_file)
    for names, real_file, complex_file in _SOURCES
    for name in names.split()
}
