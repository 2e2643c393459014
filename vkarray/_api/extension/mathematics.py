"""Generates GLSL overloads that let users' code call vkarray's accurate math functions.

Each operator gets its own overloads. If it called the built-in `op_*` functions directly, overload
resolution for an integer argument would depend on what else the fused kernel includes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from vkarray._compiler import glsl
from vkarray._compiler.cost import function_code_size, function_run_cost
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._kernels.elementwise import FUNCTIONS

# The functions whose GLSL name is also the name of the built-in operator.
_SAME_NAME = (
    "sqrt", "cbrt", "hypot", "pow", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p",
    "logaddexp", "sin", "cos", "tan", "asin", "acos", "atan2", "sinh", "cosh", "tanh", "asinh",
    "acosh", "atanh", "erf", "erfc", "ndtr", "expit", "logit", "gammaln", "xlogy", "abs", "sign",
    "copysign", "floor", "ceil", "trunc", "round", "maximum", "minimum", "clip", "floor_divide",
    "remainder", "fmod", "isnan", "isinf", "isfinite", "signbit",
)  # fmt: skip
# Maps a GLSL function name to the built-in operators that implement it, one for each arity.
OPERATORS = {name: (name,) for name in _SAME_NAME} | {
    "atan": ("atan", "atan2"),
    "clamp": ("clip",),
    "inversesqrt": ("sqrt",),
    "max": ("maximum",),
    "min": ("minimum",),
    "mod": ("remainder",),
    "roundEven": ("round",),
}
# The functions that GLSL has too. `native_<name>` calls the driver's fast, less accurate version.
NATIVE = (
    "sqrt", "inversesqrt", "pow", "exp", "exp2", "log", "log2", "sin", "cos", "tan", "asin", "acos",
    "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "abs", "sign", "floor", "ceil",
    "trunc", "round", "roundEven", "min", "max", "clamp", "mod", "isnan", "isinf",
)  # fmt: skip

PREDICATES = ("isnan", "isinf", "isfinite", "signbit")
_VECTOR_TYPES = {"bool": "bvec", "int": "ivec", "uint": "uvec", "int64_t": "i64vec"}
_VECTOR_TYPES |= {"uint64_t": "u64vec", "float": "vec", "double": "dvec"}


def costs(name: str) -> tuple[int, int]:
    """Estimates for one call: the instructions executed, and the code size."""
    operator = OPERATORS[name][0]
    name_and_source = f"op_{operator}", FUNCTIONS[operator].source(dtypes.FLOAT32) or ""
    return function_run_cost(*name_and_source), function_code_size(*name_and_source)


def overloads(
    names: Iterable[str],
    prefix: str,
    scalar_dtypes: Sequence[DType],
    float_dtype: DType,
    *,
    vectors: bool,
) -> Iterator[str]:
    """GLSL lines that define `prefix + name` for each of `names` and each dtype in `scalar_dtypes`.

    Integers are converted to `float_dtype` where a function has no integer version. `vectors` adds
    overloads for vectors of 2, 3 and 4 components.
    """
    for name in names:
        for operator in OPERATORS[name]:
            function = FUNCTIONS[operator]
            params = "abc"[: function.arity]  # one letter for each parameter
            for dtype in scalar_dtypes:
                # Integer `pow` needs a device-side error, which would prevent fusion.
                has_own_version = (
                    function.source(dtype) and dtype.kind not in function.device_errors
                )
                compute_dtype = (
                    dtype
                    if has_own_version and (operator != "pow" or dtype.kind == "f")
                    else float_dtype
                )
                arg_type, compute_type = glsl.type_of(dtype), glsl.type_of(compute_dtype)
                return_type = "bool" if name in PREDICATES else compute_type
                call = f"op_{operator}({', '.join(f'{compute_type}({x})' for x in params)})"
                body = f"{compute_type}(1) / {call}" if name == "inversesqrt" else call
                yield f'#include "{function.source(compute_dtype)}" {compute_type}'
                yield _define_function(
                    return_type, prefix + name, dict.fromkeys(params, arg_type), body
                )
                if vectors:
                    yield from _vector_overloads(prefix + name, params, arg_type, return_type)


def _vector_overloads(name: str, params: str, arg_type: str, return_type: str) -> Iterator[str]:
    """Componentwise overloads. As in GLSL, arguments after the first are all vectors or scalars."""
    for width in (2, 3, 4):
        result_type = f"{_VECTOR_TYPES[return_type]}{width}"
        # Either every parameter is a vector, or only the first, `a`. Duplicates are dropped.
        for vector_params in dict.fromkeys((params, "a")):
            types = {
                x: f"{_VECTOR_TYPES[arg_type]}{width}" if x in vector_params else arg_type
                for x in params
            }
            components = (
                f"{name}({', '.join(f'{x}[{n}]' if x in vector_params else x for x in params)})"
                for n in range(width)
            )
            yield _define_function(
                result_type, name, types, f"{result_type}({', '.join(components)})"
            )


def _define_function(return_type: str, name: str, parameters: dict[str, str], body: str) -> str:
    declarations = ", ".join(f"{glsl_type} {x}" for x, glsl_type in parameters.items())
    return f"{return_type} {name}({declarations}) {{ return {body}; }}"
