"""Fusion reduces the number of dispatches and the memory in use, and changes no result."""

import gc
import itertools
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vkarray as vk
from bench.cases import programs
from tests.support.helpers import dispatches, fusing, run_script
from tests.support.skips import device_dtype

SIDE = 512  # SIDE * SIDE elements are enough to fuse on the first run
BYTES = SIDE * SIDE * 4


def sample(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def as_tuple(value):
    return value if isinstance(value, tuple) else (value,)


def check(program, arrays, dispatch_count, storages=None, rtol=1e-4):
    """Fused, `program` takes so many dispatches, and gives the unfused bits and NumPy's values."""

    def run():
        input_storages = storages or ["buffer"] * len(arrays)
        tensors = [vk.asarray(a, storage=s) for a, s in zip(arrays, input_storages, strict=True)]
        with dispatches() as counted:
            got = as_tuple(program(vk, *tensors))
        return [np.asarray(each) for each in got], counted()

    fused, fused_dispatches = run()
    with fusing(False):
        unfused, _ = run()
    wanted = as_tuple(program(np, *(a.copy() for a in arrays)))
    for got, unfused_result, numpy_result in zip(fused, unfused, wanted, strict=True):
        assert got.tobytes() == unfused_result.tobytes()
        assert got.dtype == device_dtype(numpy_result.dtype)
        assert_allclose(got, numpy_result, rtol=rtol, atol=rtol)
    assert fused_dispatches == dispatch_count


def assign_to_slice(xp, x, y):
    x[1:-1, ::2] = y[2:, 1::2] * 2 + 1
    return x


def in_place(xp, x, y):
    x += 0.5 * x * y
    x *= 2
    x -= 1
    return x


def assign_to_self(xp, x, y):
    x[...] = x * 2 - y
    return x


def in_place_on_temporary(xp, x, y):
    t = x * y
    t += 1
    t *= t
    return t


def long_chain(xp, x, y):
    for step in range(16):
        x = (x * 0.5 + y - step) / 3
    return x


def views_of_results(xp, x, y):
    t = x * y
    return (t.T + t[::-1])[None] - (x + 1).reshape(-1).reshape(1, SIDE, SIDE)


@pytest.mark.parametrize(
    "program",
    [
        programs.expression,
        assign_to_slice,
        in_place,
        assign_to_self,
        in_place_on_temporary,
        long_chain,
        views_of_results,
        lambda xp, x, y: xp.where(x > y, x[:1] * y, y[:, :1] - x),
        lambda xp, x, y: (x * 50).astype(np.int8) * 3 + (y.astype(np.float16) * 3).astype(float),
        lambda xp, x, y: (x / 3).astype(float).astype(np.float32) + y.astype(np.complex64) * 1j,
        lambda xp, x, y: xp.sum(x * y + 1, axis=1),
        lambda xp, x, y: xp.argmax(x[:, ::-1] - y[0], axis=1),
        lambda xp, x, y: xp.var(x * 2 + y.T, axis=1),
    ],
)
def test_a_chain_is_one_dispatch(program):
    check(program, [sample(SIDE, SIDE), sample(SIDE, SIDE, seed=1)], 1)


@pytest.mark.parametrize("storages", [("texture3d", "buffer"), ("texture2d", "texture3d")])
def test_storages_mix(storages):
    arrays = [sample(2, 5, 171, 171), sample(2, 5, 171, 171, seed=1)]
    check(programs.expression, arrays, 1, storages)
    check(in_place, arrays, 1, storages)
    check(lambda xp, x, y: xp.sum(x / x * y, axis=(1, 3)), arrays, 2, storages)


@pytest.mark.parametrize(
    ("shape", "other", "axis"),
    [
        ((301, 303, 3), (303, 1), -1),
        ((301, 303, 3), (301, 1, 3), 1),
        ((302, 294, 3), (294, 1), 0),
        ((301, 304, 3), (304, 3), 1),
        ((101, 304, 3), (304, 3), (0, 2)),
        ((304, 304, 2), (304, 1, 1), -1),
        ((301, 303, 3), (303, 1), None),
        ((260, 64, 16), (64, 16), (0, 2)),
        ((2**18 + 3,), (1,), 0),
    ],
)
def test_fused_reductions_of_broadcasts_are_bit_identical(shape, other, axis):
    x, y = vk.asarray(sample(*shape), storage="buffer"), vk.asarray(sample(*other, seed=1))
    y = y.to_storage("buffer")
    stored = x * y
    with dispatches() as of_stored:
        wanted = vk.sum(stored, axis)
    with dispatches() as fused:
        got = vk.sum(x * y, axis)
    assert fused() == of_stored()
    assert np.asarray(got).tobytes() == np.asarray(wanted).tobytes()


@pytest.mark.parametrize(
    ("program", "arrays", "count"),
    [
        (programs.black_scholes, [np.abs(sample(2**18, seed=s)) + 1 for s in range(3)], 1),
        (programs.heat, [sample(600, 600)], 2),
        (programs.n_body, [sample(SIDE, 3), np.abs(sample(SIDE))], 2),
        (programs.nearest_centre, [sample(1024, 16), sample(64, 16, seed=1)], 2),
    ],
)
def test_benchmark_programs(program, arrays, count):
    check(program, arrays, count, rtol=1e-3)


def test_a_driver_folds_nothing_across_operators():
    special = np.resize(np.float32([np.nan, np.inf, -np.inf, -0.0, 1e30, 1.0, 1e-3]), SIDE * SIDE)

    def program(xp, x, y):
        t = x + y
        return t - t, t - x, t != t, (t * 1e-3).astype(np.float16).astype(np.float32), t / t

    with np.errstate(all="ignore"):
        check(program, [special, np.roll(special, 3)], 1, rtol=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_basic_operations_keep_their_roundings(dtype):
    x, y = (sample(SIDE * SIDE, seed=s, dtype=device_dtype(np.dtype(dtype))) for s in (0, 1))
    x[:6], y[:6] = [np.nan, np.inf, -0.0, 1e-40, 1e30, 1e-20], [1, 1, 0, 3, 1e30, 1e-20]

    def program(xp, x, y):
        a, b = x * 3, y * 5
        return a + b, (a + y) - a, a * y / y, a - abs(a), xp.sqrt(x * x) - y, xp.exp(-y * y) * b + x

    with np.errstate(all="ignore"):
        check(program, [x, y], 1)


def test_temporaries_take_no_memory():
    x = vk.asarray(sample(SIDE, SIDE))
    vk.synchronize()
    gc.collect()
    before, seen = vk.stats()["bytes_in_use"], []
    y = x
    for _ in range(20):
        y = y * 0.5 + x
        seen.append(vk.stats()["bytes_in_use"])
    vk.synchronize()
    assert (max(seen), vk.stats()["bytes_in_use"]) == (before, before + BYTES)


def test_lazy_operators_retain_few_dead_inputs():
    total = vk.zeros((SIDE, SIDE), np.float32)
    vk.synchronize()
    before, seen = vk.stats()["bytes_in_use"], []
    for _ in range(30):
        total = total + vk.ones((SIDE, SIDE), np.float32)
        seen.append(vk.stats()["bytes_in_use"])
    assert max(seen) - before <= 6 * BYTES
    assert np.all(np.asarray(total) == 30)


def test_synchronize_computes_only_referenced_results():
    x = vk.asarray(sample(SIDE, SIDE))
    with dispatches() as dropped:
        x + 1
    with dispatches() as kept:
        row = (x + 1)[3]
    with dispatches() as reading:
        values = np.asarray(row)
    assert (dropped(), kept(), reading()) == (0, 1, 0)
    assert_array_equal(values, sample(SIDE, SIDE)[3] + 1)


def test_a_long_chain_is_split_into_few_kernels():
    x = vk.zeros(SIDE * SIDE, np.int32)
    with dispatches() as counted:
        for _ in range(1000):
            x = x + 1
        for _ in range(1000):
            x += 1
    assert counted() < 20
    assert np.all(np.asarray(x) == 2000)


def test_new_sizes_and_scalars_compile_no_kernel():
    def run(size, number):
        x = vk.asarray(sample(size))
        y = np.asarray(vk.abs(x * number) - x)
        assert_array_equal(y, np.abs(sample(size) * number) - sample(size))

    run(2**18, 2.0)
    before = vk.stats()["pipelines"]
    run(2**18 + 4096, 3.5)
    assert vk.stats()["pipelines"] == before


def test_a_small_chain_fuses_once_it_repeats():
    a = sample(37, 3)
    x, counts = vk.asarray(a), []
    for _ in range(25):
        with dispatches() as counted:
            y = vk.sum((x * 2 + 1) * x, axis=0)
        counts.append((counted(), np.asarray(y).tobytes()))
    (first_count, _), *_, (last_count, _) = counts
    assert (first_count, last_count) == (4, 1)
    assert len({bits for _, bits in counts}) == 1


def test_a_short_run_of_a_small_loop_compiles_nothing():
    x = vk.zeros(41, np.int32) + 1
    vk.synchronize()
    before = vk.stats()["pipelines"]
    for _ in range(2500):
        x = x + 1
    vk.synchronize()
    assert (vk.stats()["pipelines"], x.tolist()) == (before, [2501] * 41)


def test_checks_raise_at_the_call():
    x = vk.ones(SIDE * SIDE, np.int8) + 1
    with pytest.raises(OverflowError, match="add: Python integer 300"):
        x + 300
    with pytest.raises(ValueError, match="multiply: shapes"):
        x * vk.ones(3)
    with pytest.raises(TypeError, match="cannot store"):
        x /= 2
    x ** (x - 3)
    with pytest.raises(ValueError, match="negative integer power"):
        vk.synchronize()
    assert np.all(np.asarray(x) == 2)


def test_profile_names_the_fused_operators():
    x = vk.asarray(sample(SIDE, SIDE))
    with vk.profile() as p:
        vk.exp(x) * 2
    (event,) = p.events
    assert event.fused == event.merged == ("vkarray::exp", "vkarray::multiply")
    assert (event.op, event.key) == ("vkarray::exp+vkarray::multiply", "buffer")
    assert event.seconds > 0


def test_the_setting_turns_fusion_off():
    program = f"""
x = vk.ones({SIDE * SIDE})
before = vk.stats()["dispatches"]
y = x * 2 + 1
print(vk.stats()["dispatches"] - before)
"""
    assert run_script(program, VKARRAY_FUSE=" Off ").stdout.split() == ["2"]


def test_a_lazy_write_retains_few_dead_inputs():
    total, ones = vk.zeros((SIDE, SIDE), np.float32), np.ones((SIDE, SIDE), np.float32)
    vk.synchronize()
    before, seen = vk.stats()["bytes_in_use"], []
    for _ in range(20):
        total += vk.asarray(ones)
        seen.append(vk.stats()["bytes_in_use"])
    assert max(seen) - before <= 5 * BYTES
    assert np.all(np.asarray(total) == 20)


def test_a_loop_over_several_variables_fuses_them_together():
    def program(xp, x, v):
        for _ in range(70):
            v = v - x * 3
            x = x + v
        return x, v

    check(program, [np.arange(2**16, dtype=np.int32)] * 2, 2, rtol=0)


def interrupted(function, event_number):
    """Call `function`, and raise KeyboardInterrupt at one of the points where Python could.

    Returns False if the function ended before it reached that point.
    """
    count = itertools.count()

    def raise_interrupt(frame, event, _):
        in_dispatch = frame.f_globals["__name__"].startswith("vkarray._dispatch.")
        if in_dispatch and event in ("call", "c_return") and next(count) == event_number:
            raise KeyboardInterrupt

    sys.setprofile(raise_interrupt)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


# Python ignores an interrupt that is raised while a generator is being closed.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_each_write_is_atomic_under_ctrl_c():
    def attempt(event_number):
        x = vk.ones(8, np.int32)
        t, untouched = x * 2, x + 5

        def program():
            vk.add(t, 1, out=t)
            vk.add(x, t * 2, out=x)
            vk.add(x, 10, out=x)
            vk.flush()

        was_interrupted = interrupted(program, event_number)
        x += 100
        return was_interrupted, (*{*t.tolist()}, *{*x.tolist()}, *{*untouched.tolist()})

    # The values of (t, x, untouched) after zero, one, two and three of the writes.
    states = [(2, 101, 6), (3, 101, 6), (3, 107, 6), (3, 117, 6)]
    with fusing(True, at_once=True):
        assert attempt(-1) == (False, states[-1])
        seen = set()
        for event_number in itertools.count():
            was_interrupted, state = attempt(event_number)
            seen.add(state)
            if not was_interrupted:
                break
    assert sorted(seen) == states
