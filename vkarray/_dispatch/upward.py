"""What dispatch needs from the tensor layer above it, which hands it over at import."""

from collections.abc import Callable
from typing import Any

from vkarray._runtime.device import Device
from vkarray._storage.cell import Stored


class Tensors:
    cls: type[Stored] = Stored
    # From an operator's name, a host array or list, a device and a storage preference.
    from_host: Callable[[str, Any, Device, str], Stored]
