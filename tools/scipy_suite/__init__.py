"""Runs SciPy's own tests, from its wheel, on `vkarray.scipy`."""
