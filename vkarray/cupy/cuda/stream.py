"""Another path to streams and events."""

from vkarray._cupy.streams import *
