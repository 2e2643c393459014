"""Scripts that derive and measure shaders/math/. They are not part of the package."""
