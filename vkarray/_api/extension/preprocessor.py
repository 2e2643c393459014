"""GLSL's preprocessor, for code that is analysed before the compiler sees it."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

from vkarray._core.errors import CompileError

_TOKEN = re.compile(
    r'"\w*"|0[xX]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*|\w+'
    r"|\+\+|--|&&|\|\||\^\^|(?:<<|>>|[-+*/%<>=!&|^])=?|\S"
)
_LEVELS = ("||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
# GLSL's binary operators. A higher number binds more tightly.
PRECEDENCE = {symbol: level for level, line in enumerate(_LEVELS, 1) for symbol in line.split()}

_UNARY: dict[str, Callable[[int], int]] = {
    "+": operator.pos, "-": operator.neg, "~": operator.invert, "!": operator.not_,
}  # fmt: skip
_BINARY: dict[str, Callable[[int, int], int]] = {
    "||": lambda a, b: bool(a or b), "&&": lambda a, b: bool(a and b),
    "|": operator.or_, "^": operator.xor, "&": operator.and_,
    "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge,
    "<<": lambda a, b: a << b % 32, ">>": operator.rshift,
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": lambda a, b: int(a / b), "%": lambda a, b: a - b * int(a / b),
}  # fmt: skip


class Token(NamedTuple):
    text: str
    file: str  # as `#line` named it
    line: int
    expanded: frozenset[str] = frozenset()  # the macros that it came from, which must not recurse

    def fail(self, message: str) -> NoReturn:
        """Raise an error in the compiler's format, so that it is traced to the user's line too."""
        raise CompileError(f"ERROR: {self.file}:{self.line}: {message}")


class _Macro(NamedTuple):
    parameters: Sequence[str] | None  # `None` for a macro that is used without parentheses
    body: Sequence[str]


def preprocess(code: str) -> list[Token]:
    """The tokens that remain once the directives are obeyed. `code` has no comments."""
    macros: dict[str, _Macro] = {}
    result: list[Token] = []
    unexpanded: list[Token] = []
    # For each open `#if`, whether each of its branches so far was taken.
    conditionals: list[list[bool]] = []
    for tokens, text in _lines(code):
        is_active = all(branches[-1] for branches in conditionals)
        if tokens[0].text != "#":
            unexpanded += tokens if is_active else ()
            continue
        result += _expand(unexpanded, macros)
        unexpanded = []
        at, directive, rest = tokens[0], "".join(x.text for x in tokens[1:2]), tokens[2:]
        if directive in ("if", "ifdef", "ifndef"):
            conditionals.append([is_active and _condition(at, directive, rest, macros)])
        elif directive in ("elif", "else", "endif"):
            if not conditionals:
                at.fail(f"This #{directive} has no #if.")
            branches = conditionals.pop()
            if directive != "endif":
                is_open = not any(branches) and all(each[-1] for each in conditionals)
                taken = is_open and (directive == "else" or _condition(at, "if", rest, macros))
                conditionals.append([*branches, taken])
        elif is_active and directive == "error":
            at.fail(text.strip())
        elif is_active and directive == "undef":
            macros.pop(_macro_name(at, rest), None)
        elif is_active and directive == "define":
            macros[_macro_name(at, rest)] = _macro(at, text, [x.text for x in rest[1:]])
    result += _expand(unexpanded, macros)
    for token in result:
        if token.text == "#":
            token.fail("A directive must start its line.")
    return result


def render(tokens: Iterable[Token]) -> str:
    """GLSL in which each token is attributed to its own line."""
    parts, place = [], None
    for token in tokens:
        if place != (token.file, token.line):
            place = token.file, token.line
            parts.append(f'\n#line {token.line} "{token.file}"\n')
        parts.append(f"{token.text} ")
    return "".join(parts)


def _lines(code: str) -> Iterator[tuple[list[Token], str]]:
    """The tokens and the text of each line, joined with its continuations. Obeys `#line`."""
    file, number, text = "", 0, ""
    tokens: list[Token] = []
    for line in code.split("\n"):
        number, text = number + 1, text + line.removesuffix("\\")
        tokens += (Token(x, file, number) for x in _TOKEN.findall(line.removesuffix("\\")))
        if line.endswith("\\"):
            continue
        if match := re.fullmatch(r'#line (\d+) "(\w*)"', text):
            number, file = int(match[1]) - 1, match[2]
        elif tokens:
            yield tokens, text
        tokens, text = [], ""


def _macro_name(at: Token, tokens: Sequence[Token]) -> str:
    if not tokens or not tokens[0].text.isidentifier():
        at.fail("This needs the name of a macro. Test the predefined ones with #if.")
    return tokens[0].text


def _macro(at: Token, line: str, words: list[str]) -> _Macro:
    """The macro that `line` defines. `words` are the tokens after its name."""
    if not re.match(r"\s*#\s*define\s+\w+\(", line):
        return _Macro(None, words)
    if ")" not in words:
        at.fail("This macro's parameters have no closing bracket.")
    end = words.index(")")
    return _Macro(words[1:end:2], words[end + 1 :])


def _expand(tokens: Sequence[Token], macros: Mapping[str, _Macro]) -> list[Token]:
    result, stack = [], list(reversed(tokens))
    while stack:
        token = stack.pop()
        macro = None if token.text in token.expanded else macros.get(token.text)
        is_call = bool(stack) and stack[-1].text == "("
        if macro is None or (macro.parameters is not None and not is_call):
            result.append(token)
            continue
        arguments: dict[str, list[Token]] = {}
        if macro.parameters is not None:
            values = _pop_arguments(token, stack)
            if len(values) != len(macro.parameters) and (macro.parameters or values != [[]]):
                token.fail(f"The macro {token.text} takes {len(macro.parameters)} arguments.")
            arguments = {
                name: _expand(x, macros) for name, x in zip(macro.parameters, values, strict=False)
            }
        body = [x for word in macro.body for x in arguments.get(word, [token._replace(text=word)])]
        stack += (x._replace(expanded=x.expanded | {token.text}) for x in reversed(body))
    return result


def _pop_arguments(macro: Token, stack: list[Token]) -> list[list[Token]]:
    stack.pop()
    arguments: list[list[Token]] = [[]]
    depth = 0
    while stack:
        token = stack.pop()
        depth += (token.text == "(") - (token.text == ")")
        if depth < 0:
            return arguments
        if token.text == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append(token)
    macro.fail(f"The arguments of {macro.text} have no closing bracket.")


def _condition(at: Token, directive: str, tokens: list[Token], macros: dict[str, _Macro]) -> bool:
    if directive != "if":
        return (_macro_name(at, tokens) in macros) == (directive == "ifdef")
    # Resolve `defined` first, since its operand must not be expanded.
    line = re.sub(
        r"\bdefined (?:\( ([A-Za-z_]\w*) \)|([A-Za-z_]\w*))",
        lambda match: str(int((match[1] or match[2]) in macros)),
        " ".join(token.text for token in tokens),
    )
    expanded = _expand([at._replace(text=word) for word in line.split()], macros)
    stack = [token.text for token in reversed(expanded)]
    try:
        value = _evaluate(stack, 1)
    except (LookupError, ValueError, ArithmeticError):
        value = None
    if value is None or stack:
        at.fail("The condition of an #if must be an integer expression.")
    return bool(value)


def _evaluate(stack: list[str], min_precedence: int) -> int:
    """Pop an integer expression off `stack`, and evaluate it. A name that is left counts as 0."""
    word = stack.pop()
    if word == "(":
        value = _evaluate(stack, 1)
        if stack.pop() != ")":
            raise ValueError(word)
    elif word in _UNARY:
        value = _UNARY[word](_evaluate(stack, len(_LEVELS) + 1))
    elif word.isidentifier():
        value = 0
    else:
        digits = word.rstrip("uU")
        value = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
    while stack and PRECEDENCE.get(stack[-1], 0) >= min_precedence:
        symbol = stack.pop()
        value = _BINARY[symbol](value, _evaluate(stack, PRECEDENCE[symbol] + 1))
    return value
