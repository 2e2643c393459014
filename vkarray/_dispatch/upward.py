"""What dispatch needs from the layers above it, which hand it over at import."""

from collections.abc import Callable
from typing import Any

from vkarray._runtime.device import Device
from vkarray._storage.cell import Stored


class Families:
    """The built-in operators, most of which `import vkarray` leaves for later."""

    importer: Callable[[], None]
    begun = loaded = False

    @classmethod
    def load(cls) -> None:
        """Python's import locks make this safe in threads, and an interrupted one is resumed."""
        if not cls.loaded:
            cls.begun = True
            cls.importer()
            cls.loaded = True


class Tensors:
    cls: type[Stored] = Stored
    # From an operator's name, a host array or list, a device and a storage preference.
    from_host: Callable[[str, Any, Device, str], Stored]
