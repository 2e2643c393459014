"""Triangular factorisations of stacks of matrices: `cholesky`, and the solvers over LU."""

from vkarray._kernels.linalg import cholesky as cholesky
from vkarray._kernels.linalg import solve as solve
