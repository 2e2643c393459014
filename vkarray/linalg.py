"""Linear algebra: the Array API's extension, and NumPy's `norm` and `lstsq`."""

from vkarray._api.linalg_arguments import *
