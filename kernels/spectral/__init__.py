"""Orthogonal factorisations of stacks of matrices: `qr`, `eigh` and `svd`."""
