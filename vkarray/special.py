"""Another name for `vkarray.scipy.special`, with the same functions."""

from vkarray._scipy.special.exponentials import *
from vkarray._scipy.special.ufuncs import *
