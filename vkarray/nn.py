"""Layers of neural networks."""

from vkarray._api.nn.int4 import *
from vkarray._api.nn.normalization import *
