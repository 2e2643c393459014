"""What the series of every basis share: trimming, and maps between intervals."""

from vkarray._api.polynomial.coefficients import *
