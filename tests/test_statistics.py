"""NumPy's statistics beyond the standard, against NumPy."""

import numpy as np
import pytest
from calls import call, normal, whole, with_nans

M = normal(3, 4)
HOLES = with_nans(normal(4, 5))

RUNNING = [
    *(call(name, M, axis) for name in ("cumsum", "cumprod") for axis in (None, 0, 2)),
    call("cumsum", whole(5) > 2),
    call("cumsum", np.array(2.0), 0),
    call("cumsum", whole(5), dtype=float),
    call("nancumsum", HOLES),
    call("nancumprod", HOLES, 1),
]


@pytest.mark.parametrize("each", RUNNING, ids=str)
def test_matches_numpy(each):
    each.check()
