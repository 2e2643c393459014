"""`vk.ops.reduction`: reductions from GLSL expressions."""

import functools
import inspect
import itertools
import pickle
import pydoc

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import dispatches, fusing, random_array, run_script
from vkarray._compiler import loops
from vkarray.testing import assert_matches_numpy

_op_ids = itertools.count()


def define_op(*args, **options):
    return vk.ops.reduction(f"reductions::op{next(_op_ids)}", *args, **options)


@functools.cache
def dot():
    return define_op("x, y", "x * y", "a + b", 0, kinds="if")


@functools.cache
def norm():
    return define_op("x", "x * x", "a + b", "0", finish="sqrt(a + 1)")


def small_integers(shape, dtype="float32", seed=0):
    """Their sums are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (1, True), ((0, -1), False)])
def test_every_storage_with_broadcasting(storage, axis, keepdims):
    a, b = small_integers((2, 5, 3, 7)), small_integers((7, 3), seed=1)
    result = dot()(vk.asarray(b).T, y=vk.asarray(a, storage=storage), axis=axis, keepdims=keepdims)
    assert_matches_numpy(result, np.asarray((a * b.T).sum(axis, keepdims=keepdims)))


@pytest.mark.parametrize(
    ("shape", "axis"), [((70_001,), 0), ((3000, 6), 0), ((1000, 3), 1), ((9, 1028), 1)]
)
def test_long_and_short_rows(shape, axis):
    a = small_integers(shape)
    assert_matches_numpy(norm()(a, axis=axis), np.asarray(np.sqrt((a * a).sum(axis) + 1)), ulp=1)


def test_outer_broadcasts_numbers_and_no_axes():
    a, b = small_integers((6, 1, 3)), small_integers((5, 3), seed=1)
    assert_matches_numpy(dot()(a, b, axis=-1), (a * b).sum(-1))
    assert_matches_numpy(dot()(2, b, axis=()), 2 * b)
    assert dot()(2, 3).item() == 6
    x = vk.asarray(b)
    assert dot()(x[x > 0], 2).item() == 2 * b[b > 0].sum()
    assert str(inspect.signature(dot())) == "(x, y, *, axis=None, keepdims=False, out=None)"


def test_out_may_overlap_and_widen():
    a = small_integers((4, 4))
    x, wide = vk.asarray(a), vk.zeros(4, dtype="complex64")
    assert dot()(x, x, axis=0, out=wide) is wide
    dot()(x, x, axis=0, out=x[:, 1])
    assert wide.tolist() == x[:, 1].tolist() == (a * a).sum(0).tolist()


def test_an_empty_axis_gives_the_finished_identity():
    empty = vk.zeros((3, 0), dtype="float32")
    assert norm()(empty, axis=1).tolist() == [1, 1, 1]
    assert norm()(empty).item() == 1
    assert norm()(empty, axis=0, keepdims=True).shape == (1, 0)
    assert dot()(empty[0], vk.ones((2, 1), dtype="float32"), axis=1).tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "int64", "uint32"])
def test_an_infinite_identity_is_the_limit_of_any_dtype(dtype):
    largest = define_op("x", "x", "max(a, b)", -np.inf, kinds="iuf")
    a = random_array((3, 5), dtype)
    assert_matches_numpy(largest(a, axis=1), a.max(1))
    lowest = -np.inf if a.dtype.kind == "f" else np.iinfo(dtype).min
    assert largest(a[:0]).item() == lowest


def test_accumulators_and_results():
    a = small_integers((3, 50))
    every = define_op("x", "x > -4", "a && b", True, result=bool)
    assert_matches_numpy(every(a[:, :5], axis=1), (a[:, :5] > -4).all(1))
    most = define_op(
        "x", "int(x > 0)", "a + b", 0, finish="a > 22", result=bool, accumulator="int32"
    )
    assert_matches_numpy(most(a, axis=1), (a > 0).sum(1) > 22)
    assert dot()(np.ones(3000, "float16"), 1).item() == 3000
    assert dot()(np.int8([100, 100]), 3).item() == 600 % 256


@pytest.mark.needs("float64")
def test_a_wider_accumulator_widens_the_operands():
    helpers = "acc_t add(acc_t a, acc_t b) { return a + b; } T third(T x) { return x / 3.0; }"
    op = define_op("x", "third(x)", "add(a, b)", 0, accumulator="float64", helpers=helpers)
    assert_matches_numpy(op(np.float32([3e9, 3, -3e9])), np.asarray(1, "float32"))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_numbers(dtype):
    z = (small_integers((4, 5)) + 1j * small_integers((4, 5), seed=1)).astype(dtype)
    product = define_op("z", "z + 1", "a * b", 1, kinds="c")
    assert product(z, axis=0).tolist() == (z + 1).prod(0).tolist()
    options = {"kinds": "fc", "result": "real"}
    energy = define_op("z", "real(z * conj(z))", "a + b", 0, **options)
    assert_matches_numpy(energy(z, axis=1), (z * z.conj()).real.sum(1))
    magnitude = define_op("z", "z", "a + b", 0, finish="abs(a)", accumulator="same", **options)
    assert_matches_numpy(magnitude(z, axis=1), abs(z.sum(1)), ulp=4)


def test_it_fuses_with_producers_siblings_and_consumers_and_keeps_its_bits():
    x = vk.asarray(random_array((40, 100)))

    def normalised():
        y = x * 2
        return y / (norm()(y, axis=1, keepdims=True) + dot()(y, x, axis=1, keepdims=True))

    with fusing(False):
        unfused = np.asarray(normalised())
    with fusing(True, at_once=True), dispatches() as count:
        fused = normalised()
    assert count() == 1
    assert_matches_numpy(fused, unfused)


def test_a_loop_never_sees_the_padding(storage):
    """Neither loop would end on a 0. The names clash with vkarray's own on purpose."""
    helpers = """
        #define State T
        State combine(T a, T b) { T m = a; while (m % b != 0) m += a; return m; }
        T finish(T n) { T k = 0; for (; n % 2 == 0; n /= 2) ++k; return k; }
    """
    op = define_op("x", "x", "combine(a, b)", 1, finish="finish(a)", kinds="i", helpers=helpers)
    a = np.int32([[1, 2, 3, 4, 6], [3, 3, 8, 6, 1]])
    assert op(vk.asarray(a, storage=storage), axis=0).tolist() == [0, 1, 3, 2, 1]


def test_a_long_loop_in_combine_is_right_or_raises():
    helpers = "T add(T a, T b) { T h = 1u; for (T n = b; n > 0u; --n) h *= 3u; return a + b + h; }"
    op = define_op("x", "x", "add(a, b) - add(0, b) + b", 0, kinds="u", helpers=helpers)
    x = vk.full(2, 70_000, dtype="uint32")
    if loops.are_capped(x.device):
        with pytest.raises(RuntimeError, match=f"{op.name}: .* after 65535 iterations"):
            op(x).item()
    else:
        assert op(x).item() == 140_000


@pytest.mark.parametrize(
    ("role", "text", "message"),
    [
        ("map", "a", "'a' : undeclared"),
        ("map", "x > 0", "cannot convert"),
        ("combine", "a + x", "'x' : undeclared"),
        ("combine", "a += b; a", "one expression"),
        ("combine", "from_lane(a, 0u)", "'from_lane' : no matching"),
        ("combine", "subgroupAdd(a)", "'subgroupAdd' : no matching"),
        ("identity", "identity()", "'identity' : no matching"),
        ("finish", "a / p.steps", "'p' : undeclared"),
    ],
)
def test_a_compile_error_shows_the_users_text(role, text, message):
    texts = {"map": "x", "combine": "a + b", "identity": "0", "finish": "a", role: text}
    with pytest.raises(vk.ops.CompileError) as caught:
        vk.ops.reduction("reductions::broken", "x", **texts)
    _, location, source_line, *details = str(caught.value).split("\n")
    assert location == f"the {role} expression defined at {__file__}:{caught.tb.tb_lineno}, line 1:"
    assert source_line.strip() == text
    assert message in "\n".join(details)
    assert "reductions::broken" not in vk.ops.table()


@pytest.mark.parametrize(
    ("operands", "identity", "kinds", "error", "message"),
    [
        ("axis", 0, "f", ValueError, "'axis' already has a meaning"),
        ("x", None, "f", TypeError, "a number or a str"),
        ("x", " ", "f", ValueError, "identity expression is empty"),
        ("x", 1j, "f", ValueError, "1j does not fit"),
        ("x", 0.5, "i", ValueError, "0.5 does not fit"),
        ("x", np.nan, "i", ValueError, "nan does not fit"),
        ("x", -1, "u", ValueError, "-1 does not fit"),
    ],
)
def test_bad_definitions(operands, identity, kinds, error, message):
    with pytest.raises(error, match=f"reductions::op.*{message}"):
        define_op(operands, "x", "a + b", identity, kinds=kinds)


def test_bad_calls():
    op, x = dot(), vk.ones((2, 3), dtype="float32")
    for error, args, kwargs in [
        (TypeError, [x], {}),
        (TypeError, [x, x, 0], {}),
        (TypeError, [x, 1j], {}),
        (TypeError, [x, x], {"axis": 0.0}),
        (ValueError, [x, x.T], {}),
        (ValueError, [x, x], {"axis": 2}),
        (ValueError, [x, x], {"axis": (0, 0)}),
        (ValueError, [x, x], {"axis": 0, "out": x}),
    ]:
        with pytest.raises(error, match=op.name):
            op(*args, **kwargs)


def test_a_pickle_has_a_format_and_works_on_a_minimal_device():
    with pytest.raises(ValueError, match="has format 2.*upgrade vkarray"):
        object.__new__(type(norm())).__setstate__(norm().__getstate__() | {"format": 2})
    many = define_op("a b c d e", "a + b + c + d + e", "a + b", 0, finish="a / 2", result=float)
    source = f"""
        import pickle
        x = [vk.full((9, 9), n, dtype="float32", storage="texture2d") for n in range(5)]
        assert pickle.loads({pickle.dumps(many)!r})(*x).item() == 405
    """
    limits = "shaderFloat64=0,shaderInt64=0,maxPerStageDescriptorStorageImages=4"
    run_script(source, VKARRAY_LIMITS=limits)


def test_reduction_is_still_a_namespace():
    op = vk.ops.elementwise("reduction::x", "x", "x + 1")
    assert vk.ops.reduction.x is op
    with pytest.raises(AttributeError, match="No operator reduction::y"):
        _ = vk.ops.reduction.y
    assert pickle.loads(pickle.dumps(vk.ops.reduction)) is vk.ops.reduction
    assert "combine: " in pydoc.render_doc(vk.ops.reduction)
