"""Complex numbers in `vk.ops.elementwise`."""

import contextlib
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import dispatches, edge_values, fusing, random_array
from vkarray._api.extension import complex_numbers, mathematics
from vkarray.testing import assert_matches_numpy

_op_ids = itertools.count()
X, Y = random_array(21, "complex64"), random_array(21, "complex64", seed=1)


def define_op(operands, expression, kinds="c", **options):
    name = f"complexes::op{next(_op_ids)}"
    return vk.ops.elementwise(name, operands, expression, kinds=kinds, **options)


def assert_close(actual, expected):
    assert actual.dtype == expected.dtype
    tolerance = 100 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(actual.to_numpy(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "expression",
    [
        "x * y + 1",
        "exp(x) / conj(y)",
        "1 - x - -y / 2 * 0.1j + (+x) * (1 / y - 2J)",
        "real(x) * y.imag + (x * y).real - imag(y) * abs(x) + pow(x, 2) + pow(2, y)",
    ],
)
def test_arithmetic_is_numpys(expression, dtype):
    x, y = X.astype(dtype), Y.astype(dtype)
    expected = eval(expression, vars(np) | {"x": x, "y": y, "pow": np.power}).astype(dtype)
    assert_close(define_op("x, y", expression)(x, y), expected)


@pytest.mark.parametrize(
    ("expression", "helpers", "expected"),
    [
        ("abs(x) > 1 ? x : 1", None, np.where(abs(X) > 1, X, 1)),
        ("x < y && x != 0 ? 1 / 2 : T(2) * complex(1, 3)", None, np.where(X < Y, 0, 2 + 6j)),
        (
            "horner(x, 2)",
            """
            const T C[3] = {1, 2j, T(3, 4) * 1j};
            T horner(T z, T scale) {
                T sum = 0, unused[2] = T[](1, z * z);
                [[unroll]] for (int z = 0; z < 2; ++z) sum += z / 2;
                for (int k = 0; k < C.length(); k++) { sum *= z; sum += C[k]; }
                sum /= scale, sum.imag -= 1;
                if (isnan(z)) return 0; else return sum - 1;
            }
            """,
            (X * X + 2j * X + (3j - 4)) / 2 - 1j - 1,
        ),
        (
            "f(x, y) + half_of(3) + half_of(y)",
            """
            struct Term { T value; int power; } global = Term(2, 1);
            int half_of(int n) { return n / 2; }
            complex half_of(complex z) { return z / 2; }
            void square(inout T z) { z = z * z; }
            T f(T x, T y) {
                Term terms[2] = {{x, 2}, Term(y, 3)};
                square(terms[0].value);
                vec2 v = vec2(1, 2) * vec2(3, 4) + 1;
                return terms[0].value * terms[1].value * global.value + complex(v.x, v.y);
            }
            """,
            X * X * Y * 2 + (4 + 9j) + 1 + Y / 2,
        ),
        (
            "SQUARE(SQUARE(x)) * SUM + CHOSEN",
            """
            #define SQUARE(z) ((z) * \\
                (z))
            #define SUM y + 1
            #if !IS_COMPLEX || defined(OTHER)
            #error not this
            #elif BITS / 8 == 4 && defined SUM
            #define CHOSEN 1j
            #else
            #define CHOSEN 2j
            #endif
            """,
            X**4 * Y + 1 + 1j,
        ),
        ("conj(x) + abs(y)", "T conj(T z) { return 2 * z; } R abs(T z) { return 1; }", 2 * X + 1),
    ],
    ids=["choice", "comparisons", "statements", "structs", "macros", "hiding"],
)
def test_the_language(expression, helpers, expected):
    assert_close(define_op("x, y", expression, helpers=helpers)(X, Y), expected.astype("complex64"))


FUNCTIONS = {
    name: operator
    for name, operators in mathematics.OPERATORS.items()
    if (operator := operators[0])
    and complex_numbers.operator_for(name, mathematics.FUNCTIONS[operator].arity)
}


@pytest.mark.parametrize(
    "name", [x if x == "sqrt" else pytest.param(x, marks=pytest.mark.long) for x in FUNCTIONS]
)
def test_functions_give_the_bits_of_the_built_in_operators(name):
    letters = "abc"[: mathematics.FUNCTIONS[FUNCTIONS[name]].arity]
    operands = [vk.asarray(np.roll(edge_values("complex64"), 5 * n)) for n in range(len(letters))]
    expected = np.asarray(getattr(vk.ops.vkarray, FUNCTIONS[name])(*operands))
    op = define_op(list(letters), f"{name}({', '.join(letters)})", result=expected.dtype)
    np.testing.assert_array_equal(op(*operands).to_numpy(), expected)


def test_real_operands_and_results():
    power = define_op("z", "(z * conj(z)).real + imag(z)", kinds="fc", result="real")
    for z in (X, X.astype(complex), X.real):
        assert_close(power(z), abs(z) ** 2 + z.imag)
    assert_close(define_op("z", "abs(z)", result="float32")(X.astype(complex)), abs(X))
    assert_close(define_op("z", "sqrt(z)")(np.float32([-4])), np.complex64([2j]))
    polar = define_op("real, angle", "real * exp(1j * angle)", kinds="f", result="complex64")
    assert_close(pickle.loads(pickle.dumps(polar))(abs(X), np.angle(X)), X)


def test_an_operator_without_complex_numbers_may_use_their_names():
    op = define_op("R, complex", "conj(R) + complex", "f", helpers="T conj(T x) { return -x; }")
    assert op(np.float32([1]), 3).tolist() == [2]


def test_it_fuses_and_gives_the_bits_of_the_built_in_operators(storage):
    op = define_op("z, c", "z * z + c")
    z = vk.asarray(X.reshape(3, 7), storage=storage)
    with fusing(True, at_once=True), dispatches() as count:
        fused = op(op(z, 0.5j), z.real) * 2
    assert count() == 1
    with fusing(False):
        once = z * z + 0.5j
        assert_matches_numpy(fused, np.asarray((once * once + z.real) * 2))


@pytest.mark.parametrize(
    ("expression", "helpers", "shown", "message"),
    [
        ("1 +\nfloor(x)", None, "floor(x)", "'floor' does not take complex numbers"),
        ("dot(x, x)", None, "dot", "'dot' does not take complex numbers"),
        ("native_exp(x)", None, "native", "'exp' does not take complex numbers"),
        ("float(x)", None, "float", "Use real(z), imag(z) or abs(z)"),
        ("x % 2", None, "x %", "'%' does not take complex numbers"),
        ("x ^ 2", None, "x ^", "pow(x, y)"),
        ("x * x + x ** 2", None, "x * x", "pow(x, y)"),
        ("x.y", None, "x.y", "z.real and z.imag"),
        ("x * vec2(1, 2)", None, "x * vec2", "complex(v.x, v.y)"),
        ("x * (1 +", None, "x * (", "syntax error"),
        ("multiply(x, x)", None, "multiply", "'multiply' : no matching"),
        ("op_multiply(x, x)", None, "op_", "'op_multiply' : no matching"),
        ("x", "R f(T z) {\n  R r = z * z;\n  return r; }", "R r", "must be real"),
        ("x", "T f(T z) {\n  z++;\n  return z; }", "z++", "complex"),
        ("x", "T f(T z) {\n  return z * z;", "return", "closing bracket"),
        ("F(x)", "#define F(a, b) a", "F(x)", "macro F takes 2 arguments"),
        ("x", "#ifdef IS_COMPLEX\n#endif", "#ifdef", "with #if"),
        ("x", "#if 1 +\n#endif", "#if", "integer expression"),
        ("x", "\n#error no good", "#error", "no good"),
    ],
)
def test_a_compile_error_shows_the_users_line(expression, helpers, shown, message):
    with pytest.raises(vk.ops.CompileError) as caught:
        define_op("x", expression, helpers=helpers)
    _, location, source_line, *details = str(caught.value).split("\n")
    assert __file__ in location
    assert source_line.strip().startswith(shown)
    assert message in "\n".join(details)


def test_an_error_says_how_to_get_complex_numbers():
    for expression in ("exp(2j * x)", "conj(x)"):
        with pytest.raises(vk.ops.CompileError, match="need a c in `kinds`"):
            define_op("x", expression, kinds="f")


WORDS = [*"x()[]+*=1?:;,.{}\n", "T", "1j", "struct", "for", "exp", "#define", "#if", "#endif"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join))
@example("(" * 5000 + "x" + ")" * 5000)
@example("#define x(x) x\nx(" + "x(" * 2000 + ")" * 2001)
def test_any_text_compiles_or_raises_a_compile_error(text):
    with contextlib.suppress(vk.ops.CompileError):
        define_op("x", "x", helpers=f"T f(T x) {{\n{text}\n}}")
