"""Hypothesis strategies for tensors, and a comparison with NumPy. Needs the `testing` extra."""

from vkarray._api.testing.comparison import assert_matches_numpy, ulp_distance
from vkarray._api.testing.strategies import dtypes, shapes, storages, tensors

__all__ = ["assert_matches_numpy", "dtypes", "shapes", "storages", "tensors", "ulp_distance"]
