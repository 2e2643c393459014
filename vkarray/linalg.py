"""Linear algebra: the Array API's extension, and NumPy's further functions."""

from vkarray._api.linalg_arguments import *
from vkarray._api.linalg_norms import *
from vkarray._api.linalg_products import *
from vkarray._api.linalg_rank import *
from vkarray._api.linalg_solvers import *
from vkarray._api.linalg_spectral import *
