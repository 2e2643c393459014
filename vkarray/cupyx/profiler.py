"""CuPy's way to time a function."""

from vkarray._cupy.extras import benchmark as benchmark
