"""`Trace`: records symbolic arithmetic and guards as the source of a Python function.

A guard is a check on the sizes, which makes the function return early if it fails. A hint is a
variable's concrete value in the call that is being traced.

A trace also tracks an interval for each polynomial, so that a comparison which follows from earlier
guards needs no guard of its own.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

# Maps each monomial to its coefficient. A monomial is a sorted tuple of variable numbers.
Polynomial: TypeAlias = dict[tuple[int, ...], int]

# A longer polynomial becomes a variable, since products of long sums grow without bound.
MAX_TERMS = 16


def poly_add(a: Polynomial, b: Polynomial, factor: int = 1) -> Polynomial:
    """`a + factor * b`."""
    total = dict(a)
    for monomial, coefficient in b.items():
        if value := total.get(monomial, 0) + factor * coefficient:
            total[monomial] = value
        else:
            del total[monomial]
    return total


def poly_scale(a: Polynomial, factor: int) -> Polynomial:
    return {monomial: factor * coefficient for monomial, coefficient in a.items()}


def poly_multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for left, factor in a.items():
        total = poly_add(total, {tuple(sorted(left + right)): n for right, n in b.items()}, factor)
    return total


@dataclass
class _Assignment:
    """A line that defines variables. It is emitted only when one of them is first used."""

    targets: str
    formula: str
    args: Sequence[Polynomial]
    is_written: bool = False


@dataclass
class _Range:
    """The known range of a polynomial. All its guards become one line, where the first was made."""

    low: float = -math.inf
    high: float = math.inf
    excluded: set[int] = field(default_factory=set)
    guarded: tuple[str, float, float] | None = None  # its code, and its bounds without guards

    def condition(self) -> str:
        assert self.guarded
        code, low, high = self.guarded
        if self.low == self.high:
            return f"{code} == {self.low}"
        # Test only the bounds that guards have tightened.
        lower = [self.low] if self.low > low else []
        upper = [self.high] if self.high < high else []
        chain = [*lower, code, *upper]
        tests = [" <= ".join(map(str, chain))] if len(chain) > 1 else []
        tests += [f"{code} != {n}" for n in sorted(self.excluded) if self.low <= n <= self.high]
        return " and ".join(tests)


class Trace:
    def __init__(self, on_miss: str) -> None:
        """A guard that fails returns the Python expression `on_miss`."""
        self.version = 0  # grows whenever a variable becomes redundant
        self._on_miss = on_miss
        self._lines: list[str | _Range] = []
        self._globals: dict[str, Any] = {"__name__": __name__}
        self._names: dict[int, str] = {}  # by `id`: the name of each object in `_globals`
        self._hints: list[int] = []  # by variable
        self._assignments: list[_Assignment] = []  # by variable
        self._variables: dict[Any, list[Polynomial]] = {}  # by formula and arguments
        self._tuples: dict[str, list[Polynomial]] = {}  # by name: the variables unpacked from it
        self._ranges: dict[Hashable, _Range] = {}  # by primitive polynomial; see `_normalize`
        self._substitutes: dict[int, Polynomial] = {}  # by variable: what guards show it to equal
        self._temporaries: dict[Hashable, str] = {}  # by polynomial: the local that holds it

    def write(self, line: str) -> None:
        self._lines.append(line)

    def require(self, condition: str) -> None:
        """Add a guard on something other than a size."""
        self.write(f"if not ({condition}): return {self._on_miss}")

    def name(self, value: Any) -> str:
        """The name under which the function sees an object."""
        if id(value) not in self._names:
            self._names[id(value)] = name = f"g{len(self._names)}"
            self._globals[name] = value
        return self._names[id(value)]

    def lines(self) -> list[str]:
        """The function's body so far. A later guard may still tighten an earlier one."""
        return [
            x if isinstance(x, str) else f"if not ({x.condition()}): return {self._on_miss}"
            for x in self._lines
        ]

    def replace_lines(self, lines: Sequence[str]) -> None:
        self._lines = [*lines]

    def function(self, parameters: str, **named: Any) -> Callable[..., Any]:
        """Compile the lines, which may use the objects in `named`.

        The function's `source` attribute holds its text, for debugging.
        """
        self._globals |= named
        source = "\n    ".join([f"def traced({parameters}):", *self.lines()])
        exec(compile(source, "<vkarray trace>", "exec"), self._globals)
        function: Any = self._globals.pop("traced")
        function.source = source
        return function  # type: ignore[no-any-return]

    def new_variables(
        self,
        formula: str,
        args: Sequence[Polynomial],
        hints: Sequence[int],
        low: float,
        high: float = math.inf,
        *,
        is_tuple: bool,
    ) -> list[Polynomial]:
        """Variables for the value of `formula.format(*args)`, or for its items if it is a tuple."""
        key: Any = formula, *(frozenset(each.items()) for each in args)
        if key not in self._variables:
            numbers = range(len(self._hints), len(self._hints) + len(hints))
            targets = " ".join(f"v{number}{',' * is_tuple}" for number in numbers)
            self._hints += hints
            self._assignments += [_Assignment(targets, formula, args)] * len(hints)
            self._variables[key] = [{(number,): 1} for number in numbers]
            if is_tuple and formula.isidentifier():
                self._tuples[formula] = self._variables[key]
            for terms in self._variables[key]:
                self._ranges[frozenset(terms.items())] = _Range(low, high)
        return self._variables[key]

    def new_variable(
        self, formula: str, args: Sequence[Polynomial], value: int, low: float, high: float
    ) -> Polynomial:
        return self.substitute(
            self.new_variables(formula, args, [value], low, high, is_tuple=False)[0]
        )

    def value(self, terms: Polynomial) -> int:
        """The value of a polynomial at the hints."""
        hints = self._hints
        return sum(n * math.prod(hints[x] for x in monomial) for monomial, n in terms.items())

    def substitute(self, terms: Polynomial) -> Polynomial:
        """Replace the variables that guards have made redundant."""
        if not any(x in self._substitutes for monomial in terms for x in monomial):
            return terms
        total: Polynomial = {}
        for monomial, coefficient in terms.items():
            product: Polynomial = {(): coefficient}
            for x in monomial:
                replacement = self._substitutes.get(x)
                product = poly_multiply(
                    product, {(x,): 1} if replacement is None else self.substitute(replacement)
                )
            total = poly_add(total, product)
        return total

    def split(self, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Write `a` as `quotient * b + rest`.

        If `b` has one term, it divides each term that it can.
        """
        if len(b) != 1:
            return ({(): 1}, {}) if a == b else ({}, a)
        ((divisor, factor),) = b.items()
        quotient: Polynomial = {}
        rest: Polynomial = {}
        for monomial, coefficient in a.items():
            cofactors = list(monomial)
            for x in divisor:
                if x in cofactors:
                    cofactors.remove(x)
            if len(cofactors) + len(divisor) == len(monomial) and coefficient % factor == 0:
                quotient[tuple(cofactors)] = coefficient // factor
            else:
                rest[monomial] = coefficient
        return quotient, rest

    def bounds(self, terms: Polynomial) -> tuple[float, float]:
        """The minimum and the maximum that a polynomial can have under the guards so far."""
        if terms.keys() <= {()}:
            return terms.get((), 0), terms.get((), 0)
        primitive, factor, constant = _normalize(terms)
        known = self._range(primitive)
        low, high = sorted((known.low * factor, known.high * factor))
        return low + constant, high + constant

    def _range(self, primitive: Polynomial) -> _Range:
        """The range from the guards, narrowed by interval arithmetic on the polynomial's terms."""
        known = self._ranges.setdefault(frozenset(primitive.items()), _Range())
        low: float = 0
        high: float = 0
        if len(primitive) > 1:
            for monomial, coefficient in primitive.items():
                term_low, term_high = self.bounds({monomial: coefficient})
                low, high = low + term_low, high + term_high
        else:
            (monomial,) = primitive
            lows, highs = zip(*(self._bounds_of(x) for x in monomial), strict=True)
            if len(monomial) == 1 or min(lows) < 0:
                return known
            low, high = math.prod(lows), math.prod(highs) if all(highs) else 0
        # Return a copy: changing `known` would change the guard's emitted condition.
        if known.guarded:
            return _Range(max(known.low, low), min(known.high, high), known.excluded)
        known.low, known.high = max(known.low, low), min(known.high, high)
        return known

    def _bounds_of(self, variable: int) -> tuple[float, float]:
        known = self._ranges[frozenset({((variable,), 1)})]
        return known.low, known.high

    def _add_guard(self, primitive: Polynomial) -> _Range:
        known = self._ranges[frozenset(primitive.items())]
        if not known.guarded:
            # It is usually needed only here, so it gets no temporary variable.
            name = self._temporaries.get(frozenset(primitive.items())) or self._text(primitive)
            known.guarded = name, known.low, known.high
            self._lines.append(known)
        return known

    def guard_nonnegative(self, terms: Polynomial) -> bool:
        """Whether `terms >= 0` for the hints. Adds a guard unless the known range decides it."""
        low, high = self.bounds(terms)
        if low >= 0 or high < 0:
            return low >= 0
        holds = self.value(terms) >= 0
        # For integers, `terms < 0` is `-1 - terms >= 0`.
        primitive, factor, constant = _normalize(terms if holds else poly_add({(): -1}, terms, -1))
        known = self._add_guard(primitive)
        if factor > 0:
            known.low = -(constant // factor)
        else:
            known.high = constant // -factor
        self._narrow(primitive, known)
        return holds

    def guard_zero(self, terms: Polynomial) -> bool:
        """Whether `terms == 0` for the hints. Adds a guard unless the known range decides it."""
        low, high = self.bounds(terms)
        if low == high or low > 0 or high < 0:
            return low == high == 0
        primitive, factor, constant = _normalize(terms)
        root, remainder = divmod(-constant, factor)
        if remainder or root in self._range(primitive).excluded:
            return False
        holds, known = self.value(terms) == 0, self._add_guard(primitive)
        if holds:
            known.low = known.high = root
        else:
            known.excluded.add(root)
        self._narrow(primitive, known)
        return holds

    def _narrow(self, primitive: Polynomial, known: _Range) -> None:
        """Move the bounds past excluded values. If one value is left, eliminate a variable."""
        while known.low in known.excluded:
            known.low += 1
        while known.high in known.excluded:
            known.high -= 1
        if known.low == known.high:
            self._eliminate(poly_add(primitive, {(): int(known.low)} if known.low else {}, -1))

    def _eliminate(self, zero: Polynomial) -> None:
        """Solve `zero == 0` for the newest variable that occurs only linearly, and substitute it.

        That lets equal sizes cancel in later expressions.
        """
        uses = [x for monomial in zero for x in monomial]
        solvable = [x for x in uses if uses.count(x) == 1 and abs(zero.get((x,), 0)) == 1]
        if solvable and len(zero) <= MAX_TERMS // 2:
            x = max(solvable)
            self._substitutes[x] = poly_add({(x,): 1}, zero, -zero[x,])
            self.version += 1

    def code(self, terms: Polynomial) -> str:
        """A variable name or a literal for `terms`. Emits any assignments that it needs."""
        if terms.keys() <= {()}:
            return str(terms.get((), 0))
        key = frozenset(terms.items())
        if key not in self._temporaries:
            text = self._text(terms)
            if text.isidentifier():
                return text
            self._temporaries[key] = name = f"t{len(self._temporaries)}"
            self.write(f"{name} = {text}")
        return self._temporaries[key]

    def _text(self, terms: Polynomial) -> str:
        """Python source for a polynomial, with negative terms last and no coefficients of 1."""
        text = " + ".join(
            " * ".join(
                [
                    *[str(coefficient)][: coefficient != 1 or not monomial],
                    *map(self._variable, monomial),
                ]
            )
            for monomial, coefficient in sorted(terms.items(), key=lambda term: term[1] < 0)
        )
        return text.replace("+ -1 * ", "- ")

    def tuple_code(self, items: Sequence[Polynomial]) -> str:
        """The name of the tuple that the items were unpacked from, if any; else a new tuple."""
        names = (name for name, variables in self._tuples.items() if variables == items)
        return next(names, None) or f"({''.join(f'{self.code(each)}, ' for each in items)})"

    def _variable(self, number: int) -> str:
        line = self._assignments[number]
        if not line.is_written:
            line.is_written = True
            self.write(f"{line.targets} = {line.formula.format(*map(self.code, line.args))}")
        return f"v{number}"


def _normalize(terms: Polynomial) -> tuple[Polynomial, int, int]:
    """`terms` as `primitive * factor + constant`, so that guards on its multiples share a range.

    `primitive` has no constant term, coprime coefficients, and a positive first coefficient.
    """
    varying = {monomial: n for monomial, n in terms.items() if monomial}
    factor = math.gcd(*varying.values()) * (1 if varying[min(varying)] > 0 else -1)
    return {monomial: n // factor for monomial, n in varying.items()}, factor, terms.get((), 0)
