"""CuPy's extra functions. `cupyx.scipy` is `vkarray.scipy`."""

from vkarray import scipy as scipy
from vkarray._cupy.arrays import scatter_add as scatter_add
from vkarray._cupy.extras import rsqrt as rsqrt
from vkarray._cupy.extras import scatter_max as scatter_max
from vkarray._cupy.extras import scatter_min as scatter_min
from vkarray.cupyx import profiler as profiler
