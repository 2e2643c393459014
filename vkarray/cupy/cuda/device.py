"""Another path to `cuda.Device`."""

from vkarray._cupy.devices import Device as Device
