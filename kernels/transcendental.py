"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions."""

from vkarray._kernels.elementwise import define_function

# By file of shaders/math/. The file of that name in shaders/math/complex/ has the complex forms.
_FAMILIES = {
    "sqrt": ("sqrt",),
    "exp": ("exp", "expm1"),
    "log": ("log", "log1p", "log2", "log10"),
    "trigonometric": ("sin", "cos", "tan"),
    "inverse_trigonometric": ("asin", "acos", "atan"),
    "hyperbolic": ("sinh", "cosh", "tanh"),
    "inverse_hyperbolic": ("asinh", "acosh", "atanh"),
}

for _file, _names in _FAMILIES.items():
    for _name in _names:
        define_function(_name, {"f": f"math/{_file}.glsl"})

define_function("atan2", {"f": "math/inverse_trigonometric.glsl"})
define_function("logaddexp", {"f": "math/logaddexp.glsl"})
