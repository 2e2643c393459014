"""What every packed layer promises. A new one gets a row in `CASES` and a file in tests/data."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import vkarray as vk
from vkarray import nn

DATA = Path(__file__).parent / "data"


def floats(values):
    return vk.asarray(values, dtype="float32")


def batch_norm(hold):
    layer = nn.PackedBatchNorm(*map(hold, ([1, -2], [3.75, 15.75], [2, -1], [0.5, 3])), 0.25)
    return layer, [[3, 6]], [[2.5, 1]], "PackedBatchNorm(channels=2, eps=0.25)"


# Each makes its parameters with `hold`, and gives a layer, an input, the result and the repr.
CASES = {"PackedBatchNorm": batch_norm}
every_layer = pytest.mark.parametrize("name", CASES)


def assert_gives(layer, x, wanted):
    result = layer(floats(x))
    result = result[0] if isinstance(result, tuple) else result
    np.testing.assert_allclose(np.asarray(result), np.float32(wanted), rtol=1e-6, strict=True)


def tensors_in(values):
    for value in values:
        if isinstance(value, dict):
            yield from tensors_in(value.values())
        elif isinstance(value, vk.VkTensor):
            yield value


@every_layer
def test_a_layer_shares_no_memory_with_its_arguments_or_with_what_it_unpacks(name):
    held = []

    def hold(values):
        held.append(floats(values))
        return held[-1]

    layer, x, wanted, _ = CASES[name](hold)
    for tensor in (*held, *tensors_in(layer.unpack())):
        tensor[...] = np.nan
    assert_gives(layer, x, wanted)
    assert_gives(type(layer)(*layer.unpack(), **layer.options), x, wanted)


@every_layer
def test_copies_and_pickles_are_equal_layers(name):
    layer, x, wanted, shown = CASES[name](floats)
    stored = pickle.loads((DATA / f"{name}_format_1.pickle").read_bytes())
    for each in (stored, pickle.loads(pickle.dumps(layer)), copy.copy(layer), copy.deepcopy(layer)):
        assert type(each) is getattr(nn, name)
        assert repr(each) == shown
        assert_gives(each, x, wanted)
    assert type(layer).__module__ == "vkarray.nn"


@every_layer
def test_a_newer_pickle_is_refused(name):
    layer = CASES[name](floats)[0]
    with pytest.raises(ValueError, match=f"{name}: the pickle has format 99.*upgrade vkarray"):
        object.__new__(type(layer)).__setstate__(layer.__getstate__() | {"format": 99})


class Standardise(nn.PackedBatchNorm):
    def __init__(self, samples):
        super().__init__(samples.mean(axis=0), samples.var(axis=0), eps=0)


def test_a_subclass_with_its_own_constructor_pickles():
    layer = pickle.loads(pickle.dumps(Standardise(floats([[1], [5]]))))
    assert type(layer) is Standardise
    assert_gives(layer, [[7]], [[2]])
