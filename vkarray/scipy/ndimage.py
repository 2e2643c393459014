"""Filters, interpolation, morphology and measurements of images of any rank."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.ndimage.binary_morphology import *
from vkarray._scipy.ndimage.derivative_filters import *
from vkarray._scipy.ndimage.distance import *
from vkarray._scipy.ndimage.extremum_filters import *
from vkarray._scipy.ndimage.fourier_filters import *
from vkarray._scipy.ndimage.gaussian_filters import *
from vkarray._scipy.ndimage.grey_morphology import *
from vkarray._scipy.ndimage.interpolation import *
from vkarray._scipy.ndimage.labeling import *
from vkarray._scipy.ndimage.linear_filters import *
from vkarray._scipy.ndimage.measurements import *
from vkarray._scipy.ndimage.rank_filters import *
from vkarray._scipy.ndimage.splines import *
from vkarray._scipy.ndimage.structures import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__)
