"""Random programs, run merged, unmerged, captured and in NumPy."""

import operator

import numpy as np
import pytest
from helpers import merging
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import vkarray as vk

SIDE, NAMES = 8, 5
names = st.integers(0, NAMES - 1)
storages = st.sampled_from(["buffer", "texture3d", "texture2d"])

# Each keeps the shape (SIDE, SIDE) or broadcasts to it, so any two names can be combined.
VIEWS = {
    "same": lambda x: x,
    "alias": lambda x: x[...],
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1],
    "mirrored": lambda x: x[:, ::-1],
    "row": lambda x: x[-1:],
    "column": lambda x: x[:, :1],
    "regrouped": lambda x: x.reshape(-1).reshape(x.shape),
}
PARTS = [np.s_[:], np.s_[1:], np.s_[:-1], np.s_[::2], np.s_[1::2], np.s_[:4], np.s_[4:]]
views = st.sampled_from(["same", "same", *VIEWS])


def dense(xp, x):
    """In row-major order in both libraries, so that `reshape` gives a view in both or neither."""
    return np.ascontiguousarray(x) if xp is np else x


def combine(xp, v, to, name, a, view_a, b, view_b):
    v[to] = dense(xp, getattr(xp, name)(VIEWS[view_a](v[a]), VIEWS[view_b](v[b])))


def chain(xp, v, to, a, b, number):
    v[to] = dense(xp, xp.where(v[a] > v[b], -v[a] * number, abs(v[b]) / 3) + 1)


def convert(xp, v, to, a, dtype):
    v[to] = dense(xp, v[a].astype(dtype).astype(np.float32))


def look(xp, v, to, a, view):
    v[to] = VIEWS[view](v[a])


def update(xp, v, to, name, a, view, scale):
    value = VIEWS[view](v[a]) if scale is None else VIEWS[view](v[a]) * scale
    if np.broadcast_shapes(v[to].shape, value.shape) == v[to].shape:
        getattr(operator, name)(v[to], value)


def assign(xp, v, to, part, a, source, scale):
    value = v[a][source] if scale is None else v[a][source] * scale
    if value.shape == v[to][part].shape:
        v[to][part] = value.copy() if xp is np else value


def put(xp, v, to, number):
    v[to][[0], [0]] = number


def reduce(xp, v, to, a, b, axis):
    v[to] = xp.max(v[a] - v[b], axis=axis, keepdims=True)


def order(xp, v, to, a):
    v[to] = dense(xp, xp.sort(v[a] + 0.0, axis=0))


def move(xp, v, to, a, storage):
    v[to] = v[a].copy() if xp is np else v[a].to_storage(storage).copy()


def fresh(xp, v, to, seed, storage):
    values = np.random.default_rng(seed).integers(-9, 9, (SIDE, SIDE)).astype(np.float32) / 7
    v[to] = values if xp is np else vk.asarray(values, storage=storage)


def read(xp, v, a):
    return np.array(v[a])


def wait(xp, v):
    if xp is vk:
        vk.synchronize()


STEPS = {}


def step(function, **strategies):
    STEPS[function] = st.fixed_dictionaries(strategies)

    @rule(arguments=STEPS[function])
    def method(self, arguments):
        self.run(function, arguments)

    method.__name__ = function.__name__
    return method


class Programs(RuleBasedStateMachine):
    """Rebinding a name deletes what it held, unless a view or a waiting command still has it."""

    def __init__(self):
        super().__init__()
        self.tensors, self.arrays, self.log = {}, {}, []

    def run(self, function, arguments):
        with np.errstate(all="ignore"):
            wanted = function(np, self.arrays, **arguments)
        got = function(vk, self.tensors, **arguments)
        np.testing.assert_array_equal(got, wanted)
        self.log.append((function, arguments, got))

    @initialize(chosen=st.lists(storages, min_size=NAMES, max_size=NAMES))
    def start(self, chosen):
        for name, storage in enumerate(chosen):
            self.run(fresh, {"to": name, "seed": name, "storage": storage})

    scales = st.sampled_from([None, 0.5, -3])
    parts = st.sampled_from(PARTS)
    functions = st.sampled_from(["add", "subtract", "multiply", "maximum"])
    updates = st.sampled_from(["iadd", "isub", "imul"])

    combine = step(combine, to=names, name=functions, a=names, view_a=views, b=names, view_b=views)
    chain = step(chain, to=names, a=names, b=names, number=st.sampled_from([2, 0.3]))
    convert = step(convert, to=names, a=names, dtype=st.sampled_from([np.float16, float, bool]))
    look = step(look, to=names, a=names, view=views)
    update = step(update, to=names, name=updates, a=names, view=views, scale=scales)
    assign = step(assign, to=names, part=parts, a=names, source=parts, scale=scales)
    put = step(put, to=names, number=st.sampled_from([5.0, np.nan]))
    reduce = step(reduce, to=names, a=names, b=names, axis=st.integers(0, 1))
    order = step(order, to=names, a=names)
    move = step(move, to=names, a=names, storage=storages)
    fresh = step(fresh, to=names, seed=st.integers(0, 9), storage=storages)
    read = step(read, a=names)
    wait = step(wait)

    def teardown(self):
        for name in self.tensors:
            self.run(read, {"a": name})
        with merging(False):
            tensors = {}
            for function, arguments, merged in self.log:
                unmerged = function(vk, tensors, **arguments)
                if merged is not None:
                    numbers = ~np.isnan(unmerged)
                    assert merged[numbers].tobytes() == unmerged[numbers].tobytes()


@pytest.mark.parametrize("at_once", [True, False], ids=["merged at once", "once repeated"])
def test_random_programs(at_once):
    with merging(True, at_once=at_once):
        run_state_machine_as_test(Programs, settings=settings(stateful_step_count=25))


capturable = st.one_of(
    [st.tuples(st.just(function), each) for function, each in STEPS.items() if function is not read]
)
# The arguments of each call: new tensors, or those of these numbers, of which 0 and 1 are outer.
calls = st.lists(
    st.tuples(*[st.sampled_from([None, None, None, 0, 2, 3])] * 3), min_size=4, max_size=4
)


@given(program=st.lists(capturable, max_size=10), calls=calls, storage=storages)
def test_random_programs_in_a_capture(program, calls, storage):
    def history(xp):
        kept, results = {}, []
        for name in range(4):
            fresh(xp, kept, name, name, storage)

        def function(*arguments):
            v = dict(enumerate([kept[0], kept[1], *arguments]))
            for each, chosen in program:
                each(xp, v, **chosen)
            return list(v.values())

        call = vk.capture(function) if xp is vk else function
        for number, chosen in enumerate(calls):
            for name in range(3):
                fresh(xp, kept, 4 + name, 3 * number + name, storage)
            results += call(
                *(kept[4 + at if name is None else name] for at, name in enumerate(chosen))
            )
        return [np.array(x) for x in (*results, *kept.values())]

    with np.errstate(all="ignore"):
        for got, wanted in zip(history(vk), history(np), strict=True):
            np.testing.assert_array_equal(got, wanted)
