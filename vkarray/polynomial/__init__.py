"""NumPy's series of powers and of orthogonal polynomials, with coefficients on the device."""

from vkarray._api.polynomial.series import *
from vkarray.polynomial import chebyshev as chebyshev
from vkarray.polynomial import hermite as hermite
from vkarray.polynomial import hermite_e as hermite_e
from vkarray.polynomial import laguerre as laguerre
from vkarray.polynomial import legendre as legendre
from vkarray.polynomial import polynomial as polynomial
from vkarray.polynomial import polyutils as polyutils
