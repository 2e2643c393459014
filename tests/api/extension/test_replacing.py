"""`replace=True`: defining an operator again, as a notebook cell that is run twice does."""

import pytest

import vkarray as vk
from tests.support.helpers import fusing


def elementwise_cell(name, factor, **options):
    helpers = f"T f(T x) {{ return {factor} * x; }}"
    return vk.ops.elementwise(name, "x", "f(x)", helpers=helpers, **options)


def reduction_cell(name, factor, **options):
    return vk.ops.reduction(name, "x", f"{factor} * x", "a + b", 0, **options)


def python_cell(name, factor, **options):
    op = vk.ops.define(name, **options)
    op.kernel("composite")(lambda x: factor * x)
    return op


def shader_cell(name, factor, **options):
    shader = vk.ops.Shader(f"void run(index_t i) {{ store_y(i, {factor} * load_x(i)); }}")
    op = vk.ops.define(name, result=lambda x: (x.shape, x.dtype), **options)

    @vk.ops.shader_kernel(op)
    def _(passes, out, x):
        passes.run(shader, items=x.size, reads={"x": x}, writes={"y": out})

    return op


CELLS = [elementwise_cell, reduction_cell, python_cell, shader_cell]


@pytest.mark.parametrize("cell", CELLS)
def test_new_calls_use_the_new_definition_and_lazy_results_keep_the_old(cell):
    name, x = f"replacing::{cell.__name__}", vk.ones(1, dtype="float32")
    old = cell(name, 2, replace=True)
    with pytest.raises(ValueError, match=r"defined twice, at .*replacing.py.* Pass replace=True"):
        cell(name, 3)
    with fusing(True, at_once=True):
        assert old(x).item() == 2
        before = old(x)
        new = cell(name, 3, replace=True)
        assert getattr(vk.ops.replacing, cell.__name__) is new
        assert (10 * before + new(x)).item() == 23
        assert (new(x).item(), old(x).item()) == (3, 2)


@pytest.mark.parametrize("cell", CELLS)
def test_a_built_in_cannot_be_replaced(cell):
    add = vk.ops.vkarray.add
    with pytest.raises(ValueError, match="built-in operator cannot be replaced"):
        cell("vkarray::add", 2, replace=True)
    assert vk.ops.vkarray.add is add


def test_a_definition_that_fails_leaves_the_old_one():
    old = elementwise_cell("replacing::kept", 2)
    with pytest.raises(vk.ops.CompileError):
        elementwise_cell("replacing::kept", "typo", replace=True)
    assert vk.ops.replacing.kept is old
