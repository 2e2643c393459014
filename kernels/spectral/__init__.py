"""Orthogonal factorisations of stacks of matrices: `qr`, `eigh` and `svd`."""

from vkarray._kernels.spectral import eigh as eigh
from vkarray._kernels.spectral import qr as qr
from vkarray._kernels.spectral import svd as svd
