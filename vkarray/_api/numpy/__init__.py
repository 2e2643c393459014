"""NumPy's functions beyond the standard, one module for each family."""
