"""Linear algebra: the Array API's extension, and NumPy's `norm`, `multi_dot` and `lstsq`."""

from vkarray._api.linalg_arguments import *
from vkarray._api.linalg_norms import *
from vkarray._api.linalg_products import *
from vkarray._api.linalg_rank import *
from vkarray._api.linalg_solvers import *
from vkarray._api.linalg_spectral import *
