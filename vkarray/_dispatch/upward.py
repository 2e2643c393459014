"""What dispatch needs from the layers above it, which hand it over at import."""

from collections.abc import Callable
from typing import Any

from vkarray._core import interrupts
from vkarray._runtime.device import Device
from vkarray._storage.cell import Stored


class Families:
    """The built-in operators, most of which `import vkarray` leaves for later."""

    importer: Callable[[], None]
    begun = loaded = False

    @classmethod
    def load(cls) -> None:
        """Python's import locks make this safe in threads."""
        if not cls.loaded:
            cls.begun = True
            with interrupts.deferred():  # a module imported again would define its operators twice
                cls.importer()
                cls.loaded = True


class Tensors:
    cls: type[Stored] = Stored
    # From an operator's name, a host array or list, a device and a storage preference.
    from_host: Callable[[str, Any, Device, str], Stored]
