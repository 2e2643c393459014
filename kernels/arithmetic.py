"""Arithmetic, comparisons and `where`."""

from collections.abc import Sequence

from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._kernels.elementwise import define_function

ANY = "elementwise/any.glsl"
ARITHMETIC = "elementwise/arithmetic.glsl"
BOOL = "elementwise/bool.glsl"
INTEGER = "elementwise/integer.glsl"
REAL = "elementwise/real.glsl"
REMAINDER = "math/remainder.glsl"


def _where_typing(given: Sequence[DType | type]) -> Sequence[DType]:
    common = dtypes.promote_kinds(given[1:])
    return dtypes.BOOL, common, common, common


define_function("add", {"b": BOOL, "iuf": ARITHMETIC})
define_function("subtract", {"iuf": ARITHMETIC})
define_function("multiply", {"b": BOOL, "iuf": ARITHMETIC})
define_function("divide", {"f": REAL})
define_function("floor_divide", {"iu": INTEGER, "f": REMAINDER})
define_function("remainder", {"iu": INTEGER, "f": REMAINDER})
define_function("positive", {"iufc": ANY})
define_function("negative", {"iu": INTEGER, "f": REAL})
define_function("abs", {"b": BOOL, "iu": INTEGER, "f": REAL})
define_function("maximum", {"b": BOOL, "iu": INTEGER, "f": REAL})
define_function("minimum", {"b": BOOL, "iu": INTEGER, "f": REAL})

define_function("equal", {"biufc": ANY})
define_function("not_equal", {"biufc": ANY})
define_function("less", {"b": BOOL, "iuf": ARITHMETIC})
define_function("less_equal", {"b": BOOL, "iuf": ARITHMETIC})
define_function("greater", {"b": BOOL, "iuf": ARITHMETIC})
define_function("greater_equal", {"b": BOOL, "iuf": ARITHMETIC})

define_function("where", {"biufc": ANY}, (3, _where_typing))
