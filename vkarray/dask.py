"""Dask arrays whose chunks are tensors. Importing this module tells Dask about them."""

from vkarray._api.dask import *
