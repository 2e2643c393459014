"""The shortcuts that a loop's later iterations take give the same results as its first."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vkarray as vk
from tests.support.helpers import default_graph, forget_plans, fusing, traces
from vkarray._dispatch import operator
from vkarray._graph import graph


def integers(*shape):
    host = np.arange(np.prod(shape), dtype=np.int32).reshape(shape) % 17
    return host, vk.asarray(host, storage="buffer")


def test_a_repeated_node_does_not_take_the_lock():
    a, x = integers(8)
    with fusing(True), mock.patch.object(default_graph(), "append") as append:
        append.side_effect = lambda *args: graph.Graph.append(default_graph(), *args)
        for _ in range(3):
            append.reset_mock()
            assert_array_equal((x + 1) * x - x, (a + 1) * a - a)
        assert append.call_count == 1


def test_a_successor_with_other_operands_is_not_taken():
    (a, x), (b, y) = integers(8), integers(8)
    b, y = b * 3, vk.asarray(b * 3, storage="buffer")

    def program(p, q, first, second):
        values = [p, q, p * q]
        return values[first] - values[second]

    with fusing(True):
        for picks in [(0, 1), (0, 1), (1, 0), (1, 2), (1, 1), (0, 1)]:
            assert_array_equal(program(x, y, *picks), program(a, b, *picks))


def test_a_repeated_write_still_detaches_snapshots():
    with fusing(True):
        for keeps_selection in (False, False, True):
            a, x = integers(8)
            mask = x > 2
            selected = x[mask] if keeps_selection else None
            x += 1
            assert_array_equal(x, a + 1)
        assert_array_equal(selected, a[a > 2])


def test_a_call_that_fails_after_taking_a_slot_does_not_shift_the_next_ones():
    (a, x), (_, y), (_, broken) = integers(8), integers(8), integers(8)
    block, broken._memory.block = broken._memory.block, None
    with fusing(True):
        for fails in (False, False, True, False):
            doubled = x + x
            if fails:
                with pytest.raises(RuntimeError, match="never computed"):
                    y + broken
            assert_array_equal(doubled * x + doubled, 2 * a * a + 2 * a)
    broken._memory.block = block


def test_repeated_shapes_still_follow_offsets_numbers_and_overlap():
    a, x = integers(40)
    with fusing(True, at_once=True):
        for target, source, n in [(0, 20, 8), (1, 22, 8), (3, 2, 8), (0, 20, 7), (5, 5, 8)] * 2:
            for each in (a, x):
                each[target : target + n] = each[source : source + n] * 2 + source
            assert_array_equal(x, a)


def test_sizes_that_vary_at_random_stop_compiling(monkeypatch):
    monkeypatch.setattr(graph, "_MAX_VARIANTS_IF_LONG", 2)
    (a, x), (b, y) = integers(4), integers(100)

    def run(seed):
        for at, n in enumerate(np.random.default_rng(seed).integers(0, 3, 96).tolist()):
            b[at : at + n] = a[:n] * at + 1
            y[at : at + n] = x[:n] * at + 1
        assert_array_equal(y, b)

    with fusing(True, at_once=True):
        run(0)
        with traces() as traced:
            run(1)
    forget_plans()
    assert traced() == 0


def test_inline_caches_are_bounded(monkeypatch):
    monkeypatch.setattr(operator, "_MAX_REMEMBERED", 4)
    a, x = integers(2, 3)
    for count in range(12):
        key = (None,) * count + (1,)
        assert_array_equal(x[key], a[key])
        assert len(operator._remembered) <= 4
