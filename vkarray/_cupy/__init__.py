"""CuPy's Python-level names on our runtime, for `vkarray.cupy` and `vkarray.cupyx` to export."""
