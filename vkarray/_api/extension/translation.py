"""Rewrites users' GLSL, token by token, so that it can be embedded in any of our shaders.

Every name that is neither part of GLSL nor documented is mangled with a prefix. It then cannot
collide with our macros or another operator's helpers, and cannot refer to our internals. Line
numbers are preserved, so that compile errors can point at the user's source.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

from vkarray._api.extension import hints, mathematics, vocabulary
from vkarray._api.extension.text import Text
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.errors import CompileError
from vkarray._runtime import compiler
from vkarray._runtime.device import Device

# A hexadecimal literal, a decimal literal with its suffix, a name, a preprocessor directive, the
# start of an unterminated comment, or any other single character.
_TOKEN = re.compile(
    r"0[xX]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*|\w+|\#[ \t]*\#?[a-z]*|/\*|\S", re.ASCII
)
_PUNCTUATION = frozenset("+-*/%<>=!&|^~?:;,.()[]{}\\")
_REAL_LITERAL = re.compile(r"(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+")
# Matches the definition of a function or of a function-like macro. It captures a return type that
# is not always one of ours, and the name.
_DEFINITION = re.compile(
    rf"(?:\b(?:{vocabulary.TYPE}|T|\w+_t|(R|complex))|#[ \t]*define)\s+(\w+)\s*\("
)
# How the compiler describes the type of complex numbers.
_COMPLEX_STRUCT = re.compile(r"structure\{[\w ]* real,[\w ]* imag\}")
_HEX_OR_OCTAL = re.compile(r"0[xX][\da-fA-F]+|0[0-7]+")
_VECTOR = re.compile(r"\w{0,3}vec[234]")
# The cost estimate assumes that code with a loop runs this many times.
_ASSUMED_ITERATIONS = 16
# The GLSL compiler recurses once for each operator in an expression, so a longer chain could
# overflow its stack.
_MAX_OPERATOR_CHAIN = 8192


class Translation:
    """The translated source of texts that share one namespace, for given dtypes and features."""

    def __init__(
        self,
        heading: str,
        texts: Sequence[Text],
        prefix: str,
        provided: Mapping[str, str],
        types: Sequence[DType],
        features: frozenset[str],
        *,
        workgroups: bool,
        expression_count: int = 0,
        more_functions: Sequence[str] = (),
    ) -> None:
        """Translate `texts`, or raise a `CompileError` whose first line is `heading`.

        `prefix` is what the user's names are mangled with. `provided` maps each name that we offer
        the user to its replacement. `types` are the operands' dtypes, and `features` the device's
        optional ones. `workgroups` allows shared memory, barriers, atomics and subgroups. The last
        `expression_count` texts are expressions. The caller defines `more_functions`, under the
        same prefix as the math functions.
        """
        self._heading = heading
        self._texts = texts
        self._prefix = prefix
        self._provided = {**vocabulary.CONSTANTS, **provided}
        self._types = types
        self._features = features
        self._workgroups = workgroups
        self._expressions = texts[len(texts) - expression_count :]
        self._more_functions = more_functions
        for text in texts:
            self._check_conditionals(text)
        # The functions and function-like macros that the user defines.
        self._defined = {
            name
            for text in texts
            for return_type, name in _DEFINITION.findall(text.code)
            if not return_type or return_type in provided
        }
        self._calls: list[str] = []  # the accurate math functions that the texts call
        self.real = literal_dtype(types)  # the dtype of floating-point literals
        self.tokens = [token for text in texts for token in _TOKEN.findall(text.code)]
        # The translation of each text. Each ends with a blank line, in case the user's last line
        # ends with a backslash.
        self.parts = [
            f"{self.line_directive(index, 1)}\n{''.join(self._translate(text))}\n\n"
            for index, text in enumerate(texts)
        ]

    @property
    def loops(self) -> bool:
        return any(text.has_loop for text in self._texts)

    def costs(self, indices: Sequence[int], more: Sequence[tuple[int, int]]) -> tuple[int, int]:
        """Estimates for some of the texts: the instructions executed, and the code size.

        `more` has the same two for each further call that those texts make.
        """
        tokens = [token for index in indices for token in _TOKEN.findall(self._texts[index].code)]
        operator_count = 1 + sum(token in "+-*/%<>?&|^" for token in tokens)
        call_costs = [mathematics.costs(token) for token in tokens if token in self._calls]
        run_cost, code_size = map(
            sum, zip((operator_count, operator_count), *call_costs, *more, strict=True)
        )
        return run_cost * (_ASSUMED_ITERATIONS if self.loops else 1), code_size

    @property
    def scalar_dtypes(self) -> list[DType]:
        """A dtype for each numeric scalar type of GLSL that the texts may use."""
        scalar_dtypes = [dtypes.FLOAT32, dtypes.INT32, dtypes.UINT32]
        if "shaderInt64" in self._features:
            scalar_dtypes += [dtypes.INT64, dtypes.UINT64]
        uses_doubles = self.real == dtypes.FLOAT64 or self._has_token(
            vocabulary.FEATURE_TOKENS["shaderFloat64"]
        )
        if uses_doubles and "shaderFloat64" in self._features:
            scalar_dtypes.append(dtypes.FLOAT64)
        return scalar_dtypes

    def prelude(self) -> str:
        """GLSL that defines the accurate math functions that the texts call."""
        uses_vectors = self._has_token(_VECTOR) or any(dtype.kind == "c" for dtype in self._types)
        # The 0 is the one that `_translate_name` gives to calls of these functions.
        names, prefix = dict.fromkeys(self._calls), f"{self._prefix}0"
        return "\n".join(
            mathematics.overloads(
                names, prefix, self.scalar_dtypes, self.real, vectors=uses_vectors
            )
        )

    def file_name(self, text_index: int) -> str:
        """The name under which the compiler knows `texts[text_index]`."""
        return f"{self._prefix}{text_index}"

    def line_directive(self, text_index: int, line: int) -> str:
        """A `#line` directive that attributes the next line to `line` of `texts[text_index]`."""
        return f'#line {line} "{self.file_name(text_index)}"'

    def mangle(self, name: str) -> str:
        return self._prefix + name

    def mangle_member(self, name: str) -> str:
        return name if vocabulary.UNMANGLED_MEMBER.fullmatch(name) else self.mangle(name)

    def map_error(self, error: CompileError) -> CompileError:
        """The compiler's error, restated with the user's names and source line, and with hints."""
        file, line, message = compiler.first_diagnostic(error)
        message = _COMPLEX_STRUCT.sub("complex", re.sub(rf"{self._prefix}\d?", "", message))
        text_index = file.removeprefix(self._prefix)
        if not file:  # a link error, which names a function but no line
            function_pattern = re.compile(
                r"\b{}\s*\(".format((re.findall(r"(\w+)\(", message) or [""])[0])
            )
            for text in self._texts:
                if match := function_pattern.search(text.code):
                    return text.error(self._heading, _line_of(text, match), message)
        text = self._texts[int(text_index) if text_index.isdigit() else -1]
        if not text_index.isdigit() or line > text.last_line:
            hint = "This is past the end of the text: it may lack a `;` or a closing bracket."
            return text.error(self._heading, text.last_line, message, hint)
        advice = list(self._hints(text.line(line), message))
        if text in self._expressions and "'=' : cannot convert" in message:
            advice.append(
                "Convert the value, as by T(...), or give `result` a dtype that holds it."
            )
        return text.error(self._heading, line, message, *advice)

    def _hints(self, line: str, message: str) -> Iterator[str]:
        tokens = _TOKEN.findall(line)
        for feature in filter(None, dict.fromkeys(map(self._missing_feature, tokens))):
            yield f"This device lacks the feature {feature}."
        if self.real == dtypes.FLOAT64 and re.search("convert.*double.*float|non-conv", message):
            yield "Beside float64 operands, 0.5 is a double; 0.5f is a float."
        if self._workgroups and "'gl_" in message:
            yield "A thread's place is the argument of `run`, and THREAD."
        name = "".join(re.findall(r"^'(\w+)' : (?:undeclared|no matching)", message))
        if f"load_{name}" in self._provided:
            yield f"An array is reached by load_{name}(i), and in `writes` by store_{name}(i, v)."
        if name in self._defined and (
            name in mathematics.OPERATORS or vocabulary.FUNCTION.fullmatch(name)
        ):
            yield f"Your own {name} hides the built-in one. Give it another name."
        yield from hints.for_error(message, line)

    def _has_token(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.tokens))

    def _missing_feature(self, token: str) -> str | None:
        """The feature that `token` needs and the device lacks, if there is one."""
        needed = (
            name for name, pattern in vocabulary.FEATURE_TOKENS.items() if pattern.fullmatch(token)
        )
        return next((name for name in needed if name not in self._features), None)

    def _check_conditionals(self, text: Text) -> None:
        """Raise for an `#if` with no `#endif`. The compiler would notice only after our code."""
        open_ifs = []
        for match in re.finditer(r"#[ \t]*(if|endif)", text.code):
            if match[1] == "if":
                open_ifs.append(match)
            elif open_ifs:
                open_ifs.pop()
        if open_ifs:
            raise text.error(self._heading, _line_of(text, open_ifs[-1]), "This has no #endif.")

    def _translate(self, text: Text) -> Iterator[str]:
        """Yield the translated tokens, and the white space between them."""
        matches = list(_TOKEN.finditer(text.code))
        # Padded, so that every token has two before it and one after it.
        tokens = ["", "", *(match[0] for match in matches), ""]
        in_struct, previous_end, operator_count = False, 0, 0

        def fail(message: str) -> NoReturn:
            raise text.error(self._heading, _line_of(text, match), message)

        for index, match in enumerate(matches):
            second_previous, previous, token, following = tokens[index : index + 4]
            yield text.code[previous_end : match.start()]
            previous_end = match.end()
            if token in ",;{}":
                operator_count = 0
            elif token in "+-*/%<>=!&|^.[":
                operator_count += 1
            if operator_count > _MAX_OPERATOR_CHAIN:
                fail(f"This has over {_MAX_OPERATOR_CHAIN} operators; split it into statements.")
            if token in "{}":
                in_struct = token == "{" and "struct" in (second_previous, previous)
            if token in _PUNCTUATION:
                yield token
            elif token[0] == "#":
                if _directive(token) not in vocabulary.DIRECTIVES:
                    fail(f"{token} is not allowed; there are #{', #'.join(vocabulary.DIRECTIVES)}")
                yield token
            elif token == "/*":
                fail("This comment has no end.")
            elif not (token.isascii() and (token[0].isalnum() or token[0] in "._")):
                fail(f"The character {token!r} is not GLSL.")
            elif _directive(previous) in ("define", "undef") and self._is_predefined(token):
                fail(f"{token} already has a meaning, which cannot be changed.")
            elif self._missing_feature(token):
                # An undeclared name, so compilation fails unless an #if excludes this code.
                yield self.mangle("missing")
            elif token[0] in "0123456789.":
                if problem := _overflow_message(token, tokens[max(index - 2, 0) : index + 2]):
                    fail(problem)
                yield token + self._literal_suffix(token)
            elif token in vocabulary.PRECISIONS:
                pass
            elif previous == "." or (
                in_struct and following in ";,[" and not self._is_predefined(token)
            ):
                # A struct's field, a swizzle, a push constant, or the method `.length()`.
                yield token if following == "(" else self.mangle_member(token)
            else:
                yield self._translate_name(token, is_call=following == "(")

    def _literal_suffix(self, literal: str) -> str:
        if _HEX_OR_OCTAL.fullmatch(literal):
            # Make a large literal unsigned, as in C. GLSL would read 0xFFFFFFFF as -1, which as a
            # mask keeps all the bits of a 64-bit integer.
            return "u" if int(literal, 16 if literal[1] in "xX" else 8) >= 2**31 else ""
        return "LF" if self.real == dtypes.FLOAT64 and _REAL_LITERAL.fullmatch(literal) else ""

    def _is_predefined(self, name: str) -> bool:
        return name in self._provided or vocabulary.is_reserved(name)

    def _translate_name(self, name: str, *, is_call: bool) -> str:
        if name in self._provided:
            return self._provided[name]
        if vocabulary.KEYWORD.fullmatch(name):
            return name
        if self._workgroups and vocabulary.WORKGROUP_NAME.fullmatch(name):
            return name
        if is_call and name not in self._defined:
            if name in self._more_functions:
                return self.mangle(f"0{name}")
            if name in mathematics.OPERATORS:
                self._calls.append(name)
                # The 0 keeps the function distinct from a user's variable of the same name.
                return self.mangle(f"0{name}")
            if name.startswith("native_") and name.removeprefix("native_") in mathematics.NATIVE:
                return name.removeprefix("native_")
            if vocabulary.FUNCTION.fullmatch(name):
                return name
            if self._workgroups and vocabulary.WORKGROUP_FUNCTION.fullmatch(name):
                return name
        return self.mangle(name)


def literal_dtype(types: Sequence[DType]) -> DType:
    """The dtype of a literal such as 0.1: float64 if an operand is, so as to keep its precision."""
    is_double = any(dtypes.real_part(dtype) == dtypes.FLOAT64 for dtype in types)
    return dtypes.FLOAT64 if is_double else dtypes.FLOAT32


def optional_features(device: Device) -> frozenset[str]:
    operations = device.limits["subgroupSupportedOperations"]
    subgroups = {name: bool(operations & bit) for name, bit in vocabulary.SUBGROUP_BITS.items()}
    features = {**device.features, **subgroups}
    return frozenset(name for name in vocabulary.FEATURE_TOKENS if features[name])


def feature_macros(features: frozenset[str]) -> dict[str, str]:
    feature_of_macro = {"HAS_FLOAT64": "shaderFloat64", "HAS_INT64": "shaderInt64"}
    return {name: str(int(feature in features)) for name, feature in feature_of_macro.items()}


def _overflow_message(literal: str, preceding: Sequence[str]) -> str | None:
    """An error message if GLSL would silently overflow with this literal, or else None.

    `preceding` has up to four tokens that come before the literal; `back1` is the nearest.
    """
    back4, back3, back2, back1 = ["", "", *preceding][-4:]
    if not re.fullmatch(r"[1-9]\d*[uU]?", literal):
        return None
    value = float(literal.rstrip("uU"))
    is_negated = back1 == "-" and (back2 == "return" or not re.match(r"[\w.)\]]", back2))
    max_magnitude = 2**31 if is_negated else 2**31 - 1
    if literal.isdecimal() and value > max_magnitude:
        return f"{literal} does not fit an int. End it with u, l or .0 to give it a type."
    # Detect `1 << 40`. A shift has low precedence, so in `x * 1 << 40` the left operand is more
    # than the literal, and may well have 64 bits.
    is_shifted = back1 == back2 == "<" and back4 in ("", "(", "=", ",", "&", "|", "^", "return")
    if is_shifted and value >= 32 and re.fullmatch(r"\d+[uU]?", back3):
        return f"{back3} has 32 bits, too few to shift by {literal}. End it with l to give it 64."
    return None


def _directive(token: str) -> str | None:
    return token[1:].strip() if token.startswith("#") else None


def _line_of(text: Text, match: re.Match[str]) -> int:
    return text.code.count("\n", 0, match.start()) + 1
