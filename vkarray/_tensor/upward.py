"""The public functions, for the methods and protocols that stand for them: `api.sum(x)`."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor


class _Functions(Protocol):
    def __getattr__(self, name: str) -> Callable[..., "VkTensor"]: ...


# The package is being imported while this runs, and gets its functions at their first use.
package: Any = sys.modules["vkarray"]
api = cast(_Functions, package)
