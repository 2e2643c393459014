"""Triangular factorisations of stacks of matrices: `cholesky`, and the solvers over LU."""
