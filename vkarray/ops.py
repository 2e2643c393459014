"""The table of operators. `vk.ops.<namespace>.<name>` is the operator `"namespace::name"`."""

from vkarray._dispatch.operator import Operator
from vkarray._dispatch.registry import define, table
from vkarray._dispatch.registry import namespace as __getattr__  # noqa: F401

__all__ = ["Operator", "define", "table"]
