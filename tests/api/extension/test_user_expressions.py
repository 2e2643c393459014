"""`vk.ops.elementwise`: operators from a GLSL expression."""

import inspect
import itertools
import pickle
import shutil

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import ROOT, dispatches, edge_values, fusing, random_array, run_script
from vkarray._api.extension import mathematics
from vkarray._compiler import loops
from vkarray._runtime import compiler
from vkarray.testing import assert_matches_numpy

_op_ids = itertools.count()


def define_op(operands, expression, **options):
    return vk.ops.elementwise(f"expressions::op{next(_op_ids)}", operands, expression, **options)


def test_every_storage_with_broadcasting_views_and_out(storage):
    blend = define_op("a, b, weight", "a + (b - a) * weight")
    a, b = random_array((2, 5, 3, 7)), random_array((7, 3), seed=1)
    x, y = vk.asarray(a, storage=storage), vk.asarray(b).T
    expected = a + (b.T - a) * np.float32(0.3)
    result = getattr(vk.ops.expressions, blend.name.removeprefix("expressions::"))(x, y, 0.3)
    assert result.storage == storage
    assert_matches_numpy(result, expected)
    assert blend(x, weight=0.3, b=y, out=x) is x
    assert x.storage == storage
    assert_matches_numpy(x, expected)
    assert vk.ops.table()[blend.name] == ("texture3d", "texture2d", "buffer")
    assert str(inspect.signature(blend)) == "(a, b, weight, *, out=None)"


def test_hexadecimal_literals_keep_their_values():
    wide, values32 = np.array([1, 2**40 + 5, -7]), np.array([0, 2**31, 2**32 - 1], np.uint32)
    assert_matches_numpy(define_op("x", "x & 0xFFFFFFFF", kinds="i")(wide), wide & 0xFFFFFFFF)
    unit = define_op("x", "float(x) / 0xFFFFFFFF", kinds="u", result="float32")
    assert unit(values32).tolist() == [0, 0.5, 1]
    lowest = define_op("x", "min(x, -2147483648) + (x * 1 << 33)", kinds="i")
    assert_matches_numpy(lowest(wide[::2]), -(2**31) + (wide[::2] << 33))


def test_precision_qualifiers_cost_no_precision():
    op = define_op("x", "f(x)", helpers="highp float f(mediump float a) { return a + 1; }")
    assert op(np.float32([2**20])).tolist() == [2**20 + 1]


def test_a_long_loop_is_right_or_raises():
    """Some drivers silently end a thread's loops after 65535 iterations."""
    helpers = "uint churn(uint n) { uint h = 1u; for (; n > 0u; --n) h *= 3u; return h; }"
    op = define_op("n", "churn(n)", kinds="u", helpers=helpers)
    for count in (70_000, 10_000):
        counts = vk.full(9, count, dtype="uint32")
        if count > 65535 and loops.are_capped(counts.device):
            with pytest.raises(RuntimeError, match=f"{op.name}: .* after 65535 iterations"):
                op(counts).tolist()
        else:
            assert (op(counts) + 0).tolist() == [pow(3, count, 2**32)] * 9


def test_out_may_overlap_broadcast_and_widen():
    twice = define_op("x", "2 * x")
    x = vk.arange(6, dtype="float32")
    twice(x[:-1], out=x[1:])
    assert x.tolist() == [0, 0, 2, 4, 6, 8]
    assert_matches_numpy(twice(x[-1], out=vk.zeros(3)), np.full(3, 16.0))
    with pytest.raises(TypeError, match=f"{twice.name}: cannot store a float32 result"):
        twice(x, out=vk.zeros(6, dtype=int))
    with pytest.raises(TypeError, match="out must be a VkTensor"):
        twice(x, out=np.zeros(6))


@pytest.mark.parametrize(
    ("kinds", "a", "b", "expected"),
    [
        ("f", "int8", 3, "float16"),
        ("f", "int32", "float32", "float64"),
        ("f", "float32", np.float64(3), "float64"),
        ("iuf", "uint8", "int8", "int16"),
        ("iuf", "int8", 3, "int8"),
        ("IUF", "int64", 3.5, "float64"),
        ("i", "uint32", 3, "int64"),
    ],
)
def test_promotion_and_wrapping(kinds, a, b, expected):
    x = np.array([0, 1, 100, 127], a)
    y = np.array([3, 2, 3, 2], b) if isinstance(b, str) else b
    result = define_op("x y", "x * y", kinds=kinds)(vk.asarray(x), y)
    assert_matches_numpy(result, x.astype(expected) * np.asarray(y).astype(expected))


def test_result_dtypes_bools_lists_and_empty_tensors():
    between = define_op(["x", "low", "high"], "low <= x && x < high", kinds="if", result=bool)
    assert_matches_numpy(between([1, 5, 9], 2, 9), np.array([False, True, False]))
    assert_matches_numpy(between(vk.zeros((0, 3)), 0, [1, 2, 3]), np.zeros((0, 3), bool))
    assert between(3, 1, 5).item() is True
    assert define_op("a b", "a ^^ b", kinds="b")([True, False], True).tolist() == [False, True]
    tenth = define_op("n", "n * 0.1 + sqrt(n)", kinds="i", result=float)
    assert_matches_numpy(tenth(vk.asarray([3], dtype="int32")), 3 * 0.1 + np.sqrt([3]))


def test_a_new_scalar_value_compiles_nothing():
    scale, x = define_op("x, by", "x * by", kinds="if"), vk.ones(3, dtype="float32")
    scale(x, 1.5).tolist()
    before = vk.stats()["pipelines"]
    assert [scale(x, by).tolist()[0] for by in (2.5, -4.0)] == [2.5, -4.0]
    assert vk.stats()["pipelines"] == before
    with pytest.raises(OverflowError, match=f"{scale.name}: Python integer 300"):
        scale(vk.ones(3, dtype="int8"), 300)


def test_bad_calls():
    op, x = define_op("x y", "x & y", kinds="iu"), vk.ones(3, dtype=int)
    for error, message, args, kwargs in [
        (TypeError, "missing a required argument: 'y'", [x], {}),
        (TypeError, "too many", [x, x, x], {}),
        (TypeError, "multiple values", [x, x], {"x": x}),
        (TypeError, f"not defined for {x.dtype} and float", [x, 0.5], {}),
        (TypeError, "neither an array nor a number", [x, "x"], {}),
        (ValueError, r"\(3,\).*\(2,\)", [x, x[:2]], {}),
    ]:
        with pytest.raises(error, match=f"{op.name}.*{message}"):
            op(*args, **kwargs)


def built_in(name, operator):
    if name == "inversesqrt":
        return lambda x: 1 / vk.sqrt(x)
    return getattr(vk.ops.vkarray, operator)


# Pairs of a GLSL function and the built-in operator that implements it.
CALLS = [
    (name, operator) for name, operators in mathematics.OPERATORS.items() for operator in operators
]
CALLS_IN_QUICK_RUN = [("sin", "sin"), ("pow", "pow"), ("max", "maximum"), ("atan", "atan2")]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "operator"),
    [
        each if each in CALLS_IN_QUICK_RUN else pytest.param(*each, marks=pytest.mark.long)
        for each in CALLS
    ],
)
def test_functions_give_the_bits_of_the_built_in_operators(name, operator, dtype):
    letters = "abc"[: mathematics.FUNCTIONS[operator].arity]
    values = np.append(edge_values(dtype), np.array([1e-6, 1.0001, 1e9], dtype))
    operands = [vk.asarray(a) for a in np.meshgrid(*[values] * len(letters))]
    expected = np.asarray(built_in(name, operator)(*operands))
    op = define_op(list(letters), f"{name}({', '.join(letters)})", result=expected.dtype)
    assert_matches_numpy(op(*operands), expected)


@pytest.mark.needs("float64", "int64")
def test_every_function_compiles_for_every_type_and_for_vectors():
    def calls(argument, chosen=CALLS):
        arities = ((name, mathematics.FUNCTIONS[operator].arity) for name, operator in chosen)
        return "".join(f"{name}({', '.join([argument] * n)});" for name, n in arities)

    native = [
        (f"native_{name}", operator) for name, operator in CALLS if name in mathematics.NATIVE
    ]
    arguments = ("1", "1u", "1l", "1ul", "1.0f", "1.0lf", "vec3(1)", "ivec2(1)", "dvec4(1)")
    body = "".join(map(calls, arguments)) + calls("1.0f", native)
    assert define_op("x", "x", helpers=f"void unused() {{ {body} }}")(2.0).item() == 2


def test_vectors_and_integer_arguments():
    helpers = "T f(T x) { vec2 v = clamp(sqrt(vec2(x, 4 * x)), 0, 5); return v.x + v.y; }"
    op = define_op("x", "f(x) + pow(x, 2) + max(x, 2)", helpers=helpers)
    assert op(vk.asarray([1, 9], dtype="float32")).tolist() == [3 + 1 + 2, 8 + 81 + 9]


def test_literals_have_the_precision_of_the_operands():
    op, a = define_op("x", "x * 0.1 + 1. / 3e0 + sqrt(2)"), random_array(9, "float64")
    assert_matches_numpy(op(a), a * 0.1 + 1 / 3 + np.sqrt(2))
    ends = define_op("x", "x > 0 ? INFINITY : NAN")
    assert_matches_numpy(ends([1.0, -1.0]), np.array([np.inf, np.nan]))


def test_operators_with_clashing_glsl_names_fuse_and_give_the_same_bits(tmp_path, storage):
    """The names clash on purpose: between the two operators, and with vkarray's own GLSL."""
    helpers = """
        #define STEP {}
        const T gain = STEP;
        struct Pair {{ T x, RANK; }};
        T erf(T v) {{ Pair MATH = Pair(v, gain); return MATH.x * MATH.RANK; }}
    """
    (tmp_path / "h.glsl").write_bytes(helpers.format(3).replace("\n", "\r\n").encode("utf-8-sig"))
    first = define_op("x", "erf(x) + STEP // twice", helpers=helpers.format(2))
    second = define_op(
        "VECTOR_SIZE element_is_valid p",
        "erf(VECTOR_SIZE) + (element_is_valid - p)",
        helpers=tmp_path / "h.glsl",
    )
    a = np.append(random_array(29), np.float32(np.inf)).reshape(5, 2, 3)
    x = vk.asarray(a, storage=storage)

    def chain():
        return second(first(first(x * x).astype("float64")), x, x) + 1

    with fusing(False):
        unfused, total = np.asarray(chain()), np.asarray(chain()[:4].sum())
    with fusing(True, at_once=True):
        with dispatches() as count:
            fused = chain()
        assert count() == 1
        assert_matches_numpy(fused, unfused)
        assert_matches_numpy(chain()[:4].sum(), total)
    with np.errstate(invalid="ignore"):
        assert_matches_numpy(fused, ((a * a * 2 + 2).astype(float) * 2 + 2) * 3 + (a - a) + 1)


def test_under_capture_and_profile():
    softplus = define_op("x", "log1p(exp(x))")
    step = vk.capture(lambda x: softplus(x * 2))
    for seed in range(3):
        a = random_array(10, seed=seed)
        assert_matches_numpy(step(vk.asarray(a)), np.log1p(np.exp(a * 2)), ulp=8)
    with vk.profile() as profile:
        softplus(vk.asarray(a))
    assert softplus.name in [event.op for event in profile.events]


def test_a_copy_works_in_another_process():
    stored = pickle.dumps(define_op("x", "twice(x)", helpers="T twice(T x) { return x + x; }"))
    run_script(f"import pickle; assert pickle.loads({stored!r})(np.float32(4)) == 8")


def test_a_loop_never_sees_the_padding(storage):
    """Five elements are padded to whole vectors, and the loop would never end on a padding 0."""
    helpers = """
        T collatz(T n) {
            T steps = 0;
            for (; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            return steps;
        }
    """
    x = vk.asarray([1, 2, 3, 27, 7], dtype="int32", storage=storage)
    assert define_op("n", "collatz(n)", kinds="i", helpers=helpers)(x).tolist() == [
        0,
        1,
        7,
        111,
        16,
    ]


@pytest.fixture(params=["default", *(["glslc"] if shutil.which("glslc") else [])])
def either_compiler(request, monkeypatch):
    if request.param == "glslc":
        glslc = compiler.Compiler("glslc", lambda text: compiler._glslc("glslc", text))
        monkeypatch.setattr(compiler, "find", lambda: glslc)


@pytest.mark.parametrize(
    ("expression", "helpers", "role", "line", "shown", "message"),
    [
        ("x +\n  expo(x) // no", None, "expression", 2, "expo(x) // no", "'expo' : no matching"),
        ("x +", None, "expression", 1, "x +", "syntax error"),
        ("x > 0", None, "expression", 1, "x > 0", "cannot convert"),
        ("op_exp(x)", None, "expression", 1, "op_exp(x)", "'op_exp' : no matching"),
        ("x * THREADS", None, "expression", 1, "x * THREADS", "'THREADS' : undeclared"),
        ("x; x", None, "expression", 1, "x; x", "one expression"),
        ("x, 1.0", None, "expression", 1, "x, 1.0", "one expression"),
        ("x * 3000000000", None, "expression", 1, "x * 3000000000", "does not fit an int"),
        ("x - 2147483648", None, "expression", 1, "x - 2", "does not fit an int"),
        ("x * (1 << 40)", None, "expression", 1, "x * (1", "too few to shift by 40"),
        ("x ** 2", None, "expression", 1, "x ** 2", "pow(x, y)"),
        ("x ^ 2", None, "expression", 1, "x ^ 2", "pow(x, y)"),
        ("x % 2", None, "expression", 1, "x % 2", "remainder(x, y)"),
        ("x if x > 0 else 0", None, "expression", 1, "x if", "condition ? a : b"),
        ("(float)x", None, "expression", 1, "(float)x", "float(x)"),
        ("x * (x > 0)", None, "expression", 1, "x * (x", "float(x > 0)"),
        ("x > 0", None, "expression", 1, "x > 0", "give `result` a dtype"),
        ("x", "const float K = sqrt(2.0f);", "helpers", 1, "const", "native_sqrt"),
        ("x", "T exp(T a, T b) { return exp(a); }", "helpers", 1, "T exp", "hides the built-in"),
        ("x", "#define F(a, b) a ## b", "helpers", 1, "#define F", "## is not allowed"),
        ("x × 2", None, "expression", 1, "x × 2", "'×' is not GLSL"),
        ("f(x)", "/* é\n*/\nT f(T a) { return b; }", "helpers", 3, "T f(T a) { r", "'b' : undecl"),
        ("f(x)", "T f(T a) {\n  return a;\n", "helpers", 2, "return a;", "closing bracket"),
        ("f(x)", "\nT f(T a);", "helpers", 2, "T f(T a);", "No function definition"),
        ("f(x)", "T f(T a) { return f(a); }", "helpers", 1, "T f(T a)", "Recursion"),
        ("x", "#if 1\n\n", "helpers", 1, "#if 1", "no #endif"),
        ("x", "\n/* open", "helpers", 2, "/* open", "no end"),
        ("x", '#include "math/exp.glsl"', "helpers", 1, "#include", "not allowed"),
        ("x", "#define float double", "helpers", 1, "#define float", "already has a meaning"),
        ("x", "shared T tile[4];", "helpers", 1, "shared T", "syntax error"),
    ],
)
def test_a_compile_error_shows_the_users_line(
    either_compiler, expression, helpers, role, line, shown, message
):
    with pytest.raises(vk.ops.CompileError) as caught:
        vk.ops.elementwise("expressions::broken", "x", expression, helpers=helpers)
    heading, location, source_line, *details = str(caught.value).split("\n")
    assert heading.startswith("expressions::broken: does not compile")
    assert location == f"the {role} defined at {__file__}:{caught.tb.tb_lineno}, line {line}:"
    assert source_line.strip().startswith(shown)
    assert message in "\n".join(details)
    assert "expressions::broken" not in vk.ops.table()


@pytest.mark.parametrize(
    "log",
    [
        "GLSL parsing failed!\nERROR: user0:7: 'f' : no match \nERROR: user0:7: '' : terminated \n",
        "user0:6: warning: 'a__b' : reserved\nuser0:7: error: 'f' : no match\n1 error generated.\n",
    ],
)
def test_both_compilers_logs_are_understood(log):
    error = vk.ops.CompileError(f"A shader did not compile:\n{log}")
    assert compiler.first_diagnostic(error) == ("user0", 7, "'f' : no match")


@pytest.mark.needs("float64")
def test_a_dtype_that_does_not_compile_raises_at_its_call_and_leaves_lazy_tensors_intact():
    op = define_op("x", "x & 1", kinds="if")
    with fusing(True, at_once=True):
        lazy = vk.ones(5) * 2
        for _ in range(2):
            with pytest.raises(vk.ops.CompileError, match="does not compile for float64"):
                op(lazy)
        with pytest.raises(vk.ops.CompileError):
            op(lazy, out=lazy)
        assert (op(lazy.astype(int) + 1) + lazy).tolist() == [3] * 5


@pytest.mark.parametrize(
    ("operands", "options", "error", "message"),
    [
        ("float", {}, ValueError, "'float' is a keyword of GLSL"),
        ("out", {}, ValueError, "'out' is a keyword of GLSL"),
        ("lambda", {}, ValueError, "keyword of Python"),
        ("T", {}, ValueError, "'T' already has a meaning"),
        ("x, x", {}, ValueError, "'x' already has a meaning"),
        (["x) {"], {}, ValueError, "must be an identifier"),
        ("é", {}, ValueError, "in ASCII"),
        ("", {}, ValueError, "1 to 32 operands"),
        ("x, R", {"kinds": "c"}, ValueError, "'R' already has a meaning"),
        ("x", {"kinds": "float"}, ValueError, "letters out of 'biufc'"),
        ("x", {"result": "imag"}, TypeError, "'imag' is not a dtype"),
        ("x", {"helpers": b"T f();"}, TypeError, "a str, or a Path"),
    ],
)
def test_bad_definitions(operands, options, error, message):
    with pytest.raises(error, match=f"expressions::op.*{message}"):
        define_op(operands, "x", **options)


def test_bad_operator_names():
    with pytest.raises(ValueError, match="elementwise: 'a b::c' must be two identifiers"):
        vk.ops.elementwise("a b::c", "x", "x")
    with pytest.raises(ValueError, match=r"twice, at .*expressions.py:\d+ and at .*expressions"):
        vk.ops.elementwise(define_op("x", "x").name, "x", "x")
    for name in set(vk.ops.__all__) - {"reduction"}:
        with pytest.raises(ValueError, match="its namespace none of"):
            vk.ops.define(f"{name}::x")


def test_a_device_with_minimal_limits():
    source = """
        x = vk.ones((300, 300), dtype="float32", storage="texture2d")
        many = vk.ops.elementwise("t::many", "a b c d e", "a + b + c + d + max(e, 0.5)")
        assert float((many(*(x * n for n in range(5))) + 1).max()) == 11
        assert many(1, 2, 3, 4, 5).dtype == "float32"
        wide = vk.ops.elementwise("t::wide", "x", "T(double(x) / 3)")
        with pytest.raises(vk.ops.CompileError, match="lacks the feature shaderFloat64"):
            wide(x)
        helpers = "#if HAS_FLOAT64\\n#define W double\\n#else\\n#define W float\\n#endif"
        assert vk.ops.elementwise("t::either", "x", "T(W(x) / 4)", helpers=helpers)(1.0) == 0.25
    """
    limits = "shaderFloat64=0,shaderInt64=0,maxPerStageDescriptorStorageImages=4"
    run_script(source, VKARRAY_LIMITS=limits)


def test_a_pickle_from_a_release_opens():
    twice = pickle.loads((ROOT / "tests" / "data" / "Elementwise_format_1.pickle").read_bytes())
    assert twice(vk.asarray([1.5, -4], "float32")).tolist() == [3, -8]
