"""The built-in operators. Importing a family's module declares and registers it."""

from vkarray._kernels import arithmetic as arithmetic
from vkarray._kernels import copying as copying
