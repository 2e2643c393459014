"""The table of operators. `vk.ops.<namespace>.<name>` is the operator `"namespace::name"`."""

from vkarray._api.extension.elementwise import Elementwise, elementwise
from vkarray._api.extension.passes import Passes, shader_kernel
from vkarray._api.extension.placeholders import Array, Number
from vkarray._api.extension.reduction import reduction
from vkarray._api.extension.shaders import Shader
from vkarray._core.errors import CompileError
from vkarray._dispatch.operator import Operator
from vkarray._dispatch.plugins import load_builtins as _load_builtins
from vkarray._dispatch.registry import define, table
from vkarray._dispatch.registry import namespace as __getattr__  # noqa: F401

__all__ = [
    "Array",
    "CompileError",
    "Elementwise",
    "Number",
    "Operator",
    "Passes",
    "Shader",
    "define",
    "elementwise",
    "reduction",
    "shader_kernel",
    "table",
]

# Load these now, so that `define` rejects the name of a built-in operator.
_load_builtins()
