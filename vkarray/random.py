"""Random samples, drawn on the device. A seed gives the same integers on every device."""

from vkarray._api.random.generator import *
from vkarray._api.random.legacy import *
