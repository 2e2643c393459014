"""Operators: their schemas, the table of kernels by storage, and the plans that kernels make."""
