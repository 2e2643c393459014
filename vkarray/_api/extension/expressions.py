"""Compiles the expressions of `elementwise` and `reduction` to GLSL functions that can be fused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vkarray._api.extension import complex_numbers, preprocessor
from vkarray._api.extension.complex_numbers import ComplexType
from vkarray._api.extension.complex_rewriting import Rewriter
from vkarray._api.extension.text import Text
from vkarray._api.extension.translation import Translation, feature_macros, literal_dtype
from vkarray._compiler import glsl, loops, source
from vkarray._compiler.expression import Apply, Expression
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.errors import CompileError
from vkarray._runtime import compiler, diskcache
from vkarray._runtime.device_errors import DeviceError

# For each NumPy dtype kind, the macro that is 1 in the user's GLSL if the operands have that kind.
KIND_MACROS = {"f": "IS_FLOAT", "i": "IS_SIGNED", "u": "IS_UNSIGNED", "b": "IS_BOOL"}
# These have a meaning only in an operator that has complex numbers. Others may declare them.
COMPLEX_NAMES = ("IS_COMPLEX", "R", "complex")


class Formula(NamedTuple):
    """An expression, as a function of named values."""

    text: Text
    parameters: Mapping[str, DType]
    dtype: DType  # of its value
    # The formula, without parameters, whose value padding elements get. By default they get 0.
    padding: str | None = None


class Module:
    """Helpers and formulas, translated for given dtypes and known to compile.

    All its names have a unique prefix, so it also compiles in any fused kernel.
    """

    def __init__(
        self,
        op: str,
        helpers: Sequence[Text],
        formulas: Mapping[str, Formula],
        type_names: Mapping[str, DType],
        result_dtype: DType,
        features: frozenset[str],
        *,
        has_complex: bool,
    ) -> None:
        """`type_names` are for the user's text. Among them is `T`, the operands' type."""
        self._op, self._formulas, self._helper_count = op, formulas, len(helpers)
        texts = [*helpers, *(formula.text for formula in formulas.values())]
        signatures = [(name, *formula[1:]) for name, formula in formulas.items()]
        key = [x.code for x in texts], signatures, type_names, result_dtype, has_complex
        digest = diskcache.digest(repr((key, sorted(features))).encode())
        self.path = prefix = f"user{digest.hex()}X"  # under which its text can be included

        common = type_names["T"]
        literal_dtypes = [common] if common.kind in "fc" else [*type_names.values(), result_dtype]
        self._complex = ComplexType(prefix, literal_dtype(literal_dtypes)) if has_complex else None
        self._translation = Translation(
            f"{op}: does not compile for {common}",
            texts,
            prefix,
            self._provided_names(type_names) | feature_macros(features),
            [dtypes.real_part(dtype) for dtype in literal_dtypes],
            features,
            workgroups=False,
            expression_count=len(formulas),
            more_functions=complex_numbers.FUNCTION_NAMES if has_complex else (),
        )
        self.loops = self._translation.loops
        self._complex_calls: list[tuple[str, preprocessor.Token]] = []
        try:
            text = self._text()
            self._compile_alone(text, features)
        except CompileError as error:
            raise self._translation.map_error(error) from None
        source.register(self.path, text)

    def function(self, formula: str) -> str:
        """A formula's GLSL function. No user's name is like it, since none starts with a digit."""
        return f"{self.path}2{formula}"

    def loop_error(self, plan: Plan) -> DeviceError | None:
        """The error to report if the driver caps a thread's loop iterations, and hits that cap."""
        is_at_risk = self.loops and loops.are_capped(plan.device)
        return loops.device_error(self._op) if is_at_risk else None

    def apply(self, plan: Plan, name: str, args: Sequence[Expression]) -> Apply:
        """A call of a formula, on arguments that have its parameters' dtypes."""
        formula, function = self._formulas[name], self.function(name)
        # A function's file is included once for each argument type, so each needs its own.
        lines = [f'#include "{self.path}"']
        if device_error := self.loop_error(plan):
            return_type, checked = glsl.type_of(formula.dtype), f"{function}_checked"
            lines += [
                '#include "extension/loops.glsl"',
                f"{return_type} {checked}({_parameter_list(formula)}) {{",
                f"{return_type} result = {function}({', '.join(_argument_names(formula))});",
                "if (loops_were_truncated()) report(0, 0);",
                "return result; }",
            ]
            function = checked
        source.register(function, "\n".join(lines))
        run_cost, code_size = self._costs(name)
        return Apply(
            function,
            function,
            tuple(args),
            formula.dtype,
            device_error=device_error,
            run_cost=run_cost,
            code_size=code_size,
        )

    def _provided_names(self, type_names: Mapping[str, DType]) -> dict[str, str]:
        common = type_names["T"]
        names = {macro: str(int(common.kind == kind)) for kind, macro in KIND_MACROS.items()}
        names["BITS"] = "64" if dtypes.real_part(common).itemsize == 8 else "32"
        if self._complex:
            meanings = str(int(common.kind == "c")), self._complex.part, self._complex.name
            names |= zip(COMPLEX_NAMES, meanings, strict=True)
        return names | {name: self._type(dtype) for name, dtype in type_names.items()}

    def _type(self, dtype: DType) -> str:
        """A dtype's type in the user's code."""
        return self._complex.name if self._complex and dtype.kind == "c" else glsl.type_of(dtype)

    def _text_index(self, formula: str) -> int:
        return self._helper_count + [*self._formulas].index(formula)

    def _costs(self, formula: str) -> tuple[int, int]:
        indices = [*range(self._helper_count), self._text_index(formula)]
        files = [self._translation.file_name(index) for index in indices]
        calls = (name for name, token in self._complex_calls if token.file in files)
        return self._translation.costs(indices, [*map(complex_numbers.costs, calls)])

    def _text(self) -> str:
        translation = self._translation
        helpers = translation.parts[: self._helper_count]
        code = "\n".join([*helpers, *map(self._users_function, self._formulas)])
        lines = ['#include "elementwise/element_is_valid.glsl"', translation.prelude()]
        if self._complex:
            try:
                tokens = preprocessor.preprocess(code)
            except RecursionError:
                raise CompileError("Macros are nested too deeply.") from None
            rewriter = Rewriter(tokens, self._complex)
            code, self._complex_calls = preprocessor.render(rewriter.tokens), rewriter.calls
            operators = (name for name, _ in rewriter.calls)
            lines += self._complex.definitions(operators, translation.scalar_dtypes)
        return "\n".join([*lines, code, *map(self._adapter, self._formulas)])

    def _users_function(self, name: str) -> str:
        """A formula as a function on the types that the user sees."""
        formula, translation, index = (
            self._formulas[name],
            self._translation,
            self._text_index(name),
        )
        # A float has at least the literals' precision here, and the adapter rounds it.
        is_double = formula.dtype.kind == "f" and translation.real == dtypes.FLOAT64
        value_type = "double" if is_double else self._type(formula.dtype)
        parameters = ", ".join(
            f"{self._type(dtype)} {translation.mangle(parameter)}"
            for parameter, dtype in formula.parameters.items()
        )
        lines = [
            f"{value_type} {self.function(name)}_body({parameters}) {{",
            # Attribute compile errors in the wrapper code to the user's expression.
            translation.line_directive(index, 1),
            f"{value_type} result =",
            translation.parts[index],
            translation.line_directive(index, formula.text.last_line),
            "; return result; }",
        ]
        return "\n".join(lines)

    def _adapter(self, name: str) -> str:
        """A formula as a function on the types that kernels compute with."""
        formula, complex_type = self._formulas[name], self._complex
        return_type = glsl.type_of(formula.dtype)
        arguments = [
            complex_type.from_vector(x) if complex_type and dtype.kind == "c" else x
            for x, dtype in zip(_argument_names(formula), formula.parameters.values(), strict=True)
        ]
        value = f"{self.function(name)}_body({', '.join(arguments)})"
        if complex_type and formula.dtype.kind == "c":
            value = complex_type.to_vector(value)
        padding = f"{self.function(formula.padding)}()" if formula.padding else f"{return_type}(0)"
        lines = [
            f"{return_type} {self.function(name)}({_parameter_list(formula)}) {{",
            # Skip padding elements, whose arbitrary values could make a loop run forever.
            f"if (!element_is_valid) return {padding};" if self.loops and arguments else "",
            f"return {return_type}({value}); }}",
        ]
        return "\n".join(lines)

    def _compile_alone(self, text: str, features: frozenset[str]) -> None:
        shader = source.Source({"THREADS": 1, **feature_macros(features)}, {self.path: text})
        shader.include("core/index.glsl")
        shader.include(self.path)
        shader.write("void main() {")
        for name, formula in self._formulas.items():
            zeros = (f"{glsl.type_of(dtype)}(0)" for dtype in formula.parameters.values())
            shader.write(f"{self.function(name)}({', '.join(zeros)});")
        shader.write("}")
        compiler.compile_shader(str(shader))


def _argument_names(formula: Formula) -> list[str]:
    return [f"a{index}" for index in range(len(formula.parameters))]


def _parameter_list(formula: Formula) -> str:
    types = map(glsl.type_of, formula.parameters.values())
    return ", ".join(map(" ".join, zip(types, _argument_names(formula), strict=True)))


def expression_text(op: str, role: str, expression: object) -> Text:
    """Check an expression. GLSL would accept `x; y` and `x, y`, and silently ignore one half."""
    if not isinstance(expression, str):
        raise TypeError(f"{op}: the {role} must be a str, not {type(expression).__name__}")
    text = Text.of(op, role, expression)
    if not text.code.strip():
        raise ValueError(f"{op}: the {role} is empty")
    bracket_depth = 0
    for line_number, line in enumerate(text.code.rstrip().removesuffix(";").split("\n"), 1):
        for character in line:
            if character in "([":
                bracket_depth += 1
            elif character in ")]":
                bracket_depth -= 1
            if character in ";{}" or (character == "," and bracket_depth == 0):
                message = "This must be one expression. Statements belong in a function of helpers."
                raise text.error(f"{op}: does not compile", line_number, message)
    return text
