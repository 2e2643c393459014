"""Fourier transforms. `transforms` has the operators, which run as `passes`."""
