"""A back end for einops, which finds it among the subclasses of its own."""

from typing import Any

from einops._backends import NumpyBackend

from vkarray._tensor.upward import package


class Backend(NumpyBackend):  # type: ignore[misc]
    """NumPy's, with vkarray in NumPy's place."""

    framework_name = "vkarray"

    def __init__(self) -> None:
        self.np = package

    def from_numpy(self, x: Any) -> Any:
        return package.asarray(x)

    def to_numpy(self, x: Any) -> Any:
        return x.to_numpy()
