"""Interpolation with B-splines: the prefilter that finds the coefficients, and their evaluation."""
