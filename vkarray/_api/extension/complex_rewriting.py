"""Turns arithmetic on complex numbers into function calls, since GLSL cannot overload operators.

One recursive-descent pass infers which expressions are complex. It replaces `x * y` with
`multiply(x, y)`, and converts a real number wherever a complex one is expected. It skips what it
cannot parse, and leaves the syntax error to the compiler.
"""

from __future__ import annotations

import contextlib
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vkarray._api.extension import complex_numbers, vocabulary
from vkarray._api.extension.complex_numbers import ARITHMETIC, COMPARISONS, ComplexType
from vkarray._api.extension.preprocessor import PRECEDENCE, Token

# A type is the name of the complex type or of a struct, or this for any of GLSL's own. An array
# has "[]" after it for each axis.
_PLAIN = ""
_PLAIN_TYPE = re.compile(vocabulary.TYPE)
_QUALIFIERS = ("const", "in", "out", "inout", "precise")
# What may come before a statement, as `[[unroll]]` does.
_STATEMENT_PREFIXES = (*_QUALIFIERS, "do", "[", "]", "unroll", "dont_unroll")
_ASSIGNMENT = re.compile(r"(<<|>>|[-+*/%&|^]|)=")
_TAKE_A_PART = "Use real(z), imag(z) or abs(z)."


class _Value(NamedTuple):
    """An expression: a range of tokens, which is empty after a syntax error, and its type."""

    start: int
    end: int
    type: str


class _Signature(NamedTuple):
    parameters: Sequence[str]
    result: str


class Rewriter:
    """Rewrites a translated and preprocessed program. `tokens` is the result."""

    def __init__(self, tokens: Sequence[Token], complex_type: ComplexType) -> None:
        # Each use of a built-in operator, with the token that stands for it.
        self.calls: list[tuple[str, Token]] = []
        self._input, self._at = tokens, 0
        # The text that replaces each token. Editing in place keeps all code on its line.
        self._output = [token.text for token in tokens]
        self._complex_type, self._complex = complex_type, complex_type.name
        self._variables: ChainMap[str, str] = ChainMap()
        self._functions: defaultdict[str, list[_Signature]] = defaultdict(list)
        self._structs = {self._complex: dict.fromkeys(complex_type.fields, _PLAIN)}
        self._return_type = _PLAIN
        try:
            self._statements_until("")
        except RecursionError:
            tokens[self._at - 1].fail("This is nested too deeply; split it into statements.")
        self.tokens = [x._replace(text=text) for x, text in zip(tokens, self._output, strict=True)]

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._input[at].text if at < len(self._input) else ""

    def _take(self) -> str:
        text = self._peek()
        self._at += bool(text)
        return text

    def _accept(self, text: str) -> bool:
        return self._peek() == text and bool(self._take())

    @contextlib.contextmanager
    def _scope(self) -> Iterator[dict[str, str]]:
        names: dict[str, str] = {}
        self._variables.maps.insert(0, names)
        yield names
        del self._variables.maps[0]

    def _statements_until(self, closing: str) -> None:
        while self._peek() and not self._accept(closing):
            start = self._at
            self._statement()
            if self._at == start:
                self._take()

    def _statement(self) -> None:
        start = self._at
        while self._peek() in _STATEMENT_PREFIXES:
            self._take()
        if self._accept("{"):
            with self._scope():
                self._statements_until("}")
        elif self._peek() in ("if", "for", "while", "switch"):
            self._take()
            with self._scope():
                if self._accept("("):
                    self._statements_until(")")
                self._statement()
            if self._accept("else"):
                self._statement()
        elif self._accept("return"):
            self._convert(self._expression(), self._return_type)
        elif self._accept("struct"):
            self._declarators(start, self._struct())
        elif self._is_type(self._peek()) and self._after_brackets(1).isidentifier():
            self._declarators(start, self._type())
        else:
            self._expression()
        self._accept(";")

    def _is_type(self, name: str) -> bool:
        return name in self._structs or bool(_PLAIN_TYPE.fullmatch(name))

    def _after_brackets(self, ahead: int) -> str:
        """The first token from `ahead` on that is outside square brackets."""
        depth = 0
        while (text := self._peek(ahead)) == "[" or (text and depth):
            depth, ahead = depth + (text == "[") - (text == "]"), ahead + 1
        return text

    def _type(self) -> str:
        name = self._take()
        return (name if name in self._structs else _PLAIN) + self._array_axes()

    def _array_axes(self) -> str:
        axes = ""
        while self._accept("["):
            self._expression()
            self._accept("]")
            axes += "[]"
        return axes

    def _struct(self) -> str:
        name = f"anonymous{self._at}" if self._peek() == "{" else self._take()
        with self._scope() as fields:
            if self._accept("{"):
                self._statements_until("}")
        self._structs[name] = fields
        self._functions[name] = [_Signature([*fields.values()], name)]
        return name

    def _declarators(self, start: int, base_type: str) -> None:
        """The rest of a declaration, after its type. `start` is its first token."""
        is_global = len(self._variables.maps) == 1
        # A global constant's initialiser may not call functions, as complex arithmetic does.
        if is_global and base_type.rstrip("[]") and self._output[start] == "const":
            self._output[start] = ""
        while self._peek().isidentifier():
            name = self._take()
            if self._accept("("):
                self._function(name, base_type)
                return
            declared_type = base_type + self._array_axes()
            if self._accept("="):
                self._initialiser(declared_type)
            self._variables[name] = declared_type
            if not self._accept(","):
                return

    def _initialiser(self, target: str) -> None:
        if not self._accept("{"):
            self._convert(self._assignment(), target)
            return
        fields = iter(self._structs.get(target, {}).values())
        while True:
            self._initialiser(next(fields, target.removesuffix("[]")))
            if not self._accept(","):
                break
        self._accept("}")

    def _function(self, name: str, return_type: str) -> None:
        parameters = []
        with self._scope() as variables:
            while self._peek() in _QUALIFIERS or self._is_type(self._peek()):
                if self._peek() in (*_QUALIFIERS, "void"):
                    self._take()
                    continue
                parameters.append(self._type())
                if self._peek().isidentifier():
                    variable = self._take()
                    parameters[-1] = variables[variable] = parameters[-1] + self._array_axes()
                self._accept(",")
            self._accept(")")
            self._functions[name].append(_Signature(parameters, return_type))
            self._return_type = return_type
            self._statement()

    def _expression(self) -> _Value:
        value = self._assignment()
        while self._accept(","):
            value = self._assignment()._replace(start=value.start)
        return value

    def _assignment(self) -> _Value:
        left = self._binary(1)
        if self._accept("?"):
            self._convert(left, _PLAIN)
            first = self._expression()
            self._accept(":")
            second = self._assignment()
            result_type = self._complex if second.type == self._complex else first.type
            self._convert(first, result_type)
            self._convert(second, result_type)
            return _Value(left.start, self._at, result_type)
        if match := _ASSIGNMENT.fullmatch(self._peek()):
            self._take()
            right = self._assignment()
            if match[1] and left.type == self._complex:
                self._infix(left, right, ARITHMETIC.get(match[1]), suffix="_assign")
            else:
                self._convert(right, left.type)
        return left._replace(end=self._at)

    def _binary(self, min_precedence: int) -> _Value:
        left = self._unary()
        while PRECEDENCE.get(self._peek(), 0) >= min_precedence and left.start < left.end:
            symbol = self._take()
            if symbol == self._peek() == "*":
                self._input[self._at].fail("A power is pow(x, y).")
            right, result_type = self._binary(PRECEDENCE[symbol] + 1), _PLAIN
            if self._complex in (left.type, right.type):
                self._infix(left, right, ARITHMETIC.get(symbol) or COMPARISONS.get(symbol))
                result_type = self._complex if symbol in ARITHMETIC else _PLAIN
            left = _Value(left.start, self._at, result_type)
        return left

    def _infix(self, left: _Value, right: _Value, operator: str | None, suffix: str = "") -> None:
        """Replace the operator between two values with a call."""
        token = self._input[left.end]
        if operator is None:
            advice = " A power is pow(x, y)." if token.text == "^" else ""
            token.fail(f"'{token.text}' does not take complex numbers.{advice}")
        if right.start < right.end:
            self._convert(left, self._complex)
            self._convert(right, self._complex)
            self._output[left.end] = ","
            self._wrap(left._replace(end=right.end), self._use(operator, left.end) + suffix)

    def _unary(self) -> _Value:
        start = self._at
        if self._peek() not in ("+", "-", "!", "~", "++", "--"):
            return self._postfix()
        symbol = self._take()
        value = self._unary()._replace(start=start)
        if value.type == self._complex:
            if symbol not in ("+", "-"):
                self._input[start].fail(f"'{symbol}' does not take complex numbers.")
            self._output[start] = ""
            self._wrap(value, self._use("negative", start) if symbol == "-" else "")
        return value

    def _postfix(self) -> _Value:
        start, value_type = self._at, self._primary()
        while self._at > start:
            if self._accept("["):
                self._expression()
                self._accept("]")
                value_type = value_type.removesuffix("[]")
            elif self._accept("."):
                value_type = self._member(_Value(start, self._at - 1, value_type))
            elif not (self._accept("++") or self._accept("--")):
                break
        return _Value(start, self._at, value_type)

    def _member(self, owner: _Value) -> str:
        name, parts = self._take(), self._complex_type.fields
        if owner.type == self._complex and name not in parts:
            self._input[owner.end].fail("A complex number has only z.real and z.imag.")
        if owner.type == _PLAIN and name in parts:  # so that one text serves real operands too
            self._output[owner.end : self._at] = "", ""
            prefix = self._complex_type.prefix
            self._wrap(owner, f"{prefix}0{name.removeprefix(prefix)}")
        if self._accept("("):  # `.length()`
            self._accept(")")
        return self._structs.get(owner.type, {}).get(name, _PLAIN)

    def _primary(self) -> str:
        """Parse a name, a literal, a call or an expression in parentheses, and return its type."""
        start, text = self._at, self._peek()
        if self._accept("("):
            value = self._expression()
            self._accept(")")
            return value.type
        if not re.match(r"\.?\w", text):
            return _PLAIN
        if self._is_type(text) and self._peek(1) == "[":  # an array's constructor
            array_type = self._type()
            for argument in self._arguments():
                self._convert(argument, array_type.removesuffix("[]"))
            return array_type
        self._take()
        if match := vocabulary.IMAGINARY_LITERAL.fullmatch(text):
            digits = f"{match[1]}.0" if match[1].isdigit() else match[1]
            suffix = "LF" if self._complex_type.part == "double" else ""
            self._output[start] = f"{self._complex}(0, {digits}{suffix})"
            return self._complex
        if self._peek() == "(":
            return self._call(start, self._arguments())
        return self._variables.get(text, _PLAIN)

    def _arguments(self) -> list[_Value]:
        if not self._accept("(") or self._accept(")"):
            return []
        arguments = [self._assignment()]
        while self._accept(","):
            arguments.append(self._assignment())
        self._accept(")")
        return arguments

    def _call(self, at: int, arguments: Sequence[_Value]) -> str:
        """Rewrite the call of the function that token `at` names, and return its result's type."""
        name, prefix = self._input[at].text, self._complex_type.prefix
        if name == self._complex and len(arguments) == 1:
            self._output[at] = self._complex_type.private("to_complex")
            return self._complex
        if name == self._complex:
            for argument in arguments:
                self._convert(argument, _PLAIN)
                self._wrap(argument, self._complex_type.part)
            return self._complex
        if signature := self._overload(name, [x.type for x in arguments]):
            for argument, parameter in zip(arguments, signature.parameters, strict=True):
                self._convert(argument, parameter)
            return signature.result
        function = name.removeprefix(f"{prefix}0")
        # A name that still has the prefix is undeclared, which the compiler will report.
        is_unchanged = function in ("real", "imag") or function.startswith(prefix)
        if is_unchanged or all(x.type != self._complex for x in arguments):
            return _PLAIN
        operator = function != name and complex_numbers.operator_for(function, len(arguments))
        if not operator:
            self._input[at].fail(f"'{function}' does not take complex numbers. {_TAKE_A_PART}")
        self._output[at] = self._use(operator, at)
        for argument in arguments:
            self._convert(argument, self._complex)
        return self._complex if complex_numbers.returns_complex(operator) else _PLAIN

    def _overload(self, name: str, types: Sequence[str]) -> _Signature | None:
        """The user's function of this name that needs the fewest conversions to complex."""

        def mismatches(signature: _Signature) -> tuple[int, int]:
            pairs = [(a, b) for a, b in zip(types, signature.parameters, strict=True) if a != b]
            return sum(pair != (_PLAIN, self._complex) for pair in pairs), len(pairs)

        candidates = (x for x in self._functions[name] if len(x.parameters) == len(types))
        return min(candidates, key=mismatches, default=None)

    def _use(self, operator: str, at: int) -> str:
        self.calls.append((operator, self._input[at]))
        return self._complex_type.private(operator)

    def _convert(self, value: _Value, target: str) -> None:
        """Convert a real value to complex if `target` is. The reverse would lose a part."""
        if (value.type, target) == (_PLAIN, self._complex):
            self._wrap(value, self._complex_type.private("to_complex"))
        elif (value.type, target) == (self._complex, _PLAIN):
            self._input[value.start].fail(f"This is complex, but must be real. {_TAKE_A_PART}")

    def _wrap(self, value: _Value, function: str) -> None:
        if value.start < value.end:
            self._output[value.start] = f"{function}({self._output[value.start]}"
            self._output[value.end - 1] += ")"
