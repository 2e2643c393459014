"""SciPy's boundary modes, as shaders/interpolation/boundary.glsl takes them."""

from vkarray._compiler.operands import Divisor

MODES = ("constant", "grid-constant", "nearest", "mirror", "reflect", "wrap", "grid-wrap")


def spline_period(mode: str, size: int) -> Divisor:
    """The period with which a spline's coefficients repeat, along an axis of `size` elements.

    Modes that have no such extension of their own borrow that of "reflect" or "mirror".
    """
    if mode == "grid-wrap":
        return Divisor(size)
    return Divisor(2 * size if mode in ("reflect", "nearest") else max(2 * size - 2, 1))
