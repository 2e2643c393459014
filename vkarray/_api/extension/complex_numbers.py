"""The GLSL type of users' complex numbers, and the functions that compute with it.

It is a struct and not a `vec2`, so GLSL's componentwise operators cannot apply to it. An operator
that complex_rewriting.py fails to replace is therefore a compile error, and never a wrong result.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from vkarray._api.extension import mathematics
from vkarray._compiler import glsl
from vkarray._compiler.cost import function_code_size, function_run_cost
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._kernels.elementwise import FUNCTIONS

# The functions that exist only in an operator that has complex numbers. They take real ones too.
FUNCTION_NAMES = ("real", "imag", "conj")
# The built-in operator for each of GLSL's.
ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
COMPARISONS = {"==": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal"}
COMPARISONS |= {">": "greater", ">=": "greater_equal"}
_PREDICATES = (*mathematics.PREDICATES, *COMPARISONS.values())


class ComplexType:
    """The complex type of one translation, whose names all start with `prefix`."""

    def __init__(self, prefix: str, part_dtype: DType) -> None:
        self.prefix = prefix
        self.dtype = dtypes.COMPLEX128 if part_dtype == dtypes.FLOAT64 else dtypes.COMPLEX64
        self.name = self.private("complex")
        self.part = glsl.type_of(part_dtype)
        # Mangled as the user's names are, so that `z.real` finds them.
        self.fields = f"{prefix}real", f"{prefix}imag"

    def private(self, name: str) -> str:
        """A name that the user cannot write, since no identifier starts with a digit."""
        return f"{self.prefix}1{name}"

    def from_vector(self, code: str) -> str:
        return f"{self.private('from_vector')}({glsl.type_of(self.dtype)}({code}))"

    def to_vector(self, code: str) -> str:
        return f"{self.private('to_vector')}({code})"

    def definitions(self, operators: Iterable[str], real_dtypes: Sequence[DType]) -> Iterator[str]:
        """GLSL lines for the type, its conversions from `real_dtypes`, and built-in `operators`."""
        name, part, vector = self.name, self.part, glsl.type_of(self.dtype)
        real, imag = self.fields
        public, private = f"{self.prefix}0", self.private("")
        yield f"struct {name} {{ {part} {real}, {imag}; }};"
        yield f"{name} {private}from_vector({vector} v) {{ return {name}(v.x, v.y); }}"
        yield f"{vector} {private}to_vector({name} z) {{ return {vector}(z.{real}, z.{imag}); }}"
        yield f"{name} {private}to_complex({name} z) {{ return z; }}"
        for scalar in map(glsl.type_of, (dtypes.BOOL, *real_dtypes)):
            yield f"{name} {private}to_complex({scalar} x) {{ return {name}({part}(x), 0); }}"
        yield f"{part} {public}real({name} z) {{ return z.{real}; }}"
        yield f"{part} {public}imag({name} z) {{ return z.{imag}; }}"
        yield f"{part} {public}real({part} x) {{ return x; }}"
        yield f"{part} {public}imag({part} x) {{ return 0; }}"
        yield f"{part} {public}conj({part} x) {{ return x; }}"
        for operator in dict.fromkeys(operators):
            letters = "abc"[: FUNCTIONS[operator].arity]
            parameters = ", ".join(f"{name} {x}" for x in letters)
            value = f"op_{operator}({', '.join(map(self.to_vector, letters))})"
            if returns_complex(operator):
                return_type, value = name, self.from_vector(value)
            else:
                return_type = "bool" if operator in _PREDICATES else part
            yield f'#include "{FUNCTIONS[operator].source(self.dtype)}" {vector}'
            yield f"{return_type} {private}{operator}({parameters}) {{ return {value}; }}"
            if operator in ARITHMETIC.values():
                head = f"{name} {private}{operator}_assign(inout {name} a, {name} b)"
                yield f"{head} {{ return a = {value}; }}"


def operator_for(function: str, argument_count: int) -> str | None:
    """The built-in operator that computes a user's call on complex numbers, if there is one."""
    if function == "inversesqrt":  # its entry is the operator `sqrt`
        return None
    candidates = ("conj",) if function == "conj" else mathematics.OPERATORS.get(function, ())
    for name in candidates:
        if FUNCTIONS[name].arity == argument_count and FUNCTIONS[name].source(dtypes.COMPLEX64):
            return name
    return None


def returns_complex(operator: str) -> bool:
    return operator != "abs" and operator not in _PREDICATES


def costs(operator: str) -> tuple[int, int]:
    """Estimates for one call: the instructions executed, and the code size."""
    name_and_source = f"op_{operator}", FUNCTIONS[operator].source(dtypes.COMPLEX64) or ""
    code_size = function_code_size(*name_and_source, is_complex=True)
    return function_run_cost(*name_and_source), code_size
