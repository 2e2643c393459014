"""The table of operators. `vk.ops.<namespace>.<name>` is the operator `"namespace::name"`."""

from vkarray._dispatch.operator import Operator
from vkarray._dispatch.registry import define, table
from vkarray._dispatch.registry import namespace as __getattr__  # noqa: F401
from vkarray._dispatch.upward import Families as _Families

__all__ = ["Operator", "define", "table"]

# So that `define` refuses a built-in's name.
_Families.load()
